"""How the kernels that predict are called, and how they read a sparse matrix.

They name the type of every number that they compute with, so the interpreter gets the very same
results. Waiting for memory would be most of their time, so they ask for it early.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sk_textgraph._utils.compiled import Kernel, inlined
from sk_textgraph._utils.intrinsics import prefetch
from sk_textgraph._utils.lookup import one_type

Run = Callable[[Kernel], Callable[..., Any]]  # gives a kernel, compiled or interpreted


class Rows(NamedTuple):
    """A compact matrix, as a kernel takes it."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "Rows":
        data = one_type(matrix.data, np.float32)
        return cls(one_type(matrix.indptr), one_type(matrix.indices), data)


@inlined
def add_row(sums: np.ndarray, factor: float, matrix: Rows, row: int) -> None:
    # An unsigned index spares numba its check for a negative one.
    for at in range(np.uint32(matrix.indptr[row]), np.uint32(matrix.indptr[row + 1])):
        sums[np.uint32(matrix.indices[at])] += np.float32(factor) * matrix.data[at]


@inlined
def prefetch_row(matrix: Rows, row: int) -> None:
    prefetch(matrix.indices, matrix.indptr[row])
    prefetch(matrix.data, matrix.indptr[row])


@inlined
def damped(count: float) -> float:
    return 1 + math.log(count) if count > 1 else count
