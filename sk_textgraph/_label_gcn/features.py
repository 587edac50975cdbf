"""The graph of words, labels and texts that the Label GCN runs on."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from sk_textgraph._graph.pmi import gcn_normalize, positive_pmi, strongest
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils.lookup import compact
from sk_textgraph._vectorizer.features import lead_factors

_PRIOR_TEXTS = 2  # added to a word's counts by class, in the classes' proportions
_LEAST_DIVERGENCE = 0.02  # so that a word that favours no class is still heard
_LEAD_BONUS = 2


@dataclass(frozen=True)
class Wiring:
    """The estimator's parameters that shape the graph."""

    propagation: str
    label_edges: str | None
    label_weight: float
    label_focus: float
    n_neighbors: int | None
    window: int


@dataclass(frozen=True, eq=False)
class TextEdges:
    """How a text is joined to the words."""

    factors: np.ndarray  # (n_words,)
    degrees: np.ndarray | None  # (n_words,) in a symmetric graph, with the loop

    def attach(self, tokens: Tokens) -> tuple[sp.csr_array, np.ndarray]:
        """Return what texts hear of each word and of themselves. The words hear nothing back."""
        if self.degrees is None:
            edges = _term_counts(tokens, lead_factors(tokens.positions, _LEAD_BONUS))
            edges.data = (1 + np.log(edges.data)) * self.factors[edges.indices]
            return _unit_rows(edges, 2), np.ones(len(tokens))
        edges = _term_counts(tokens)
        edges.data *= self.factors[edges.indices]
        own = edges.sum(axis=1) + 1
        edges.data /= np.sqrt(np.repeat(own, np.diff(edges.indptr)) * self.degrees[edges.indices])
        return edges, 1 / own


@dataclass(frozen=True, eq=False)
class LabelGraph:
    """The nodes are the words, then any labels, then the texts. A row is what a node hears."""

    adjacency: sp.csr_array
    first: sp.csr_array  # the adjacency times the nodes' features; a column a learned vector
    n_words: int
    n_labels: int
    text_edges: TextEdges

    @classmethod
    def build(
        cls, tokens: Tokens, y: np.ndarray, n_classes: int, wiring: Wiring, n_jobs: int | None = 1
    ) -> "LabelGraph":
        """``y`` labels the first texts. The others get no label edge."""
        n_texts, counts = len(tokens), _term_counts(tokens)
        pmi = positive_pmi(
            count_windows(tokens, np.zeros(n_texts, np.int64), 1, wiring.window, n_jobs=n_jobs)
        )
        pmi = strongest(pmi, wiring.n_neighbors) if wiring.n_neighbors else pmi
        members = sp.csr_array((np.ones(len(y)), (y, np.arange(len(y)))), (n_classes, n_texts))
        favour, divergence = _leanings((members @ counts.sign()).T.tocsr(), members.sum(axis=1))
        focus = (divergence + _LEAST_DIVERGENCE) ** wiring.label_focus
        frequency = np.bincount(counts.indices, minlength=len(focus))

        labels = slice(n_classes if wiring.label_edges else 0)
        to_words = favour.T.tocsr()[labels] * (wiring.label_edges in ("word", "both"))
        to_texts = members[labels] * (wiring.label_edges in ("text", "both"))
        if wiring.propagation == "symmetric":
            edges = TextEdges(np.log(n_texts / frequency) * focus, None)
            return _symmetric(pmi, counts, to_words, to_texts, wiring.label_weight, edges)
        edges = TextEdges(smoothed_idf(frequency, n_texts) * focus, None)
        return _directed(pmi, tokens, to_words, to_texts, wiring.label_weight, edges)

    @property
    def first_text(self) -> int:
        return self.n_words + self.n_labels


