"""A table's rows as texts, and those texts as tokens.

A row becomes a text with a line a column, such as ``"title: Love it\\nprice: 160"``. From there it
is sliced, streamed and explained as any text is.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from sk_textgraph._text.tables.cells import is_blank, spelled
from sk_textgraph._text.tables.columns import Column
from sk_textgraph._text.tables.layout import Layout
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.ragged import offsets_of


def is_table(X: Any) -> bool:
    """A frame of one column is just texts."""
    return nw.dependencies.is_into_dataframe(X) and X.shape[1] > 1


@dataclass(frozen=True)
class Table:
    columns: list[Column]

    @classmethod
    def learn(cls, X: Any, text_columns: Collection[Any] | str, share: float = 1) -> Self:
        """``X`` may be a random ``share`` of the rows."""
        if not X.shape[0]:
            raise ValueError("X holds no texts.")
        is_auto = isinstance(text_columns, str)
        named = [] if is_auto else list(text_columns)
        names = _names(X)
        _require(names, named, "text_columns names")
        columns = [
            Column.learn(name, cells, None if is_auto else name in named, share)
            for name, cells in _cells(X, names).items()
        ]
        if not any(column.is_used for column in columns):
            raise ValueError("Every column of X is empty or an identifier.")
        return cls(columns)

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.is_used]

    @cached_property
    def layout(self) -> Layout:
        return Layout(tuple(column.prefix for column in self.used if column.kind == "text"))

    def allowing(self, X: Any) -> Self:
        """Allow for cells in more training rows that those learned from did not prepare for."""
        _require(_names(X), [column.name for column in self.columns], "Other rows have")
        cells = _cells(X, [column.name for column in self.columns if column.is_read])
        return type(self)([c.allowing(cells[c.name]) if c.is_read else c for c in self.columns])

    def newly_filled(self, X: Any) -> list[str | int]:
        """Return the columns that were empty when the table was learned, and are not in ``X``."""
        names = _names(X)
        empty = [c.name for c in self.columns if c.kind == "empty" and c.name in names]
        return [name for name, cells in _cells(X, empty).items() if not all(map(is_blank, cells))]

    def united(self, other: Self) -> Self:
        """Allow for all that either of two results of ``allowing`` does."""
        return type(self)(list(map(Column.united, self.columns, other.columns)))

    def as_texts(self, X: Any) -> list[str]:
        """Write out a frame's rows. Its columns are matched by name, and others are ignored."""
        names = [column.name for column in self.used]
        if not nw.dependencies.is_into_dataframe(X):
            raise TypeError(
                f"This model was fitted to a table, so X must be a data frame with the columns "
                f"{names!r:.200}; got a {type(X).__name__}. For one row of a pandas frame, pass "
                "frame.iloc[[i]]."
            )
        lines = []
        for column, cells in zip(self.used, _cells(X, names).values(), strict=True):
            column.check(cells)
            lines.append([column.prefix + cell for cell in cells])
        return ["\n".join(row) for row in zip(*lines, strict=True)]

    def tokenize(
        self, texts: list[str], tokenize_cells: Callable[[list[str]], Tokens], version: int
    ) -> Tokens:
        """Tokenise what ``as_texts`` wrote. A row's tokens follow the order of the columns."""
        # Every text cell, and each distinct other cell, is tokenised once, as a row of a pool.
        index: dict[str, int] = defaultdict(count().__next__)
        text_ids: list[np.ndarray] = []
        text_lengths = []
        value_ids: list[int] = []
        value_lengths: list[int] = []
        n_text_cells = len(self.layout.prefixes) * len(texts)
        in_pool = np.empty((len(texts), len(self.used)), np.int64)
        for i, (column, cells) in enumerate(zip(self.used, self._split(texts), strict=True)):
            if column.kind == "text":
                tokens = tokenize_cells(cells)
                new_ids = np.array([index[column.prefix + word] for word in tokens.words], np.int32)
                first = len(text_ids) * len(texts)
                in_pool[:, i] = np.arange(first, first + len(texts))
                text_ids.append(new_ids[tokens.ids])
                text_lengths.append(tokens.offsets[1:] - tokens.offsets[:-1])
                continue
            places = dict.fromkeys(cells, 0)
            for cell in places:
                places[cell] = n_text_cells + len(value_lengths)
                words = column.words(cell, version)
                value_ids.extend(map(index.__getitem__, words))
                value_lengths.append(len(words))
            in_pool[:, i] = [places[cell] for cell in cells]
        ids = np.concatenate([*text_ids, np.array(value_ids, np.int32)])
        lengths = np.concatenate([*text_lengths, np.array(value_lengths, np.int64)])
        in_order = Tokens(list(index), ids, offsets_of(lengths)).take(in_pool.ravel())
        return Tokens(in_order.words, in_order.ids, in_order.offsets[:: len(self.used)].copy())

    def spans(
        self, texts: list[str], spans_in: Callable[[list[str]], list[np.ndarray]], version: int
    ) -> list[np.ndarray]:
        """Return where each of ``tokenize``'s tokens stands. A bin stands for its whole cell."""
        by_column = []
        starts = np.zeros(len(texts), np.int64)
        for column, cells in zip(self.used, self._split(texts), strict=True):
            if column.kind == "text":
                spans = spans_in(cells)
            else:
                counts = [len(column.words(cell, version)) for cell in cells]
                spans = [np.tile([0, len(c)], (n, 1)) for c, n in zip(cells, counts, strict=True)]
            starts += len(column.prefix)
            by_column.append([span + start for span, start in zip(spans, starts, strict=True)])
            starts += np.array([len(cell) + 1 for cell in cells], np.int64)
        return [np.concatenate(row) for row in zip(*by_column, strict=True)]

    def _split(self, texts: list[str]) -> list[list[str]]:
        """Return each used column's cells."""
        rows = [text.split("\n") for text in texts]
        return [
            [row[i][len(column.prefix) :] for row in rows] for i, column in enumerate(self.used)
        ]


def _names(X: Any) -> list[Any]:
    return nw.from_native(X, eager_only=True).columns


def _cells(X: Any, names: list[Any]) -> dict[Any, list[str]]:
    """Return the spelled cells of the columns with these names."""
    cells = {}
    for name, values in zip(names, _values(X, names), strict=True):
        try:
            cells[name] = list(map(spelled, values))
        except TypeError as error:
            raise TypeError(
                f"Column {name!r} cannot be read: {error}. Convert or drop it."
            ) from None
    return cells


def _values(X: Any, names: list[Any]) -> Iterator[list[Any]]:
    # Wrapping a frame, or making a pandas series, takes longer than reading one row's cells.
    if nw.dependencies.is_pandas_dataframe(X) and X.columns.is_unique:
        places = {name: i for i, name in enumerate(X.columns.tolist())}
        _require(places, names, "The model was fitted with")
        if len(places) > 2 * len(names):  # other columns are not worth converting
            X = X.take([places[name] for name in names], axis=1)
            places = {name: i for i, name in enumerate(names)}
        objects = X.to_numpy(dtype=object)
        return (objects[:, places[name]].tolist() for name in names)
    frame = X if nw.dependencies.is_polars_dataframe(X) else nw.from_native(X, eager_only=True)
    _require(frame.columns, names, "The model was fitted with")
    return (frame.get_column(name).to_list() for name in names)


def _require(present: Collection[Any], names: Collection[Any], who: str) -> None:
    known = set(present)
    if missing := [name for name in names if name not in known]:
        raise ValueError(
            f"{who} the columns {missing!r:.200}, which are missing from X. It has "
            f"{list(present)!r:.200}."
        )
