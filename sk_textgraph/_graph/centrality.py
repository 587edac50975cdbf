"""The centralities of many graphs at once, held as the blocks of one matrix."""

import heapq
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.windows import Links
from sk_textgraph._utils.compiled import compiled
from sk_textgraph._utils.ragged import offsets_of

CENTRALITIES = ("degree", "in_degree", "out_degree", "pagerank", "core")
_DAMPING = 0.85
_TOLERANCE = 1e-7  # of the sum of one graph's changes in rank


@dataclass(frozen=True, eq=False)
class WordGraphs:
    """Graphs of words. Graph ``g`` has the nodes ``offsets[g]:offsets[g + 1]``."""

    graph: np.ndarray  # (n_nodes,)
    word: np.ndarray  # (n_nodes,)
    earliest: np.ndarray  # (n_nodes,) where the word first occurs
    offsets: np.ndarray  # (n_graphs + 1,)
    adjacency: sp.csr_array  # from row to column; symmetric unless directed
    directed: bool

    @classmethod
    def of(cls, links: Links, n_graphs: int, directed: bool, weighted: bool) -> "WordGraphs":
        counts = links.counts if directed else links.counts + links.counts.T
        weights = counts.data.astype(np.float64) if weighted else np.ones(counts.nnz)
        adjacency = sp.csr_array((weights, counts.indices, counts.indptr), counts.shape)
        offsets = offsets_of(np.bincount(links.graph, minlength=n_graphs))
        return cls(links.graph, links.word, links.earliest, offsets, adjacency, directed)

    def centrality(self, kind: str) -> np.ndarray:
        """Return a value a node. A directed graph's degree and cores count edges both ways."""
        matrix = self.adjacency
        if kind == "pagerank":
            return _pagerank(self.offsets, *_arrays(matrix))
        if kind == "core":
            return _cores(self.offsets, *_arrays(matrix + matrix.T if self.directed else matrix))
        ones = np.ones(len(self.word))
        if kind == "degree" and self.directed:
            return ones @ matrix + matrix @ ones
        return ones @ matrix if kind == "in_degree" else matrix @ ones

    def block(self, graph: int) -> tuple[sp.csr_array, np.ndarray]:
        """Return one graph's matrix and its words."""
        nodes = slice(*self.offsets[graph : graph + 2])
        return self.adjacency[nodes, nodes], self.word[nodes]


def _arrays(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data


@compiled
def _pagerank(
    offsets: np.ndarray, indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Iterate each graph until it settles, so that none depends on the others in its batch."""
    ranks, heard, out = np.zeros(offsets[-1]), np.zeros(offsets[-1]), np.zeros(offsets[-1])
    for node in range(offsets[-1]):
        out[node] = weights[indptr[node] : indptr[node + 1]].sum()
    for graph in range(len(offsets) - 1):
        first, last = offsets[graph], offsets[graph + 1]
        ranks[first:last] = 1 / max(last - first, 1)
        change = 1.0 * (last > first)
        while change > _TOLERANCE:
            anywhere = 1.0  # what jumps, and what a node with no way out holds
            for node in range(first, last):
                if out[node]:
                    anywhere -= _DAMPING * ranks[node]
                    share = _DAMPING * ranks[node] / out[node]
                    for at in range(indptr[node], indptr[node + 1]):
                        heard[indices[at]] += share * weights[at]
            change = 0.0
            for node in range(first, last):
                rank = heard[node] + anywhere / (last - first)
                change += abs(rank - ranks[node])
                ranks[node], heard[node] = rank, 0
    return ranks


@compiled
def _cores(
    offsets: np.ndarray, indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Keep removing the node of least degree; its core is the largest such degree so far."""
    degrees, cores = np.zeros(offsets[-1]), np.full(offsets[-1], -1.0)
    for node in range(offsets[-1]):
        degrees[node] = weights[indptr[node] : indptr[node + 1]].sum()
    for graph in range(len(offsets) - 1):
        heap = [(degrees[node], node) for node in range(offsets[graph], offsets[graph + 1])]
        heapq.heapify(heap)
        level, left = 0.0, len(heap)
        while left:
            degree, node = heapq.heappop(heap)
            if cores[node] >= 0:
                continue
            cores[node] = level = max(level, degree)
            left -= 1
            for at in range(indptr[node], indptr[node + 1]):
                other = np.int64(indices[at])
                if cores[other] < 0 and degrees[other] > level:
                    degrees[other] -= weights[at]
                    heapq.heappush(heap, (degrees[other], int(other)))
    return cores
