"""A few numbers a class that say how well a text walks in that class's graph."""

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.features import Features
from sk_textgraph._linear.graphs import EvidenceGraphs
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.lookup import entries
from sk_textgraph._utils.sorting import distinct

SCORE_NAMES = ("walk_score", "edge_share", "mean_pmi")


def class_scores(graphs: EvidenceGraphs, texts: Features) -> np.ndarray:
    """Return an array of shape (n_texts, n_classes, len(SCORE_NAMES))."""
    linear = graphs.linear
    scores = np.empty((len(texts.tokens), len(graphs.class_sizes), len(SCORE_NAMES)))
    scores[..., 0] = linear.score(texts, linear.scales(texts), linear.spelled(texts))
    sources, targets, shares = step_pairs(texts.tokens, texts.space.window)
    for c in range(scores.shape[1]):
        nodes = graphs.find(texts.word_ids, np.full(len(texts.word_ids), c))
        pmi = entries(graphs.pmi, nodes[sources], nodes[targets])
        scores[:, c, 1], scores[:, c, 2] = shares @ (pmi > 0), shares @ pmi
    return scores


def step_pairs(tokens: Tokens, window: int) -> tuple[np.ndarray, np.ndarray, sp.csr_array]:
    """Return the distinct pairs of words within a window, and their shares of each text's pairs."""
    n_words = len(tokens.words)
    positions, ids = tokens.positions, tokens.ids.astype(np.int64)
    ends = [np.flatnonzero(positions >= gap) for gap in range(1, window)]
    keys = [ids[end - gap] * n_words + ids[end] for gap, end in enumerate(ends, start=1)]
    pairs, columns = distinct(np.concatenate(keys))
    rows = tokens.rows[np.concatenate(ends)]
    shares = sp.csr_array((1 / np.bincount(rows)[rows], (rows, columns)), (len(tokens), len(pairs)))
    return pairs // max(n_words, 1), pairs % max(n_words, 1), shares
