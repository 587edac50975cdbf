"""The k-nearest-neighbour graph of texts, and label propagation over it."""

import numpy as np
import scipy.sparse as sp
from joblib import effective_n_jobs
from scipy.sparse.csgraph import connected_components
from sklearn.preprocessing import normalize

from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.compiled import compiled
from sk_textgraph._utils.lookup import compact
from sk_textgraph._utils.runtime import require


def approximate_neighbors(
    vectors: np.ndarray, n: int, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's ``n`` approximate nearest neighbours, itself included, and the cosines."""
    if len(vectors) == 1:  # USearch answers one query in another shape
        return np.zeros((1, 1), np.int32), np.ones((1, 1), np.float32)
    index = require("usearch.index", "X_unlabeled").Index(
        ndim=vectors.shape[1], metric="cos", dtype="i8", connectivity=12, expansion_add=48
    )
    # The index depends on the insertion order, so one thread builds it.
    index.add(np.arange(len(vectors)), vectors, threads=1)
    found = index.search(vectors, min(n, len(vectors)), threads=effective_n_jobs(n_jobs))
    is_found = np.arange(found.keys.shape[1]) < found.counts[:, None]
    itself = np.arange(len(vectors), dtype=np.int32)[:, None]
    neighbors = np.where(is_found, found.keys.astype(np.int32), itself)
    return neighbors, 1 - np.where(is_found, found.distances, 1)


def inner_products(matrix: sp.csr_array, others: np.ndarray) -> np.ndarray:
    """Return the product of row ``i`` with each of the rows ``others[i]``."""
    products = np.zeros(others.shape, np.float32)
    buffer = np.zeros(matrix.shape[1], np.float32)
    _multiply_rows(matrix.indptr, matrix.indices, matrix.data, others, buffer, products)
    return products


def nearest_graph(candidates: np.ndarray, similarities: np.ndarray, n: int) -> sp.csr_array:
    """Return the symmetrised graph of each row's ``n`` best candidates. Rows sum to one."""
    rows = np.arange(len(candidates))[:, None]
    similarities = similarities.clip(0) * (candidates != rows)
    best = np.argsort(-similarities, axis=1, kind="stable")[:, :n]
    weights = similarities[rows, best].ravel() ** 2
    ends = (np.repeat(rows, best.shape[1]), candidates[rows, best].ravel())
    links = normalize(sp.csr_array((weights, ends), (len(rows), len(rows))), "l1")
    return compact(sp.csr_array(normalize(links + links.T, "l1")))


def propagate(graph: sp.csr_array, values: np.ndarray, share: float, n_steps: int) -> np.ndarray:
    """Return ``x`` after ``n_steps`` of ``x = (1 - share) * values + share * graph @ x``."""
    spread = values
    for _ in range(n_steps):
        spread = (1 - share) * values + share * (graph @ spread)
    return spread


@compiled
def _multiply_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    others: np.ndarray,
    buffer: np.ndarray,
    products: np.ndarray,
) -> None:
    for row in range(len(others)):
        for at in range(indptr[row], indptr[row + 1]):
            buffer[indices[at]] = data[at]
        for k, other in enumerate(others[row]):
            total = np.float32(0)
            for at in range(np.uint64(indptr[other]), np.uint64(indptr[other + 1])):
                total += data[at] * buffer[np.uint32(indices[at])]
            products[row, k] = total
        for at in range(indptr[row], indptr[row + 1]):
            buffer[indices[at]] = 0


def find_connected(tokens: Tokens, n_labelled: int) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the texts and of the words that are connected to a labelled text.

    The first ``n_labelled`` texts are the labelled ones. Edges join each text to its words.
    """
    n_nodes = len(tokens) + len(tokens.words)
    ends = tokens.rows, len(tokens) + tokens.ids
    graph = sp.csr_array((np.ones(len(tokens.ids), bool), ends), (n_nodes, n_nodes))
    _, components = connected_components(graph, directed=False)
    is_connected = np.isin(components, components[:n_labelled])
    return is_connected[: len(tokens)], is_connected[len(tokens) :]
