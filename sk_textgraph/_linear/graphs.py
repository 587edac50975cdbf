"""The class graphs: each class's words, joined by their PMI in its texts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.adjacency import positive_pmi
from sk_textgraph._graph.windows import WindowCounts, count_windows
from sk_textgraph._linear.features import FeatureExtractor
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import compact, find
from sk_textgraph._utils.sparse import add_up, move_entries


@dataclass(frozen=True, eq=False)
class ClassGraphs:
    """Graphs with evidence on them. Node ``i`` is entry ``i`` of ``svm.nodes.counts``."""

    svm: LinearSVM
    pmi: sp.csr_array  # (n_nodes, n_nodes)

    @classmethod
    def of(cls, svm: LinearSVM, counts: WindowCounts) -> "ClassGraphs":
        return cls(svm, class_pmi(counts))

    def find(self, words: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return the node of ``words[i]`` in ``classes[..., i]``, or -1."""
        return find(self.svm.nodes.counts, words, classes)

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Whether two words are joined in ``classes[k, i]``."""
        found = [find(self.pmi, self.find(sources, c), self.find(targets, c)) for c in classes]
        return np.array(found) >= 0


def class_pmi(counts: WindowCounts) -> sp.csr_array:
    return compact(positive_pmi(counts, np.float32))


def count_class_windows(
    extractor: FeatureExtractor,
    nodes: sp.csr_array,
    tokens: Tokens,
    members: sp.csr_array,
    rows: np.ndarray,
) -> WindowCounts:
    """Count the windows of the texts in ``rows``. Node ``i`` is entry ``i`` of ``nodes``."""
    n_classes = members.shape[1]
    is_counted = np.zeros(len(tokens), dtype=bool)
    is_counted[rows] = True
    word_ids = extractor.vocabulary.find(tokens.words)
    singles = np.zeros(nodes.nnz, np.int64)
    windows = np.zeros(n_classes, np.int64)

    def pairs() -> Iterator[sp.csr_array]:
        for texts, piece in tokens.pieces():
            cells, owners = extractor.layout.cells(piece)
            owners = owners + texts.start
            in_rows = np.flatnonzero(is_counted[owners])
            counted, classes = members[owners[in_rows]].nonzero()
            known = cells.take(in_rows[counted]).renumber(word_ids, extractor.vocabulary.words)
            part = count_windows(known, classes, n_classes, extractor.graph_window, by_word=True)
            places = find(nodes, part.word, part.graph)
            singles[places] += part.singles
            windows[:] += part.windows
            kept = _among_edges(part, extractor).astype(np.int32)
            yield move_entries(kept, places, places, (nodes.nnz, nodes.nnz))

    summed = add_up(pairs())
    return WindowCounts(nodes.indices, node_words(nodes), singles, summed, windows)


def renumber_nodes(counts: WindowCounts, nodes: sp.csr_array) -> WindowCounts:
    """Put counts on other nodes. Those that are no longer there must have no count."""
    places = find(nodes, counts.word, counts.graph)
    kept = np.flatnonzero(places >= 0)
    pairs = counts.pairs if len(kept) == len(places) else counts.pairs[kept][:, kept]
    singles = np.zeros(nodes.nnz, np.int64)
    singles[places[kept]] = counts.singles[kept]
    pairs = move_entries(pairs, places[kept], places[kept], (nodes.nnz, nodes.nnz))
    if not sparse.rises(places[kept]):  # a word that is hidden or revealed changes its place
        pairs = sp.triu(pairs + pairs.T, 1, "csr")
    return WindowCounts(nodes.indices, node_words(nodes), singles, pairs, counts.windows)


def node_words(nodes: sp.csr_array) -> np.ndarray:
    return np.repeat(np.arange(nodes.shape[0], dtype=np.int32), np.diff(nodes.indptr))


def _among_edges(counts: WindowCounts, extractor: FeatureExtractor) -> sp.csr_array:
    """Drop the pairs whose edges, in both directions, the extractor dropped."""
    pairs = counts.pairs
    if extractor.least_edge_count > 1:
        ones = np.repeat(counts.word, np.diff(pairs.indptr))
        others = counts.word[pairs.indices]
        pairs.data *= find(extractor.pairs, ones, others) >= 0
        pairs.eliminate_zeros()
    return pairs


@dataclass(frozen=True, eq=False)
class WindowTotals:
    """The window counts that cannot be worked back from the graphs' PMI."""

    singles: np.ndarray  # (n_nodes,)
    windows: np.ndarray  # (n_classes,)
    unjoined: sp.csr_array  # the counts of the few pairs whose PMI is not positive

    @classmethod
    def of(cls, counts: WindowCounts, pmi: sp.csr_array) -> "WindowTotals":
        unjoined = counts.pairs - counts.pairs * pmi.astype(bool)
        narrowest = np.min_scalar_type(counts.singles.max(initial=0))
        return cls(counts.singles.astype(narrowest), counts.windows, unjoined.copy())

    def counts(self, graphs: ClassGraphs) -> WindowCounts:
        nodes = graphs.svm.nodes.counts
        singles = self.singles.astype(np.int64)
        pairs = sp.triu(graphs.pmi, 1, "csr")
        by_chance = np.repeat(singles / self.windows[nodes.indices], np.diff(pairs.indptr))
        by_chance *= singles[pairs.indices]
        pairs.data = np.rint(by_chance * np.exp(pairs.data, dtype=float)).astype(np.int32)
        return WindowCounts(
            nodes.indices, node_words(nodes), singles, pairs + self.unjoined, self.windows
        )
