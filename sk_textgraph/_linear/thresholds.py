"""The logit above which each tag is predicted, chosen from cross-fitted logits."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

_STEP = 0.05
_GRID = np.arange(-9, 3, _STEP)  # the thresholds that are tried
_BLUR = 0.2  # in logits; without it a threshold would hug the one text that lies nearest
_EXPECTED_SHARE = 0.2
_MICRO_WEIGHT = 0.5


def choose_thresholds(logits: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Maximise macro F1 plus half of micro F1, which keeps a rare tag from flooding the texts."""
    if not weights.any():
        return np.zeros(y.shape[1])
    # A rare tag has few examples, so what its probabilities expect is counted as well.
    truths = weights[:, None] * ((1 - _EXPECTED_SHARE) * y + _EXPECTED_SHARE * expit(logits))
    n_true = truths.sum(axis=0)[:, None]
    hits = _sums_above(logits, truths)
    n_predicted = _sums_above(logits, np.broadcast_to(weights[:, None], y.shape))
    macro_shares = 2 * hits / (n_predicted + n_true + 1e-9) / y.shape[1]

    # Near its best value, micro F1 is a sum with a term a tag, so each tag can be chosen alone.
    best_micro = np.max(2 * hits.sum(axis=0) / (n_predicted.sum(axis=0) + n_true.sum()))
    micro_shares = (2 * hits - best_micro * n_predicted) / (2 * n_true.sum())
    gains = macro_shares + _MICRO_WEIGHT * micro_shares

    # Where the texts leave the choice open, as between well-parted tags, take even odds.
    thresholds = _GRID[np.argmax(gains - 1e-9 * np.abs(_GRID), axis=1)]
    return np.where(weights @ y > 0, thresholds, np.maximum(thresholds, 0))


def _sums_above(logits: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each tag and threshold, add up the values of the texts that would be given the tag."""
    passed = np.searchsorted(_GRID, logits.T)
    pairs = zip(passed, values.T, strict=True)
    histograms = np.array([np.bincount(bins, value, len(_GRID) + 1) for bins, value in pairs])
    above = np.cumsum(histograms[:, :0:-1], axis=1)[:, ::-1]
    return gaussian_filter1d(above, _BLUR / _STEP, axis=1, mode="nearest")
