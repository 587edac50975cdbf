"""From tokens to counts of nodes, edges and subwords. No labels are used."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.prior import PLENTIFUL, Prior, TextKind
from sk_textgraph._text.hiding import hidden_holders
from sk_textgraph._text.tables.layout import PLAIN_TEXT, Layout
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary, characters_of, extend_hash
from sk_textgraph._utils.lookup import compact, find, locate
from sk_textgraph._utils.ragged import ranges
from sk_textgraph._utils.sparse import RowWriter, add_up, count_entries

# For each gap in the window. Past this, the edges that were seen once are dropped: they get no
# weight, and they would be most of the memory.
MOST_WITH_SINGLES = 3_000_000
SHORTEST_TELLING_SUBWORD = 4  # shorter runs turn up in any code, and in any language of a script
_Counted = tuple[np.ndarray, sp.csr_array, sp.csr_array]  # step_edges, words and edges


@dataclass(frozen=True)
class SubwordRule:
    """Which runs of a word count. The word has a space at each end, so that ends stand out."""

    sizes: tuple[int, ...] = (4, 5)
    longest_word: int = 40  # past this a token is an address or a code, and its runs are noise
    power: float = 0.5  # each counts one over this power of their number in the word

    @classmethod
    def of(cls, prior: Prior) -> "SubwordRule":
        return cls(prior.subword_sizes, power=prior.subword_power)

    @property
    def has_short_runs(self) -> bool:
        return min(self.sizes) < SHORTEST_TELLING_SUBWORD

    def hashes(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the word that each subword is in, and its hash. Shorter subwords come first."""
        codes, sizes = characters_of(self._pad_words(words))
        word_at = np.repeat(np.arange(len(words)), sizes)
        owners = []
        keys = []
        # A run's hash extends that of the run one shorter, for all the words at once.
        hashes = np.ones(len(codes), np.uint64)
        for size in range(1, max(self.sizes) + 1):
            last_codes = codes[size - 1 :]
            hashes = extend_hash(hashes[: len(last_codes)], last_codes)
            if size in self.sizes:
                last_words = word_at[size - 1 :]
                in_one_word = word_at[: len(hashes)] == last_words
                owners.append(last_words[in_one_word])
                keys.append((hashes[in_one_word] >> np.uint64(1)).astype(np.int64))
        return np.concatenate(owners), np.concatenate(keys)

    def runs(self, words: list[str]) -> list[str]:
        """Spell the subwords, in the order of ``hashes``."""
        padded = self._pad_words(words)
        return [
            word[start : start + size]
            for size in sorted(self.sizes)
            for word in padded
            for start in range(len(word) - size + 1)
        ]

    def _pad_words(self, words: list[str]) -> list[str]:
        return [f" {word[: self.longest_word]} " for word in words]


class TextCounts(Protocol):
    """The part of ``Features`` that counting by class and the solver read."""

    @property
    def n_nodes(self) -> int: ...
    @property
    def word_ids(self) -> np.ndarray: ...
    @property
    def words(self) -> sp.csr_array: ...
    @property
    def edges(self) -> sp.csr_array: ...
    @property
    def spelling(self) -> sp.csr_array: ...


@dataclass(frozen=True, eq=False)
class Features:
    """The damped counts of some texts. Their words need not be in the vocabulary."""

    extractor: "FeatureExtractor"
    tokens: Tokens
    word_ids: np.ndarray  # (n_words,) each of tokens.words in the vocabulary, or -1
    step_edges: np.ndarray  # (n_tokens, window - 1) the edges from 1, 2, ... tokens back, or -1
    words: sp.csr_array  # (n_texts, n_words)
    edges: sp.csr_array  # (n_texts, n_edges)
    spelling: sp.csr_array  # (n_words, n_subwords); a text's subwords are words @ spelling

    @property
    def n_nodes(self) -> int:
        return len(self.extractor.vocabulary)

    @property
    def nodes(self) -> sp.csr_array:
        """``words``, with a column for each word of the vocabulary instead."""
        known = np.flatnonzero(self.word_ids >= 0)
        words = self.words[:, known] if len(known) < len(self.word_ids) else self.words
        columns = self.word_ids[known][words.indices]
        shape = (words.shape[0], len(self.extractor.vocabulary))
        return sp.csr_array((words.data, columns, words.indptr), shape)

    @property
    def node_spelling(self) -> sp.csr_array:
        """The rows of ``spelling`` for words of the vocabulary."""
        return self.spelling[self.word_ids >= 0]

    def take(self, rows: np.ndarray) -> "Features":
        tokens = self.tokens.take(rows)
        used = np.flatnonzero(tokens.counts)
        return Features(
            self.extractor,
            tokens.select(used),
            self.word_ids[used],
            self.step_edges[ranges(self.tokens.offsets[rows], tokens.lengths)],
            self.words[rows][:, used],
            self.edges[rows],
            self.spelling[used],
        )


