"""Adjacency matrices: PMI weights, normalisation, a GNN's neighbourhoods, and export."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._utils.ragged import offsets_of
from sk_textgraph._utils.runtime import require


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
    del ratio, chance  # frees memory for the sum below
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


@dataclass(frozen=True, eq=False)
class Hop:
    """The edges that one layer of a GNN needs."""

    matrix: sp.csr_array  # (n_receivers, n_senders)
    own: np.ndarray  # (n_receivers,) each receiver's column


def neighbourhood(
    adjacency: sp.csr_array, nodes: np.ndarray, n_layers: int
) -> tuple[np.ndarray, list[Hop]]:
    """Return the nodes within ``n_layers`` hops of ``nodes``, and the hops, farthest first."""
    hops = []
    for _ in range(n_layers):
        nodes, hop = hop_to(nodes, adjacency[nodes])
        hops.append(hop)
    return nodes, hops[::-1]


def hop_to(receivers: np.ndarray, rows: sp.csr_array) -> tuple[np.ndarray, Hop]:
    """Return the senders, and the receivers' rows with a column for each sender.

    The senders are the receivers' neighbours and the receivers themselves.
    """
    n_nodes = rows.shape[1]
    is_sender = np.zeros(n_nodes, dtype=bool)
    is_sender[rows.indices] = True
    is_sender[receivers] = True
    senders = np.flatnonzero(is_sender)
    column = np.empty(n_nodes, dtype=np.int32)
    column[senders] = np.arange(len(senders))
    shape = (rows.shape[0], len(senders))
    matrix = sp.csr_array((rows.data, column[rows.indices], rows.indptr), shape)
    return senders, Hop(matrix, column[receivers])


if TYPE_CHECKING:
    import networkx


def to_networkx(
    adjacency: sp.csr_array, names: list[Any], directed: bool = False
) -> "networkx.Graph":
    networkx = require("networkx", "to_networkx")
    kind = networkx.DiGraph if directed else networkx.Graph
    graph = networkx.from_scipy_sparse_array(adjacency, create_using=kind)
    return networkx.relabel_nodes(graph, dict(enumerate(names)))
