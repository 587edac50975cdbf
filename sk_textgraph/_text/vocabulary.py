"""Choosing the words that a model keeps, and looking them up in a user's table of vectors."""

from collections import UserDict
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from sk_textgraph._text.tokens import Tokens


def document_frequency(tokens: Tokens) -> np.ndarray:
    """Count the texts that hold each word."""
    frequency = np.zeros(len(tokens.words), np.int64)
    for _, piece in tokens.pieces():
        keys = np.sort(piece.ids.astype(np.int64) << 32 | piece.rows)
        distinct = keys[np.diff(keys, prepend=-1) > 0]
        frequency += np.bincount(distinct >> 32, minlength=len(frequency))
    return frequency


def smoothed_idf(frequency: np.ndarray, n_texts: int) -> np.ndarray:
    """The inverse document frequency, as scikit-learn has it."""
    return np.log((1 + n_texts) / (1 + frequency)) + 1


class Vocabulary:
    """Words in sorted order, so that ids depend on nothing but the texts that were counted."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.index = {word: i for i, word in enumerate(words)}

    def __len__(self) -> int:
        return len(self.words)

    @classmethod
    def select(
        cls, tokens: Tokens, min_df: float, max_features: int | None, min_count: int = 1
    ) -> "Vocabulary":
        frequency = partial(document_frequency, tokens)
        counts = tokens.counts
        counts[counts < min(min_count, counts.max(initial=0))] = 0
        return cls.choose(tokens.words, counts, frequency, len(tokens), min_df, max_features)

    @classmethod
    def choose(
        cls,
        words: list[str],
        counts: np.ndarray,
        frequency: Callable[[], np.ndarray],
        n_texts: int,
        min_df: float,
        max_features: int | None,
    ) -> "Vocabulary":
        """``frequency`` gives the words' document frequencies, which few fits need."""
        if not counts.any():
            raise ValueError(
                "The vocabulary is empty: the training texts hold no words. "
                "Check the texts, or relax stop_words or tokenizer."
            )
        least = min_df if isinstance(min_df, Integral) else min_df * n_texts
        usable = (counts > 0) & (least <= 1 or frequency() >= least)
        if not usable.any():
            raise ValueError(
                f"The vocabulary is empty: no word is in min_df={min_df} of the "
                f"{n_texts} training texts. Lower min_df."
            )
        kept = np.array(sorted(np.flatnonzero(usable).tolist(), key=words.__getitem__))
        if max_features is not None:
            kept = kept[np.sort(np.argsort(-counts[kept], kind="stable")[:max_features])]
        return cls([words[i] for i in kept.tolist()])

    def ids(self, words: list[str]) -> np.ndarray:
        """Return the ids of some of this vocabulary's words."""
        return np.fromiter(map(self.index.__getitem__, words), np.int32, len(words))

    def with_words(self, words: list[str]) -> "Vocabulary":
        """Return this vocabulary with more words, which may be in it already."""
        new = [word for word in words if word not in self.index]
        return Vocabulary(sorted(self.words + new)) if new else self

    def encode(self, tokens: Tokens) -> Tokens:
        """Number the tokens by this vocabulary, and drop those that it lacks."""
        return tokens.renumber(tokens.lookup(self.index), self.words)


class BriefView(UserDict[str, Any]):
    """A dict's own entries, not copied, under a repr that does not list them."""

    @classmethod
    def of(cls, table: dict[str, Any]) -> "BriefView":
        view = cls()
        view.data = table
        return view

    def __repr__(self) -> str:
        return f"<{len(self):,} word vectors>"


def rows_for(word_vectors: Any, words: list[str]) -> dict[str, np.ndarray]:
    """Copy the vectors of those words that have one."""
    if hasattr(word_vectors, "get_word_id"):
        # On a fastText model, ``in`` searches a list of all its words.
        known = [word for word in words if word_vectors.get_word_id(word) >= 0]
    else:
        known = [word for word in words if word in word_vectors]
    return {word: np.array(word_vectors[word]) for word in known}


def vector_table(word_vectors: Any, words: list[str]) -> np.ndarray:
    """Return a row a word, centred and at unit variance. A word with no vector gets the mean."""
    found = rows_for(word_vectors, words)
    if not found:
        raise ValueError(
            f"word_vectors has none of the vocabulary's {len(words):,} words, such as "
            f"{words[len(words) // 2]!r}. Its keys must be strings, spelled as the tokens are: "
            "see lowercase and tokenizer."
        )
    shape = next(iter(found.values())).shape
    for word, vector in found.items():
        is_vector = vector.dtype.kind in "fiu" and vector.ndim == 1 and vector.size > 0
        if not (is_vector and vector.shape == shape and np.isfinite(vector).all()):
            raise ValueError(
                "word_vectors must hold vectors of finite numbers, all of one length, but for "
                f"{word!r} it has {vector!r:.60}, of shape {vector.shape}."
            )
    vectors = np.array(list(found.values()), np.float64)
    vectors -= vectors.mean(axis=0)
    table = np.zeros((len(words), *shape), np.float32)
    table[[word in found for word in words]] = vectors / (vectors.std() or 1)
    return table
