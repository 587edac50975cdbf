"""A table's rows as texts, and those texts as tokens.

A row becomes a text with a line a column, such as ``"title: Love it\\nprice: 160"``. From there it
is sliced, streamed and explained as any text is.
"""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from sk_textgraph._text.tables.cells import is_blank, spelled
from sk_textgraph._text.tables.columns import Column
from sk_textgraph._text.tables.layout import PLAIN_TEXT, Layout
from sk_textgraph._text.tokenizer import number_tokens
from sk_textgraph._text.tokens import Tokens


def is_table(X: Any) -> bool:
    """A frame of one column is just texts."""
    return nw.dependencies.is_into_dataframe(X) and X.shape[1] > 1


def layout_of(settings: dict[str, Any]) -> Layout:
    table = Table.of(settings)
    if table is None:
        return PLAIN_TEXT
    return Layout(tuple(column.prefix for column in table.used if column.kind == "text"))


@dataclass(frozen=True)
class Table:
    columns: list[Column]

    @classmethod
    def learn(cls, X: Any, text_columns: Collection[Any] | str, share: float = 1) -> Self:
        """``X`` may be a random ``share`` of the rows."""
        frame = nw.from_native(X, eager_only=True)
        if not len(frame):
            raise ValueError("X holds no texts.")
        is_auto = isinstance(text_columns, str)
        named = [] if is_auto else list(text_columns)
        _require(frame, named, "text_columns names")
        columns = [
            Column.learn(name, _cells(frame, name), None if is_auto else name in named, share)
            for name in frame.columns
        ]
        if not any(column.is_used for column in columns):
            raise ValueError("Every column of X is empty or an identifier.")
        return cls(columns)

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Self | None:
        """Return the table that text settings describe, if they do."""
        saved = settings.get("columns")
        return None if saved is None else cls([Column(**column) for column in saved])

    @property
    def settings(self) -> dict[str, Any]:
        return {"columns": [asdict(column) for column in self.columns]}

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.is_used]

    def allowing(self, X: Any) -> Self:
        """Allow for cells in more training rows that those learned from did not prepare for."""
        frame = nw.from_native(X, eager_only=True)
        _require(frame, [column.name for column in self.columns], "Other rows have")
        cells = partial(_cells, frame)
        return type(self)([c.allowing(cells(c.name)) if c.is_read else c for c in self.columns])

    def newly_filled(self, X: Any) -> list[str | int]:
        """Return the columns that were empty when the table was learned, and are not in ``X``."""
        frame = nw.from_native(X, eager_only=True)
        empty = [c.name for c in self.columns if c.kind == "empty" and c.name in frame.columns]
        return [name for name in empty if not all(map(is_blank, _cells(frame, name)))]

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
        frame = nw.from_native(X, eager_only=True)
        _require(frame, names, "The model was fitted with")
        lines = []
        for column in self.used:
            cells = _cells(frame, column.name)
            column.check(cells)
            lines.append([column.prefix + cell for cell in cells])
        return ["\n".join(row) for row in zip(*lines, strict=True)]

    def tokenize(
        self, texts: list[str], tokenize_cells: Callable[[list[str]], Tokens], version: int
    ) -> Tokens:
        """Tokenise what ``as_texts`` wrote. A row's tokens follow the order of the columns."""
        by_column = []
        for column, cells in zip(self.used, self._split(texts), strict=True):
            if column.kind == "text":
                tokens = tokenize_cells(cells)
                words = [column.prefix + word for word in tokens.words]
                by_column.append(Tokens(words, tokens.ids, tokens.offsets))
            else:
                by_column.append(_tokenize_values(column, cells, version))
        by_row = np.arange(len(by_column) * len(texts)).reshape(len(by_column), -1).T.ravel()
        cells_in_order = Tokens.join(by_column).take(by_row)
        offsets = cells_in_order.offsets[:: len(by_column)]
        return Tokens(cells_in_order.words, cells_in_order.ids, offsets)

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
                counts = _tokenize_values(column, cells, version).lengths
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


def _tokenize_values(column: Column, cells: list[str], version: int) -> Tokens:
    """Read each distinct cell once."""
    distinct: dict[str, int] = {}
    rows = np.array([distinct.setdefault(cell, len(distinct)) for cell in cells], np.int64)
    return number_tokens(column.words(cell, version) for cell in distinct).take(rows)


def _cells(frame: nw.DataFrame[Any], name: Any) -> list[str]:
    try:
        return [spelled(cell) for cell in frame.get_column(name).to_list()]
    except TypeError as error:
        raise TypeError(f"Column {name!r} cannot be read: {error}. Convert or drop it.") from None


def _require(frame: nw.DataFrame[Any], names: Collection[Any], who: str) -> None:
    if missing := [name for name in names if name not in frame.columns]:
        raise ValueError(
            f"{who} the columns {missing!r:.200}, which are missing from X. It has "
            f"{frame.columns!r:.200}."
        )
