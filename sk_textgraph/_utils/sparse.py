"""Building and changing CSR matrices without the copies that SciPy would make."""

import operator
from collections.abc import Iterable
from functools import reduce

import numpy as np
import scipy.sparse as sp

from sk_textgraph._utils.ragged import offsets_of


def with_data(matrix: sp.csr_array, data: np.ndarray) -> sp.csr_array:
    return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def ones_like(matrix: sp.csr_array) -> sp.csr_array:
    return with_data(matrix, np.ones_like(matrix.data))


def squared(matrix: sp.csr_array) -> sp.csr_array:
    return with_data(matrix, matrix.data**2)


def scale_rows(matrix: sp.csr_array, factors: np.ndarray) -> sp.csr_array:
    return with_data(matrix, matrix.data * np.repeat(factors, np.diff(matrix.indptr)))


def shift_columns(matrix: sp.csr_array, start: int, width: int) -> sp.csr_array:
    """Move the columns right by ``start``, into a matrix of that width."""
    parts = (matrix.data, matrix.indices + start, matrix.indptr)
    return sp.csr_array(parts, (matrix.shape[0], width))


def spread_rows(matrix: sp.csr_array, mask: np.ndarray) -> sp.csr_array:
    """Undo the selection of the rows in ``mask``, with empty rows for the others."""
    n_selected_before = offsets_of(mask)
    parts = (matrix.data, matrix.indices, matrix.indptr[n_selected_before])
    return sp.csr_array(parts, (len(mask), matrix.shape[1]))


def column_sizes(matrix: sp.csr_array) -> np.ndarray:
    """Return the number of entries in each column."""
    sizes = np.zeros(matrix.shape[1], np.int64)
    np.add.at(sizes, matrix.indices, 1)  # bincount would copy the indices to a wider type
    return sizes


def row_lengths(matrix: sp.csr_array, factors: np.ndarray) -> np.ndarray:
    """Return the Euclidean length of each row once the columns are multiplied by ``factors``."""
    # The extra zero gives an empty last row somewhere to start.
    squares = np.append((matrix.data * factors[matrix.indices]) ** 2, np.float32(0))
    is_filled = np.diff(matrix.indptr) > 0  # reduceat gives an empty row its neighbour's entry
    return np.sqrt(np.add.reduceat(squares, matrix.indptr[:-1])) * is_filled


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


def move_entries(
    matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sp.csr_array:
    """Move entry ``i, j`` to ``rows[i], columns[j]`` of a larger matrix."""
    if not (rises(rows) and rises(columns)):
        entries = matrix.tocoo()
        ends = rows.astype(np.int32)[entries.row], columns.astype(np.int32)[entries.col]
        return sp.csr_array((entries.data, ends), shape)
    indptr = np.zeros(shape[0] + 1, np.int32)
    indptr[rows + 1] = np.diff(matrix.indptr)
    indices = columns.astype(np.int32)[matrix.indices]
    return sp.csr_array((matrix.data, indices, np.cumsum(indptr, out=indptr)), shape)


def rises(values: np.ndarray) -> bool:
    return bool(np.all(values[1:] > values[:-1]))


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
