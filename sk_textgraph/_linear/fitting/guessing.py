"""The graph of all the texts, and the guesses at labels that spread over it."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from sk_textgraph._graph.nearest import (
    approximate_neighbors,
    inner_products,
    nearest_graph,
    propagate,
)
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._text.tables.layout import Layout
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary, smoothed_idf
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import compact

_WIDTH = 128  # of each of the two spectra
_WINDOW = 10
_MOST_TOKENS = 1_000_000  # a sample of this size gives the spectra
_MOST_TERMS = 30_000
_MOST_WORDS = 10_000
_N_CANDIDATES = 100
_N_NEIGHBORS = 10
_EDGE_GAIN = 0.5  # the length of a text's edges, where its words and its subwords each have one

_NEIGHBORS_SHARE = 0.6
_N_STEPS = 3
_SHRINKAGE = 1.5  # of the covariance, in mean variances
_PRIOR_POWER = 0.6  # below one, so that a class that is guessed often does not swallow the others


@dataclass(frozen=True, eq=False)
class TextGraph:
    links: sp.csr_array  # (n_texts, n_texts) rows add up to one, or are empty
    vectors: np.ndarray  # (n_texts, width) of length one, each smoothed over its neighbours

    @classmethod
    def build(
        cls,
        tokens: Tokens,
        layout: Layout,
        encoded: np.ndarray | None,
        n_jobs: int | None,
    ) -> "TextGraph":
        """An encoder's vectors, if there are any, take the place of the spectra.

        It has features and a seed of its own, so that it depends on nothing but these arguments.
        """
        vocabulary = Vocabulary.select(tokens, 1, None)
        features = FeatureExtractor.learn(tokens, vocabulary, 2, layout=layout).transform(tokens)
        rng = np.random.default_rng(0)
        words = tfidf(features.words)
        kinds = [
            words,
            tfidf(words.sign() @ features.spelling),
            _EDGE_GAIN * tfidf(features.edges),
        ]
        terms = compact(sp.hstack(kinds, "csr")) / np.float32(np.sqrt(2 + _EDGE_GAIN**2))
        del kinds
        vectors = (
            centre_vectors(encoded)
            if encoded is not None
            else _spectra(features, words, terms, rng)
        )

        # The vectors find a text's topic, and within it the exact terms find its neighbours.
        candidates, cosines = approximate_neighbors(vectors, _N_CANDIDATES, n_jobs)
        similarities = inner_products(terms, candidates)
        if encoded is not None:
            similarities += cosines
        links = nearest_graph(candidates, similarities, _N_NEIGHBORS)
        return cls(links, normalize(propagate(links, vectors, 0.7, 2)))

    def take(self, nodes: np.ndarray) -> "TextGraph":
        """Return the graph of these texts. One that comes twice has its neighbours twice."""
        links = normalize(self.links[nodes][:, nodes], "l1")
        return TextGraph(compact(sp.csr_array(links)), self.vectors[nodes])


def _spectra(
    features: Features, words: sp.csr_array, terms: sp.csr_array, rng: np.random.Generator
) -> np.ndarray:
    """Place each text by the graph of texts and terms, and by the mixed graph of words."""
    order = rng.permutation(len(features.tokens))
    n_sampled = np.searchsorted(np.cumsum(features.tokens.lengths[order]), _MOST_TOKENS) + 1
    sample = np.sort(order[:n_sampled])
    seed = int(rng.integers(2**31))

    used = _commonest(terms[sample], _MOST_TERMS)
    term_vectors, _ = _singular_vectors(terms[sample][:, used].T, seed)

    shared = _commonest(words[sample], _MOST_WORDS)
    cells, _ = features.extractor.layout.cells(features.tokens.take(sample))
    directions, strengths = _singular_vectors(_smoothed_pmi(cells.select(shared)), seed)
    word_vectors = directions * np.sqrt(strengths)
    word_vectors /= np.maximum(np.linalg.norm(word_vectors, axis=1, keepdims=True), 1e-4)

    parts = [terms[:, used] @ term_vectors, words[:, shared] @ word_vectors]
    return np.hstack([centre_vectors(part) for part in parts]) / np.float32(np.sqrt(2))


def _commonest(matrix: sp.csr_array, n: int) -> np.ndarray:
    """Return up to ``n`` of the columns that most rows have."""
    frequency = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return np.sort(np.argsort(-frequency, kind="stable")[: min(n, np.count_nonzero(frequency))])


def _smoothed_pmi(tokens: Tokens) -> sp.csr_array:
    """Positive PMI that favours rare neighbours less (Levy, Goldberg and Dagan, 2015)."""
    upper = count_windows(tokens, np.zeros(len(tokens), int), 1, _WINDOW)
    pairs = (upper.pairs + upper.pairs.T).tocoo()
    degrees = pairs.sum(axis=1)
    contexts = degrees**0.75
    ratios = pairs.data * contexts.sum() / (degrees[pairs.row] * contexts[pairs.col])
    kept = ratios > 1
    ends = upper.word[pairs.row[kept]], upper.word[pairs.col[kept]]
    return compact(sp.csr_array((np.log(ratios[kept]), ends), (len(tokens.words),) * 2))


def _singular_vectors(matrix: sp.sparray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first left singular vectors, with their values."""
    if not matrix.nnz:
        return np.zeros((matrix.shape[0], 1), np.float32), np.zeros(1, np.float32)
    vectors, values, _ = randomized_svd(matrix, _WIDTH, n_iter=1, random_state=seed)
    return vectors, values


