"""Counting the sliding windows that hold each word and each pair of words."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
import scipy.sparse as sp

from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.jobs import share_out
from sk_textgraph._utils.sorting import distinct, stable_order

_PAIRS_AT_ONCE = 4_000_000

Columns = list[np.ndarray]  # each has a value a token
Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # counts, rows and columns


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
    at = np.arange(len(node))
    starts = np.repeat(tokens.offsets[:-1], lengths)
    n_windows = np.maximum(lengths - window + 1, 1)
    first = np.maximum(np.maximum(_previous(node) + 1, at - window + 1), starts)
    last = np.minimum(at, starts + np.repeat(n_windows, lengths) - 1)
    return WindowCounts(
        graph,
        word,
        singles=np.bincount(node, np.maximum(last - first + 1, 0), len(word)).astype(np.int64),
        pairs=_add_up(_shared_windows, [node, first, last], len(word), lengths, window, n_jobs),
        windows=np.bincount(graphs, n_windows, n_graphs).astype(np.int64),
    )


def count_links(
    tokens: Tokens, graphs: np.ndarray, n_graphs: int, window: int, n_jobs: int | None = 1
) -> Links:
    """Link each token of text ``i`` to the next ``window - 1``, in graph ``graphs[i]``."""
    graph, word, node = _number_nodes(tokens, graphs, n_graphs, by_word=False)
    counts = _add_up(_links, [node, tokens.rows], len(word), tokens.lengths, window, n_jobs)
    earliest = np.full(len(word), len(node))
    np.minimum.at(earliest, node, tokens.positions)
    return Links(graph, word, earliest, counts)


def _number_nodes(
    tokens: Tokens, graphs: np.ndarray, n_graphs: int, by_word: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each node's graph and word, and each token's node."""
    n_words = max(len(tokens.words), 1)
    graph_stride, word_stride = (1, n_graphs) if by_word else (n_words, 1)
    keys = np.repeat(graphs.astype(np.int64) * graph_stride, tokens.lengths)
    keys, node = distinct(keys + tokens.ids.astype(np.int64) * word_stride)
    graph, word = keys // graph_stride % max(n_graphs, 1), keys // word_stride % n_words
    return graph.astype(np.int32), word.astype(np.int32), node


def _previous(node: np.ndarray) -> np.ndarray:
    """Return where each token's node last occurred before it, or -1."""
    order = stable_order(node)
    previous = np.full(len(node), -1)
    again = np.flatnonzero(node[order[1:]] == node[order[:-1]])
    previous[order[again + 1]] = order[again]
    return previous


def _shared_windows(left: Columns, right: Columns) -> Entries:
    (a, first, last), (b, right_first, _) = left, right
    # Ranges never overlap across texts, nor for two occurrences of one word.
    shared = last - np.maximum(first, right_first) + 1
    on = np.flatnonzero(shared > 0)
    a, b = a[on], b[on]
    return shared[on], np.minimum(a, b), np.maximum(a, b)


def _links(left: Columns, right: Columns) -> Entries:
    (a, text), (b, right_text) = left, right
    on = (text == right_text) & (a != b)
    return np.ones(np.count_nonzero(on), np.int64), a[on], b[on]


def _add_up(
    pair: Callable[[Columns, Columns], Entries],
    columns: Columns,
    n_nodes: int,
    lengths: np.ndarray,
    window: int,
    n_jobs: int | None,
) -> sp.csr_array:
    """Sum what ``pair`` makes of all tokens less than a window apart, a shard at a time."""
    reach = min(window, int(lengths.max(initial=0))) - 1
    if reach < 1:
        return sp.csr_array((n_nodes, n_nodes), dtype=np.int64)
    size = max(_PAIRS_AT_ONCE // reach, 1)
    shards = [
        (pair, [column[start : start + size + reach] for column in columns], size, reach, n_nodes)
        for start in range(0, len(columns[0]), size)
    ]
    # Merging sums of like size keeps the work near linear in the number of shards.
    sums: list[sp.csr_array] = []
    for counts in share_out(_count_shard, shards, n_jobs):
        while sums and sums[-1].nnz <= 2 * counts.nnz:
            counts = counts + sums.pop()
        sums.append(counts)
    return reduce(operator.add, reversed(sums))


def _count_shard(
    pair: Callable[[Columns, Columns], Entries],
    columns: Columns,
    size: int,
    reach: int,
    n_nodes: int,
) -> sp.csr_array:
    parts = []
    for gap in range(1, reach + 1):
        right = [column[gap : gap + size] for column in columns]
        parts.append(pair([column[: len(right[0])] for column in columns], right))
    counts, a, b = map(np.concatenate, zip(*parts, strict=True))
    return sp.csr_array((counts, (a, b)), (n_nodes, n_nodes))
