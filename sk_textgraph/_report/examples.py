"""The rows worth reading: confusions, doubtful labels, and where two models differ."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from sk_textgraph._explanation.explanation import Explanation
from sk_textgraph._report.predictions import Predictions, rows_agree
from sk_textgraph._report.subject import Subject

_N_CONFUSIONS = 10
_N_EXAMPLES = 3  # of each confusion
_N_ROWS = 20  # of doubtful labels, and of differences
_LARGEST_MATRIX = 12  # classes
_LEAST_DOUBT = 0.5
_TEXT_LENGTH = 400  # characters
_N_CELLS = 8
_FAINTEST = 0.15  # of the strongest word's weight


def find_confusions(subject: Subject, predictions: Predictions) -> list[dict[str, Any]]:
    """Return the commonest pairs of a missed label and a mistaken prediction on one text."""
    missed = predictions.missed.astype(np.int32).tocsc()
    mistaken = predictions.mistaken.astype(np.int32).tocsc()
    pairs = (missed.T @ mistaken).tocoo()
    sizes = predictions.truth.sum(axis=0)

    confusions = []
    for at in np.lexsort((pairs.col, pairs.row, -pairs.data))[:_N_CONFUSIONS]:
        label, predicted = int(pairs.row[at]), int(pairs.col[at])
        rows = np.intersect1d(missed[:, [label]].indices, mistaken[:, [predicted]].indices)
        # The surest errors are listed as doubtful labels, so these span the usual ones.
        confidences = predictions.ranking.probability_of(rows, predicted)
        by_confidence = rows[np.argsort(-confidences, kind="stable")]
        parts = np.array_split(by_confidence, min(_N_EXAMPLES, len(rows)))
        chosen = [part[len(part) // 2] for part in parts]
        confusions.append(
            {
                "label": predictions.names[label],
                "predicted": predictions.names[predicted],
                "n_texts": len(rows),
                "share": len(rows) / sizes[label],
                "examples": _explain_rows(subject, predictions, chosen, predicted, label),
            }
        )
    return confusions


def confusion_matrix(predictions: Predictions) -> dict[str, Any] | None:
    """Return the counts with a row for each label, if there are few enough to read."""
    occurring = np.union1d(predictions.truth.indices, predictions.predicted.indices)
    if predictions.has_tags or len(occurring) > _LARGEST_MATRIX:
        return None
    counts = predictions.truth[:, occurring].T @ predictions.predicted[:, occurring]
    return {"labels": [predictions.names[each] for each in occurring], "counts": counts.toarray()}


def find_doubtful_labels(subject: Subject, predictions: Predictions) -> list[dict[str, Any]]:
    """Return the rows whose labels the model contradicts most surely."""
    # A model cannot judge a label that it has never seen.
    missed = predictions.missed[:, : predictions.n_known]
    probability_of = predictions.ranking.probability_of
    if predictions.has_tags:
        errors = (missed.astype(int) - predictions.mistaken[:, : predictions.n_known]).tocoo()
        rows, favoured, labels = errors.row, errors.col, [None] * errors.nnz
        of_tag = probability_of(rows, favoured)
        # Missing a tag says little against the label if the model seldom finds that tag.
        recalls = 1 - missed.sum(axis=0)[favoured] / predictions.truth.sum(axis=0)[favoured].clip(1)
        doubts = np.where(errors.data > 0, (1 - of_tag) * recalls, of_tag)
    else:
        rows, labels = missed.nonzero()
        favoured = predictions.predicted.indices[rows]
        doubts = probability_of(rows, favoured) - probability_of(rows, labels)

    order = np.argsort(-doubts, kind="stable")
    order = order[doubts[order] > _LEAST_DOUBT]
    _, firsts = np.unique(rows[order], return_index=True)  # a row may have several doubtful tags
    return [
        _explain_rows(subject, predictions, [rows[at]], favoured[at], labels[at])[0]
        for at in order[np.sort(firsts)][:_N_ROWS]
    ]


def find_differences(subject: Subject, predictions: Predictions, has_y: bool) -> dict[str, Any]:
    """Return every row on which the two models differ, and a sample of them as examples."""
    rows = np.flatnonzero(~rows_agree(predictions.predicted, predictions.rival))
    shown = np.sort(np.random.default_rng(0).permutation(rows)[:_N_ROWS])
    # An explanation's text holds just the columns that the model reads.
    whys = subject.explain(shown, None, None) if len(shown) else None
    texts = [why.text for why in whys] if whys else subject.texts(shown)
    examples = []
    for row, text in zip(shown, texts, strict=True):
        example = {"row": row, **excerpt(text, np.zeros(len(text)), bool(subject.column_kinds))}
        if has_y:
            example["label"] = predictions.spell(predictions.truth, row)
        example["predicted"] = predictions.spell(predictions.predicted, row)
        example["against"] = predictions.spell(predictions.rival, row)
        examples.append(example)
    return {"rows": rows, "examples": examples}


def excerpt(text: str, weights: np.ndarray, is_table: bool) -> dict[str, Any]:
    """Return the part of a text that weighs most, and its highlights, given each character's."""
    weights = np.round(weights / max(np.abs(weights).max(initial=0), 1e-9), 2)
    weights[np.abs(weights) < _FAINTEST] = 0
    spans = _best_cells(text, weights) if is_table else [_best_stretch(text, weights)]

    shown = ""
    highlights = []
    for start, end in spans:
        shown += "\n" if shown else ""
        shown += "…" if start and not is_table else ""
        shift = len(shown) - start
        changes = start + np.flatnonzero(np.diff(weights[start:end], prepend=0, append=0))
        highlights += [
            {"start": first + shift, "end": last + shift, "weight": weights[first]}
            for first, last in pairwise(changes)
            if weights[first]
        ]
        is_whole = end == len(text) or (is_table and text[end] == "\n")
        shown += text[start:end] + ("" if is_whole else "…")
    return {"text": shown, "highlights": highlights}


