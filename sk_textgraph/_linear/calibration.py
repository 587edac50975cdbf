"""How far to trust linear walk scores, judged on texts that they were not fitted to."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

USUAL_TRUST = 3.0  # logits per unit of SVM margin, where the data do not say otherwise


def log_likelihoods(scores: np.ndarray, y: np.ndarray, trust: float) -> np.ndarray:
    return log_softmax(np.float32(trust) * scores, axis=1)[np.arange(len(y)), y].astype(float)


def calibrate(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """Return the factor that best turns scores into logits, shrunk towards the usual one."""

    def cost(log_ratio: float) -> float:
        fit = (weights * log_likelihoods(scores, y, USUAL_TRUST * np.exp(log_ratio))).sum()
        return 2 * log_ratio**2 - fit

    best = minimize_scalar(cost, bounds=(-4, 2), method="bounded", options={"xatol": 0.01})
    return float(USUAL_TRUST * np.exp(best.x))
