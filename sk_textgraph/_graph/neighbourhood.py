"""The part of a graph that a GNN needs in order to compute a few nodes."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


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