def _best_stretch(text: str, weights: np.ndarray) -> tuple[int, int]:
    if len(text) <= _TEXT_LENGTH or not weights.any():
        return 0, min(len(text), _TEXT_LENGTH)
    running = np.concatenate([[0], np.cumsum(np.abs(weights))])
    totals = running[_TEXT_LENGTH:] - running[:-_TEXT_LENGTH]
    # Of stretches that weigh alike, the middle one leaves context on both sides.
    best = np.flatnonzero(np.isclose(totals, totals.max()))
    start = int(best[len(best) // 2]) if best[0] else 0
    end = start + _TEXT_LENGTH
    # Each end moves out to a space, if there is one nearby.
    before, after = text.rfind(" ", max(start - 20, 0), start), text.find(" ", end, end + 20)
    return (start if before < 0 else before + 1), (end if after < 0 else after)


def _best_cells(text: str, weights: np.ndarray) -> list[tuple[int, int]]:
    starts = np.cumsum([0, *(len(line) + 1 for line in text.split("\n"))]).tolist()
    cells = [(start, following - 1) for start, following in pairwise(starts)]
    cells.sort(key=lambda cell: -np.abs(weights[slice(*cell)]).max(initial=0))
    return [(start, min(end, start + _TEXT_LENGTH)) for start, end in sorted(cells[:_N_CELLS])]


def _explain_rows(
    subject: Subject, predictions: Predictions, rows: Iterable[int], favoured: int, other: Any
) -> list[dict[str, Any]]:
    """Return rows with the words that speak for one column, against any other, highlighted."""
    names = predictions.names
    rows = list(rows)
    against = names[other] if other is not None and other < predictions.n_known else None
    if whys := subject.explain(rows, names[favoured], against):
        texts = [why.text for why in whys]
        weights = [_weigh_characters(why) for why in whys]
    else:
        texts = subject.texts(rows)
        weights = [np.zeros(len(text)) for text in texts]
    return [
        {
            "row": row,
            **excerpt(text, weight, bool(subject.column_kinds)),
            "label": predictions.spell(predictions.truth, row),
            "predicted": predictions.spell(predictions.predicted, row),
            "explained": names[favoured],
            "probability": predictions.ranking.probability_of(row, favoured),
        }
        for row, text, weight in zip(rows, texts, weights, strict=True)
    ]


def _weigh_characters(why: Explanation) -> np.ndarray:
    weights = np.zeros(len(why.text))
    # They add up, since a table's cell can make several tokens.
    for (start, end), total in zip(why.spans.tolist(), why.totals.tolist(), strict=True):
        weights[start:end] += total
    return weights
