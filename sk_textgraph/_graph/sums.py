"""Counting into sparse matrices, and adding up counts that were made a piece at a time."""

import operator
from collections.abc import Iterable
from functools import reduce

import numpy as np
import scipy.sparse as sp


def count_entries(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    """Count how often each entry is named."""
    # Sorting packed integers is several times quicker than SciPy's sort of each row.
    keys = rows.astype(np.int64) << 32 | columns
    keys.sort()
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    counts = np.diff(firsts, append=len(keys))
    keys = keys[firsts]
    indptr = np.append(0, np.cumsum(np.bincount(keys >> 32, minlength=shape[0])))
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
