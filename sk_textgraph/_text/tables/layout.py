"""Telling which text column a word is from. It is all that a model knows of tables."""

from dataclasses import dataclass

import numpy as np

from sk_textgraph._text.tokens import Tokens


@dataclass(frozen=True)
class Layout:
    """A word of a text column begins with the column's prefix. Plain texts have an empty one."""

    prefixes: tuple[str, ...] = ("",)

    @property
    def is_table(self) -> bool:
        return self.prefixes != ("",)

    def columns(self, words: list[str]) -> np.ndarray:
        """Return each word's text column, or -1 for a category or a bin."""
        columns = np.full(len(words), -1)
        # One prefix may begin another, so the longer has the last word.
        for column, prefix in sorted(enumerate(self.prefixes), key=lambda pair: len(pair[1])):
            columns[[word.startswith(prefix) for word in words]] = column
        return columns

    def spellings(self, words: list[str]) -> list[str]:
        """Return words without their columns. A category or a bin has no spelling."""
        if not self.is_table:
            return words
        # Padded, so that even one character makes a subword, which the columns then share.
        return [
            "" if column < 0 else word.removeprefix(self.prefixes[column]).ljust(2)
            for word, column in zip(words, self.columns(words).tolist(), strict=True)
        ]

    def cells(self, tokens: Tokens) -> tuple[Tokens, np.ndarray]:
        """Return the tokens in runs that no edge may leave, and the text that each run is in.

        A run is one text cell, one category or one bin.
        """
        if not self.is_table:
            return tokens, np.arange(len(tokens))
        columns = self.columns(tokens.words)[tokens.ids]
        is_first = (columns < 0) | (columns != np.roll(columns, 1)) | (tokens.positions == 0)
        starts = np.flatnonzero(is_first)
        runs = Tokens(tokens.words, tokens.ids, np.append(starts, len(columns)))
        return runs, tokens.rows[starts]


PLAIN_TEXT = Layout()
