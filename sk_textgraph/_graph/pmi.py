"""Edge weights from window counts, and their normalisation."""

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._utils.ragged import offsets_of


def positive_pmi(counts: WindowCounts) -> sp.csr_array:
    """Return the symmetric matrix of ``ln(n_ij M / (n_i n_j))`` where that is positive."""
    pairs, singles = counts.pairs, counts.singles.astype(np.float64)
    degree = np.diff(pairs.indptr)
    # One division of two exact products, so that independent words give exactly zero.
    ratio = pairs.data * np.repeat(counts.windows[counts.graph].astype(np.float64), degree)
    ratio /= np.repeat(singles, degree) * singles[pairs.indices]
    upper = sp.csr_array((np.log(np.maximum(ratio, 1)), pairs.indices, pairs.indptr), pairs.shape)
    return (upper + upper.T).tocsr()  # the sum drops the zeros


def strongest(matrix: sp.csr_array, n: int) -> sp.csr_array:
    """Keep the ``n`` largest entries of each row; among equals, the first."""
    lengths = np.diff(matrix.indptr)
    kept = np.repeat(lengths <= n, lengths)
    for row in np.flatnonzero(lengths > n).tolist():
        start = matrix.indptr[row]
        values = matrix.data[start : start + lengths[row]]
        strong = np.flatnonzero(values >= np.partition(values, -n)[-n])
        kept[start + strong[np.argsort(-values[strong], kind="stable")[:n]]] = True
    parts = matrix.data[kept], matrix.indices[kept], offsets_of(np.minimum(lengths, n))
    return sp.csr_array(parts, matrix.shape)


def gcn_normalize(adjacency: sp.csr_array) -> sp.csr_array:
    """Return ``D^-1/2 (A + I) D^-1/2`` in single precision."""
    looped = (adjacency + sp.eye_array(adjacency.shape[0], format="csr")).astype(np.float32)
    scale = looped.sum(axis=1) ** -0.5
    looped.data *= np.repeat(scale, np.diff(looped.indptr)) * scale[looped.indices]
    return looped
