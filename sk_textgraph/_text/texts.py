"""Texts as users hold them, the settings that say how to read them, and the result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from pickle import PicklingError
from typing import Any, NoReturn

import joblib
import narwhals.stable.v2 as nw
import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from sk_textgraph._text.tables.layout import PLAIN_TEXT, Layout
from sk_textgraph._text.tables.table import Table
from sk_textgraph._text.tokenizer import TOKENIZER_VERSION, Tokenizer
from sk_textgraph._text.tokens import Tokens

_MOST_CHARACTERS = 10_000_000

# The parameters that say how texts are read, at the values that leave them to a builder.
UNSET = {
    "window": None,
    "tokenizer": None,
    "lowercase": True,
    "stop_words": None,
    "min_df": 1,
    "max_features": None,
}


@dataclass(frozen=True, eq=False)
class TextSettings:
    """How ``X`` becomes tokens, and which words become nodes."""

    window: int = 2
    tokenizer: Tokenizer | None = None
    lowercase: bool = True
    stop_words: Any = None
    min_df: float = 1
    max_features: int | None = None
    tokenizer_version: int = TOKENIZER_VERSION
    graph: str | None = None  # a builder's
    table: Table | None = None
    column: str | int | None = None  # the name of the texts, if they came as a frame of one column
    skipped_markup: Sequence[str] = ()  # the kinds that a fitted classifier does not read

    @property
    def layout(self) -> Layout:
        return PLAIN_TEXT if self.table is None else self.table.layout

    def tokenizes_like(self, other: "TextSettings") -> bool:
        return self.tokenizer_version == other.tokenizer_version and all(
            same_setting(name, getattr(self, name), getattr(other, name))
            for name in ("tokenizer", "lowercase", "stop_words")
        )


def same_setting(name: str, one: Any, other: Any) -> bool:
    if name == "stop_words":
        return stop_list(one) == stop_list(other)
    if name == "min_df":  # 1 is one text, and 1.0 is all of them
        return one == other and isinstance(one, float) == isinstance(other, float)
    if name == "tokenizer" and one != other:  # clone copies callable objects
        with suppress(PicklingError, TypeError):
            return joblib.hash(one) == joblib.hash(other)
    return one == other


def stop_list(stop_words: Any) -> frozenset[str]:
    if isinstance(stop_words, str):
        return ENGLISH_STOP_WORDS
    return frozenset(() if stop_words is None else stop_words)


def column_name(X: Any) -> str | int | None:
    """Return the name of a frame's only column, or None for any other ``X``."""
    names = list(getattr(X, "column_names", getattr(X, "columns", [])))  # the first is Arrow's
    return names[0] if len(names) == 1 and isinstance(names[0], str | int) else None


def select_column(X: Any, name: str | int | None) -> Any:
    """Return the column that a model was fitted to, or ``X`` if either has no names."""
    if name is None or not nw.dependencies.is_into_dataframe(X):
        return X
    frame = nw.from_native(X, eager_only=True)
    if name not in frame.columns:
        raise ValueError(
            f"The model was fitted to the column {name!r}, which is missing from X. It has "
            f"{frame.columns!r:.200}. Rename the texts' column, or pass it as a series or a list."
        )
    return frame.get_column(name).to_native()


def as_texts(X: Any) -> list[str]:
    """Return ``X`` as a list of strings, or say why it is not one."""
    texts = list(X) if type(X) is list else _as_list(X)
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


def _as_list(X: Any) -> list[Any]:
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
    is_array = shape or hasattr(X, "to_pylist")  # Arrow's have no shape, and yield no strings
    return np.asarray(X, dtype=object).ravel().tolist() if is_array else list(X)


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
    settings: TextSettings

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
