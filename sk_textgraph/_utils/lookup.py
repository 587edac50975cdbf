"""Reading from sorted keys and from sparse matrices in bulk. An index of -1 means absent."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sk_textgraph._utils.compiled import compiled_exactly, inlined
from sk_textgraph._utils.intrinsics import prefetch
from sk_textgraph._utils.ragged import ranges

# Up to so many entries, NumPy gives a kernel's very result in less time than loading it takes.
_FEW_ENTRIES = 2**16
_SCANNED = 16  # entries, in the time that one search takes


def locate(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the index of each wanted value in the sorted, non-negative ``keys``."""
    if not len(keys):
        return np.full(wanted.shape, -1, np.int32)
    # Searching in order is several times kinder to the cache.
    values, inverse = np.unique(wanted.ravel(), return_inverse=True)
    at = np.searchsorted(keys, values).astype(np.int32)
    at[keys.take(at, mode="clip") != values] = -1
    return at[inverse].reshape(wanted.shape)


def pick(values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Return ``values[at]``, with zeros for what is absent."""
    if not len(values):
        return np.zeros(at.shape + values.shape[1:], values.dtype)
    picked = values.take(at, axis=0)
    is_present = (at >= 0).reshape(at.shape + (1,) * (values.ndim - 1))
    picked *= is_present
    return picked


def find(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return where the entries ``rows[i], columns[..., i]`` are in a compact matrix's data."""
    if not _search.is_loaded and matrix.nnz + columns.size < _FEW_ENTRIES:
        return locate_entries(matrix, rows, columns)
    column_sets = np.atleast_2d(columns)
    found = np.empty(column_sets.shape, np.int64)
    _search(
        *map(one_type, (matrix.indptr, matrix.indices, rows, column_sets)), matrix.shape[1], found
    )
    return found.reshape(columns.shape)


def locate_entries(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """As ``find``, with no kernel to load. It takes a pass over the whole matrix."""
    width = matrix.shape[1]
    keys = np.repeat(np.arange(matrix.shape[0]) * width, np.diff(matrix.indptr)) + matrix.indices
    wanted = rows.astype(np.int64) * width + columns  # NumPy 1 would keep the rows' type
    at = np.searchsorted(keys, wanted)
    is_inside = (rows >= 0) & (columns >= 0) & (columns < width)
    return np.where(is_inside & (np.append(keys, -1)[at] == wanted), at, -1)


def entries(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the values at the entries that ``find`` finds, and zeros elsewhere."""
    return pick(matrix.data, find(matrix, rows, columns))


def dense_product(
    left: sp.csr_array, right: sp.csr_array, rows: np.ndarray | None = None
) -> np.ndarray:
    """Return ``left @ right[rows]`` as an array, for compact matrices."""
    out = np.zeros((left.shape[0], right.shape[1]), np.float32)
    indices = left.indices if rows is None else rows[left.indices]
    if not _multiply.is_loaded and left.nnz * right.shape[1] < 4 * _FEW_ENTRIES:
        lengths = np.append(np.diff(right.indptr), 0)[indices]
        at = ranges(right.indptr[indices], lengths)
        out_rows = np.repeat(np.arange(len(out)), np.diff(left.indptr)).repeat(lengths)
        products = left.data.astype(np.float32).repeat(lengths) * right.data[at].astype(np.float32)
        np.add.at(out, (out_rows, right.indices[at]), products)
        return out
    structure = map(one_type, (left.indptr, indices, right.indptr, right.indices))
    _multiply(*structure, one_type(left.data, np.float32), one_type(right.data, np.float32), out)
    return out


def masked_product(
    left: sp.csr_array, right: sp.csr_array, indptr: np.ndarray, indices: np.ndarray
) -> np.ndarray:
    """Return some entries of ``left @ right``, which are named as those of a CSR matrix are."""
    out = np.zeros(len(indices), np.float32)
    places = np.zeros(right.shape[1], np.int32)
    wanted = one_type(indptr, np.int64), one_type(indices)
    _multiply_masked(KernelMatrix.of(left), KernelMatrix.of(right), *wanted, places, out)
    return out


def product_entries(left: sp.csr_array, right: sp.csr_array, columns: np.ndarray) -> np.ndarray:
    """Return ``(left @ right)[i, columns[i]]``. A row of ``columns`` names none twice."""
    indptr = np.arange(len(columns) + 1) * columns.shape[1]
    return masked_product(left, right, indptr, columns.ravel()).reshape(columns.shape)


def compact(matrix: sp.sparray) -> sp.csr_array:
    """Return the matrix with float32 values and sorted int32 indices."""
    matrix = matrix.tocsr()
    matrix.sort_indices()
    if matrix.dtype == np.float32 and matrix.indices.dtype == np.int32:
        return matrix
    indices, indptr = sp.safely_cast_index_arrays(matrix, np.int32)
    return sp.csr_array((matrix.data.astype(np.float32, copy=False), indices, indptr), matrix.shape)


def one_type(array: np.ndarray, dtype: type = np.int32) -> np.ndarray:
    """Make arrays alike, read-only ones too, so that a kernel is compiled once."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


@inlined
def search_row(
    indptr: np.ndarray, indices: np.ndarray, n_columns: int, row: int, column: int
) -> int:
    """Return where one entry is in a compact matrix's data. This is for kernels."""
    if row < 0 or column < 0 or column >= n_columns:
        return -1
    # An unsigned index spares numba its check for a negative one.
    start = indptr[np.uint32(row)]
    length = indptr[np.uint32(row + 1)] - start
    if length == 0:
        return -1
    # A column stands no later than its number, and no earlier than the row's gaps allow.
    # So the nearly full rows of common words need almost no search.
    first = column - (n_columns - length) if column > n_columns - length else 0
    size = (column + 1 if column < length else length) - first
    at = start + first
    while size > 1:  # a binary search with no branch to mispredict
        half = size >> 1
        at += half * (indices[np.uint32(at + half)] <= column)
        size -= half
    return at if indices[np.uint32(at)] == column else -1


@compiled_exactly
def _search(
    indptr: np.ndarray,
    indices: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    n_columns: int,
    found: np.ndarray,
) -> None:
    for i in range(len(rows)):
        for k in range(len(columns)):
            found[k, i] = search_row(indptr, indices, n_columns, rows[i], columns[k, i])


@compiled_exactly
def _multiply(
    left_indptr: np.ndarray,
    left_indices: np.ndarray,
    right_indptr: np.ndarray,
    right_indices: np.ndarray,
    left_data: np.ndarray,
    right_data: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        for i in range(left_indptr[row], left_indptr[row + 1]):
            inner = left_indices[i]
            if inner >= 0:
                for j in range(right_indptr[inner], right_indptr[inner + 1]):
                    out[row, right_indices[j]] += left_data[i] * right_data[j]


class KernelMatrix(NamedTuple):
    """A compact matrix, as a kernel takes it."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "KernelMatrix":
        data = one_type(matrix.data, np.float32)
        return cls(one_type(matrix.indptr), one_type(matrix.indices), data)


@compiled_exactly
def _multiply_masked(
    left: KernelMatrix,
    right: KernelMatrix,
    indptr: np.ndarray,
    indices: np.ndarray,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    """``places`` is room for one more than each wanted column's place, and is kept at zero."""
    for row in range(len(indptr) - 1):
        first, last = indptr[row], indptr[row + 1]
        for k in range(first, last):
            places[indices[k]] = k + 1
        for i in range(left.indptr[row], left.indptr[row + 1]):
            inner = left.indices[i]
            start, stop = right.indptr[inner], right.indptr[inner + 1]
            if stop - start < _SCANNED * (last - first):
                for at in range(np.uint32(start), np.uint32(stop)):
                    place = places[np.uint32(right.indices[at])]
                    if place > 0:
                        out[place - 1] += left.data[i] * right.data[at]
            else:
                for k in range(first, last):
                    out[k] += left.data[i] * entry(right, len(places), inner, indices[k])
        for k in range(first, last):
            places[indices[k]] = 0


@inlined
def entry(matrix: KernelMatrix, n_columns: int, row: int, column: int) -> np.float32:
    at = search_row(matrix.indptr, matrix.indices, n_columns, row, column)
    return matrix.data[at] if at >= 0 else np.float32(0)


@inlined
def add_row(sums: np.ndarray, factor: float, matrix: KernelMatrix, row: int) -> None:
    # An unsigned index spares numba its check for a negative one.
    for at in range(np.uint32(matrix.indptr[row]), np.uint32(matrix.indptr[row + 1])):
        sums[np.uint32(matrix.indices[at])] += np.float32(factor) * matrix.data[at]


@inlined
def prefetch_row(matrix: KernelMatrix, row: int) -> None:
    prefetch(matrix.indices, matrix.indptr[row])
    prefetch(matrix.data, matrix.indptr[row])
