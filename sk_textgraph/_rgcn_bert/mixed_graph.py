"""The mixed graph, with features on its nodes."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.links import indicator
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.svm import LinearSVM, fit_svm
from sk_textgraph._rgcn_bert.typed_graph import TypedGraph
from sk_textgraph._text.tokens import Tokens


@dataclass(frozen=True, eq=False)
class MixedGraph:
    """All that RGCN-BERT takes from the labels of some training texts."""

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
        return cls(edges, fit_svm(features.take(rows), members, weights[rows], seed))

    def node_features(self, words: np.ndarray) -> sp.csr_array:
        """Return each word's weight in each class, or without evidence its one-hot code."""
        if self.svm is not None:
            return self.svm.nodes.weights[words]
        n_words = self.edges.means.shape[1]
        offsets = np.arange(len(words) + 1)
        return sp.csr_array((np.ones(len(words)), words, offsets), (len(words), n_words))
