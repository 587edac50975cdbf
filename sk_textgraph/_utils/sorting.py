"""Sorting and numbering non-negative integer keys, faster than NumPy's general functions do."""

import numpy as np


def stable_order(keys: np.ndarray) -> np.ndarray:
    """As ``np.argsort`` with ``kind="stable"``."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    # NumPy sorts values several times faster than it sorts indices.
    packed = keys.astype(np.int64) << bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As ``np.unique`` with ``return_inverse``."""
    order = stable_order(keys)
    ordered = keys[order]
    new = starts_run(ordered)
    inverse = np.empty(len(keys), np.int32)
    inverse[order] = new.cumsum(dtype=np.int32) - 1
    return ordered[new], inverse


def starts_run(ordered: np.ndarray) -> np.ndarray:
    """Mark the values that differ from the one before."""
    new = np.ones(len(ordered), dtype=bool)
    new[1:] = ordered[1:] != ordered[:-1]
    return new
