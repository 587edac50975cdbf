"""Weighing terms by their place in graphs of words."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.centrality import DAMPING, TOLERANCE, WordGraphs
from sk_textgraph._graph.windows import count_links
from sk_textgraph._text.tokens import Tokens


@dataclass(frozen=True)
class TermGraphs:
    """How texts become graphs, and what is measured in them. A model saves every field."""

    window: int
    directed: bool
    weighted: bool
    centrality: str
    damping: float = DAMPING
    tolerance: float = TOLERANCE

    def of_texts(self, tokens: Tokens) -> WordGraphs:
        """Build a graph for each text."""
        return self.of_groups(tokens, np.arange(len(tokens)), len(tokens))

    def of_groups(
        self, tokens: Tokens, groups: np.ndarray, n_groups: int, n_jobs: int | None = 1
    ) -> WordGraphs:
        """Build a graph for each group of texts. Text ``i`` is in group ``groups[i]``."""
        links = count_links(tokens, groups, n_groups, self.window, n_jobs)
        return WordGraphs.of(links, n_groups, self.directed, self.weighted)

    def term_weights(self, graphs: WordGraphs) -> np.ndarray:
        """Return each node's centrality, in a form that can stand for a term's count."""
        values = graphs.centrality(self.centrality, self.damping, self.tolerance)
        if self.centrality == "pagerank":
            # Ranks sum to one, so they would shrink as a text grows.
            n_nodes = np.diff(graphs.offsets)
            return values * n_nodes[graphs.graph]
        # A word with no edge is still in the text.
        return np.maximum(values, 1)

    def icw(self, tokens: Tokens, y: np.ndarray | None, n_jobs: int | None) -> np.ndarray:
        """Return the inverse collection weight of each word; given labels, ICW-LW."""
        one_group = np.zeros(len(tokens), np.int64)
        corpus_graph = self.of_groups(tokens, one_group, 1, n_jobs)
        centralities = self.term_weights(corpus_graph)
        # As with IDF, a word that is central to the whole corpus says little about one text.
        ratios = np.ones(len(tokens.words))
        ratios[corpus_graph.word] = centralities.sum() / centralities
        if y is not None:
            ratios *= self._label_weights(tokens, y, n_jobs)
        return np.log(ratios)

    def _label_weights(self, tokens: Tokens, y: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Return each word's highest degree in a class graph, over its mean in the others."""
        n_classes = y.max() + 1
        n_words = len(tokens.words)
        class_graphs = self.of_groups(tokens, y, n_classes, n_jobs)
        degrees = class_graphs.centrality("degree")
        highest = np.zeros(n_words)
        np.maximum.at(highest, class_graphs.word, degrees)
        totals = np.bincount(class_graphs.word, degrees, n_words)
        mean_elsewhere = (totals - highest) / (n_classes - 1)
        # Adding one keeps the ratio finite for a word of one class alone.
        return (highest + 1) / (mean_elsewhere + 1)


class Edges(NamedTuple):
    """Edges between words of a vocabulary. Each array has a value an edge."""

    graph: np.ndarray
    keys: np.ndarray  # source * n_words + target
    weights: np.ndarray


def known_edges(graphs: WordGraphs, word_ids: np.ndarray, n_words: int) -> Edges:
    """Return the edges whose two words are in a vocabulary, where ``word_ids`` is not -1."""
    edges = graphs.adjacency.tocoo()
    node_ids = word_ids[graphs.word].astype(np.int64)
    sources = node_ids[edges.row]
    targets = node_ids[edges.col]
    kept = (sources >= 0) & (targets >= 0)
    if not graphs.directed:
        # The matrix holds an undirected edge twice.
        kept &= sources < targets
    keys = sources[kept] * n_words + targets[kept]
    return Edges(graphs.graph[edges.row[kept]], keys, edges.data[kept])


def main_cores(graphs: WordGraphs) -> list[np.ndarray]:
    """Return each graph's words of the highest core number, by falling degree and then by id."""
    n_graphs = len(graphs.offsets) - 1
    cores = graphs.centrality("core")
    degrees = graphs.centrality("degree")
    highest = np.zeros(n_graphs)
    np.maximum.at(highest, graphs.graph, cores)
    nodes = np.flatnonzero(cores == highest[graphs.graph])
    # The sort is stable, so words of equal degree stay in order.
    order = np.lexsort((-degrees[nodes], graphs.graph[nodes]))
    nodes = nodes[order]
    ends = np.searchsorted(graphs.graph[nodes], np.arange(n_graphs), side="right")
    return np.split(graphs.word[nodes], ends)[:-1]


def known_columns(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> sp.csr_matrix:
    """Return a matrix of the entries whose column is not -1."""
    known = columns >= 0
    return sp.csr_matrix((values[known], (rows[known], columns[known])), shape)
