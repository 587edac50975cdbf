"""Vectors for the nodes of a builder's graphs, from their structure alone."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from sk_textgraph._base import parameters as rules
from sk_textgraph._builder.estimator import DiscriminativeGraphBuilder
from sk_textgraph.analysis._separation import Nodes

_LARGEST_DENSE = 200  # nodes; ARPACK cannot give all of a matrix's eigenvectors


def spectral_embedding(
    builder: DiscriminativeGraphBuilder, *, n_components: int | None = None, random_state: Any = 0
) -> np.ndarray:
    """Embed the nodes by the lowest eigenvectors of the normalised Laplacian.

    Only each graph's largest connected component is used, and other nodes get zeros. Rare words
    form many tiny components, whose zero eigenvalues would otherwise fill every column.

    Parameters
    ----------
    builder : DiscriminativeGraphBuilder
        A fitted builder, discriminative or mixed.
    n_components : int, default=None
        The number of eigenvectors; at least one for each graph. None is 16, or twice the number
        of graphs if that is more.
    random_state : int, RandomState or Generator, default=0
        Decides where the solver starts.

    Returns
    -------
    vectors : ndarray of shape (n_nodes, n_components)
        The rows follow ``builder.node_words_``.

    Examples
    --------
    >>> from sk_textgraph import DiscriminativeGraphBuilder, analysis
    >>> builder = DiscriminativeGraphBuilder(graph="mixed").fit(["oil rose", "late goal"])
    >>> analysis.spectral_embedding(builder, n_components=1).round(2).tolist()
    [[0.71], [0.71], [0.0], [0.0]]
    """
    nodes = Nodes(builder)
    rules.check_value("n_components", n_components, rules.integer(nodes.n_graphs) | rules.NONE)
    if n_components is None:
        n_components = max(16, 2 * nodes.n_graphs)
    rng = rules.generator(random_state)
    return _lowest_eigenvectors(nodes.adjacency, nodes.graph, n_components, rng)


def fastgae_embedding(
    builder: DiscriminativeGraphBuilder,
    *,
    n_components: int = 256,
    n_samples: int = 1024,
    max_epochs: int = 500,
    learning_rate: float = 0.01,
    device: str = "auto",
    random_state: Any = None,
    verbose: int = 0,
) -> np.ndarray:
    """Embed the nodes by FastGAE [1]_, so that joined nodes have a large inner product.

    Parameters
    ----------
    builder : DiscriminativeGraphBuilder
        A fitted builder, discriminative or mixed.
    n_components : int, default=256
        The width of both layers of the GCN.
    n_samples : int, default=1024
        The nodes among which a step reconstructs the edges, drawn in proportion to degree.
    max_epochs : int, default=500
        The number of training steps. Each runs over the whole graph.
    learning_rate : float, default=0.01
        Adam's learning rate at the peak of one cycle. With no warm-up, the first steps can
        switch off every unit.
    device : str, default="auto"
        "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.
    random_state : int, RandomState or Generator, default=None
        Decides the first weights and the samples.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    vectors : ndarray of shape (n_nodes, n_components)
        The rows follow ``builder.node_words_``.

    References
    ----------
    .. [1] Salha, Hennequin, Remy, Moussallam and Vazirgiannis, "FastGAE: Scalable Graph
       Autoencoders with Stochastic Subgraph Decoding", 2021.

    Examples
    --------
    >>> from sk_textgraph import DiscriminativeGraphBuilder, analysis
    >>> builder = DiscriminativeGraphBuilder(graph="mixed").fit(["oil rose", "late goal"])
    >>> goal, late, oil, rose = analysis.fastgae_embedding(builder, max_epochs=20, random_state=0)
    >>> bool(oil @ rose > 0 > oil @ goal)
    True
    """
    from sk_textgraph._nn.devices import resolve_device
    from sk_textgraph._nn.trainer import Training
    from sk_textgraph.analysis._autoencoder import encode

    sizes = {"n_components": n_components, "n_samples": n_samples, "max_epochs": max_epochs}
    for name, value in sizes.items():
        rules.check_value(name, value, rules.integer(1))
    rules.check_value("learning_rate", learning_rate, rules.POSITIVE)
    adjacency = Nodes(builder).adjacency
    rng = rules.generator(random_state)
    if not adjacency.nnz:
        raise ValueError("The graphs have no edges to learn from. Fit the builder on more text.")
    training = Training(
        device=resolve_device(device),
        learning_rate=learning_rate,
        weight_decay=0.0,
        max_epochs=max_epochs,
        n_iter_no_change=None,
        callbacks=None,
        verbose=verbose,
        lr_schedule="one_cycle",
    )
    return encode(adjacency, int(n_components), n_samples, training, rng)


def _lowest_eigenvectors(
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
