"""What a walk passes: its nodes, its edges and the pieces of its words. No labels are used."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils.lookup import locate
from sk_textgraph._utils.ragged import ranges
from sk_textgraph._utils.sorting import distinct, starts_run

_NO_EDGE = 0
_PIECE_SIZES = (4, 5)
_LONGEST_SPELLING = 40  # past this a token is an address or a code, and its pieces are noise
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Features:
    """The features of some texts. Their words need not be in the vocabulary."""

    space: "FeatureSpace"
    tokens: Tokens
    word_ids: np.ndarray  # (n_words,) each of tokens.words in the vocabulary, or -1
    step_edges: np.ndarray  # (n_tokens, reach) the edges from 1, 2, ... tokens back, or -1
    words: sp.csr_array  # (n_texts, n_words) damped counts
    edges: sp.csr_array  # (n_texts, n_edges) damped counts
    spelling: sp.csr_array  # (n_words, n_pieces); a text's pieces are words @ spelling

    @property
    def nodes(self) -> sp.csr_array:
        """``words``, with a column for each word of the vocabulary instead."""
        known = np.flatnonzero(self.word_ids >= 0)
        words = self.words[:, known] if len(known) < len(self.word_ids) else self.words
        parts = (words.data, self.word_ids[known][words.indices], words.indptr)
        return sp.csr_array(parts, (len(self.tokens), len(self.space.ranks)))

    def take(self, rows: np.ndarray) -> "Features":
        tokens = self.tokens.take(rows)
        used = np.flatnonzero(tokens.counts)
        return Features(
            self.space,
            tokens.select(used),
            self.word_ids[used],
            self.step_edges[ranges(self.tokens.offsets[rows], tokens.lengths)],
            self.words[rows][:, used],
            self.edges[rows],
            self.spelling[used],
        )


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """The edges and pieces of the training texts, as sorted keys."""

    window: int
    ranks: np.ndarray  # each vocabulary word's rank by frequency
    edge_keys: np.ndarray
    piece_keys: np.ndarray

    @classmethod
    def learn(
        cls,
        tokens: Tokens,
        vocabulary: Vocabulary,
        window: int,
        use_edges: bool = True,
        use_subwords: bool = True,
    ) -> "FeatureSpace":
        ids = tokens.lookup(vocabulary.index)[tokens.ids]
        counts = np.bincount(ids[ids >= 0], minlength=len(vocabulary))
        ranks = np.argsort(np.argsort(-counts, kind="stable")).astype(np.int32)
        gaps = _edge_keys(ids, tokens.positions, len(vocabulary), window if use_edges else 1)
        edges = [_once(np.sort(keys[keys != _NO_EDGE])) for keys in gaps]
        pieces = np.sort(_pieces(vocabulary.words if use_subwords else [])[1])
        shared = pieces[1:][pieces[1:] == pieces[:-1]]  # a piece of one word adds nothing to it
        return cls(
            window, ranks, _once(np.sort(np.concatenate([ranks[:0], *edges]))), _once(shared)
        )

    def encode(self, tokens: Tokens, vocabulary: Vocabulary) -> Features:
        # Sorted, so that sums run in one order whatever the texts were tokenised along with.
        tokens = tokens.in_spelling_order()
        word_ids, rows = tokens.lookup(vocabulary.index), tokens.rows
        words = _damped(np.ones(len(rows)), rows, tokens.ids, (len(tokens), len(word_ids)))

        window = self.window if len(self.edge_keys) else 1
        gaps = _edge_keys(word_ids[tokens.ids], tokens.positions, len(self.ranks), window)
        step_edges = np.empty((len(rows), window - 1), np.int32)
        for column, keys in zip(step_edges.T, gaps, strict=True):
            column[:] = locate(self.edge_keys, keys)
        steps, back = np.nonzero(step_edges >= 0)
        nearness = 1 / (back + 1)  # words that are further apart say less about each other
        shape = (len(tokens), len(self.edge_keys))
        edges = _damped(nearness, rows[steps], step_edges[steps, back], shape)
        return Features(self, tokens, word_ids, step_edges, words, edges, self._spell(tokens.words))

    def edge_ends(self) -> np.ndarray:
        """Return each edge's source and target. A source past the vocabulary is a text's start."""
        return np.stack(np.divmod(self.edge_keys - 1, len(self.ranks)), axis=1)

    def _spell(self, words: list[str]) -> sp.csr_array:
        owners, keys = _pieces(words if len(self.piece_keys) else [])
        shares, pieces = np.bincount(owners)[owners] ** -0.5, locate(self.piece_keys, keys)
        known, shape = pieces >= 0, (len(words), len(self.piece_keys))
        return _damped(shares[known], owners[known], pieces[known], shape)


def _edge_keys(
    ids: np.ndarray, positions: np.ndarray, n_nodes: int, window: int
) -> Iterator[np.ndarray]:
    """Key the directed edge into each token from one token back, then from two, and so on."""
    targets = ids.astype(np.int64)
    for gap in range(1, window):
        # A text's start acts as a word before its first.
        sources = np.where(positions >= gap, np.roll(targets, gap), n_nodes if gap == 1 else -1)
        yield np.where((sources >= 0) & (targets >= 0), sources * n_nodes + targets + 1, _NO_EDGE)


def _pieces(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the word and the hash of each run of 4 or 5 characters, with spaces at the ends."""
    padded = [f" {word[:_LONGEST_SPELLING]} " for word in words]
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "surrogatepass"), np.uint32)
    owner = np.repeat(np.arange(len(words)), np.fromiter(map(len, padded), int, len(words)))
    hashes, owners, keys = np.ones(len(codes), np.uint64), [], []
    for size in range(1, max(_PIECE_SIZES) + 1):
        last = slice(size - 1, None)
        hashes = (hashes[: len(codes[last])] + codes[last]) * _HASH_BASE
        hashes ^= hashes >> np.uint64(29)
        if size in _PIECE_SIZES:
            inside = owner[: len(hashes)] == owner[last]
            owners.append(owner[last][inside])
            keys.append((hashes[inside] >> np.uint64(1)).astype(np.int64))
    return np.concatenate(owners), np.concatenate(keys)


def _once(ordered: np.ndarray) -> np.ndarray:
    return ordered[starts_run(ordered)]


def _damped(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sp.csr_array:
    """Add up values by entry, and let a sum above one grow by its logarithm."""
    width = max(shape[1], 1)
    keys, entry = distinct(rows.astype(np.int64) * width + columns)
    sums = np.bincount(entry, values, len(keys)).astype(np.float32)
    damped = np.minimum(sums, 1) + np.log(np.maximum(sums, 1))
    indptr = np.searchsorted(keys, np.arange(shape[0] + 1) * width).astype(np.int32)
    return sp.csr_array((damped, (keys % width).astype(np.int32), indptr), shape)
