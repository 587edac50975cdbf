"""Making a copy of a fitted classifier that can be saved in so many bytes."""

import copy
from typing import Any

from sk_textgraph._linear.compression import COARSEST, finest_tolerance, saved_size
from sk_textgraph._linear.model import EvidenceModel
from sk_textgraph._saved.format import to_plain

_RECORD_SHARE = 0.1  # of the bytes, past which the repeats or the trials are dropped


def compress_classifier(classifier: Any, model: EvidenceModel, max_bytes: int) -> Any:
    """Drop what no prediction needs, and then the weights of ``model`` that matter least."""
    lean = copy.copy(classifier)
    if lean.word_vectors is not None:
        lean.word_vectors = None
    # No prediction needs these two parts.
    saved_model = {**classifier._state["model"], "incremental": None, "neighbours": None}
    lean._state = {**classifier._state, "model": saved_model}
    if saved_size(lean) <= max_bytes:
        return copy.deepcopy(lean)
    lean._state["summary"] = None  # it counts words that are about to be dropped
    for name in "repeats", "trials":
        if saved_size(lean._state.get(name)) > _RECORD_SHARE * max_bytes:
            lean._state[name] = None

    def packed(tolerance: float) -> Any:
        lean._state["model"] = to_plain(model.pack(tolerance))
        return lean

    least = saved_size(packed(COARSEST))
    if least > max_bytes:
        raise _too_large(least, max_bytes, classifier.encoder)
    tolerance = finest_tolerance(max_bytes, least, lambda each: saved_size(packed(each)))
    return copy.deepcopy(packed(tolerance))


def _too_large(least: int, max_bytes: float, encoder: Any) -> ValueError:
    mend = "Allow it several times that."
    if (in_encoder := saved_size(encoder)) > least / 2:
        mend = f"Its encoder takes {in_encoder:,} of them: give encoder as a name or a folder."
    return ValueError(
        f"This model takes {least:,} bytes even with no weight left, so it cannot be "
        f"compressed to max_bytes={max_bytes:,}. {mend}"
    )
