"""The graph of words, labels and texts that the Label GCN runs on."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.adjacency import gcn_normalize, positive_pmi, strongest
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._text.tokens import Tokens, lead_factors
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils.lookup import compact

_PRIOR_TEXTS = 2  # added to a word's counts by class, in the classes' proportions
_LEAST_DIVERGENCE = 0.02  # so that a word that favours no class keeps its edges

# Prediction needs these two, so a fit copies them into TextEdges, which is saved.
_LEAD_BONUS = 2
_LEAD_LENGTH = 15  # tokens


@dataclass(frozen=True)
class GraphSettings:
    """The estimator's parameters that shape the graph."""

    propagation: str
    label_edges: str | None
    label_weight: float
    label_focus: float
    n_neighbors: int | None
    window: int


@dataclass(frozen=True, eq=False)
class TextEdges:
    """All that is needed to join a text to the word nodes."""

    factors: np.ndarray  # (n_words,) IDF times focus
    degrees: np.ndarray | None  # (n_words,) with the self-loop; None in a directed graph
    lead_bonus: float  # only a directed graph favours a text's opening
    lead_length: float

    def attach(self, tokens: Tokens) -> tuple[sp.csr_array, np.ndarray]:
        """Return the weights of the edges from words to texts, and of the texts' self-loops.

        No message passes back to the words, so attaching a text changes no other node.
        """
        if self.degrees is None:
            token_weights = lead_factors(tokens.positions, self.lead_bonus, self.lead_length)
            edges = _term_counts(tokens, token_weights)
            # The logarithm keeps a repeated word from drowning the others.
            edges.data = (1 + np.log(edges.data)) * self.factors[edges.indices]
            return _unit_rows(edges, order=2), np.ones(len(tokens))

        edges = _term_counts(tokens)
        edges.data *= self.factors[edges.indices]
        # Normalise as the GCN does, with the degrees that the words had in training.
        text_degrees = edges.sum(axis=1) + 1
        degree_products = np.repeat(text_degrees, np.diff(edges.indptr))
        degree_products *= self.degrees[edges.indices]
        edges.data /= np.sqrt(degree_products)
        return edges, 1 / text_degrees


@dataclass(frozen=True, eq=False)
class LabelGraph:
    """The nodes are the words, then any labels, then the texts.

    Messages pass from a column's node to a row's node.
    """

    adjacency: sp.csr_array
    # The adjacency times the nodes' input features. Each column has a learned vector.
    propagated_features: sp.csr_array
    n_words: int
    n_labels: int
    text_edges: TextEdges

    @staticmethod
    def build(
        word_word: sp.csr_array,
        tokens: Tokens,
        rows: np.ndarray,
        y: np.ndarray,
        n_classes: int,
        settings: GraphSettings,
        keyword_edges: sp.csr_array | None = None,
    ) -> "LabelGraph":
        """Add the texts and the labels to the words' edges. Only ``rows`` show their labels."""
        n_texts = len(tokens)
        counts = _term_counts(tokens)
        membership = sp.csr_array((np.ones(len(rows)), (y[rows], rows)), (n_classes, n_texts))
        texts_by_class = (membership @ counts.sign()).T.tocsr()
        gains, divergence = _compare_with_prior(texts_by_class, membership.sum(axis=1))

        # Edges that were not asked for are zero, so that every block keeps its shape.
        n_labels = n_classes if settings.label_edges else 0
        label_word = gains.T.tocsr()[:n_labels] * (settings.label_edges in ("word", "both"))
        if keyword_edges is not None:
            label_word = label_word.maximum(keyword_edges)
        label_text = membership[:n_labels] * (settings.label_edges in ("text", "both"))

        symmetric = settings.propagation == "symmetric"
        frequency = np.bincount(counts.indices, minlength=len(tokens.words))
        idf = np.log(n_texts / frequency) if symmetric else smoothed_idf(frequency, n_texts)
        # A word that tells the classes apart gets stronger edges to its texts.
        focus = (divergence + _LEAST_DIVERGENCE) ** settings.label_focus
        edges = TextEdges(idf * focus, None, _LEAD_BONUS, _LEAD_LENGTH)

        if symmetric:
            return _symmetric(word_word, label_word, label_text, counts, edges, settings)
        return _directed(word_word, label_word, label_text, tokens, edges, settings)

    @property
    def first_text(self) -> int:
        return self.n_words + self.n_labels


def word_edges(tokens: Tokens, settings: GraphSettings, n_jobs: int | None) -> sp.csr_array:
    """Return the PMI edges, which no label affects."""
    one_graph = np.zeros(len(tokens), np.int64)
    windows = count_windows(tokens, one_graph, 1, settings.window, n_jobs=n_jobs)
    pmi = positive_pmi(windows)
    return strongest(pmi, settings.n_neighbors) if settings.n_neighbors else pmi