@dataclass(frozen=True, eq=False)
class FeatureExtractor:
    """The words, edges and subwords of the training texts, each of which is a column."""

    window: int  # that an edge's two words share
    vocabulary: Vocabulary
    # Entry i is edge i, from its row's word to its column's. The last row is a text's start.
    edges: sp.csr_array
    subword_keys: np.ndarray  # sorted
    subword_rule: SubwordRule
    layout: Layout = PLAIN_TEXT
    least_edge_count: int = 1  # rarer edges were dropped
    n_far_gaps: int = 0  # by which that window is wider than the class graphs'

    @classmethod
    def learn(
        cls,
        tokens: Tokens,
        vocabulary: Vocabulary,
        window: int,
        use_edges: bool = True,
        use_subwords: bool = True,
        layout: Layout = PLAIN_TEXT,
        prior: Prior = PLENTIFUL,
    ) -> "FeatureExtractor":
        """``window`` is that of the class graphs."""
        window += prior.n_far_gaps
        counts = count_edges(tokens, vocabulary, window if use_edges else 1, layout)
        least = prior.least_count if counts.nnz > MOST_WITH_SINGLES * (window - 1) else 1
        rule = SubwordRule.of(prior)
        spellings = vocabulary.spellings(tokens.words) if use_subwords else []
        keys, _ = shared_subwords(
            spellings, hidden_holders(vocabulary, tokens), rule, layout, prior
        )
        edges = (counts >= least).copy()  # which frees the room of those dropped
        return cls(window, vocabulary, edges, keys, rule, layout, least, prior.n_far_gaps)

    @property
    def graph_window(self) -> int:
        return self.window - self.n_far_gaps

    @property
    def text_kind(self) -> TextKind:
        """The kind of texts that it was learnt for."""
        if self.layout.is_table:
            return TextKind.TABLE
        return TextKind.SHORT if self.n_far_gaps else TextKind.USUAL

    @cached_property
    def pairs(self) -> sp.csr_array:
        """Whether two words have an edge in either direction; the upper triangle."""
        between_words = self.edges[:-1]
        return sp.triu(between_words + between_words.T, 1, "csr")

    def transform(self, tokens: Tokens, spellings: list[str] | None = None) -> Features:
        """Given the vocabulary's ``spellings``, the words include those that no text has."""
        # In one order, so that sums do not depend on what the texts were tokenised along with:
        # the known words by their ids, and then the others by their spelling.
        tokens = tokens.in_spelling_order()
        ids = self.vocabulary.find(tokens.words)
        unknown = np.flatnonzero(ids < 0)
        if spellings is None:
            known, firsts = np.unique(ids[ids >= 0], return_index=True)
            spellings = [tokens.words[i] for i in np.flatnonzero(ids >= 0)[firsts].tolist()]
        else:
            known = np.arange(len(spellings))
        new_ids = np.searchsorted(known, ids).astype(np.int32)
        new_ids[unknown] = len(known) + np.arange(len(unknown))
        tokens = tokens.renumber(new_ids, spellings + [tokens.words[i] for i in unknown.tolist()])
        word_ids = np.append(known, ids[unknown]).astype(np.int32)
        step_edges, words, edges = self._count_in_pieces(tokens, word_ids)
        return Features(self, tokens, word_ids, step_edges, words, edges, self.spell(tokens.words))

    def spell(self, words: list[str]) -> sp.csr_array:
        """Return each word's known subwords. Its unknown ones count towards its length."""
        spellings = self.layout.spellings(words) if len(self.subword_keys) else []
        owners, keys = self.subword_rule.hashes(spellings)
        values = np.bincount(owners)[owners] ** -self.subword_rule.power
        columns = locate(self.subword_keys, keys)
        known = columns >= 0
        if len(spellings) and self.subword_rule.has_short_runs:
            is_node = self.vocabulary.find(words) >= 0
            every_subword = np.ones(len(self.subword_keys), bool)
            known &= self.are_familiar(words, is_node, every_subword)[owners]
        shape = (len(words), len(self.subword_keys))
        return _damped_sums(values[known], owners[known], columns[known], shape)

    def edge_ends(self) -> np.ndarray:
        """Return each edge's source and target. A source past the vocabulary is a text's start."""
        return np.transpose(self.edges.nonzero())

    def are_familiar(
        self, words: list[str], is_node: np.ndarray, is_known_subword: np.ndarray
    ) -> np.ndarray:
        """Return whether each word is a node, or has a known subword that is not short."""
        unseen = np.flatnonzero(~is_node)
        sizes = tuple(size for size in self.subword_rule.sizes if size >= SHORTEST_TELLING_SUBWORD)
        owners, keys = replace(self.subword_rule, sizes=sizes).hashes([words[i] for i in unseen])
        is_telling = locate(self.subword_keys[is_known_subword], keys) >= 0
        is_familiar = is_node.copy()
        is_familiar[unseen[owners[is_telling]]] = True
        return is_familiar

    def _count_in_pieces(self, tokens: Tokens, word_ids: np.ndarray) -> _Counted:
        pieces = list(tokens.pieces())
        if len(pieces) == 1:
            return self._count(tokens, word_ids)
        step_edges = np.empty((len(tokens.ids), self.n_gaps), np.int32)
        words = RowWriter((len(tokens), len(word_ids)), room=len(tokens.ids))
        edges = RowWriter((len(tokens), self.edges.nnz), room=step_edges.size)
        for rows, piece in pieces:
            steps = slice(tokens.offsets[rows.start], tokens.offsets[rows.stop])
            step_edges[steps], more_words, more_edges = self._count(piece, word_ids)
            words.write(rows, more_words)
            edges.write(rows, more_edges)
        return step_edges, words.matrix(), edges.matrix()

    def _count(self, tokens: Tokens, word_ids: np.ndarray) -> _Counted:
        """Return the edges into each token, and each text's words and edges."""
        rows = tokens.rows
        words = _damped_sums(np.ones(len(rows)), rows, tokens.ids, (len(tokens), len(word_ids)))

        cells, weights = self.layout.weigh(tokens)
        step_edges = self._step_edges(word_ids[tokens.ids], cells.positions)
        steps, back = np.nonzero(step_edges >= 0)
        shape = (len(tokens), self.edges.nnz)
        edges = _damped_sums(nearness(back), rows[steps], step_edges[steps, back], shape)
        if self.layout.is_table:
            # A word's repeats are in one cell, so they all write the same product.
            words.data[find(words, rows, tokens.ids)] *= weights
            edges.data[find(edges, rows[steps], step_edges[steps, back])] *= weights[steps]
        return step_edges, words, edges

    @property
    def n_gaps(self) -> int:
        """How many edges can lead to a token."""
        return self.window - 1 if self.edges.nnz else 0

    def _step_edges(self, ids: np.ndarray, positions: np.ndarray) -> np.ndarray:
        step_edges = np.empty((len(ids), self.n_gaps), np.int32)
        for back, sources in enumerate(
            _sources(ids, positions, len(self.vocabulary), self.n_gaps + 1)
        ):
            step_edges[:, back] = find(self.edges, sources, ids)
        return step_edges


