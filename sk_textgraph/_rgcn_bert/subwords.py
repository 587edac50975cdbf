"""An encoder's own tokens, called subwords, and their alignment with the graph's words."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._text.tokenizer import TOKENIZER_VERSION, normalize
from sk_textgraph._utils.ragged import chunks, offsets_of, ranges

_CHARACTERS_AT_ONCE = 1_000_000
_TEXT_STRIDE = 2**32  # more characters than any text has


@dataclass(frozen=True, eq=False)
class Subwords:
    """Text ``i`` is ``ids[offsets[i]:offsets[i + 1]]``, with no special tokens."""

    ids: np.ndarray
    offsets: np.ndarray
    spans: np.ndarray  # (n_subwords, 2) in the characters of its own text

    @classmethod
    def split(cls, tokenizer: Any, texts: list[str], max_length: int | None) -> "Subwords":
        """Keep the first ``max_length`` subwords that a ``tokenizers.Tokenizer`` finds in each."""
        ids = []
        spans = [np.empty((0, 2), np.int64)]
        n_characters = np.array([len(text) for text in texts])
        for rows in chunks(n_characters, _CHARACTERS_AT_ONCE):
            batch = texts[rows[0] : rows[-1] + 1]
            for encoding in tokenizer.encode_batch(batch, add_special_tokens=False):
                ids.append(encoding.ids[:max_length])
                spans.append(np.array(encoding.offsets[:max_length], np.int64).reshape(-1, 2))
        flat_ids = np.fromiter(chain.from_iterable(ids), np.int32)
        offsets = offsets_of([len(row) for row in ids])
        return cls(flat_ids, offsets, np.concatenate(spans))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)


def normalize_for_encoder(text: str, version: int = TOKENIZER_VERSION) -> str:
    """Return the normalised text. Lowercasing is left to the encoder's tokeniser."""
    text = normalize(text, lowercase=False, version=version)
    # That tokeniser refuses a lone surrogate.
    text = text.encode(errors="replace").decode()
    return " ".join(text.split())


def align(word_spans: list[np.ndarray], subwords: Subwords) -> sp.csr_array:
    """Return the matrix that averages, for each word of each text, the subwords that overlap it.

    A word that was cut off, or that the encoder's tokeniser dropped, has an empty row.
    """
    # Each text's spans get a large offset of their own, so one binary search covers all the texts.
    origins = np.arange(len(word_spans), dtype=np.int64)[:, None] * _TEXT_STRIDE
    n_words = [len(spans) for spans in word_spans]
    words = np.concatenate([np.empty((0, 2), np.int64), *word_spans])
    word_starts, word_ends = (words + np.repeat(origins, n_words, axis=0)).T
    subword_spans = subwords.spans + np.repeat(origins, subwords.lengths, axis=0)
    # A binary search needs sorted offsets, which a tokeniser does not promise.
    subword_starts, subword_ends = np.maximum.accumulate(subword_spans).T

    # A subword overlaps a word if it ends after the word starts, and starts before the word ends.
    first = np.searchsorted(subword_ends, word_starts, side="right")
    stop = np.searchsorted(subword_starts, word_ends)
    counts = np.maximum(stop - first, 0)
    counts[word_starts == word_ends] = 0

    shares = np.repeat(1 / np.maximum(counts, 1), counts).astype(np.float32)
    shape = (len(words), len(subwords.ids))
    return sp.csr_array((shares, ranges(first, counts), offsets_of(counts)), shape)
