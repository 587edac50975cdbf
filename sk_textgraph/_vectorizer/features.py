"""Weighing terms by their place in graphs of words."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.centrality import WordGraphs
from sk_textgraph._graph.windows import count_links
from sk_textgraph._text.tokens import Tokens

_LEAD_LENGTH = 15  # tokens


@dataclass(frozen=True)
class TermGraphs:
    """How texts become graphs, and what is measured in them."""

    window: int
    directed: bool
    weighted: bool
    centrality: str

    def of_texts(self, tokens: Tokens) -> WordGraphs:
        return self.of_groups(tokens, np.arange(len(tokens)), len(tokens))

    def of_groups(
        self, tokens: Tokens, groups: np.ndarray, n_groups: int, n_jobs: int | None = 1
    ) -> WordGraphs:
        links = count_links(tokens, groups, n_groups, self.window, n_jobs)
        return WordGraphs.of(links, n_groups, self.directed, self.weighted)

    def importance(self, graphs: WordGraphs) -> np.ndarray:
        """Return each node's centrality, in a form that erases no word and suits any length."""
        values = graphs.centrality(self.centrality)
        if self.centrality == "pagerank":
            return values * np.diff(graphs.offsets)[graphs.graph]
        return np.maximum(values, 1)

    def icw(self, tokens: Tokens, y: np.ndarray | None, n_jobs: int | None) -> np.ndarray:
        """Return the inverse collection weight of each word; given labels, ICW-LW."""
        whole = self.of_groups(tokens, np.zeros(len(tokens), np.int64), 1, n_jobs)
        central, ratios = self.importance(whole), np.ones(len(tokens.words))
        ratios[whole.word] = central.sum() / central
        if y is not None:
            n_classes, best = y.max() + 1, np.zeros(len(ratios))
            classes = self.of_groups(tokens, y, n_classes, n_jobs)
            degrees = classes.centrality("degree")
            np.maximum.at(best, classes.word, degrees)
            others = (np.bincount(classes.word, degrees, len(best)) - best) / (n_classes - 1)
            ratios *= (best + 1) / (others + 1)  # smoothed, since a word may be in one class alone
        return np.log(ratios)


def lead_factors(positions: np.ndarray, bonus: float) -> np.ndarray:
    """Let a text's opening words count for more, as they tend to name its topic."""
    return 1 + bonus * np.exp(-np.minimum(positions / _LEAD_LENGTH, 40))


def text_edges(
    graphs: WordGraphs, word_ids: np.ndarray, n_words: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the graph, the key and the weight of each edge between words of a vocabulary."""
    edges = graphs.adjacency.tocoo()
    nodes = word_ids[graphs.word].astype(np.int64)
    source, target = nodes[edges.row], nodes[edges.col]
    kept = (source >= 0) & (target >= 0) & (graphs.directed | (source < target))
    return graphs.graph[edges.row[kept]], source[kept] * n_words + target[kept], edges.data[kept]


def by_column(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> sp.csr_matrix:
    """Return a matrix of the entries whose column is not -1."""
    known = columns >= 0
    return sp.csr_matrix((values[known], (rows[known], columns[known])), shape)
