"""How each column of a table was read, and what it adds."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sk_textgraph._report.predictions import Predictions, Ranking
from sk_textgraph._report.scores import compute_score, score_names
from sk_textgraph._report.subject import Subject
from sk_textgraph._text.tables.columns import UNUSED

_ROWS_IN_ALL = 16_000  # that are predicted again, over all the columns
_SAMPLE_LIMITS = (200, 2000)


def judge_columns(subject: Subject, predictions: Predictions) -> dict[str, Any] | None:
    """Return how far the first score falls, on a sample, when each column is shuffled."""
    kinds = subject.column_kinds
    if not kinds:
        return None
    used = [name for name, kind in kinds.items() if kind not in UNUSED]
    rows = subject.sample(int(np.clip(_ROWS_IN_ALL // len(used), *_SAMPLE_LIMITS)))
    frame = subject.take(rows)
    truth = predictions.truth[rows]
    score_name = score_names(predictions)[0]
    intact = compute_score(score_name, truth, predictions.predicted[rows])

    order = np.random.default_rng(0).permutation(len(rows))
    losses = {}
    for name in used:
        ranking = Ranking.of(subject.classifier, _shuffle_column(frame, name, order))
        predicted = ranking.decide(subject.thresholds, len(predictions.names))
        losses[name] = intact - compute_score(score_name, truth, predicted)

    leaking = getattr(subject.classifier, "leaking_columns_", [])
    columns = [
        {"name": name, "kind": kind, "adds": losses.get(name), "is_leaking": name in leaking}
        for name, kind in kinds.items()
    ]
    return {"n_texts": len(rows), "score": score_name, "columns": columns}


def _shuffle_column(frame: Any, name: Any, order: np.ndarray) -> Any:
    if hasattr(frame, "iloc"):  # whose columns may have names that narwhals refuses
        shuffled = frame.copy()
        shuffled[name] = frame[name].array[order]
        return shuffled
    wrapped = nw.from_native(frame, eager_only=True)
    return wrapped.with_columns(wrapped.get_column(name)[order]).to_native()
