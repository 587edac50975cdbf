"""Counting the sliding windows that hold each word and each pair of words."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.runtime import share_out
from sk_textgraph._utils.sparse import add_up

_PAIRS_AT_ONCE = 4_000_000

Columns = list[np.ndarray]  # each has one value for each token
Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # counts, rows and columns
PairCounter = Callable[[Columns, Columns], Entries]  # given the earlier and the later tokens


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

    def __add__(self, other: "WindowCounts") -> "WindowCounts":
        """Add the counts of other texts, on the same nodes."""
        return self._combine_counts(other, operator.add)

    def __sub__(self, other: "WindowCounts") -> "WindowCounts":
        return self._combine_counts(other, operator.sub)

    def _combine_counts(self, other: "WindowCounts", combine: Callable[..., Any]) -> "WindowCounts":
        names = ("singles", "pairs", "windows")
        return replace(
            self, **{name: combine(vars(self)[name], vars(other)[name]) for name in names}
        )


@dataclass(frozen=True, eq=False)
class Links:
    """How often one word comes shortly before another. Nodes are sorted by graph, then word."""

    graph: np.ndarray  # (n_nodes,)
    word: np.ndarray  # (n_nodes,)
    earliest: np.ndarray  # (n_nodes,) the word's first position in any of the graph's texts
    counts: sp.csr_array  # (n_nodes, n_nodes) from the row's word to the column's; no loops


def count_windows(
    tokens: Tokens,
    graphs: np.ndarray,
    n_graphs: int,
    window: int,
    by_word: bool = False,
    n_jobs: int | None = 1,
) -> WindowCounts:
    """Count the windows of text ``i`` towards graph ``graphs[i]``.

    A window counts a word once, so each window is credited to the word's first occurrence in
    it. The windows in which a token is that first occurrence start in a range ``first..last``,
    and two tokens share the overlap of their ranges. No window is ever visited.
    """
    lengths = tokens.lengths
    graph, word, node = _number_nodes(tokens, graphs, n_graphs, by_word)
    # A text that is shorter than the window is one window.
    n_windows = np.maximum(lengths - window + 1, 1)
    first, last = _window_ranges(tokens, node, n_windows, window)
    singles = np.bincount(node, np.maximum(last - first + 1, 0), len(word))
    pairs = _sum_over_pairs(
        _count_shared_windows, [node, first, last], len(word), lengths, window, n_jobs
    )
    windows = np.bincount(graphs, n_windows, n_graphs)
    return WindowCounts(graph, word, singles.astype(np.int64), pairs, windows.astype(np.int64))


def count_links(
    tokens: Tokens, graphs: np.ndarray, n_graphs: int, window: int, n_jobs: int | None = 1
) -> Links:
    """Link each token of text ``i`` to the next ``window - 1``, in graph ``graphs[i]``."""
    graph, word, node = _number_nodes(tokens, graphs, n_graphs, by_word=False)
    columns = [node, tokens.rows]
    counts = _sum_over_pairs(
        _count_linked_pairs, columns, len(word), tokens.lengths, window, n_jobs
    )
    earliest = np.full(len(word), len(node))
    np.minimum.at(earliest, node, tokens.positions)
    return Links(graph, word, earliest, counts)


def _number_nodes(
    tokens: Tokens, graphs: np.ndarray, n_graphs: int, by_word: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each node's graph and word, and each token's node."""
    n_words = max(len(tokens.words), 1)
    # A key packs a graph and a word. The one with the larger stride decides the order.
    graph_stride = 1 if by_word else n_words
    word_stride = n_graphs if by_word else 1
    token_keys = np.repeat(graphs.astype(np.int64) * graph_stride, tokens.lengths)
    token_keys += tokens.ids.astype(np.int64) * word_stride
    node_keys, node = _number_keys(token_keys, n_words * n_graphs)
    graph = node_keys // graph_stride % max(n_graphs, 1)
    word = node_keys // word_stride % n_words
    return graph.astype(np.int32), word.astype(np.int32), node.astype(np.int32)


