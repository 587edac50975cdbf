"""Looking words up in a user's table of vectors, which need only have ``in`` and ``[]``."""

from collections import UserDict
from typing import Any

import numpy as np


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
    return {word: np.array(word_vectors[word]) for word in words if word in word_vectors}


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
        fits = vector.dtype.kind in "fiu" and vector.shape == shape and len(shape) == 1
        if not (fits and vector.size and np.isfinite(vector).all()):
            raise ValueError(
                "word_vectors must hold vectors of finite numbers, all of one length, but for "
                f"{word!r} it has {vector!r:.60}, of shape {vector.shape}."
            )
    vectors = np.array(list(found.values()), np.float64)
    vectors -= vectors.mean(axis=0)
    table = np.zeros((len(words), *shape), np.float32)
    table[[word in found for word in words]] = vectors / (vectors.std() or 1)
    return table
