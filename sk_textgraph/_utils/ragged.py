"""Rows of unequal length, held as one flat array plus offsets."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike


def offsets_of(lengths: ArrayLike) -> np.ndarray:
    """Return where each row starts, followed by where the last one ends."""
    lengths = np.asarray(lengths, np.int64)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate ``arange(start, start + length)`` for each start and length."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)


def runs(sizes: np.ndarray, budget: int) -> list[slice]:
    """Return ``chunks`` as slices."""
    return [slice(int(rows[0]), int(rows[-1]) + 1) for rows in chunks(sizes, budget)]


def chunks(sizes: np.ndarray, budget: int) -> Iterator[np.ndarray]:
    """Split rows into runs of at most ``budget`` in total; a larger row stands alone."""
    if len(sizes) == 1:
        yield np.arange(1)
        return
    offsets = offsets_of(sizes)
    start = 0
    while start < len(sizes):
        fits = int(offsets.searchsorted(offsets[start] + budget, side="right")) - 1
        stop = max(fits, start + 1)
        yield np.arange(start, stop)
        start = stop
