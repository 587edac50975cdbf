"""The class graphs: each class's words, joined by their PMI in its texts."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.pmi import positive_pmi
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._utils.lookup import compact, find


@dataclass(frozen=True, eq=False)
class ClassGraphs:
    """Graphs with evidence on them. Node ``i`` is entry ``i`` of ``svm.nodes.counts``."""

    svm: LinearSVM
    pmi: sp.csr_array  # (n_nodes, n_nodes)

    @classmethod
    def build(
        cls, svm: LinearSVM, features: Features, members: sp.csr_array, rows: np.ndarray
    ) -> "ClassGraphs":
        """Join the words of the ``rows`` that ``svm`` was fitted to."""
        cells, owners = features.extractor.layout.cells(features.tokens)
        in_rows = np.flatnonzero(np.isin(owners, rows))
        counted, classes = members[owners[in_rows]].nonzero()
        tokens = cells.take(in_rows[counted]).select(np.flatnonzero(features.word_ids >= 0))
        window = features.extractor.window
        counts = count_windows(tokens, classes, members.shape[1], window, by_word=True)
        return cls(svm, compact(positive_pmi(counts)))

    def find(self, words: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return the node of ``words[i]`` in ``classes[..., i]``, or -1."""
        return find(self.svm.nodes.counts, words, classes)

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Whether two words are joined in ``classes[k, i]``."""
        found = [find(self.pmi, self.find(sources, c), self.find(targets, c)) for c in classes]
        return np.array(found) >= 0
