"""From SVM margins to probabilities, judged on texts that the SVMs were not fitted to."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, logsumexp

from sk_textgraph._base.links import log_likelihoods

# The priors' standard deviations: for a log scale and a bias, shared and then a tag's own.
_SHARED_SPREAD = np.array([0.5, 1.0])
_TAG_SPREAD = np.array([0.3, 1.5])


@dataclass(frozen=True, eq=False)
class Calibration:
    """Classes share one scale, which keeps their order. Each tag has its own."""

    scales: np.ndarray  # (n_classes,)
    bias: np.ndarray  # (n_classes,)

    @classmethod
    def uniform(cls, n_classes: int, scale: float) -> "Calibration":
        return cls(np.full(n_classes, scale, np.float32), np.zeros(n_classes, np.float32))

    @property
    def logit_scale(self) -> float:
        return float(np.median(self.scales))

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.scales * scores + self.bias


def calibrate(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray, usual: float = 3.0
) -> Calibration:
    """Find the likeliest calibration, under a prior that keeps its scale near ``usual``."""
    if not weights.any():
        return Calibration.uniform(scores.shape[1], usual)
    if y.ndim == 2:
        return _calibrate_tags(scores, y, weights, usual)

    def at(log_ratio: float) -> Calibration:
        return Calibration.uniform(scores.shape[1], usual * np.exp(log_ratio))

    def cost(log_ratio: float) -> float:
        fit = (weights * log_likelihoods(at(log_ratio).logits(scores), y)).sum()
        return (log_ratio / _SHARED_SPREAD[0]) ** 2 / 2 - fit

    return at(minimize_scalar(cost, bounds=(-4, 2), method="bounded", options={"xatol": 0.01}).x)


def allow_for_singletons(
    calibration: Calibration,
    scores: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    is_singleton: np.ndarray,
) -> Calibration:
    """Raise the classes of one text until, together, they get their share of the probability.

    Such a class is absent whenever its text is held out, so it can never be seen to be right.
    """
    log_p = log_softmax(calibration.logits(scores), axis=1)
    sides = [logsumexp(log_p[:, classes], axis=1) for classes in (~is_singleton, is_singleton)]
    pooled = np.column_stack(sides)
    truths = is_singleton[y].astype(int)

    def cost(bias: float) -> float:
        fit = (weights * log_likelihoods(pooled + np.array([0, bias]), truths)).sum()
        return (bias / _SHARED_SPREAD[1]) ** 2 / 2 - fit

    bias = minimize_scalar(cost, bounds=(0, 10), method="bounded", options={"xatol": 0.01}).x
    return replace(calibration, bias=calibration.bias + np.float32(bias) * is_singleton)


def _calibrate_tags(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray, usual: float
) -> Calibration:
    """Platt scaling for each tag, shrunk towards what all the tags share."""
    used = weights > 0
    scores = scores[used]
    y = y[used]
    weights = weights[used]
    # A column a tag, after one for what they share. The rows are the log scale and the bias.
    spreads = np.column_stack([_SHARED_SPREAD, *[_TAG_SPREAD] * y.shape[1]])

    def at(deviations: np.ndarray) -> Calibration:
        terms = deviations.reshape(spreads.shape) * spreads
        log_ratios, bias = terms[:, :1] + terms[:, 1:]
        scales = usual * np.exp(np.minimum(log_ratios, 5))
        return Calibration(scales.astype(np.float32), bias.astype(np.float32))

    def cost(deviations: np.ndarray) -> tuple[float, np.ndarray]:
        calibration = at(deviations)
        logits = calibration.logits(scores)
        errors = (expit(logits) - y) * weights[:, None]
        by_tag = np.array([(errors * scores).sum(axis=0) * calibration.scales, errors.sum(axis=0)])
        gradient = np.column_stack([by_tag.sum(axis=1), by_tag]) * spreads
        fit = (weights * log_likelihoods(logits, y)).sum()
        return (deviations**2).sum() / 2 - fit, deviations + gradient.ravel()

    start = np.zeros(spreads.size)
    return at(minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 50}).x)


def fit_mix(
    parts: tuple[np.ndarray, np.ndarray],
    y: np.ndarray,
    weights: np.ndarray,
    usual: np.ndarray,
    spread: np.ndarray | float,
) -> np.ndarray:
    """Return the likeliest shares of two sets of logits, under a normal prior about ``usual``."""

    def cost(mix: np.ndarray) -> float:
        fit = (weights * log_likelihoods(mix[0] * parts[0] + mix[1] * parts[1], y)).sum()
        return (((mix - usual) / spread) ** 2).sum() / 2 - fit

    return minimize(cost, usual, method="L-BFGS-B", bounds=[(0, None)] * 2, tol=1e-6).x
