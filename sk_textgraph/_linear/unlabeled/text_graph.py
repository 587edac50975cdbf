"""The graph of all the texts, labelled or not, with a vector on each. No labels are used."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from sk_textgraph._graph.nearest import (
    approximate_neighbors,
    inner_products,
    nearest_graph,
    propagate,
)
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._linear.features import Features
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import smoothed_idf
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


@dataclass(frozen=True, eq=False)
class TextGraph:
    links: sp.csr_array  # (n_texts, n_texts) rows add up to one, or are empty
    vectors: np.ndarray  # (n_texts, width) of length one, each smoothed over its neighbours

    @classmethod
    def build(
        cls,
        features: Features,
        encoded: np.ndarray | None,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> "TextGraph":
        """An encoder's vectors, if there are any, take the place of the spectra."""
        words = _tfidf(features.words)
        kinds = [
            words,
            _tfidf(words.sign() @ features.spelling),
            _EDGE_GAIN * _tfidf(features.edges),
        ]
        terms = compact(sp.hstack(kinds, "csr")) / np.float32(np.sqrt(2 + _EDGE_GAIN**2))
        del kinds
        vectors = (
            _centred(encoded) if encoded is not None else _spectra(features, words, terms, rng)
        )

        # The vectors find a text's topic, and within it the exact terms find its neighbours.
        candidates, cosines = approximate_neighbors(vectors, _N_CANDIDATES, n_jobs)
        similarities = inner_products(terms, candidates)
        if encoded is not None:
            similarities += cosines
        links = nearest_graph(candidates, similarities, _N_NEIGHBORS)
        return cls(links, normalize(propagate(links, vectors, 0.7, 2)))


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
    return np.hstack([_centred(part) for part in parts]) / np.float32(np.sqrt(2))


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


def _tfidf(counts: sp.csr_array) -> sp.csr_array:
    """Rows of length one. What only one text has joins it to no other, and is dropped."""
    frequency = np.bincount(counts.indices, minlength=counts.shape[1])
    idf = (smoothed_idf(frequency, counts.shape[0]) * (frequency >= 2)).astype(np.float32)
    weighted = sparse.with_data(counts, counts.data * idf[counts.indices]).copy()
    weighted.eliminate_zeros()
    lengths = np.sqrt(sparse.squared(weighted).sum(axis=1))
    return sparse.scale_rows(weighted, 1 / np.maximum(lengths, 1e-9))


def _centred(vectors: np.ndarray) -> np.ndarray:
    """What all the texts share says nothing about any one of them."""
    unit = normalize(vectors)
    return normalize(unit - unit.mean(axis=0))
