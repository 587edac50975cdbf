"""Counting into sparse matrices a piece at a time, and putting the pieces together."""

import operator
from collections.abc import Iterable
from functools import reduce

import numpy as np
import scipy.sparse as sp

from sk_textgraph._utils.ragged import offsets_of


def count_entries(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    """Count how often each entry is named."""
    # Sorting packed integers is several times quicker than SciPy's sort of each row.
    keys = rows.astype(np.int64) << 32 | columns
    keys.sort()
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    counts = np.diff(firsts, append=len(keys))
    keys = keys[firsts]
    indptr = offsets_of(np.bincount(keys >> 32, minlength=shape[0]))
    parts = (counts, keys & (2**32 - 1), indptr)
    return sp.csr_array(tuple(part.astype(np.int32) for part in parts), shape)


def add_up(parts: Iterable[sp.csr_array]) -> sp.csr_array:
    """Sum matrices as they come. Merging sums of like size keeps the work near linear."""
    sums: list[sp.csr_array] = []
    for part in parts:
        while sums and sums[-1].nnz <= 2 * part.nnz:
            part = part + sums.pop()
        sums.append(part)
    return reduce(operator.add, reversed(sums))


def moved(
    matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sp.csr_array:
    """Move entry ``i, j`` to ``rows[i], columns[j]`` of a larger matrix. Both must rise."""
    indptr = np.zeros(shape[0] + 1, np.int32)
    indptr[rows + 1] = np.diff(matrix.indptr)
    indices = columns.astype(np.int32)[matrix.indices]
    return sp.csr_array((matrix.data, indices, np.cumsum(indptr, out=indptr)), shape)


class RowWriter:
    """Stacks matrices as they come, where ``scipy.sparse.vstack`` would hold them all twice."""

    def __init__(self, shape: tuple[int, int], room: int) -> None:
        self.shape = shape
        # Room that is never written takes no memory.
        self.data = np.empty(room, np.float32)
        self.indices = np.empty(room, np.int32)
        self.indptr = np.zeros(shape[0] + 1, np.int32 if room < 2**31 else np.int64)

    def write(self, rows: slice, part: sp.csr_array) -> None:
        """Write the rows that follow the last ones."""
        start = self.indptr[rows.start]
        self.data[start : start + part.nnz] = part.data
        self.indices[start : start + part.nnz] = part.indices
        self.indptr[rows.start : rows.stop + 1] = start + part.indptr

    def matrix(self) -> sp.csr_array:
        size = self.indptr[-1]
        return sp.csr_array((self.data[:size], self.indices[:size], self.indptr), self.shape)
