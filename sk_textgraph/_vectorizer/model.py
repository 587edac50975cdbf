"""What ``GraphOfWordsVectorizer`` learns, and how it is applied."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from sk_textgraph._base.plain import from_plain, to_plain
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary, document_frequency, smoothed_idf
from sk_textgraph._utils.lookup import locate
from sk_textgraph._vectorizer.features import TermGraphs, by_column, lead_factors, text_edges


def fit_term_weights(
    walks: TokenizedTexts, graphs: TermGraphs, y: np.ndarray | None, params: dict[str, Any]
) -> dict[str, Any]:
    """Return the state that ``TermWeights`` reads."""
    tokens, settings, weighting = walks.tokens, walks.settings, params["weighting"]
    vocabulary = Vocabulary.select(tokens, settings["min_df"], settings["max_features"])
    ids = tokens.lookup(vocabulary.index)
    factors = np.empty(len(vocabulary))
    if weighting in ("icw", "icw_lw"):
        factors[ids[ids >= 0]] = graphs.icw(tokens, y, params["n_jobs"])[ids >= 0]
    else:
        factors[ids[ids >= 0]] = smoothed_idf(document_frequency(tokens), len(tokens))[ids >= 0]
    edges = np.empty(0, np.int64)
    if params["use_edges"]:
        keys = text_edges(graphs.of_texts(tokens), ids, len(vocabulary))[1]
        edges, counts = np.unique(keys, return_counts=True)
        edges, counts = edges[counts >= 2], counts[counts >= 2]
        factors = np.append(factors, smoothed_idf(counts, len(tokens)))
    return {
        "graphs": to_plain(graphs),
        "words": vocabulary.words,
        "edges": edges,
        "factors": factors if weighting else np.ones(len(factors)),
        "mean_length": float(tokens.lengths.mean()),
        "dtype": np.dtype(params["dtype"]).name,
        **{name: params[name] for name in ("sublinear_tf", "lead_bonus", "b", "norm")},
    }


class TermWeights:
    def __init__(self, state: dict[str, Any]) -> None:
        self.state, self.edges, self.factors = state, state["edges"], state["factors"]
        self.graphs = from_plain(TermGraphs, state["graphs"])
        self.vocabulary = Vocabulary(state["words"])

    @cached_property
    def names(self) -> list[str]:
        words, joint = self.vocabulary.words, " -> " if self.graphs.directed else " -- "
        pairs = (divmod(key, len(words)) for key in self.edges.tolist())
        return [*words, *(words[a] + joint + words[b] for a, b in pairs)]

    def weigh(self, tokens: Tokens) -> sp.csr_matrix:
        state, n_words = self.state, len(self.vocabulary)
        tokens = tokens.in_spelling_order()
        graphs, ids = self.graphs.of_texts(tokens), tokens.lookup(self.vocabulary.index)
        power = 0.75 if state["sublinear_tf"] else 1
        values = self.graphs.importance(graphs) ** power
        values *= lead_factors(graphs.earliest, state["lead_bonus"])
        matrix = by_column(graphs.graph, ids[graphs.word], values, (len(tokens), n_words))
        if len(self.edges):
            rows, keys, weights = text_edges(graphs, ids, n_words)
            weights = (weights / (self.graphs.window - 1)) ** power
            edges = by_column(
                rows, locate(self.edges, keys), weights, (len(tokens), len(self.edges))
            )
            matrix = sp.hstack([matrix, edges], "csr")
        pivots = 1 - state["b"] + state["b"] * tokens.lengths / state["mean_length"]
        matrix.data *= self.factors[matrix.indices] / np.repeat(pivots, np.diff(matrix.indptr))
        if state["norm"] and matrix.nnz:
            matrix = normalize(matrix, state["norm"], copy=False)
        return matrix.astype(state["dtype"], copy=False)
