"""A column's kind, and the words that its cells become."""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from sk_textgraph._text.tables import cells as read
from sk_textgraph._text.tables.bins import bin_edges, bin_names
from sk_textgraph._text.tokenizer import tokenize

_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_READERS = {"boolean": read.as_boolean, "number": read.as_number, "date": read.as_date}
_EXPECTED = {"boolean": "true or false", "number": "a number", "date": "a date like 2024-03-31"}
_SAMPLE = 1000  # distinct cells, to judge their length by


@dataclass(frozen=True)
class Column:
    name: str | int
    kind: str  # "text", "category", "boolean", "number", "date", "identifier" or "empty"
    edges: list[list[float]] = field(default_factory=list)  # of its bins, at each resolution
    unit: str = "number"  # or "integer" or "date"

    @classmethod
    def learn(cls, name: str | int, cells: list[str], is_text: bool | None) -> Self:
        """``is_text`` is the user's word, if there is one."""
        filled = [cell for cell in cells if not read.is_blank(cell)]
        kind = "text" if is_text else _kind(filled, may_be_text=is_text is None)
        if kind == "date":
            days = [read.as_date(cell).toordinal() for cell in filled]
            return cls(name, kind, bin_edges(np.array(days, float)), "date")
        if kind == "number":
            values = np.array([read.as_number(cell) for cell in filled])
            unit = "integer" if np.all(values == np.floor(values)) else "number"
            return cls(name, kind, bin_edges(values), unit)
        return cls(name, kind)

    @property
    def is_used(self) -> bool:
        return self.kind not in ("identifier", "empty")

    @cached_property
    def prefix(self) -> str:
        return f"{self._title}: "

    def check(self, cells: list[str]) -> None:
        """Refuse a cell that is not of this column's kind."""
        if self.kind not in _READERS:
            return
        for cell in dict.fromkeys(cells):
            if not read.is_blank(cell) and not read.reads(_READERS[self.kind], cell):
                raise ValueError(
                    f"Column {self.name!r} must hold {_EXPECTED[self.kind]}, as it did in fit, but "
                    f"one of its cells is {cell!r:.60} (row {cells.index(cell)})."
                )

    def words(self, cell: str, version: int) -> list[str]:
        """Return the words of a cell that is not a text."""
        if read.is_blank(cell):
            return [f"{self._title} missing"]
        if self.kind == "category":
            return [self.prefix + read.as_category(cell, version)]
        if self.kind == "boolean":
            return [self.prefix + str(read.as_boolean(cell)).lower()]
        if self.kind == "number":
            return self._bins(read.as_number(cell))
        date = read.as_date(cell)
        cycles = [f"in month {date.month}", f"on a {_DAYS[date.weekday()]}"]
        if date.hour or date.minute:
            cycles.append(f"at hour {date.hour}")
        return self._bins(date.toordinal()) + [f"{self._title} {cycle}" for cycle in cycles]

    @cached_property
    def _title(self) -> str:
        return " ".join(str(self.name).split())

    @cached_property
    def _bin_words(self) -> list[list[str]]:
        names = (bin_names(edges, self.unit) for edges in self.edges)
        return [[f"{self._title} {name}" for name in resolution] for resolution in names]

    def _bins(self, value: float) -> list[str]:
        resolutions = zip(self.edges, self._bin_words, strict=True)
        # Two resolutions may have a bin in common.
        return list(
            dict.fromkeys(words[bisect_right(edges, value)] for edges, words in resolutions)
        )


def _kind(filled: list[str], may_be_text: bool) -> str:
    distinct = list(dict.fromkeys(filled))
    if not distinct:
        return "empty"
    if {cell.lower() for cell in distinct} <= {"true", "false"}:
        return "boolean"
    is_unique = len(distinct) >= max(50, 0.99 * len(filled))
    if all(map(read.is_number, distinct)):
        return "identifier" if is_unique and _counts_rows(distinct) else "number"
    if all(read.reads(read.as_date, cell) for cell in distinct):
        return "date"

    sample = distinct[:: -(-len(distinct) // _SAMPLE)]
    are_codes = all(map(_is_code, sample))
    if are_codes and is_unique:
        return "identifier"
    # A category is short, and comes again and again, however it is typed.
    is_long = tokenize(sample).lengths.mean() >= 4
    is_varied = len({cell.casefold() for cell in distinct}) > len(filled) / 2
    return "text" if may_be_text and not are_codes and (is_long or is_varied) else "category"


def _counts_rows(cells: list[str]) -> bool:
    """Whether distinct numbers look like serial numbers, which in sorted data give labels away."""
    values = np.array([read.as_number(cell) for cell in cells])
    if not np.all(np.isfinite(values) & (values == np.floor(values))):
        return False
    return bool(np.ptp(values) < 10 * len(values) or np.all(np.diff(values) > 0))


def _is_code(cell: str) -> bool:
    return cell.isascii() and " " not in cell and any(map(str.isdigit, cell))
