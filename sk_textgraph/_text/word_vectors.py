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
