"""The class graphs as a GNN sees them: with a few features of its evidence on each node."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.adjacency import gcn_normalize
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._utils.lookup import entries

N_NODE_FEATURES = 5
NO_FEATURES = np.empty((0, N_NODE_FEATURES), np.float32)


@dataclass(frozen=True, eq=False)
class EvidenceGraphs:
    graphs: ClassGraphs
    node_features: np.ndarray  # (n_nodes, N_NODE_FEATURES)
    is_propagated: bool = False  # whether that has been done to node_features already

    @classmethod
    def describe(cls, graphs: ClassGraphs, features: Features) -> "EvidenceGraphs":
        """``features`` are the training texts', and so spell every word of the vocabulary."""
        svm = graphs.svm
        words, classes = svm.nodes.counts.nonzero()
        counts = svm.nodes.counts.data
        spelled = svm.spelled(features.spelling[features.word_ids >= 0])
        columns = [
            entries(svm.nodes.weights, words, classes) / 2,
            entries(spelled, words, classes) / 2,
            svm.log_odds(counts, svm.nodes.totals[words], classes) / 2,
            np.log1p(counts) / 3,
            np.ones_like(counts),  # propagated, it measures the degree
        ]
        return cls(graphs, np.column_stack(columns))

    @cached_property
    def adjacency(self) -> sp.csr_array:
        return gcn_normalize(self.graphs.pmi)

    @cached_property
    def propagated(self) -> np.ndarray:
        """A GCN's first propagation, which is a constant because the node features are."""
        if self.is_propagated:
            return self.node_features
        # Not through self.adjacency, which would keep a second copy of every fold's graph.
        return gcn_normalize(self.graphs.pmi) @ self.node_features