def anchored_words(tokens: Tokens, n_labelled: int) -> np.ndarray:
    """Return the words that some chain of texts and words ties to one of the first texts."""
    counts = _term_counts(tokens)
    both = sp.block_array([[None, counts], [counts.T, None]])
    component = connected_components(both, directed=False)[1]
    return np.flatnonzero(np.isin(component[len(tokens) :], component[:n_labelled]))


def _symmetric(
    pmi: sp.csr_array,
    counts: sp.csr_array,
    to_words: sp.csr_array,
    to_texts: sp.csr_array,
    weight: float,
    edges: TextEdges,
) -> LabelGraph:
    """TextGCN's graph: every edge runs both ways, and every node is one-hot."""
    texts = counts @ sp.diags_array(edges.factors)
    to_words, to_texts = weight * to_words, weight * to_texts
    blocks = [
        [pmi.maximum(pmi.T), to_words.T, texts.T],
        [to_words, None, to_texts],
        [texts, to_texts.T, None],
    ]
    whole = sp.block_array(blocks, format="csr")
    edges = replace(edges, degrees=whole.sum(axis=1)[: len(edges.factors)] + 1)
    adjacency = compact(gcn_normalize(whole))
    return LabelGraph(adjacency, adjacency, pmi.shape[0], to_words.shape[0], edges)


def _directed(
    pmi: sp.csr_array,
    tokens: Tokens,
    to_words: sp.csr_array,
    to_texts: sp.csr_array,
    weight: float,
    edges: TextEdges,
) -> LabelGraph:
    """Texts hear only words, and their features are their words, so a new one is like any other."""
    texts, (n_labels, n_words) = edges.attach(tokens)[0], to_words.shape
    words = [sp.eye_array(n_words) + _unit_rows(pmi, 1), weight * to_words.T]
    from_words, from_texts = weight * _unit_rows(to_words, 1), weight * _unit_rows(to_texts, 1)
    loops = sp.eye_array(n_labels)
    blocks = [
        [*words, None],
        [from_words, loops, from_texts],
        [texts, None, sp.eye_array(len(tokens))],
    ]
    first = [words, [from_words + from_texts @ texts, loops], [texts, None]]
    adjacency, first = (compact(sp.block_array(each, format="csr")) for each in (blocks, first))
    for matrix in adjacency, first:
        matrix.eliminate_zeros()
    return LabelGraph(adjacency, first, n_words, n_labels, edges)


def _leanings(counts: sp.csr_array, sizes: np.ndarray) -> tuple[sp.csr_array, np.ndarray]:
    """Compare the classes of the texts that hold each word with the classes of all texts.

    Returns how much likelier the word makes each class, where it does, and the Kullback-Leibler
    divergence over all the classes.
    """
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    totals, prior = counts.sum(axis=1) + _PRIOR_TEXTS, (sizes / sizes.sum())[counts.indices]
    given = (counts.data + _PRIOR_TEXTS * prior) / totals[rows]
    shrunk = _PRIOR_TEXTS / totals  # what is left of the prior of a class that lacks the word
    divergence = np.bincount(rows, given * np.log(given / prior), len(totals))
    divergence += (1 - np.bincount(rows, prior, len(totals))) * shrunk * np.log(shrunk)
    favour = (np.maximum(given - prior, 0), counts.indices, counts.indptr)
    return sp.csr_array(favour, counts.shape), divergence


def _term_counts(tokens: Tokens, worth: np.ndarray | None = None) -> sp.csr_array:
    entries = np.ones(len(tokens.ids)) if worth is None else worth, (tokens.rows, tokens.ids)
    return sp.csr_array(entries, (len(tokens), len(tokens.words)))


def _unit_rows(matrix: sp.csr_array, order: int) -> sp.csr_array:
    """Scale the rows of a non-negative matrix to length one, but leave empty ones."""
    lengths = matrix.power(order).sum(axis=1) ** (1 / order)
    data = matrix.data / np.repeat(np.where(lengths > 0, lengths, 1), np.diff(matrix.indptr))
    return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
