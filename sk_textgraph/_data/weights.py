"""Checking the texts' weights, and combining them with the classes'."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from sk_textgraph._data.target import Target

_LEAST_EFFECTIVE_SHARE = 0.25
_LARGEST_COUNT = 10**9
LEAST_RATIO = 1e-100  # of two weights, which keeps their squares finite


def as_weights(sample_weight: Any, n_texts: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_texts)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_texts, weights)
    if weights.shape != (n_texts,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_texts} texts.")
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise ValueError(
            f"sample_weight must be finite and not negative, but row {bad[0]} is {weights[bad[0]]}."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for all texts; at least one must have weight.")
    return weights


def counts_of(weights: np.ndarray, target: Target) -> np.ndarray:
    """Return how many usual texts each text stands for, which is one at least."""
    weights = np.maximum(weights / weights.max(), LEAST_RATIO)
    ratios = weights / target.usual_weights(weights)
    return np.clip(ratios.round(), 1, _LARGEST_COUNT).astype(np.int64)


def combine_weights(
    weights: np.ndarray, class_weight: Any, target: Target, copies: np.ndarray
) -> np.ndarray:
    """Trim the texts' weights, multiply each by its class's, and scale them to a mean of one."""
    weights = trim_outliers(weights / weights.max(), target, copies)
    weights *= target.text_factors(target.class_factors(class_weight, weights @ target.members))
    return weights / weights.mean()


def trim_outliers(weights: np.ndarray, target: Target, copies: np.ndarray) -> np.ndarray:
    """Lower the outliers, and leave the other weights as they are."""
    largest = weights.max()
    weights = np.maximum(weights / largest, LEAST_RATIO)
    usual = target.usual_weights(weights)
    return largest * usual * _cap_largest(weights / usual, copies)


def mean_weight(weights: np.ndarray, target: Target, copies: np.ndarray) -> float:
    """Return the mean once outliers are trimmed."""
    return float(weights.max() * trim_outliers(weights / weights.max(), target, copies).mean())


def _cap_largest(weights: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Cap the largest weights, just enough to leave a quarter of the effective sample size.

    Losses here are means, so one huge weight would otherwise make all the others nearly zero.
    """
    peaks = np.zeros(len(weights))
    np.maximum.at(peaks, copies, weights)

    def cap_at(cap: float) -> np.ndarray:
        # Heavy copies fall together, since their ratio is the odds of their labels.
        lowered = weights * np.minimum(cap / peaks[copies], 1)
        return np.maximum(lowered, np.minimum(weights, min(cap, 1)))

    def surplus(log_cap: float) -> float:
        capped = cap_at(np.exp(log_cap)) / np.exp(log_cap)
        effective_share = capped.mean() ** 2 / (capped**2).mean()  # Kish's formula
        return effective_share - _LEAST_EFFECTIVE_SHARE

    lowest, highest = np.log([weights.min(), weights.max()])
    if surplus(highest) >= 0:
        return weights
    return cap_at(np.exp(brentq(surplus, lowest, highest)))
