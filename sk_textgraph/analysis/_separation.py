"""Measures of how far apart the classes lie among the nodes of a builder's graphs."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sk_textgraph._base import parameters as rules
from sk_textgraph._builder.estimator import DiscriminativeGraphBuilder
from sk_textgraph._builder.scorer import step_pairs
from sk_textgraph._data.labels import as_labels, class_index
from sk_textgraph._text.reading import tokenize_texts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.lookup import compact, find


class Nodes:
    """The nodes of a fitted builder's graphs, which share one numbering and one adjacency."""

    def __init__(self, builder: DiscriminativeGraphBuilder) -> None:
        if not isinstance(builder, DiscriminativeGraphBuilder):
            raise TypeError(f"builder must be a DiscriminativeGraphBuilder; got {builder!r:.80}.")
        self.adjacency = builder._adjacency()
        self.words = builder.node_words_
        self.graph = builder._counts().graph  # the graph that each node is in
        self.settings = builder._settings
        self.classes = getattr(builder, "classes_", None)
        self.n_graphs = 1 if self.classes is None else len(self.classes)

    def by_class(self, X: Any, y: Any) -> dict[Any, Tokens]:
        """Return the texts of each class in ``y``, in sorted order."""
        tokens = tokenize_texts(X, self.settings).tokens
        classes, indices = np.unique(as_labels(y, len(tokens)), return_inverse=True)
        return {
            label: tokens.take(np.flatnonzero(indices == index))
            for index, label in enumerate(classes.tolist())
        }

    def graph_of(self, label: Any) -> int:
        """Return a class's graph. A mixed graph serves every class."""
        return 0 if self.classes is None else class_index(self.classes, label)

    def of_words(self, tokens: Tokens, graph: int) -> np.ndarray:
        """Return the node of each of ``tokens.words`` in a graph, or -1."""
        nodes = np.flatnonzero(self.graph == graph)
        node_of_word = dict(zip(self.words[nodes], nodes.tolist(), strict=True))
        return tokens.lookup(node_of_word)


def class_similarity(
    builder: DiscriminativeGraphBuilder,
    vectors: ArrayLike,
    X: ArrayLike,
    y: ArrayLike,
    *,
    n_texts: int = 400,
    random_state: Any = 0,
) -> np.ndarray:
    """Compute δ: the mean cosine between distinct texts of two classes.

    A text is the sum of its nodes' vectors. In a discriminative graph those are the nodes of its
    own class, so its label sets the classes apart, and δ says nothing of texts with no label.
    ``edge_shares`` does.

    Parameters
    ----------
    builder : DiscriminativeGraphBuilder
        A fitted builder, discriminative or mixed.
    vectors : array-like of shape (n_nodes, n_components)
        A vector for each of its nodes.
    X : iterable of str
        The texts. Those whose vector is zero are left out.
    y : array-like of shape (n_texts,)
        Their labels.
    n_texts : int, default=400
        The most texts to draw from a class.
    random_state : int, RandomState or Generator, default=0
        Decides the draw.

    Returns
    -------
    delta : ndarray of shape (n_classes, n_classes)
        For the sorted classes of ``y``. It is NaN where there is no pair of texts.

    Examples
    --------
    >>> from sk_textgraph import DiscriminativeGraphBuilder, analysis
    >>> X, y = ["oil rose", "rose oil", "late goal", "goal late"], [0, 0, 1, 1]
    >>> builder = DiscriminativeGraphBuilder().fit(X, y)
    >>> vectors = analysis.spectral_embedding(builder)
    >>> analysis.class_similarity(builder, vectors, X, y).round(2).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    rules.check_value("n_texts", n_texts, rules.integer(2))
    nodes = Nodes(builder)
    vectors = np.asarray(vectors)
    rng = rules.generator(random_state)
    if vectors.ndim != 2 or len(vectors) != len(nodes.graph):
        raise ValueError(
            f"vectors must have a row for each of the builder's {len(nodes.graph)} nodes; got "
            f"shape {vectors.shape}."
        )
    sums = []
    sizes = []
    for label, tokens in nodes.by_class(X, y).items():
        sample = tokens.take(rng.permutation(len(tokens))[:n_texts])
        word_nodes = nodes.of_words(sample, nodes.graph_of(label))
        units = _unit_vectors(sample, word_nodes, vectors)
        sums.append(units.sum(axis=0))
        sizes.append(len(units))
    # The cosines of all pairs add up to the inner product of the sums, so no pair is formed.
    # That includes each text paired with itself, at a cosine of one, which is taken away.
    self_pairs = np.diag(sizes)
    totals = np.inner(sums, sums) - self_pairs
    n_pairs = np.outer(sizes, sizes) - self_pairs
    return np.divide(totals, n_pairs, out=np.full(totals.shape, np.nan), where=n_pairs > 0)


def _unit_vectors(tokens: Tokens, word_nodes: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Sum each text's node vectors, and scale to length one. A sum of zero is left out."""
    token_nodes = word_nodes[tokens.ids]
    is_known = token_nodes >= 0
    ones = np.ones(np.count_nonzero(is_known))
    coordinates = (tokens.rows[is_known], token_nodes[is_known])
    counts = sp.csr_array((ones, coordinates), (len(tokens), len(vectors)))
    sums = counts @ vectors
    norms = np.linalg.norm(sums, axis=1)
    return sums[norms > 0] / norms[norms > 0, None]


def edge_shares(builder: DiscriminativeGraphBuilder, X: ArrayLike, y: ArrayLike) -> np.ndarray:
    """Measure what share of each class's word pairs are edges of each class's graph.

    Pass texts that the builder was not fitted on. A large class has more edges, which every text
    finds, so compare down a column as well as along a row.

    Parameters
    ----------
    builder : DiscriminativeGraphBuilder
        A fitted builder.
    X : iterable of str
        Held-out texts. Those of fewer than two tokens are left out.
    y : array-like of shape (n_texts,)
        Their labels, which decide only the row that a text is reported in.

    Returns
    -------
    shares : ndarray of shape (n_classes, n_graphs)
        For the sorted classes of ``y``, the mean share of a text's steps that are edges of each
        graph in ``builder.classes_``. It is NaN where there is no text.

    Examples
    --------
    >>> from sk_textgraph import DiscriminativeGraphBuilder, analysis
    >>> X, y = ["oil rose", "gas fell", "late goal", "big win"], [0, 0, 1, 1]
    >>> builder = DiscriminativeGraphBuilder().fit(X, y)
    >>> analysis.edge_shares(builder, ["oil rose again", "a late goal"], [0, 1]).tolist()
    [[0.5, 0.0], [0.0, 0.5]]
    """
    nodes = Nodes(builder)
    adjacency = compact(nodes.adjacency)
    classes = list(nodes.by_class(X, y).values())
    result = np.full((len(classes), nodes.n_graphs), np.nan)
    if not classes:
        return result
    steps = [step_pairs(tokens, nodes.settings.window) for tokens in classes]
    for graph in range(nodes.n_graphs):
        # The classes were tokenised together, so they number their words alike.
        word_nodes = nodes.of_words(classes[0], graph)
        for row, (sources, targets, shares) in enumerate(steps):
            n_texts = np.count_nonzero(classes[row].lengths > 1)
            if n_texts:
                is_edge = find(adjacency, word_nodes[sources], word_nodes[targets]) >= 0
                result[row, graph] = (shares @ is_edge).sum() / n_texts
    return result
