"""The mixed graph: every word, with features, and edges typed by their class."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.classes import indicator
from sk_textgraph._graph.adjacency import Hop, hop_to, positive_pmi
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.svm import LinearSVM, fit_svms
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.lookup import compact, find
from sk_textgraph._utils.ragged import ranges


@dataclass(frozen=True, eq=False)
class TypedHop:
    """The edges that one relational layer needs."""

    hop: Hop  # with a row for each pair of a receiver and a relation
    receivers: np.ndarray  # (n_rows,)
    relations: np.ndarray  # (n_rows,)


@dataclass(frozen=True, eq=False)
class TypedGraph:
    """A relational adjacency matrix, with a row for each (word, relation) that has neighbours."""

    means: sp.csr_array  # (n_rows, n_words) each row averages its neighbours
    relations: np.ndarray  # (n_rows,)
    offsets: np.ndarray  # (n_words + 1,) where each word's rows start

    @classmethod
    def build(cls, tokens: Tokens, y: np.ndarray, n_classes: int, window: int) -> "TypedGraph":
        """Join two words by a class's relation if their PMI in its texts is positive."""
        n_words = len(tokens.words)
        counts = count_windows(tokens, y, n_classes, window, True)
        # The class graphs have a node for each pair of a word and a class, in order of word.
        pmi = positive_pmi(counts)
        connected = np.flatnonzero(np.diff(pmi.indptr))
        pmi = pmi[connected]
        # PMI only decides which edges exist. A row weighs its neighbours equally.
        degrees = np.diff(pmi.indptr)
        shares = np.repeat(1 / degrees, degrees)
        # A word sends one vector in every relation, so the columns are words and not nodes.
        neighbours = counts.word[pmi.indices]
        means = compact(sp.csr_array((shares, neighbours, pmi.indptr), (len(connected), n_words)))
        offsets = np.searchsorted(counts.word[connected], np.arange(n_words + 1))
        return cls(means, counts.graph[connected], offsets)

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return whether pair ``i`` is an edge of relation ``classes[k, i]``. -1 is unknown."""
        n_relations = max(self.relations.max(initial=0), classes.max(initial=0)) + 1
        shape = (len(self.offsets) - 1, n_relations)
        by_word = sp.csr_array((np.ones(len(self.relations)), self.relations, self.offsets), shape)
        return np.array(
            [find(self.means, find(by_word, sources, c), targets) >= 0 for c in classes]
        )

    def neighbourhood(self, words: np.ndarray, n_layers: int) -> tuple[np.ndarray, list[TypedHop]]:
        """Return the words within ``n_layers`` hops of ``words``, and the hops, farthest first."""
        hops = []
        for _ in range(n_layers):
            n_relations = self.offsets[words + 1] - self.offsets[words]
            rows = ranges(self.offsets[words], n_relations)
            receivers = np.repeat(np.arange(len(words)), n_relations)
            words, hop = hop_to(words, self.means[rows])
            hops.append(TypedHop(hop, receivers, self.relations[rows]))
        return words, hops[::-1]


@dataclass(frozen=True, eq=False)
class MixedGraph:
    """The parts of RGCN-BERT that are computed from labels: typed edges, and a linear SVM."""

    edges: TypedGraph
    svm: LinearSVM | None  # with evidence

    @classmethod
    def build(
        cls,
        tokens: Tokens,
        features: Features | None,
        y: np.ndarray,
        weights: np.ndarray,
        window: int,
        seed: int,
        rows: np.ndarray,
    ) -> "MixedGraph":
        """Count the edges of these ``rows``, and fit their SVM if there are ``features``."""
        n_classes = y.max() + 1
        edges = TypedGraph.build(tokens.take(rows), y[rows], n_classes, window)
        if features is None:
            return cls(edges, None)
        members = indicator(y[rows], n_classes)
        return cls(edges, fit_svms(features.take(rows), members, weights[rows], seed)[0])

    def node_features(self, words: np.ndarray) -> sp.csr_array:
        """Return each word's weight in each class, or without evidence its one-hot code."""
        if self.svm is not None:
            return self.svm.nodes.weights[words]
        n_words = self.edges.means.shape[1]
        offsets = np.arange(len(words) + 1)
        return sp.csr_array((np.ones(len(words)), words, offsets), (len(words), n_words))
