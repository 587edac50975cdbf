"""What the probabilities are worth: calibration, and precision against the share answered."""

from typing import Any

import numpy as np

from sk_textgraph._report.predictions import Predictions
from sk_textgraph._report.scores import FEWEST_TO_JUDGE, wilson_interval
from sk_textgraph._report.subject import Subject

_PRECISIONS = [0.9, 0.95, 0.99]
_N_BINS = 10
_N_CUT_OFFS = 20
_N_WORST = 3
_SAMPLE = 3000


def judge_confidence(
    predictions: Predictions, classes: list[dict[str, Any]]
) -> dict[str, Any] | None:
    """Return the curves of all the answers, and of those that name each of the worst classes.

    An answer is a text's predicted class, or one of its predicted tags.
    """
    rows, columns = predictions.predicted.nonzero()
    if not len(rows):
        return None
    confidences = predictions.ranking.probability_of(rows, columns).astype(float)
    is_right = predictions.truth[rows, columns] > 0

    flawed = [each for each in classes if each["n_predicted"] >= FEWEST_TO_JUDGE and each["f1"] < 1]
    worst = []
    for record in sorted(flawed, key=lambda each: each["f1"])[:_N_WORST]:
        names_it = columns == predictions.names.index(record["label"])
        curves = describe_answers(confidences[names_it], is_right[names_it])
        worst.append({"label": record["label"], **curves})
    return {**describe_answers(confidences, is_right), "worst_classes": worst}


def describe_answers(confidences: np.ndarray, is_right: np.ndarray) -> dict[str, Any]:
    bins = np.minimum((confidences * _N_BINS).astype(int), _N_BINS - 1)
    calibration = [
        {
            "n_answers": (bins == each).sum(),
            "confidence": confidences[bins == each].mean(),
            "precision": is_right[bins == each].mean(),
        }
        for each in np.unique(bins)
    ]
    gaps = [each["n_answers"] * abs(each["confidence"] - each["precision"]) for each in calibration]

    # Equal confidences cannot be parted, so each share is counted again from its cut-off.
    ranks = np.ceil(np.arange(1, _N_CUT_OFFS + 1) * len(confidences) / _N_CUT_OFFS).astype(int)
    cut_offs = np.unique(np.sort(confidences)[-ranks])[::-1]
    answered = [
        {
            "cut_off": cut_off,
            "share": (confidences >= cut_off).mean(),
            "precision": is_right[confidences >= cut_off].mean(),
        }
        for cut_off in cut_offs
    ]
    return {
        "n_answers": len(confidences),
        "mean_confidence": confidences.mean(),
        "precision": is_right.mean(),
        "calibration_error": sum(gaps) / len(confidences),
        "calibration": calibration,
        "answered": answered,
    }


def try_is_confident(subject: Subject, predictions: Predictions) -> dict[str, Any] | None:
    """Return what ``is_confident`` marks in a sample, and how much of that is right."""
    if not hasattr(subject.classifier, "is_confident"):
        return None
    rows = subject.sample(_SAMPLE)
    try:
        marks = subject.classifier.is_confident(subject.take(rows), precision=_PRECISIONS)
    except ValueError:  # a file of an earlier release has no cut-offs
        return None

    levels = []
    for asked, is_marked in zip(_PRECISIONS, marks.T, strict=True):
        is_right = predictions.is_right[rows[is_marked]]
        reached = is_right.mean() if len(is_right) else np.nan
        low, high = wilson_interval(reached, len(is_right))
        share = is_marked.mean()
        levels.append(
            {"asked": asked, "share": share, "precision": reached, "low": low, "high": high}
        )
    return {"n_texts": len(rows), "levels": levels}
