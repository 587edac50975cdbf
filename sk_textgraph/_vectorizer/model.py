"""The terms of graphs of words, and what ``GraphOfWordsVectorizer`` learns of their weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from sk_textgraph._graph.centrality import DAMPING, TOLERANCE, WordGraphs
from sk_textgraph._graph.windows import count_links
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens, lead_factors
from sk_textgraph._text.vocabulary import Vocabulary, document_frequency, smoothed_idf
from sk_textgraph._utils.lookup import locate

_EDGE_MIN_DF = 2  # training texts
# Transforming needs these two, so a fit copies them into the saved state.
_SUBLINEAR_POWER = 0.75
_LEAD_LENGTH = 15  # tokens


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


@dataclass(frozen=True, kw_only=True)
class TermOptions:
    weighting: str | None
    use_edges: bool
    sublinear_tf: bool
    lead_bonus: float
    b: float
    norm: str | None
    dtype: Any
    n_jobs: int | None


def fit_term_weights(
    texts: TokenizedTexts, graphs: TermGraphs, y: np.ndarray | None, options: TermOptions
) -> "TermWeights":
    tokens = texts.tokens
    vocabulary = Vocabulary.select(tokens, texts.settings.min_df, texts.settings.max_features)
    word_ids = vocabulary.find(tokens.words)
    known = word_ids >= 0

    # Words outside the vocabulary are in the graphs too, and are dropped only afterwards.
    if options.weighting in ("icw", "icw_lw"):
        corpus_weights = graphs.icw(tokens, y, options.n_jobs)
    else:
        corpus_weights = smoothed_idf(document_frequency(tokens), len(tokens))
    factors = np.empty(len(vocabulary))
    factors[word_ids[known]] = corpus_weights[known]

    edge_keys = np.empty(0, np.int64)
    if options.use_edges:
        edges = known_edges(graphs.of_texts(tokens), word_ids, len(vocabulary))
        # A text's graph holds an edge once, so a key's count is its document frequency.
        keys, frequency = np.unique(edges.keys, return_counts=True)
        frequent = frequency >= _EDGE_MIN_DF
        edge_keys = keys[frequent]
        factors = np.append(factors, smoothed_idf(frequency[frequent], len(tokens)))

    return TermWeights(
        graphs=graphs,
        words=vocabulary.words,
        edge_keys=edge_keys,
        factors=factors if options.weighting else np.ones(len(factors)),
        mean_length=float(tokens.lengths.mean()),
        dtype=np.dtype(options.dtype).name,
        power=_SUBLINEAR_POWER if options.sublinear_tf else 1,
        lead_bonus=options.lead_bonus,
        lead_length=_LEAD_LENGTH,
        b=options.b,
        norm=options.norm,
    )


@dataclass(frozen=True, eq=False)
class TermWeights:
    """All that is needed to weigh the terms of new texts."""

    graphs: TermGraphs
    words: list[str]
    edge_keys: np.ndarray
    factors: np.ndarray  # each term's weight in the corpus
    mean_length: float
    dtype: str
    power: float
    lead_bonus: float
    lead_length: float
    b: float
    norm: str | None

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.words)

    @cached_property
    def names(self) -> list[str]:
        words = self.vocabulary.words
        joint = " -> " if self.graphs.directed else " -- "
        pairs = (divmod(key, len(words)) for key in self.edge_keys.tolist())
        edge_names = [words[source] + joint + words[target] for source, target in pairs]
        return [*words, *edge_names]

    def weigh(self, tokens: Tokens) -> sp.csr_matrix:
        """Return a row for each text, with a column for each of ``names``."""
        # A fixed order of nodes keeps a text's sums the same in every batch.
        tokens = tokens.in_spelling_order()
        graphs = self.graphs.of_texts(tokens)
        word_ids = self.vocabulary.find(tokens.words)
        matrix = self._word_columns(graphs, word_ids, len(tokens))
        if len(self.edge_keys):
            edge_columns = self._edge_columns(graphs, word_ids, len(tokens))
            matrix = sp.hstack([matrix, edge_columns], "csr")

        # Pivoted length normalisation: a longer text has larger centralities.
        pivots = 1 - self.b + self.b * tokens.lengths / self.mean_length
        matrix.data *= self.factors[matrix.indices] / np.repeat(pivots, np.diff(matrix.indptr))
        if self.norm and matrix.nnz:
            matrix = normalize(matrix, self.norm, copy=False)
        return matrix.astype(self.dtype, copy=False)

    def _word_columns(
        self, graphs: WordGraphs, word_ids: np.ndarray, n_texts: int
    ) -> sp.csr_matrix:
        values = self.graphs.term_weights(graphs) ** self.power
        values *= lead_factors(graphs.earliest, self.lead_bonus, self.lead_length)
        shape = (n_texts, len(self.vocabulary))
        return known_columns(graphs.graph, word_ids[graphs.word], values, shape)

    def _edge_columns(
        self, graphs: WordGraphs, word_ids: np.ndarray, n_texts: int
    ) -> sp.csr_matrix:
        edges = known_edges(graphs, word_ids, len(self.vocabulary))
        # A token starts window - 1 edges, which would otherwise outweigh the words.
        values = (edges.weights / (self.graphs.window - 1)) ** self.power
        columns = locate(self.edge_keys, edges.keys)
        return known_columns(edges.graph, columns, values, (n_texts, len(self.edge_keys)))
