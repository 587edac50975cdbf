"""The linear score, taken apart: by token and edge in a text, and by feature in a class."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from sk_textgraph._explanation.contributions import Ranking
from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._linear.features import FeatureExtractor, Features, nearness
from sk_textgraph._linear.svm import LinearScores, LinearSVM
from sk_textgraph._utils.lookup import entries, find, locate, pick


def word_shares(
    svm: LinearSVM, features: Features, linear: LinearScores, classes: np.ndarray
) -> np.ndarray:
    """Return what each token adds, by its node and its subwords, to its text's ``classes``."""
    rows = features.tokens.rows
    ids = features.tokens.ids
    scales = linear.scales[rows].astype(np.float64)
    by_node = entries(svm.nodes.weights, features.word_ids[ids], classes[:, rows])
    by_subwords = entries(linear.spelled, ids, classes[:, rows])
    weights = by_node * scales[:, NODES] + by_subwords * scales[:, SUBWORDS]
    return weights * _portions(features.words, rows, ids, np.ones(len(rows)))


def edge_shares(
    svm: LinearSVM, features: Features, linear: LinearScores, classes: np.ndarray
) -> np.ndarray:
    """Return what the edges into each token, by their gap, add to its text's ``classes``."""
    steps, back = np.nonzero(features.step_edges >= 0)
    edges = features.step_edges[steps, back]
    rows = features.tokens.rows[steps]
    weights = entries(svm.edges.weights, edges, classes[:, rows]) * linear.scales[rows, EDGES]
    shares = np.zeros((len(classes), len(features.tokens.ids), features.extractor.window - 1))
    shares[:, steps, back] = weights * _portions(features.edges, rows, edges, nearness(back))
    return shares


def rank_words(svm: LinearSVM, extractor: FeatureExtractor) -> Iterator[Ranking]:
    """A word's weight includes that of its subwords, in the classes whose graphs hold it."""
    spelled = svm.spelled(extractor.spell(extractor.words))
    weights = (svm.nodes.weights + spelled) * svm.nodes.counts.sign()
    return _by_class(np.arange(len(extractor.words))[:, None], weights)


def rank_edges(svm: LinearSVM, extractor: FeatureExtractor) -> Iterator[Ranking]:
    ends = extractor.edge_ends()
    between_words = np.flatnonzero(ends[:, 0] < len(extractor.words))  # not from a text's start
    return _by_class(ends[between_words], svm.edges.weights[between_words])


def coefficients(svm: LinearSVM) -> sp.csr_array:
    """Return the weights, with a row a class and a column for each of ``feature_names``."""
    return sp.vstack(svm.weights).T.tocsr()


def feature_names(extractor: FeatureExtractor) -> list[str]:
    """Name the words, then the edges, then the subwords."""
    sources = [*(f"{word} " for word in extractor.words), ""]
    edges = [f"{sources[a]}→ {extractor.words[b]}" for a, b in extractor.edge_ends().tolist()]

    # Only the subwords' hashes are saved, so their spellings are found again in the vocabulary.
    spellings = extractor.layout.spellings(extractor.words)
    _, keys = extractor.subword_rule.hashes(spellings)
    runs = np.array(extractor.subword_rule.runs(spellings), dtype=object)
    columns = locate(extractor.subword_keys, keys)
    kept = np.empty(len(extractor.subword_keys), dtype=object)
    kept[columns[columns >= 0]] = runs[columns >= 0]
    return [*extractor.words, *edges, *map(_subword_name, kept)]


def _subword_name(run: str) -> str:
    """An ellipsis marks each end at which the word goes on. A whole word is not its own node."""
    if run[0] == run[-1] == " ":
        return f"‹{run[1:-1]}›"
    return f"…{run}…".removeprefix("… ").removesuffix(" …")


def _by_class(terms: np.ndarray, weights: sp.csr_array) -> Iterator[Ranking]:
    """Yield each class's terms of positive weight."""
    by_class = weights.T.tocsr()
    for start, stop in pairwise(by_class.indptr):
        ids = by_class.indices[start:stop]
        values = by_class.data[start:stop]
        yield Ranking(terms[ids[values > 0]], values[values > 0])


def _portions(
    damped: sp.csr_array, rows: np.ndarray, columns: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Share each damped count among the occurrences that made it."""
    entry = find(damped, rows, columns)
    return pick(damped.data, entry) * counts / np.bincount(entry, counts)[entry]
