"""The lowest eigenvectors of a normalised Laplacian, by sparse solvers."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

_LARGEST_DENSE = 200  # nodes; ARPACK cannot give all of a matrix's eigenvectors


def lowest_eigenvectors(
    adjacency: sp.csr_array, graph: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Return ``n`` columns, from the largest connected component of each block of ``graph``.

    Every component has an eigenvalue of zero, so the tiny ones that rare words form would fill
    all the columns. Their nodes get zeros, as do columns beyond the number of nodes.
    """
    _, component = connected_components(adjacency, directed=False)
    blocks = [np.flatnonzero(graph == each) for each in np.unique(graph)]
    # Every other block takes at least one column, for its eigenvalue of zero.
    most_per_block = n - len(blocks) + 1
    eigenpairs = []
    for block in blocks:
        largest = np.bincount(component[block]).argmax()
        nodes = block[component[block] == largest]
        values, vectors = _lowest_eigenpairs(adjacency[nodes][:, nodes], most_per_block, rng)
        for value, vector in zip(values, vectors.T, strict=True):
            eigenpairs.append((value, nodes, vector))
    eigenpairs.sort(key=lambda eigenpair: eigenpair[0])

    result = np.zeros((len(graph), n))
    for column, (_, nodes, vector) in enumerate(eigenpairs[:n]):
        # An eigenvector's sign is arbitrary, so make its largest entry positive.
        sign = np.sign(vector[np.abs(vector).argmax()])
        result[nodes, column] = vector * sign
    return result


def _lowest_eigenpairs(
    adjacency: sp.csr_array, n: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to ``n`` eigenvalues and eigenvectors of a connected graph's Laplacian."""
    size = adjacency.shape[0]
    if size == 1:
        return np.zeros(1), np.ones((1, 1))
    scale = sp.diags_array(adjacency.sum(axis=1) ** -0.5)
    # The Laplacian is I minus this matrix, and Lanczos converges much faster on large eigenvalues.
    normalized = scale @ adjacency @ scale
    if size <= max(_LARGEST_DENSE, 2 * n):
        values, vectors = np.linalg.eigh(normalized.toarray())
    else:
        values, vectors = eigsh(normalized, n, which="LA", v0=rng.random(size), tol=1e-6)
    return 1 - values[-n:], vectors[:, -n:]
