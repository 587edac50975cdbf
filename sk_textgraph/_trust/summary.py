"""What a classifier keeps of its training texts, so that later ones can be compared with them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary, document_frequency, hash_text
from sk_textgraph._trust.leaks import find_leaking_columns

_TOKENS_IN_THE_SAMPLE = 2**17
_FEWEST_IN_THE_SAMPLE = 500  # texts, however long they are
MOST_HASHES = 100_000


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    """Counts that batches add to. It holds no text, and no word that the model lacks."""

    n_texts: int
    class_sizes: np.ndarray
    hashes: np.ndarray  # the lowest of the texts' hashes, sorted
    leaking_columns: list[Any]
    # Of a sample of the texts.
    frequencies: np.ndarray  # the texts that hold each word of the vocabulary
    log_lengths: np.ndarray  # as ``moments`` gives them
    unknown_shares: np.ndarray  # likewise, for the words that no other text holds
    has_every_word: bool  # false if min_df or max_features left some out

    @classmethod
    def of(cls, data: TrainingData, vocabulary: Vocabulary) -> Self:
        """``vocabulary`` is the model's."""
        train = data.train
        wanted = _TOKENS_IN_THE_SAMPLE * len(train) // max(len(train.tokens.ids), 1)
        rows = sample_rows(len(train), max(wanted, _FEWEST_IN_THE_SAMPLE))
        sample = train.tokens.take(rows)
        sample = sample.select(np.flatnonzero(sample.counts))
        ids = vocabulary.find_exactly(sample.words)
        frequencies = np.zeros(len(vocabulary), np.uint32)
        frequencies[ids[ids >= 0]] = document_frequency(sample)[ids >= 0]
        own_ids = (
            ids if vocabulary is data.vocabulary else data.vocabulary.find_exactly(sample.words)
        )
        is_unknown = (ids < 0) | ~data.holders.is_shared[own_ids]
        return cls(
            n_texts=len(train),
            class_sizes=data.target.sizes,
            hashes=np.unique(text_hashes(filter(None, train.texts.texts)))[:MOST_HASHES].copy(),
            leaking_columns=[] if data.is_guessed else find_leaking_columns(train),
            frequencies=frequencies,
            log_lengths=moments(np.log1p(sample.lengths)),
            unknown_shares=moments(shares_of_words(sample, is_unknown)),
            has_every_word=bool((ids >= 0).all()),
        )

    @property
    def n_sampled(self) -> float:
        return float(self.log_lengths[0])

    def after(self, earlier: Self, columns: np.ndarray, word_ids: np.ndarray) -> Self:
        """Return a summary of this batch and of earlier texts, whose classes and words moved."""
        n_texts = self.n_texts + earlier.n_texts
        class_sizes = self.class_sizes.copy()
        class_sizes[columns] += earlier.class_sizes
        frequencies = self.frequencies.copy()
        frequencies[word_ids] += earlier.frequencies
        return type(self)(
            n_texts=n_texts,
            class_sizes=class_sizes,
            hashes=np.union1d(self.hashes, earlier.hashes)[:MOST_HASHES].copy(),
            leaking_columns=list(dict.fromkeys(earlier.leaking_columns + self.leaking_columns)),
            frequencies=frequencies,
            log_lengths=self.log_lengths + earlier.log_lengths,
            # The early texts met a smaller vocabulary, so they count for less.
            unknown_shares=self.unknown_shares + earlier.unknown_shares * earlier.n_texts / n_texts,
            has_every_word=self.has_every_word and earlier.has_every_word,
        )


def sample_rows(n_rows: int, most: int) -> np.ndarray:
    """Return random rows in order. They are the same each time, and use no draw of a fit's."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(most, n_rows), replace=False))


def moments(values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the values' number, their sum, and the sum of their squares."""
    return np.array([np.sum(weights * values**power) for power in range(3)])


def shares_of_words(tokens: Tokens, is_counted: np.ndarray) -> np.ndarray:
    """Return the share of each text's tokens whose words are counted."""
    n_counted = np.bincount(tokens.rows, is_counted[tokens.ids], len(tokens))
    return n_counted / np.maximum(tokens.lengths, 1)


def text_hashes(texts: Iterable[str]) -> np.ndarray:
    """Return a hash of each text that ignores case, and white space at its ends."""
    return np.fromiter((hash_text(text.strip().lower()) for text in texts), np.uint32)
