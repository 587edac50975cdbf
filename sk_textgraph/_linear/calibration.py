"""From SVM margins to probabilities, judged on texts that the SVMs were not fitted to."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from sk_textgraph._base.links import log_likelihoods

USUAL_LOGIT_SCALE = 3.0  # logits per unit of margin, where the data do not say otherwise


@dataclass(frozen=True, eq=False)
class Calibration:
    logit_scale: float
    bias: np.ndarray  # (n_classes,)

    @classmethod
    def usual(cls, n_classes: int) -> "Calibration":
        return cls(USUAL_LOGIT_SCALE, np.zeros(n_classes, np.float32))

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return np.float32(self.logit_scale) * scores + self.bias


def calibrate(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Calibration:
    """Find the likeliest scale, under a prior that keeps it near the usual one."""
    bias = np.zeros(scores.shape[1], np.float32)

    def at(log_ratio: float) -> Calibration:
        return Calibration(float(USUAL_LOGIT_SCALE * np.exp(log_ratio)), bias)

    def cost(log_ratio: float) -> float:
        fit = (weights * log_likelihoods(at(log_ratio).logits(scores), y)).sum()
        return 2 * log_ratio**2 - fit

    return at(minimize_scalar(cost, bounds=(-4, 2), method="bounded", options={"xatol": 0.01}).x)
