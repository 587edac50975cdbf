"""What ``GraphOfWordsVectorizer`` learns, and how it is applied."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from sk_textgraph._graph.centrality import WordGraphs
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens, lead_factors
from sk_textgraph._text.vocabulary import Vocabulary, document_frequency, smoothed_idf
from sk_textgraph._utils.lookup import locate
from sk_textgraph._vectorizer.features import TermGraphs, known_columns, known_edges

_EDGE_MIN_DF = 2  # training texts

# Transforming needs these two, so a fit copies them into the saved state.
_SUBLINEAR_POWER = 0.75
_LEAD_LENGTH = 15  # tokens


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
    word_ids = tokens.lookup(vocabulary.index)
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
        word_ids = tokens.lookup(self.vocabulary.index)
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
