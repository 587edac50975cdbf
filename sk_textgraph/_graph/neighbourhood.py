"""The part of a graph that a few nodes can hear."""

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
        rows = adjacency[nodes]
        heard = np.zeros(adjacency.shape[1], dtype=bool)
        heard[rows.indices] = heard[nodes] = True
        senders = np.flatnonzero(heard)
        column = np.empty(len(heard), dtype=np.int32)
        column[senders] = np.arange(len(senders))
        shape = (len(nodes), len(senders))
        matrix = sp.csr_array((rows.data, column[rows.indices], rows.indptr), shape)
        hops.append(Hop(matrix, column[nodes]))
        nodes = senders
    return nodes, hops[::-1]
