"""The scores, overall and by class, with their 95% intervals."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support, recall_score

from sk_textgraph._report.predictions import Predictions, Ranking, rows_agree

FEWEST_TO_JUDGE = 10  # texts of a class; with fewer, its recall's interval can span 50 points
_Z = 1.959964  # standard deviations on each side of a 95% interval
_N_DRAWS = 400
_RANKS = (1, 3, 5, 10)
_FEWEST_TO_RANK = 6  # classes
# The first is the one that verdicts go by.
_CLASS_SCORES = ("accuracy", "balanced_accuracy", "macro_f1")
_TAG_SCORES = ("micro_f1", "macro_f1", "accuracy")


def score_names(predictions: Predictions) -> tuple[str, ...]:
    return _TAG_SCORES if predictions.has_tags else _CLASS_SCORES


def compute_score(name: str, truth: sp.csr_array, predicted: sp.csr_array) -> float:
    """Return a score. As with plain labels, a mean leaves out the classes that never occur."""
    truth, predicted = _widen(truth), _widen(predicted)
    if name == "accuracy":
        return accuracy_score(truth, predicted)
    if name == "micro_f1":
        return f1_score(truth, predicted, average="micro", zero_division=0)
    if name == "balanced_accuracy":
        labels = np.unique(truth.indices)
        return recall_score(truth, predicted, labels=labels, average="macro")
    labels = np.union1d(truth.indices, predicted.indices)
    return f1_score(truth, predicted, labels=labels, average="macro") if len(labels) else 0.0


def headline_scores(predictions: Predictions) -> dict[str, Any]:
    """Return each score, beside what always answering the commonest label would get."""
    truth, predicted = predictions.truth, predictions.predicted
    n_rows, n_names = truth.shape
    commonest = truth.sum(axis=0).argmax()
    constant = Ranking(np.full((n_rows, 1), commonest), np.ones((n_rows, 1))).best(1, n_names)
    draws = _draw_scores(truth, predicted)

    scores = {}
    for name in score_names(predictions):
        value = compute_score(name, truth, predicted)
        if name == "accuracy":
            low, high = wilson_interval(value, n_rows)
        else:
            low, high = _interval_about(value, draws[name], n_rows, lowest=0)
        majority = compute_score(name, truth, constant)
        scores[name] = {"value": value, "low": low, "high": high, "majority": majority}
    return {"majority_label": predictions.names[commonest], "scores": scores}


def scores_at_k(predictions: Predictions) -> list[dict[str, Any]] | None:
    """Return the precision and the recall of each text's best few, unless classes are few."""
    truth = predictions.truth
    sizes = truth.sum(axis=1)
    if predictions.n_known < _FEWEST_TO_RANK or not sizes.any():
        return None
    records = []
    for k in (k for k in _RANKS if k < predictions.n_known):
        hits = truth.multiply(predictions.ranking.best(k, truth.shape[1])).sum(axis=1)
        recalls = hits[sizes > 0] / sizes[sizes > 0]
        records.append({"k": k, "precision": hits.mean() / k, "recall": recalls.mean()})
    return records


def class_scores(predictions: Predictions) -> list[dict[str, Any]]:
    """Return a record for each class of the model or of the labels."""
    truth, predicted = predictions.truth, predictions.predicted
    precisions, recalls, f1s, sizes = precision_recall_fscore_support(
        _widen(truth), _widen(predicted), zero_division=np.nan
    )
    n_predicted = predicted.sum(axis=0)
    records = []
    for column, label in enumerate(predictions.names):
        is_known = column < predictions.n_known
        if not (is_known or sizes[column]):  # only the other model has it
            continue
        low, high = wilson_interval(recalls[column], sizes[column])
        records.append(
            {
                "label": label,
                "in_training": is_known,
                "n_texts": int(sizes[column]),
                "n_predicted": n_predicted[column],
                "precision": precisions[column],
                "recall": recalls[column],
                "recall_low": low,
                "recall_high": high,
                "f1": f1s[column],
            }
        )
    return records


