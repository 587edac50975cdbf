"""From logits to probabilities and decisions: a softmax over classes, or a sigmoid for each tag.

Encoded labels, ``y``, are a class index for each text, or a Boolean matrix with a column a tag.
"""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, log_expit, log_softmax, logit


def indicator(y: np.ndarray, n_classes: int) -> sp.csr_array:
    """Return a row a text, which is true in the column of each of its classes."""
    if y.ndim == 2:
        return sp.csr_array(y)
    return sp.csr_array((np.ones(len(y), bool), y, np.arange(len(y) + 1)), (len(y), n_classes))


def prior_logits(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the logits of a text about which nothing is known. The weights' mean is one."""
    if y.ndim == 2:
        # Smoothed, since a tag may be on no text or on all.
        return logit((weights @ y + 0.5) / (len(y) + 1))
    return np.log(np.bincount(y, weights) / len(y))


def log_likelihoods(logits: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the log of the probability that each text gets its own class, or set of tags."""
    if y.ndim == 2:
        return log_expit(np.where(y, logits, -logits)).sum(axis=1, dtype=float)
    return log_softmax(logits, axis=1)[np.arange(len(y)), y].astype(float)


def probabilities(logits: np.ndarray, are_tags: bool) -> np.ndarray:
    if are_tags:
        return expit(logits)
    # SciPy's softmax takes longer to check its input than to work on one text.
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def decide(logits: np.ndarray, thresholds: np.ndarray | None) -> np.ndarray:
    """Return encoded labels. Only tags have thresholds, which are in logits."""
    return logits.argmax(axis=1) if thresholds is None else logits > thresholds


def are_right(decided: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (decided == y).reshape(len(y), -1).all(axis=1)
