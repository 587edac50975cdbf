"""The linear walk score, taken apart."""

import numpy as np
import scipy.sparse as sp

from sk_textgraph._dgow.default.features import EvidenceWalks
from sk_textgraph._linear.features import FeatureSpace
from sk_textgraph._linear.graphs import EvidenceGraphs
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils.lookup import entries, find, pick


def linear_shares(walks: EvidenceWalks, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what each token and each of ``step_edges`` adds to its text's class in ``classes``."""
    texts, model = walks.texts, walks.graphs.linear
    rows, spellings = texts.tokens.rows, texts.tokens.ids
    scales, classes = walks.scales[rows].astype(np.float64), classes[rows]
    words = entries(model.nodes.weights, texts.word_ids[spellings], classes) * scales[:, 0]
    words += entries(walks.spelled, spellings, classes) * scales[:, 2]
    words *= _portions(texts.words, rows, spellings, np.ones(len(rows)))

    edges = np.zeros((len(rows), texts.space.window - 1))
    steps, back = np.nonzero(texts.step_edges >= 0)
    taken = texts.step_edges[steps, back]
    edges[steps, back] = entries(model.edges.weights, taken, classes[steps]) * scales[steps, 1]
    edges[steps, back] *= _portions(texts.edges, rows[steps], taken, 1 / (back + 1))
    return words, edges


def word_weights(
    graphs: EvidenceGraphs, space: FeatureSpace, vocabulary: Vocabulary
) -> sp.csr_array:
    """Return each node's weight, its spelling's included, by word and class."""
    n_words, model = len(vocabulary), graphs.linear
    texts = space.encode(
        Tokens(vocabulary.words, np.arange(n_words), np.arange(n_words + 1)), vocabulary
    )
    return (model.nodes.weights + model.spelled(texts)) * model.nodes.counts.sign()


def _portions(
    damped: sp.csr_array, rows: np.ndarray, columns: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Share each damped count among the occurrences that made it."""
    entry = find(damped, rows, columns)
    return pick(damped.data, entry) * counts / np.bincount(entry, counts)[entry]