def paired_scores(predictions: Predictions) -> dict[str, Any]:
    """Return both models' scores, and an interval for the first's lead on the same rows."""
    truth = predictions.truth
    n_rows = truth.shape[0]
    is_rival_right = rows_agree(truth, predictions.rival)
    n_wins = int((predictions.is_right & ~is_rival_right).sum())
    n_losses = int((is_rival_right & ~predictions.is_right).sum())
    # The draws are seeded alike, which pairs them.
    our_draws = _draw_scores(truth, predictions.predicted)
    their_draws = _draw_scores(truth, predictions.rival)

    scores = {}
    for name in score_names(predictions):
        ours = compute_score(name, truth, predictions.predicted)
        theirs = compute_score(name, truth, predictions.rival)
        lead = ours - theirs
        if name == "accuracy":
            low, high = _paired_interval(n_wins, n_losses, n_rows)
        else:
            draws = our_draws[name] - their_draws[name]
            low, high = _interval_about(lead, draws, n_rows, lowest=-1)
        scores[name] = {"value": ours, "against": theirs, "lead": lead, "low": low, "high": high}
    return {"scores": scores, "n_only_model_right": n_wins, "n_only_against_right": n_losses}


def wilson_interval(share: float, n: int) -> tuple[float, float]:
    if not n:
        return math.nan, math.nan
    centre = (n * share + _Z**2 / 2) / (n + _Z**2)
    margin = _Z * math.sqrt(n * share * (1 - share) + _Z**2 / 4) / (n + _Z**2)
    # Rounding could otherwise leave 0 or 1 just outside its own interval.
    return max(0, min(centre - margin, share)), min(1, max(centre + margin, share))


def _paired_interval(n_wins: int, n_losses: int, n_rows: int) -> tuple[float, float]:
    """Return Wald's interval, after adding half a row to each of the four pairs of outcomes."""
    n = n_rows + 2
    lead = n_wins - n_losses
    margin = _Z * math.sqrt(n_wins + n_losses + 1 - lead**2 / n)
    return max((lead - margin) / n, -1), min((lead + margin) / n, 1)


def _draw_scores(truth: sp.csr_array, predicted: sp.csr_array) -> dict[str, np.ndarray]:
    """Return the scores under a Bayesian bootstrap, in which no rare class ever drops out."""
    rng = np.random.default_rng(0)
    occurring = np.union1d(truth.indices, predicted.indices)
    truth, predicted = truth[:, occurring], predicted[:, occurring]
    by_class = sp.hstack([truth.multiply(predicted), truth, predicted]).T.tocsr().astype(float)
    sums = [by_class @ rng.standard_exponential(truth.shape[0]) for _ in range(_N_DRAWS)]
    hits, sizes, n_predicted = np.split(np.array(sums), 3, axis=1)

    def mean_ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
        occurs = below[0] > 0
        return (above[:, occurs] / below[:, occurs]).sum(axis=1) / max(occurs.sum(), 1)

    both = sizes + n_predicted
    return {
        "balanced_accuracy": mean_ratio(hits, sizes),
        "macro_f1": mean_ratio(2 * hits, both),
        "micro_f1": mean_ratio(2 * hits.sum(1, keepdims=True), both.sum(1, keepdims=True)),
    }


def _interval_about(value: float, draws: np.ndarray, n: int, lowest: int) -> tuple[float, float]:
    # Rare classes bias the draws of a mean of ratios, so only their spread is used.
    low, median, high = np.quantile(draws, [0.025, 0.5, 0.975])
    # Without errors the draws do not vary, so the margin is at least Wilson's for no errors.
    least = _Z**2 / (n + _Z**2)
    below = max(median - low, least * (value - lowest))
    above = max(high - median, least * (1 - value))
    return max(value - below, lowest), min(value + above, 1)


def _widen(matrix: sp.csr_array) -> sp.csr_array:
    """Add an empty column to a lone one, which scikit-learn would not read as tags."""
    shape = matrix.shape[0], max(matrix.shape[1], 2)
    return sp.csr_array((matrix.data, matrix.indices, matrix.indptr), shape)
