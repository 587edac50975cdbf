"""Counting the sliding windows that hold each word and each pair of words."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.sorting import distinct, stable_order
from sk_textgraph._text.tokens import Tokens

_PAIRS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class WindowCounts:
    """Window counts of several graphs at once. A node is a word in one graph.

    Nodes are sorted by graph and then by word, so ``pairs`` is block-diagonal, unless they were
    counted ``by_word``, which sorts them the other way round.
    """

    graph: np.ndarray  # (n_nodes,) the graph that each node is in
    word: np.ndarray  # (n_nodes,)
    singles: np.ndarray  # (n_nodes,) windows that hold the node
    pairs: sp.csr_array  # (n_nodes, n_nodes) windows that hold both; upper triangle
    windows: np.ndarray  # (n_graphs,)


def count_windows(
    tokens: Tokens, graphs: np.ndarray, n_graphs: int, window: int, by_word: bool = False
) -> WindowCounts:
    """Count the windows of text ``i`` towards graph ``graphs[i]``.

    A window counts a word once, so each window is credited to the word's first occurrence in
    it. The windows in which a token is that first occurrence start in a range ``first..last``,
    and two tokens share the overlap of their ranges. No window is ever visited.
    """
    lengths, n_words = tokens.lengths, max(len(tokens.words), 1)
    graph_stride, word_stride = (1, n_graphs) if by_word else (n_words, 1)
    keys = np.repeat(graphs.astype(np.int64) * graph_stride, lengths)
    keys, node = distinct(keys + tokens.ids.astype(np.int64) * word_stride)
    at = np.arange(len(node))
    starts = np.repeat(tokens.offsets[:-1], lengths)
    n_windows = np.maximum(lengths - window + 1, 1)
    first = np.maximum(np.maximum(_previous(node) + 1, at - window + 1), starts)
    last = np.minimum(at, starts + np.repeat(n_windows, lengths) - 1)

    return WindowCounts(
        graph=(keys // graph_stride % n_graphs).astype(np.int32),
        word=(keys // word_stride % n_words).astype(np.int32),
        singles=np.bincount(node, np.maximum(last - first + 1, 0), len(keys)).astype(np.int64),
        pairs=_count_pairs(node, first, last, len(keys), min(window, lengths.max(initial=1)) - 1),
        windows=np.bincount(graphs, n_windows, n_graphs).astype(np.int64),
    )


def _previous(node: np.ndarray) -> np.ndarray:
    """Return where each token's node last occurred before it, or -1."""
    order = stable_order(node)
    previous = np.full(len(node), -1)
    again = np.flatnonzero(node[order[1:]] == node[order[:-1]])
    previous[order[again + 1]] = order[again]
    return previous


def _count_pairs(
    node: np.ndarray, first: np.ndarray, last: np.ndarray, n_nodes: int, reach: int
) -> sp.csr_array:
    total = sp.csr_array((n_nodes, n_nodes), dtype=np.int64)
    if reach == 0:
        return total
    size = max(_PAIRS_AT_ONCE // reach, 1)
    for start in range(0, len(node), size):
        parts = []
        for gap in range(1, reach + 1):
            right = slice(start + gap, start + gap + size)
            left = slice(start, start + len(node[right]))
            # Ranges never overlap across texts, nor for two occurrences of one word.
            shared = last[left] - np.maximum(first[left], first[right]) + 1
            on = np.flatnonzero(shared > 0)
            parts.append((shared[on], node[left][on], node[right][on]))
        shared, a, b = map(np.concatenate, zip(*parts, strict=True))
        total = total + sp.csr_array((shared, (np.minimum(a, b), np.maximum(a, b))), total.shape)
    return total
