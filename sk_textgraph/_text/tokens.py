"""A tokenised corpus."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import repeat

import numpy as np

from sk_textgraph._utils.ragged import chunks, offsets_of, ranges

_TOKENS_AT_ONCE = 2**20  # work takes many bytes a token, so a large corpus goes a piece at a time

_LARGEST_EXPONENT = 40  # the bonus has vanished by then, and exp would go on to underflow


@dataclass(frozen=True, eq=False)
class Tokens:
    """Text ``i`` is ``ids[offsets[i]:offsets[i + 1]]``, and id ``j`` is spelled ``words[j]``."""

    words: list[str]
    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def join(cls, parts: list[Tokens]) -> Tokens:
        """Put corpora end to end, and number their words in order of first appearance."""
        if len(parts) == 1:
            return parts[0]
        words = list(dict.fromkeys(word for part in parts for word in part.words))
        index = {word: i for i, word in enumerate(words)}
        ids = np.concatenate([part.lookup(index)[part.ids] for part in parts])
        return cls(words, ids, offsets_of(np.concatenate([part.lengths for part in parts])))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def counts(self) -> np.ndarray:
        """How often each word occurs."""
        parts = (np.bincount(piece.ids, minlength=len(self.words)) for _, piece in self.pieces())
        return reduce(np.add, parts)

    @cached_property
    def word_hashes(self) -> np.ndarray:
        spellings = (word.encode("utf-8", "surrogatepass") for word in self.words)
        return np.fromiter(map(zlib.crc32, spellings), np.uint32, len(self.words))

    @property
    def rows(self) -> np.ndarray:
        """The text that each token is in."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @property
    def positions(self) -> np.ndarray:
        """Each token's place in its text."""
        return np.arange(len(self.ids)) - np.repeat(self.offsets[:-1], self.lengths)

    def spell(self, row: int) -> list[str]:
        return [self.words[i] for i in self.ids[self.offsets[row] : self.offsets[row + 1]]]

    def pieces(self) -> Iterator[tuple[slice, Tokens]]:
        """Yield runs of texts, each with its rows. There is always one."""
        if len(self.ids) <= _TOKENS_AT_ONCE:
            yield slice(0, len(self)), self
            return
        for rows in chunks(self.lengths, _TOKENS_AT_ONCE):
            offsets = self.offsets[rows[0] : rows[-1] + 2]
            piece = Tokens(self.words, self.ids[offsets[0] : offsets[-1]], offsets - offsets[0])
            yield slice(rows[0], rows[-1] + 1), piece

    def take(self, rows: np.ndarray) -> Tokens:
        if len(rows) == len(self) and np.array_equal(rows, np.arange(len(self))):
            return self
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        parts = (self.ids[ranges(starts[r], lengths[r])] for r in chunks(lengths, _TOKENS_AT_ONCE))
        return Tokens(self.words, np.concatenate([self.ids[:0], *parts]), offsets_of(lengths))

    def select(self, kept: np.ndarray) -> Tokens:
        """Keep the words with these ids, numbered in that order."""
        new_ids = np.full(len(self.words), -1, np.int32)
        new_ids[kept] = np.arange(len(kept))
        return self.renumber(new_ids, [self.words[i] for i in kept.tolist()])

    def without_unused_words(self) -> Tokens:
        """A slice of a corpus has all of the corpus's words. Drop those if they are many."""
        return self if len(self.words) <= len(self.ids) else self.select(np.unique(self.ids))

    def in_spelling_order(self) -> Tokens:
        """Keep the words that occur, sorted, so that ids do not depend on the order of texts."""
        used = sorted(np.flatnonzero(self.counts).tolist(), key=self.words.__getitem__)
        return self.select(np.array(used, np.int64))

    def lookup(self, vocabulary: Mapping[str, int]) -> np.ndarray:
        """Return each of ``words``' ids in another vocabulary, or -1."""
        return np.fromiter(map(vocabulary.get, self.words, repeat(-1)), np.int32, len(self.words))

    def renumber(self, new_ids: np.ndarray, words: list[str]) -> Tokens:
        """Give word ``j`` the id ``new_ids[j]``, and drop it if that is negative."""
        ids = new_ids[self.ids]
        kept = ids >= 0
        if kept.all():
            return Tokens(words, ids, self.offsets)
        dropped = np.flatnonzero(~kept)
        return Tokens(words, ids[kept], self.offsets - np.searchsorted(dropped, self.offsets))


def lead_factors(positions: np.ndarray, bonus: float, length: float) -> np.ndarray:
    """Return ``1 + bonus * exp(-position / length)``, as an opening tends to name the topic."""
    exponents = np.minimum(positions / length, _LARGEST_EXPONENT)
    return 1 + bonus * np.exp(-exponents)