def _symmetric(
    word_word: sp.csr_array,
    label_word: sp.csr_array,
    label_text: sp.csr_array,
    counts: sp.csr_array,
    edges: TextEdges,
    settings: GraphSettings,
) -> LabelGraph:
    """Build TextGCN's graph: every edge runs both ways, and every node is one-hot."""
    n_labels, n_words = label_word.shape
    # Pruning may have kept an edge at only one of its ends.
    word_word = word_word.maximum(word_word.T)
    text_word = counts @ sp.diags_array(edges.factors)
    label_word = settings.label_weight * label_word
    label_text = settings.label_weight * label_text
    blocks = [
        [word_word, label_word.T, text_word.T],
        [label_word, None, label_text],
        [text_word, label_text.T, None],
    ]
    whole = sp.block_array(blocks, format="csr")
    word_degrees = whole.sum(axis=1)[:n_words] + 1
    adjacency = compact(gcn_normalize(whole))
    # One-hot features are the identity, so propagating them gives the adjacency itself.
    edges = replace(edges, degrees=word_degrees)
    return LabelGraph(adjacency, adjacency, n_words, n_labels, edges)


def _directed(
    word_word: sp.csr_array,
    label_word: sp.csr_array,
    label_text: sp.csr_array,
    tokens: Tokens,
    edges: TextEdges,
    settings: GraphSettings,
) -> LabelGraph:
    """Build a graph that treats a training text exactly as it will treat a new one.

    Messages pass from words to a text, and from a text to its label, but not back.
    """
    n_labels, n_words = label_word.shape
    # Rows that sum to one give a mean, so a node's scale does not grow with its degree.
    words_from_words = sp.eye_array(n_words) + _unit_rows(word_word, order=1)
    words_from_labels = settings.label_weight * label_word.T
    labels_from_words = settings.label_weight * _unit_rows(label_word, order=1)
    labels_from_texts = settings.label_weight * _unit_rows(label_text, order=1)
    label_loops = sp.eye_array(n_labels)
    texts_from_words, _ = edges.attach(tokens)
    text_loops = sp.eye_array(len(tokens))
    adjacency = [
        [words_from_words, words_from_labels, None],
        [labels_from_words, label_loops, labels_from_texts],
        [texts_from_words, None, text_loops],
    ]
    # A text's features are its words, so no column, and no learned vector, belongs to a text.
    propagated_features = [
        [words_from_words, words_from_labels],
        [labels_from_words + labels_from_texts @ texts_from_words, label_loops],
        [texts_from_words, None],
    ]
    matrices = _join_blocks(adjacency), _join_blocks(propagated_features)
    return LabelGraph(*matrices, n_words, n_labels, edges)


def _join_blocks(blocks: list[list[sp.sparray | None]]) -> sp.csr_array:
    matrix = compact(sp.block_array(blocks, format="csr"))
    matrix.eliminate_zeros()
    return matrix


def _compare_with_prior(
    counts: sp.csr_array, class_sizes: np.ndarray
) -> tuple[sp.csr_array, np.ndarray]:
    """Compare P(class | word) with P(class), given how many texts of each class hold each word.

    Returns their difference where it is positive, and each word's Kullback-Leibler divergence.
    """
    n_words = counts.shape[0]
    words = np.repeat(np.arange(n_words), np.diff(counts.indptr))
    prior = (class_sizes / class_sizes.sum())[counts.indices]

    # Shrinking towards the prior keeps a word of one text from looking decisive.
    totals = counts.sum(axis=1) + _PRIOR_TEXTS
    posterior = (counts.data + _PRIOR_TEXTS * prior) / totals[words]
    divergence = np.bincount(words, posterior * np.log(posterior / prior), n_words)

    # A class that lacks the word has no entry. Its posterior is its prior times the shrinkage,
    # so all such classes add up to one term.
    shrinkage = _PRIOR_TEXTS / totals
    absent_prior = 1 - np.bincount(words, prior, n_words)
    divergence += absent_prior * shrinkage * np.log(shrinkage)

    gains = np.maximum(posterior - prior, 0)
    return sp.csr_array((gains, counts.indices, counts.indptr), counts.shape), divergence


def _term_counts(tokens: Tokens, token_weights: np.ndarray | None = None) -> sp.csr_array:
    if token_weights is None:
        token_weights = np.ones(len(tokens.ids))
    shape = (len(tokens), len(tokens.words))
    return sp.csr_array((token_weights, (tokens.rows, tokens.ids)), shape)


def _unit_rows(matrix: sp.csr_array, order: int) -> sp.csr_array:
    """Scale the rows of a non-negative matrix to length one, but leave empty ones."""
    lengths = matrix.power(order).sum(axis=1) ** (1 / order)
    divisors = np.where(lengths > 0, lengths, 1)
    data = matrix.data / np.repeat(divisors, np.diff(matrix.indptr))
    return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
