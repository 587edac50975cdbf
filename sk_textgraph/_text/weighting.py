"""Weighing a token by its position in its text."""

import numpy as np

_LARGEST_EXPONENT = 40  # the bonus has vanished by then, and exp would go on to underflow


def lead_factors(positions: np.ndarray, bonus: float, length: float) -> np.ndarray:
    """Return ``1 + bonus * exp(-position / length)``, as an opening tends to name the topic."""
    exponents = np.minimum(positions / length, _LARGEST_EXPONENT)
    return 1 + bonus * np.exp(-exponents)
