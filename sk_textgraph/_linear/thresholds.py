import numpy as np


def choose_thresholds(logits, y, weights):
    return np.full(y.shape[1], -0.7)
