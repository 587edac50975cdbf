"""Texts as users hold them, the settings that say how to read them, and the result."""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from sk_textgraph._text.tokens import Tokens

_MOST_CHARACTERS = 10_000_000


def as_texts(X: Any) -> list[str]:
    """Return ``X`` as a list of strings, or say why it is not one."""
    kind = type(X).__name__
    if isinstance(X, str | bytes):
        raise TypeError(f"A list of texts is expected, but X is one {kind}. Pass [text] instead.")
    shape = getattr(X, "shape", None)
    if hasattr(X, "nnz") or (shape is not None and (not shape or shape[1:] not in [(), (1,)])):
        raise ValueError(
            f"X must be one column of raw texts, but it is a {kind} of shape {shape}. Pass the "
            "text column alone, as in frame['text'], and do not vectorise it first. "
            "DGoWClassifier() and LinearDGoWClassifier can also be fitted to a data frame."
        )
    if isinstance(X, Mapping | Set) or not (shape or isinstance(X, Iterable)):
        mend = " Call its collect() first." if hasattr(X, "collect") else ""
        raise TypeError(f"A list of texts is expected, but X is a {kind}.{mend}")
    # As objects, or polars would pad every text to the longest.
    texts = np.asarray(X, dtype=object).ravel().tolist() if shape else list(X)
    if set(map(type, texts)) == {str} and max(map(len, texts)) <= _MOST_CHARACTERS:
        return texts
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(
                f"X must hold raw texts, but row {row} is {text!r:.60} ({type(text).__name__}). "
                + _mend(text)
            )
        if len(text) > _MOST_CHARACTERS:
            raise ValueError(
                f"Row {row} has {len(text):,} characters, and the limit for one text is "
                f"{_MOST_CHARACTERS:,}. Split or shorten it."
            )
    return texts


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN, NaT or pandas' NA, the last three of which equal nothing."""
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_ | np.ndarray) and np.all(same))


def _mend(value: object) -> str:
    if isinstance(value, bytes):
        return "Decode it first."
    if isinstance(value, list | tuple):
        return "Join its tokens into a string, and pass tokenizer=str.split to keep them."
    return "Pass strings; replace a missing text with '' or drop its row."


@dataclass(frozen=True, eq=False, repr=False)
class TokenizedTexts:
    """Texts with their tokens, sliceable like a one-dimensional array.

    An integer index gives a list of tokens, and any other gives a ``TokenizedTexts``. It holds no
    counts and no labels, so a split made after it cannot leak.
    """

    texts: np.ndarray
    tokens: Tokens
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[list[str]]:
        return map(self.tokens.spell, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        rows = np.arange(len(self))[key]
        if rows.ndim == 0:
            return self.tokens.spell(int(rows))
        return TokenizedTexts(self.texts[rows], self.tokens.take(rows), self.settings)

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "Walks are for sk_textgraph's classifiers. For any other estimator, use "
            "DiscriminativeGraphBuilder(output='scores')."
        )

    def __repr__(self) -> str:
        return f"<TokenizedTexts: {len(self)} texts, {len(self.tokens.ids)} tokens>"
