"""A column's kind, and the words that its cells become."""

import datetime as dt
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from sk_textgraph._text.tables import cells as read
from sk_textgraph._text.tables.kinds import kind_of

# Coarse bins learn from few rows, and fine ones add detail where there are many.
_N_BINS = (4, 16, 64)
_FEWEST_ROWS = 10  # in a bin, on average, at any but the coarsest resolution
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_READERS = {"boolean": read.as_boolean, "number": read.as_number, "date": read.as_date}
_EXPECTED = {"boolean": "true or false", "number": "a number", "date": "a date like 2024-03-31"}


@dataclass(frozen=True)
class Column:
    name: str | int
    kind: str  # "text", "category", "boolean", "number", "date", "identifier" or "empty"
    edges: list[list[float]] = field(default_factory=list)  # of its bins, at each resolution
    unit: str = "number"  # or "integer" or "date"
    has_strays: bool = False  # whether fit met cells of another kind, which are then categories
    zones: list[bool] = field(default_factory=list)  # whether its times had zones, or had none

    @classmethod
    def learn(
        cls, name: str | int, cells: list[str], is_text: bool | None, share: float = 1
    ) -> Self:
        """``is_text`` is the user's word, if any. The cells are a ``share`` of all."""
        filled = [cell for cell in cells if not read.is_blank(cell)]
        kind = "text" if is_text else kind_of(str(name), filled, is_text is None, share)
        if kind not in ("number", "date"):
            return cls(name, kind)
        readable = [cell for cell in filled if read.reads(_READERS[kind], cell)]
        has_strays = len(readable) < len(filled)
        if kind == "date":
            days = np.array([read.as_date(cell).toordinal() for cell in readable], float)
            zones = sorted(set(map(read.has_zone, readable)))
            return cls(name, kind, _bin_edges(days), "date", has_strays, zones)
        values = np.array([read.as_number(cell) for cell in readable])
        unit = "integer" if np.all(values == np.floor(values)) else "number"
        return cls(name, kind, _bin_edges(values), unit, has_strays)

    @property
    def is_used(self) -> bool:
        return self.kind not in ("identifier", "empty")

    @cached_property
    def prefix(self) -> str:
        return f"{self._title}: "

    @property
    def is_read(self) -> bool:
        """Whether a cell can fail to be of this column's kind."""
        return self.kind in _READERS

    def allowing(self, cells: list[str]) -> Self:
        """Return a column whose ``check`` passes these training cells."""
        filled = [cell for cell in set(cells) if not read.is_blank(cell)]
        readable = [cell for cell in filled if read.reads(_READERS[self.kind], cell)]
        zones = sorted(set(map(read.has_zone, readable))) if self.kind == "date" else []
        return self.united(replace(self, has_strays=len(readable) < len(filled), zones=zones))

    def united(self, other: Self) -> Self:
        zones = sorted({*self.zones, *other.zones})
        return replace(self, has_strays=self.has_strays or other.has_strays, zones=zones)

    def check(self, cells: list[str]) -> None:
        """Refuse a cell that is not of this column's kind."""
        if not self.is_read:
            return
        for cell in dict.fromkeys(cells):
            expected = None
            if not read.reads(_READERS[self.kind], cell):
                expected = None if self.has_strays or read.is_blank(cell) else _EXPECTED[self.kind]
            elif self.kind == "date" and read.has_zone(cell) not in self.zones:
                expected = "a time with a zone" if self.zones[0] else "a time with no zone"
            if expected:
                raise ValueError(
                    f"Column {self.name!r} must hold {expected}, as it did in fit, but row "
                    f"{cells.index(cell)} is {cell!r:.60}."
                )

    def words(self, cell: str, version: int) -> list[str]:
        """Return the words of a cell that is not a text."""
        if read.is_blank(cell):
            return [f"{self._title} missing"]
        if self.kind != "category":
            try:
                return self._words_of_value(cell)
            except (ValueError, OverflowError):
                pass  # a stray cell is a category
        return [self.prefix + read.as_category(cell, version)]

    def _words_of_value(self, cell: str) -> list[str]:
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
        names = (_bin_names(edges, self.unit) for edges in self.edges)
        return [[f"{self._title} {name}" for name in resolution] for resolution in names]

    def _bins(self, value: float) -> list[str]:
        resolutions = zip(self.edges, self._bin_words, strict=True)
        # Two resolutions may have a bin in common.
        return list({words[bisect_right(edges, value)]: None for edges, words in resolutions})


def _bin_edges(values: np.ndarray) -> list[list[float]]:
    """Return the edges between bins of about equal counts, at each resolution."""
    values = np.sort(values[np.isfinite(values)])
    distinct = np.unique(values)
    resolutions: list[list[float]] = []
    for n_bins in _N_BINS:
        if len(distinct) < 2 or (resolutions and len(values) < n_bins * _FEWEST_ROWS):
            break
        quantiles = values[np.arange(1, n_bins) * len(values) // n_bins]
        # A value that spans several quantiles gets a bin of its own, up to the next value.
        levels, counts = np.unique(quantiles, return_counts=True)
        common = levels[(counts > 1) | (levels == distinct[0])]
        following = np.searchsorted(distinct, common, side="right")
        edges = np.union1d(levels, distinct[following[following < len(distinct)]])
        edges = _rounded(edges[edges > distinct[0]], distinct[0]).tolist()
        if edges not in resolutions:
            resolutions.append(edges)
    return resolutions


def _bin_names(edges: list[float], unit: str) -> list[str]:
    """Name the bins. Each holds its lower edge and not its upper one."""
    spell = _spell_date if unit == "date" else _spell_number
    between = [
        spell(low) if unit != "number" and high == low + 1 else f"{spell(low)} to {spell(high)}"
        for low, high in pairwise(edges)
    ]
    if unit == "date":
        return [f"before {spell(edges[0])}", *between, f"{spell(edges[-1])} or later"]
    return [f"below {spell(edges[0])}", *between, f"{spell(edges[-1])} or more"]


def _rounded(edges: np.ndarray, least: float) -> np.ndarray:
    """Keep just enough decimals to tell neighbours apart, rounding down so that no value moves."""
    gaps = np.diff(edges, prepend=least)
    decimals = np.clip(np.ceil(-np.log10(gaps)) + 1, 0, 300).astype(int).tolist()
    rounded = [_round_down(*pair) for pair in zip(edges.tolist(), decimals, strict=True)]
    return np.unique(rounded)


def _round_down(value: float, decimals: int) -> float:
    nearest = round(value, decimals)
    return nearest if nearest <= value else round(nearest - 10.0**-decimals, decimals)


def _spell_number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _spell_date(ordinal: float) -> str:
    return dt.date.fromordinal(int(ordinal)).isoformat()
