"""A few numbers a class that say how well a text matches that class's graph."""

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.features import Features
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.lookup import entries

SCORE_NAMES = ("walk_score", "edge_share", "mean_pmi")


def class_scores(graphs: ClassGraphs, features: Features) -> np.ndarray:
    """Return a row a text, which has ``SCORE_NAMES`` for each class in turn."""
    linear = graphs.svm.score(features).scores
    sources, targets, shares = step_pairs(features.tokens, features.extractor.window)
    columns = []
    for label in range(linear.shape[1]):
        nodes = graphs.find(features.word_ids, np.full(len(features.word_ids), label))
        pmi = entries(graphs.pmi, nodes[sources], nodes[targets])
        columns += [linear[:, label], shares @ (pmi > 0), shares @ pmi]
    return np.column_stack(columns)


def step_pairs(tokens: Tokens, window: int) -> tuple[np.ndarray, np.ndarray, sp.csr_array]:
    """Return the distinct pairs of words within a window, and their shares of each text's pairs."""
    n_words = max(len(tokens.words), 1)
    positions = tokens.positions
    ids = tokens.ids.astype(np.int64)
    ends = [np.flatnonzero(positions >= gap) for gap in range(1, window)]
    keys = [ids[end - gap] * n_words + ids[end] for gap, end in enumerate(ends, start=1)]
    pairs, columns = np.unique(np.concatenate(keys), return_inverse=True)
    rows = tokens.rows[np.concatenate(ends)]
    shares = sp.csr_array((1 / np.bincount(rows)[rows], (rows, columns)), (len(tokens), len(pairs)))
    return pairs // n_words, pairs % n_words, shares