def _number_keys(keys: np.ndarray, n_possible: int) -> tuple[np.ndarray, np.ndarray]:
    """Return ``np.unique(keys, return_inverse=True)``, through a lookup table if that is small."""
    if n_possible > 10 * len(keys):
        return np.unique(keys, return_inverse=True)
    is_used = np.zeros(n_possible, dtype=bool)
    is_used[keys] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[keys]


def _window_ranges(
    tokens: Tokens, node: np.ndarray, n_windows: np.ndarray, window: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the start positions of the first and the last window credited to each token."""
    index = np.arange(len(node))
    text_starts = np.repeat(tokens.offsets[:-1], tokens.lengths)
    # The window must hold the token, and start after the word's previous occurrence.
    first = np.maximum(index - window + 1, _previous_occurrences(node) + 1)
    # It must also be one of the text's own windows.
    first = np.maximum(first, text_starts)
    last_in_text = text_starts + np.repeat(n_windows, tokens.lengths) - 1
    last = np.minimum(index, last_in_text)
    return first, last


def _previous_occurrences(node: np.ndarray) -> np.ndarray:
    """Return where each token's node last occurred before it, or -1."""
    # This puts each node's occurrences side by side, in their order.
    # Sorting packed integers is several times quicker than a stable argsort.
    order = np.sort(node.astype(np.int64) << 32 | np.arange(len(node))) & (2**32 - 1)
    repeats = np.flatnonzero(node[order[1:]] == node[order[:-1]])
    previous = np.full(len(node), -1)
    previous[order[repeats + 1]] = order[repeats]
    return previous


def _count_shared_windows(left: Columns, right: Columns) -> Entries:
    left_node, left_first, left_last = left
    right_node, right_first, _ = right
    # The earlier token's range ends first. Ranges never overlap across texts, nor for two
    # occurrences of one word.
    shared = left_last - np.maximum(left_first, right_first) + 1
    overlapping = np.flatnonzero(shared > 0)
    left_node = left_node[overlapping]
    right_node = right_node[overlapping]
    # The smaller node is the row, which fills the upper triangle.
    rows = np.minimum(left_node, right_node)
    columns = np.maximum(left_node, right_node)
    return shared[overlapping], rows, columns


def _count_linked_pairs(left: Columns, right: Columns) -> Entries:
    left_node, left_text = left
    right_node, right_text = right
    linked = (left_text == right_text) & (left_node != right_node)
    counts = np.ones(np.count_nonzero(linked), np.int64)
    return counts, left_node[linked], right_node[linked]


def _sum_over_pairs(
    count_pairs: PairCounter,
    columns: Columns,
    n_nodes: int,
    lengths: np.ndarray,
    window: int,
    n_jobs: int | None,
) -> sp.csr_array:
    """Sum ``count_pairs`` over all tokens less than a window apart, a shard at a time."""
    max_gap = min(window, int(lengths.max(initial=0))) - 1
    if max_gap < 1:
        return sp.csr_array((n_nodes, n_nodes), dtype=np.int64)
    shard_size = max(_PAIRS_AT_ONCE // max_gap, 1)
    shards = []
    for start in range(0, len(columns[0]), shard_size):
        # A shard's last tokens pair with the first tokens of the next.
        stop = start + shard_size + max_gap
        shard = [column[start:stop] for column in columns]
        shards.append((count_pairs, shard, shard_size, max_gap, n_nodes))
    return add_up(share_out(_count_shard, shards, n_jobs))


def _count_shard(
    count_pairs: PairCounter, columns: Columns, shard_size: int, max_gap: int, n_nodes: int
) -> sp.csr_array:
    """Count the pairs whose earlier token is among the first ``shard_size``."""
    entries = []
    for gap in range(1, max_gap + 1):
        right = [column[gap : gap + shard_size] for column in columns]
        n_pairs = len(right[0])
        left = [column[:n_pairs] for column in columns]
        entries.append(count_pairs(left, right))
    counts, row_nodes, column_nodes = map(np.concatenate, zip(*entries, strict=True))
    return sp.csr_array((counts, (row_nodes, column_nodes)), (n_nodes, n_nodes))
