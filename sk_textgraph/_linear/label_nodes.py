"""Label nodes: each class joined to the words of its name, or to its keywords.

A rare class has few texts to learn from, but a text that holds its name is likely to be in it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import compact

_STEM = 5  # words that begin with the same so many characters match


@dataclass(frozen=True, eq=False)
class LabelNodes:
    stems: list[str]
    weights: sp.csr_array  # (n_stems, n_classes) each stem's share of a name, by its IDF

    @classmethod
    def of(cls, names: Tokens) -> Self:
        """``names`` has a text for each class."""
        stems, stem_of = np.unique([word[:_STEM] for word in names.words], return_inverse=True)
        is_word = np.array([word[-1:].isalnum() for word in names.words], bool)[names.ids]
        shape = (len(names), len(stems))
        holds = sparse.count_entries(names.rows[is_word], stem_of[names.ids[is_word]], shape)
        idf = smoothed_idf(np.bincount(holds.indices, minlength=len(stems)), len(names))
        weights = sparse.with_data(holds, idf[holds.indices])
        shares = sparse.scale_rows(weights, 1 / np.maximum(weights.sum(axis=1), 1))
        return cls(stems.tolist(), compact(shares.T))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {stem: row for row, stem in enumerate(self.stems)}

    def find(self, words: list[str]) -> np.ndarray:
        """Return each word's row of ``weights``, or -1."""
        return np.array([self._rows.get(word[:_STEM], -1) for word in words], np.int32)
