"""The centralities of many graphs at once, held as the blocks of one matrix."""

import heapq
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.windows import Links
from sk_textgraph._utils.compiled import compiled
from sk_textgraph._utils.ragged import offsets_of

CENTRALITIES = ("degree", "in_degree", "out_degree", "pagerank", "core")
DAMPING = 0.85  # PageRank's chance of following an edge
TOLERANCE = 1e-7  # PageRank stops when one graph's ranks change by less than this in all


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

    def centrality(
        self, kind: str, damping: float = DAMPING, tolerance: float = TOLERANCE
    ) -> np.ndarray:
        """Return a value for each node. Degrees and cores count edges in both directions."""
        matrix = self.adjacency
        if kind == "pagerank":
            return _pagerank(self.offsets, *_csr_arrays(matrix), damping, tolerance)
        if kind == "core":
            undirected = matrix + matrix.T if self.directed else matrix
            return _cores(self.offsets, *_csr_arrays(undirected))
        ones = np.ones(len(self.word))
        if kind == "in_degree":
            return ones @ matrix
        if kind == "degree" and self.directed:
            return ones @ matrix + matrix @ ones
        return matrix @ ones

    def block(self, graph: int) -> tuple[sp.csr_array, np.ndarray]:
        """Return one graph's matrix and its words."""
        nodes = slice(self.offsets[graph], self.offsets[graph + 1])
        return self.adjacency[nodes, nodes], self.word[nodes]


def _csr_arrays(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a matrix's arrays in fixed types, so that each kernel is compiled once."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data


@compiled
def _pagerank(
    offsets: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    damping: float,
    tolerance: float,
) -> np.ndarray:
    """Return each node's PageRank. Each graph converges separately, so batching has no effect."""
    n_nodes = offsets[-1]
    ranks = np.zeros(n_nodes)
    propagated = np.zeros(n_nodes)
    out_degrees = np.zeros(n_nodes)
    for node in range(n_nodes):
        out_degrees[node] = weights[indptr[node] : indptr[node + 1]].sum()
    for graph in range(len(offsets) - 1):
        start = offsets[graph]
        stop = offsets[graph + 1]
        if start == stop:
            continue
        ranks[start:stop] = 1 / (stop - start)
        change = 1.0
        while change > tolerance:
            # Teleportation, and the whole rank of dangling nodes, is spread evenly over the graph.
            teleported = 1.0
            for node in range(start, stop):
                if out_degrees[node]:
                    teleported -= damping * ranks[node]
                    share = damping * ranks[node] / out_degrees[node]
                    for edge in range(indptr[node], indptr[node + 1]):
                        propagated[indices[edge]] += share * weights[edge]
            change = 0.0
            for node in range(start, stop):
                rank = propagated[node] + teleported / (stop - start)
                change += abs(rank - ranks[node])
                ranks[node] = rank
                propagated[node] = 0
    return ranks


@compiled
def _cores(
    offsets: np.ndarray, indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return each node's core number, by repeatedly removing the node of least degree."""
    n_nodes = offsets[-1]
    degrees = np.zeros(n_nodes)
    cores = np.full(n_nodes, -1.0)  # negative until the node is removed
    for node in range(n_nodes):
        degrees[node] = weights[indptr[node] : indptr[node + 1]].sum()
    for graph in range(len(offsets) - 1):
        heap = [(degrees[node], node) for node in range(offsets[graph], offsets[graph + 1])]
        heapq.heapify(heap)
        level = 0.0
        n_left = len(heap)
        while n_left:
            degree, node = heapq.heappop(heap)
            # A node is pushed again whenever its degree falls, which leaves stale entries.
            if cores[node] >= 0:
                continue
            level = max(level, degree)
            cores[node] = level
            n_left -= 1
            for edge in range(indptr[node], indptr[node + 1]):
                neighbour = np.int64(indices[edge])
                # A neighbour at or below the level gets that core, however low its degree falls.
                if cores[neighbour] < 0 and degrees[neighbour] > level:
                    degrees[neighbour] -= weights[edge]
                    heapq.heappush(heap, (degrees[neighbour], int(neighbour)))
    return cores