def tfidf(counts: sp.csr_array) -> sp.csr_array:
    """Rows of length one. What only one text has joins it to no other, and is dropped."""
    frequency = np.bincount(counts.indices, minlength=counts.shape[1])
    idf = (smoothed_idf(frequency, counts.shape[0]) * (frequency >= 2)).astype(np.float32)
    weighted = sparse.with_data(counts, counts.data * idf[counts.indices]).copy()
    weighted.eliminate_zeros()
    lengths = np.sqrt(sparse.squared(weighted).sum(axis=1))
    return sparse.scale_rows(weighted, 1 / np.maximum(lengths, 1e-9))


def centre_vectors(vectors: np.ndarray) -> np.ndarray:
    """What all the texts share says nothing about any one of them."""
    unit = normalize(vectors)
    return normalize(unit - unit.mean(axis=0))


def guess(
    graph: TextGraph,
    scores: np.ndarray,
    rows: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    hints: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Return every text's probabilities. Only the texts in ``rows`` have labels, which are ``y``.

    ``scores`` are every text's margins, from an SVM of those rows. Every class must be in ``y``.
    ``hints`` are logits from elsewhere, which are added to what the labels say.
    """
    known = np.eye(scores.shape[1], dtype=np.float32)[y]
    n_a_class = len(y) / scores.shape[1]

    def spread(by_vectors: np.ndarray, svm_share: float, sharpness: float) -> np.ndarray:
        logits = sharpness * (svm_share * scores + (1 - svm_share) * by_vectors)
        seeds = softmax(logits + hints, axis=1)
        seeds[rows] = known
        totals = propagate(graph.links, seeds, _NEIGHBORS_SHARE, _N_STEPS)
        return totals / totals.sum(axis=1, keepdims=True)

    # The fewer the labels, the more the vectors count beside the SVM.
    members = known * weights[:, None].astype(np.float32)
    by_labels = discriminant(graph.vectors[rows], members, graph.vectors)
    first = spread(by_labels, n_a_class / (n_a_class + 20), sharpness=6)

    # Then all the texts place the classes, and the guesses together count as much as the labels.
    sharper = (
        first**2 / (first**2).sum(axis=1, keepdims=True) * np.float32(members.sum() / len(first))
    )
    sharper[rows] = members
    by_guesses = discriminant(graph.vectors, sharper, graph.vectors)
    return spread(by_guesses, n_a_class / (n_a_class + 10), sharpness=10)


def discriminant(
    vectors: np.ndarray, members: np.ndarray, queries: np.ndarray, prior_power: float = _PRIOR_POWER
) -> np.ndarray:
    """Score ``queries`` by linear discriminant analysis, on about the scale of SVM margins.

    ``members`` is the weight of each of ``vectors`` in each class.
    """
    sizes = members.sum(axis=0)
    weights = members.sum(axis=1, keepdims=True)
    means = members.T @ vectors / sizes[:, None]
    residuals = vectors - members @ means / weights
    covariance = residuals.T @ (residuals * weights) / sizes.sum()
    covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-6) * np.eye(
        len(covariance), dtype="f4"
    )

    centre = means.mean(axis=0)
    directions = np.linalg.solve(covariance, (means - centre).T)
    distances = ((means - centre).T * directions).sum(axis=0)  # squared, from the centre
    scores = queries @ directions - centre @ directions - distances / 2
    return 2 * scores / max(distances.mean(), 1e-6) + prior_power * np.log(sizes)
