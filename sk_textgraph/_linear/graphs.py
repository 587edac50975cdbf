"""Class graphs with evidence on their nodes and edges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.pmi import gcn_normalize, positive_pmi
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._linear.evidence import LinearWalk, fit_linear
from sk_textgraph._linear.features import Features
from sk_textgraph._utils.lookup import compact, entries, find

N_NODE_FEATURES = 5


@dataclass(frozen=True, eq=False)
class EvidenceGraphs:
    """The graphs of some training texts. Node ``i`` is entry ``i`` of ``linear.nodes.counts``."""

    linear: LinearWalk
    pmi: sp.csr_array  # (n_nodes, n_nodes)
    nodes: np.ndarray  # (n_nodes, N_NODE_FEATURES) what the GNN is given
    class_sizes: np.ndarray  # (n_classes,) in texts

    @classmethod
    def build(
        cls, texts: Features, y: np.ndarray, weights: np.ndarray, seed: int, rows: np.ndarray
    ) -> "EvidenceGraphs":
        """Build the graphs of some ``rows``. A class that they lack gets an empty one."""
        n_classes = y.max() + 1
        texts, y, weights = texts.take(rows), y[rows], weights[rows]
        linear = fit_linear(texts, y, weights / weights.mean(), n_classes, seed)
        known = np.flatnonzero(texts.word_ids >= 0)
        tokens = texts.tokens.select(known)
        counts = count_windows(tokens, y, n_classes, texts.space.window, by_word=True)
        spellings, classes = known[counts.word], counts.graph
        words, inside = texts.word_ids[spellings], linear.nodes.counts.data
        nodes = [
            entries(linear.nodes.weights, words, classes) / 2,
            entries(linear.spelled(texts), spellings, classes) / 2,
            linear.log_odds(inside, linear.nodes.totals[words], classes) / 2,
            np.log1p(inside) / 3,
            np.ones_like(inside),  # propagated, it measures the degree
        ]
        sizes = np.bincount(y, minlength=n_classes)
        return cls(linear, compact(positive_pmi(counts)), np.stack(nodes, axis=1), sizes)

    @cached_property
    def adjacency(self) -> sp.csr_array:
        return gcn_normalize(self.pmi)

    @cached_property
    def heard(self) -> np.ndarray:
        """A GCN's first propagation, which is a constant because the node features are."""
        # Not through self.adjacency, which would keep a second copy of every fold's graph.
        return gcn_normalize(self.pmi) @ self.nodes

    def find(self, words: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return the node of ``words[i]`` in ``classes[..., i]``, or -1."""
        return find(self.linear.nodes.counts, words, classes)

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Whether two words are joined in ``classes[k, i]``."""
        found = [find(self.pmi, self.find(sources, c), self.find(targets, c)) for c in classes]
        return np.array(found) >= 0
