"""Telling which text column a word is from. It is all that a model knows of tables."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sk_textgraph._text.tokens import Tokens


@dataclass(frozen=True)
class Layout:
    """A word of a text column begins with the column's prefix. Plain texts have an empty one."""

    prefixes: tuple[str, ...] = ("",)
    length_power: float = 0.35  # a token weighs one over this power of its text cell's length
    value_weight: float = 0.6  # what a category or a bin weighs

    @property
    def is_table(self) -> bool:
        return self.prefixes != ("",)

    def columns(self, words: list[str]) -> np.ndarray:
        """Return each word's text column, or -1 for a category or a bin."""
        if not self.is_table:
            return np.zeros(len(words), np.int64)
        matches = map(self._prefix.match, words)
        return np.array([self._places[found[0]] if found else -1 for found in matches], np.int64)

    def spellings(self, words: list[str]) -> list[str]:
        """Return words without their columns. A category or a bin has no spelling."""
        if not self.is_table:
            return words
        # Padded, so that even one character makes a subword, which the columns then share.
        matches = map(self._prefix.match, words)
        return [found.string[found.end() :].ljust(2) if found else "" for found in matches]

    def cells(self, tokens: Tokens) -> tuple[Tokens, np.ndarray]:
        """Return the tokens in runs that no edge may leave, and the text that each run is in.

        A run is one text cell, one category or one bin.
        """
        if not self.is_table:
            return tokens, np.arange(len(tokens))
        return self._cells(tokens, self.columns(tokens.words)[tokens.ids])

    def weigh(self, tokens: Tokens) -> tuple[Tokens, np.ndarray]:
        """Return the runs of ``cells``, and each token's weight.

        The weights keep a long text cell from drowning a short one, a category or a bin.
        """
        if not self.is_table:
            return tokens, np.ones(len(tokens.ids))
        columns = self.columns(tokens.words)[tokens.ids]
        cells, _ = self._cells(tokens, columns)
        lengths = cells.offsets[1:] - cells.offsets[:-1]
        in_texts = lengths.repeat(lengths) ** -self.length_power
        return cells, np.where(columns >= 0, in_texts, self.value_weight)

    @staticmethod
    def _cells(tokens: Tokens, columns: np.ndarray) -> tuple[Tokens, np.ndarray]:
        # One more than the tokens, so that the last run's end is found as a start.
        is_first = np.ones(len(columns) + 1, bool)
        is_first[1:-1] = (columns[1:] < 0) | (columns[1:] != columns[:-1])
        is_first[tokens.offsets] = True
        (offsets,) = is_first.nonzero()
        owners = tokens.offsets.searchsorted(offsets[:-1], side="right") - 1
        return Tokens(tokens.words, tokens.ids, offsets), owners

    @cached_property
    def _prefix(self) -> re.Pattern[str]:
        # One prefix may begin another, so the longer is tried first. "(?!)" matches nothing.
        longest_first = sorted(self.prefixes, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)) if self.prefixes else "(?!)")

    @cached_property
    def _places(self) -> dict[str, int]:
        return {prefix: column for column, prefix in enumerate(self.prefixes)}


PLAIN_TEXT = Layout()
