"""Edge weights from window counts, and their normalisation."""

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._utils.ragged import offsets_of


def positive_pmi(counts: WindowCounts, dtype: type = np.float64) -> sp.csr_array:
    """Return the symmetric matrix of ``ln(n_ij M / (n_i n_j))`` where that is positive.

    Of a graph's ``M`` windows, ``n_i`` hold word ``i``, and ``n_ij`` hold both ``i`` and ``j``.
    """
    pairs = counts.pairs
    singles = counts.singles.astype(np.float64)
    n_windows = counts.windows[counts.graph].astype(np.float64)
    row_lengths = np.diff(pairs.indptr)
    # One division of two exact products, so that independent words give exactly zero.
    ratio = np.repeat(n_windows, row_lengths)
    ratio *= pairs.data
    chance = np.repeat(singles, row_lengths)
    chance *= singles[pairs.indices]
    ratio /= chance
    pmi: np.ndarray = np.log(np.maximum(ratio, 1, out=ratio), out=ratio).astype(dtype, copy=False)
    del ratio, chance  # a large corpus needs their room for the sum
    upper = sp.csr_array((pmi, pairs.indices, pairs.indptr), pairs.shape)
    return (upper + upper.T).tocsr()  # the sum drops the zeros


def strongest(matrix: sp.csr_array, n: int) -> sp.csr_array:
    """Keep the ``n`` largest entries of each row; among equals, the first."""
    lengths = np.diff(matrix.indptr)
    kept = np.repeat(lengths <= n, lengths)
    for row in np.flatnonzero(lengths > n).tolist():
        start = matrix.indptr[row]
        values = matrix.data[start : start + lengths[row]]
        # Partitioning first leaves only a few entries to sort.
        threshold = np.partition(values, -n)[-n]
        candidates = np.flatnonzero(values >= threshold)
        order = np.argsort(-values[candidates], kind="stable")
        kept[start + candidates[order[:n]]] = True
    indptr = offsets_of(np.minimum(lengths, n))
    return sp.csr_array((matrix.data[kept], matrix.indices[kept], indptr), matrix.shape)


def gcn_normalize(adjacency: sp.csr_array) -> sp.csr_array:
    """Return ``D^-1/2 (A + I) D^-1/2`` in single precision."""
    self_loops = sp.eye_array(adjacency.shape[0], format="csr")
    looped = (adjacency + self_loops).astype(np.float32)
    scale = looped.sum(axis=1) ** -0.5
    looped.data *= np.repeat(scale, np.diff(looped.indptr)) * scale[looped.indices]
    return looped
