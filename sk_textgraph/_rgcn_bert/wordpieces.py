"""An encoder's own tokens, and which of them spell each of our words."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._text.tokenizer import TOKENIZER_VERSION, normalize
from sk_textgraph._utils.ragged import chunks, offsets_of, ranges

_CHARACTERS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class Pieces:
    """Text ``i`` is ``ids[offsets[i]:offsets[i + 1]]``, with no special tokens."""

    ids: np.ndarray
    offsets: np.ndarray
    spans: np.ndarray  # (n_pieces, 2) in the characters of its own text

    @classmethod
    def split(cls, tokenizer: Any, texts: list[str], most: int | None) -> "Pieces":
        """Keep the first ``most`` pieces that a ``tokenizers.Tokenizer`` finds in each text."""
        ids, spans = [], [np.empty((0, 2), np.int64)]
        for rows in chunks(np.array([len(text) for text in texts]), _CHARACTERS_AT_ONCE):
            some = texts[rows[0] : rows[-1] + 1]
            for found in tokenizer.encode_batch(some, add_special_tokens=False):
                ids.append(found.ids[:most])
                spans.append(np.array(found.offsets[:most], np.int64).reshape(-1, 2))
        flat = np.fromiter(chain.from_iterable(ids), np.int32)
        return cls(flat, offsets_of([len(row) for row in ids]), np.concatenate(spans))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)


def as_read(text: str, version: int = TOKENIZER_VERSION) -> str:
    """Give an encoder one spelling of text that reads the same. The case is its own affair."""
    # A lone surrogate cannot be passed to its tokeniser.
    return " ".join(normalize(text, False, version).encode(errors="replace").decode().split())


def align(word_spans: list[np.ndarray], pieces: Pieces) -> sp.csr_array:
    """Return the matrix that averages, for each word of each text, the pieces that overlap it.

    A word that was cut off, or that the encoder's tokeniser dropped, has an empty row.
    """
    words = np.concatenate([np.empty((0, 2), np.int64), *word_spans])
    # With the texts far apart on one axis, one search serves them all.
    origins = np.arange(len(word_spans))[:, None] << 32
    words = words + np.repeat(origins, [len(spans) for spans in word_spans], axis=0)
    starts, ends = np.maximum.accumulate(pieces.spans + np.repeat(origins, pieces.lengths, 0)).T
    first = np.searchsorted(ends, words[:, 0], side="right")
    counts = np.maximum(np.searchsorted(starts, words[:, 1]) - first, 0)
    counts[words[:, 0] == words[:, 1]] = 0
    shares = np.repeat(1 / np.maximum(counts, 1), counts).astype(np.float32)
    parts = shares, ranges(first, counts), offsets_of(counts)
    return sp.csr_array(parts, (len(words), len(pieces.ids)))
