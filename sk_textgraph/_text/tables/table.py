"""A table's rows as texts, and those texts as tokens.

A row becomes a text with a line a column, such as ``"title: Love it\\nprice: 160"``. From there it
is sliced, streamed and explained as any text is.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from sk_textgraph._text.tables.cells import is_blank, spelled
from sk_textgraph._text.tables.columns import UNUSED, Column
from sk_textgraph._text.tables.kinds import Cells, learn_column, revise_column
from sk_textgraph._text.tables.layout import Layout
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.ragged import offsets_of

TextColumns = Collection[Any] | str
ColumnKinds = Mapping[Any, str] | None


def is_table(X: Any) -> bool:
    """A frame of one column is just texts."""
    return nw.dependencies.is_into_dataframe(X) and X.shape[1] > 1


@dataclass(frozen=True)
class Table:
    columns: list[Column]

    def __post_init__(self) -> None:
        if not self.used:
            raise ValueError("Every column of X is ignored, empty or an identifier.")

    @classmethod
    def learn(cls, X: Any, text_columns: TextColumns, column_kinds: ColumnKinds = None) -> Self:
        return cls(list(map(learn_column, _to_judge(X, text_columns, column_kinds))))

    @classmethod
    def learn_batch(
        cls, X: Any, text_columns: TextColumns, column_kinds: ColumnKinds, old: Self | None
    ) -> Self:
        """Return the table for one more batch. A column's kind and bins may change with it."""
        columns = old.columns if old else [Column(name, "empty") for name in _names(X)]
        for column in columns:
            if column.kind not in ("empty", (column_kinds or {}).get(column.name, column.kind)):
                raise ValueError(
                    f"Column {column.name!r} was fitted as {column.kind!r}, and partial_fit cannot "
                    "follow a change of column_kinds. Set it back, or refit with fit."
                )
        only = [column.name for column in old.columns if column.kind != "ignore"] if old else None
        batch = {cells.name: cells for cells in _to_judge(X, text_columns, column_kinds, only)}
        return cls([revise_column(c, batch[c.name]) if c.name in batch else c for c in columns])

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.is_used]

    @cached_property
    def layout(self) -> Layout:
        return Layout(tuple(column.prefix for column in self.used if column.kind == "text"))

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
        for column, values in zip(self.used, _values(X, names), strict=True):
            cells = _spell(column.name, values)
            if column.form == ",":  # or the float 1.234 would be read as 1234
                pairs = zip(cells, values, strict=True)
                cells = [c if isinstance(v, str) else c.replace(".", ",") for c, v in pairs]
            cells = column.settle_dates(cells)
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
            places = dict(zip(dict.fromkeys(cells), count(n_text_cells + len(value_lengths))))
            words = column.words(places, version)
            value_ids.extend(map(index.__getitem__, chain.from_iterable(words)))
            value_lengths.extend(map(len, words))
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
                counts = map(len, column.words(cells, version))
                spans = [np.tile([0, len(c)], (n, 1)) for c, n in zip(cells, counts, strict=True)]
            starts += len(column.prefix)
            by_column.append([span + start for span, start in zip(spans, starts, strict=True)])
            starts += np.array([len(cell) + 1 for cell in cells], np.int64)
        return [np.concatenate(row) for row in zip(*by_column, strict=True)]

    def value_words(self, words: list[str]) -> dict[Any, list[int]]:
        """Return the indices of the words that each column made, but for the text columns."""
        by_column = defaultdict(list)
        for i, word in enumerate(words):
            if (column := self._column_of(word)) and column.kind != "text":
                by_column[column.name].append(i)
        return {c.name: by_column[c.name] for c in self.used if c.name in by_column}

    def category_of(self, word: str) -> tuple[Any, str] | None:
        """Return the column and the category that a word stands for, if it stands for one."""
        column = self._column_of(word)
        if column and column.kind == "category" and word.startswith(column.prefix):
            return column.name, word.removeprefix(column.prefix)
        return None

    def _column_of(self, word: str) -> Column | None:
        """A word begins with its column's title, and then a colon or a space."""
        ends = reversed([found.start() for found in re.finditer("[: ]", word)])
        return next(filter(None, (self._by_title.get(word[:end]) for end in ends)), None)

    @cached_property
    def _by_title(self) -> dict[str, Column]:
        return {column.title: column for column in self.used}

    def _split(self, texts: list[str]) -> list[list[str]]:
        """Return each used column's cells."""
        rows = [text.split("\n") for text in texts]
        return [
            [row[i][len(column.prefix) :] for row in rows] for i, column in enumerate(self.used)
        ]


def _names(X: Any) -> list[Any]:
    return nw.from_native(X, eager_only=True).columns


def _to_judge(
    X: Any, text_columns: TextColumns, column_kinds: ColumnKinds, only: list[Any] | None = None
) -> Iterator[Cells]:
    """Yield the cells of each column, or of those in ``only`` that ``X`` has."""
    frame = nw.from_native(X, eager_only=True)
    if not len(frame):
        raise ValueError("X holds no texts.")
    is_auto = isinstance(text_columns, str)
    texts = dict.fromkeys([] if is_auto else text_columns, "text")
    given = dict(column_kinds or {})
    if only is None:
        _require(frame.columns, texts, "text_columns names")
        _require(frame.columns, given, "column_kinds names")
    if both := [name for name in texts if given.get(name, "text") != "text"]:
        raise ValueError(f"text_columns and column_kinds disagree on the columns {both!r:.200}.")
    typed = [name for name, dtype in frame.schema.items() if dtype in (nw.Categorical, nw.Enum)]
    kinds = {**dict.fromkeys(typed, "category"), **texts, **given}
    # A shuffled split of a pandas frame keeps the rows' first order in its index.
    index = np.asarray(nw.maybe_get_index(frame))
    order = index.argsort().tolist() if index.dtype.kind in "iu" else []
    names = [name for name in frame.columns if only is None or name in only]
    for name, values in zip(names, _values(X, names), strict=True):
        kind = kinds.get(name)
        if kind in UNUSED:  # its cells may be anything
            yield Cells(name, [], kind)
            continue
        cells = _spell(name, values)
        filled = [cell for cell in cells if not is_blank(cell)]
        pairs = zip(cells, values, strict=True)
        has_floats = any(not isinstance(value, str) and "." in cell for cell, value in pairs)
        yield Cells(name, filled, kind, is_auto, has_floats, [cells[row] for row in order])


def _spell(name: Any, values: list[Any]) -> list[str]:
    try:
        return list(map(spelled, values))
    except TypeError as error:
        raise TypeError(f"Column {name!r} cannot be read: {error}. Convert or drop it.") from None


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
