"""Small changes to a CSR matrix that share its index arrays, where SciPy would copy them."""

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


def row_lengths(matrix: sp.csr_array, factors: np.ndarray) -> np.ndarray:
    """Return the Euclidean length of each row once the columns are multiplied by ``factors``."""
    # The extra zero gives an empty last row somewhere to start.
    squares = np.append((matrix.data * factors[matrix.indices]) ** 2, np.float32(0))
    is_filled = np.diff(matrix.indptr) > 0  # reduceat gives an empty row its neighbour's entry
    return np.sqrt(np.add.reduceat(squares, matrix.indptr[:-1])) * is_filled