def count_edges(
    tokens: Tokens, vocabulary: Vocabulary, window: int, layout: Layout
) -> sp.csr_array:
    """Count how often each edge is taken, in the form of an extractor's ``edges``."""
    n_words = len(vocabulary)
    shape = (n_words + 1, n_words)
    word_ids = vocabulary.find(tokens.words)

    def parts() -> Iterator[sp.csr_array]:
        yield sp.csr_array(shape, dtype=np.int32)
        for _, piece in tokens.pieces():
            ids = word_ids[piece.ids]
            for sources in _sources(ids, layout.cells(piece)[0].positions, n_words, window):
                known = (sources >= 0) & (ids >= 0)
                yield count_entries(sources[known], ids[known], shape)

    return add_up(parts())


def shared_subwords(
    words: list[str], holders: np.ndarray, rule: SubwordRule, layout: Layout, prior: Prior
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted keys of the subwords that enough words have, and how many have each.

    The last words are hidden, and ``holders`` numbers the text of each. A subword of just one
    text's hidden words is left out: overlapping subwords would spell such a word again.
    """
    owners, keys = rule.hashes(layout.spellings(words))
    keys, columns, counts = np.unique(keys, return_inverse=True, return_counts=True)
    n_readable = max(len(words) - len(holders), 0)
    texts = np.append(np.full(n_readable, -1), holders)[owners]
    one_text = np.zeros(len(keys), texts.dtype)
    one_text[columns] = texts
    is_public = np.bincount(columns, (texts < 0) | (texts != one_text[columns]), len(keys)) > 0
    is_shared = is_public & (counts >= prior.least_count)
    return keys[is_shared], counts[is_shared]


def nearness(back: np.ndarray) -> np.ndarray:
    """What an edge over ``back`` other tokens counts as: far words say less about each other."""
    return 1 / (back + 1)


def _sources(
    ids: np.ndarray, positions: np.ndarray, start: int, window: int
) -> Iterator[np.ndarray]:
    """Yield the word one token before each token, then two before, and so on, or -1."""
    for gap in range(1, window):
        # A text's start acts as a word before its first.
        before_text = start if gap == 1 else -1
        yield np.where(positions >= gap, np.roll(ids, gap), before_text)


def _damped_sums(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sp.csr_array:
    """Return the damped sum of the values at each entry."""
    sums = compact(sp.csr_array((values.astype(np.float32), (rows, columns)), shape))
    sums.data = damp_all(sums.data)
    return sums


def damp_all(counts: np.ndarray) -> np.ndarray:
    """Return counts that grow by their logarithm above one."""
    return np.minimum(counts, 1) + np.log(np.maximum(counts, 1))
