"""Checking the texts' weights, and combining them with the classes'."""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from sklearn.utils.class_weight import compute_class_weight

_LEAST_EFFECTIVE_SHARE = 0.25
_FEWEST_SHARERS = 5  # a smaller class cannot tell its own weight from an outlier's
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


def combine_weights(
    weights: np.ndarray, class_weight: Any, classes: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Trim the texts' weights, multiply each by its class's, and scale them to a mean of one."""
    weights = trimmed_weights(weights / weights.max(), class_weight, y)
    if y.ndim == 1:
        weights *= class_factors(class_weight, classes, np.bincount(y, weights))[y]
    return weights / weights.mean()


def trimmed_weights(weights: np.ndarray, class_weight: Any, y: np.ndarray) -> np.ndarray:
    """Lower the outliers, and leave the other weights as they are."""
    largest = weights.max()
    weights = np.maximum(weights / largest, LEAST_RATIO)
    if y.ndim == 2:
        if class_weight is not None:
            raise ValueError(
                "class_weight does not apply to tags, each of which gets a threshold that suits "
                "its frequency. Leave it at None, or use sample_weight."
            )
        return largest * _trimmed(weights)
    # A weight that a whole class shares is a class weight, and is never trimmed.
    y = np.unique(y, return_inverse=True)[1]
    usual = _usual_weights(weights, y)[y]
    return largest * usual * _trimmed(weights / usual)


def mean_weight(weights: np.ndarray, y: np.ndarray) -> float:
    """Return the mean once outliers are trimmed."""
    return float(weights.max() * trimmed_weights(weights / weights.max(), None, y).mean())


def _usual_weights(weights: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each class's median, or for a tiny class that of all the texts."""
    sizes = np.bincount(y)
    middles = np.cumsum(sizes) - sizes + (sizes - 1) // 2
    medians = weights[np.lexsort((weights, y))[middles]]
    return np.where(sizes >= _FEWEST_SHARERS, medians, np.median(weights))


def _trimmed(weights: np.ndarray) -> np.ndarray:
    """Cap the largest weights, just enough to leave a quarter of the effective sample size.

    Losses here are means, so one huge weight would otherwise make all the others nearly zero.
    """

    def surplus(log_cap: float) -> float:
        capped = np.minimum(weights / np.exp(log_cap), 1)
        effective_share = capped.mean() ** 2 / (capped**2).mean()  # Kish's formula
        return effective_share - _LEAST_EFFECTIVE_SHARE

    lowest, highest = np.log([weights.min(), weights.max()])
    if surplus(highest) >= 0:
        return weights
    return np.minimum(weights, np.exp(brentq(surplus, lowest, highest)))


def class_factors(class_weight: Any, classes: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Return each class's weight, given the sum of its texts' weights."""
    if class_weight == "balanced":
        factors = 1 / masses
    else:
        factors = compute_class_weight(class_weight, classes=classes, y=classes)
    if not np.all(np.isfinite(factors) & (factors > 0)):
        raise ValueError(f"class_weight must hold positive numbers; got {class_weight!r:.80}.")
    return factors
