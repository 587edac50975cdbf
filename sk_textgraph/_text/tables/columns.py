"""What is saved of a column, and the words that its cells become."""

import datetime as dt
import re
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, pairwise, repeat
from typing import Any

import numpy as np

from sk_textgraph._text.tables import cells as read
from sk_textgraph._text.vocabulary import hash_text

UNUSED = ("identifier", "empty", "ignore")
KINDS = ("text", "category", "number", "boolean", "date", "time", *UNUSED)
# The forms under which one cell can mean two things.
RIVAL_FORMS = {"number": (".", ","), "date": ("dmy", "mdy")}
NO_FORM = "?"  # no cell has told one rival form from the other

# Coarse bins learn from few rows, and fine ones add detail where there are many.
_N_BINS = (4, 16, 64)
_FEWEST_ROWS = 10  # in a bin, on average, at any but the coarsest resolution
_FEWEST_REFUSED = 3  # fewer unreadable cells are strays, even if they are all that there is
_THREE_DIGITS = re.compile(r"\D*\d{1,3}[.,]\d{3}\D*").fullmatch  # decimals, or thousands
_FAR_OFF = 100  # times the nearest edge of a bin
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_READERS = {"boolean": read.as_boolean, "date": read.as_date, "time": read.as_time}
_EXAMPLES = {".": "1,200.50", ",": "1.200,50", "dmy": "31/12/2024", "mdy": "12/31/2024"}
_EXPECTED = {"boolean": "true or false", "number": "numbers", "date": "dates", "time": "times"}


@dataclass(frozen=True)
class Column:
    """A field's default is what a model means that was saved without that field."""

    name: str | int
    kind: str  # one of KINDS
    edges: list[list[float]] = field(default_factory=list)  # of its bins, at each resolution
    unit: str = "number"  # or "integer", "date" or "time"
    has_strays: bool = False  # whether any number of its cells may be of another kind
    zones: list[bool] = field(default_factory=list)  # whether its times had zones, or had none
    form: str = ""  # its decimal mark, or its order of day, month and year
    measure: str = ""  # the unit of its amounts, such as "kg"
    # Its usual strays, such as "unknown". They are hashed, since one text may have come twice.
    placeholders: list[int] = field(default_factory=list)
    by_value: bool = False  # whether a number is also a word of its own, since it may be a code
    by_parts: bool = False  # whether a category's parts are also words
    # For partial_fit: the filled cells that it was judged by, and those that have come since.
    n_cells: int = 0
    n_distinct: int | None = None
    pending: list[str] = field(default_factory=list)

    @property
    def is_used(self) -> bool:
        return self.kind not in UNUSED

    @cached_property
    def prefix(self) -> str:
        return f"{self.title}: "

    def read_in(self, form: str, cells: Collection[str]) -> list[Any]:
        """Return the cells' values in one form, with None for those that it cannot read."""
        if self.kind == "number":
            return read.as_numbers(cells, form.replace(NO_FORM, "."), self.measure)
        return [_READERS[self.kind](cell, form) for cell in cells]

    def values(self, cells: Collection[str]) -> list[Any]:
        """Return each cell's value in the column's form, or else the one value that it can have."""
        values = self.read_in(self.form, cells)
        if self.form and self.kind in RIVAL_FORMS and None in values:
            for i, cell in enumerate(cells):
                if values[i] is None and not read.is_blank(cell):
                    rivals = {self.read_in(f, [cell])[0] for f in RIVAL_FORMS[self.kind]} - {None}
                    values[i] = rivals.pop() if len(rivals) == 1 else None
        return values

    def settle_dates(self, cells: list[str]) -> list[str]:
        """Respell the dates that the fit's cells left ambiguous, in the order that these show."""
        if self.kind != "date" or self.form != NO_FORM:
            return cells
        distinct = list(dict.fromkeys(cells))
        if None not in self.read_in("", distinct):
            return cells
        one, other = (self.read_in(form, distinct) for form in RIVAL_FORMS["date"])
        rows = disputed(one, other)
        if rows and one.count(None) == other.count(None):
            expected = "dates that show which is the day and which the month, such as 2024-12-31"
            raise self._refusal(expected, cells, distinct[rows[0]])
        dates = min(one, other, key=lambda values: values.count(None))
        settled = {distinct[row]: str(dates[row]) for row in rows}
        return [settled.get(cell, cell) for cell in cells]

    def check(self, cells: list[str]) -> None:
        """Refuse cells that are mostly not of this column's kind, or are in another form."""
        if self.kind not in _EXPECTED:
            return
        filled = [cell for cell in cells if not read.is_blank(cell)]
        distinct = list(dict.fromkeys(filled))
        values = self.read_in(self.form, distinct)
        if None in values:
            for form in RIVAL_FORMS.get(self.kind, ()) if self.form else ():
                rival = self.read_in(form, distinct)
                if rival.count(None) < values.count(None) and (rows := disputed(values, rival)):
                    expected = f"cells in the form {_EXAMPLES.get(self.form, 'that it had in fit')}"
                    raise self._refusal(expected, cells, distinct[rows[0]])
            values = self.values(distinct)
            strays = {cell for cell, value in zip(distinct, values, strict=True) if value is None}
            strays -= {cell for cell in strays if hash_text(cell) in self.placeholders}
            wrong = [cell for cell in filled if cell in strays]
            if not self.has_strays and len(wrong) >= max(_FEWEST_REFUSED, len(filled) // 2 + 1):
                raise self._refusal(_EXPECTED[self.kind], cells, wrong[0])
        if self.kind == "number" and self.form and self.edges and len(distinct) >= _FEWEST_REFUSED:
            self._check_magnitude(cells, distinct, values)
        if self.zones and any(values) and not zones_of(values) & set(self.zones):
            expected = "times with a zone" if self.zones[0] else "times with no zone"
            raise self._refusal(expected, cells, next(compress(distinct, values)))

    def _check_magnitude(self, cells: list[str], distinct: list[str], values: list[Any]) -> None:
        """Refuse cells like 2,345 if they are a thousand times off: the mark had its other use."""
        doubtful = {c: v for c, v in zip(distinct, values, strict=True) if _THREE_DIGITS(c) and v}
        if len(doubtful) < max(_FEWEST_REFUSED, len(distinct) // 2):
            return
        sizes = np.abs(self.edges[-1])
        usual = np.median(np.abs(list(doubtful.values())))
        if usual > _FAR_OFF * sizes.max() > 0 or usual < sizes.min() / _FAR_OFF:
            expected = (
                f"numbers near {np.median(sizes):g}, with the decimal mark that it had in fit"
            )
            raise self._refusal(expected, cells, next(iter(doubtful)))

    def _refusal(self, expected: str, cells: list[str], cell: str) -> ValueError:
        return ValueError(
            f"Column {self.name!r} must hold {expected}, but row {cells.index(cell)} is "
            f"{cell!r:.60}. Convert the column, or fit with another kind for it in column_kinds."
        )

    def words(self, cells: Collection[str], version: int) -> list[list[str]]:
        """Return the words of each cell of a column that is not a text."""
        values = repeat(None) if self.kind == "category" else self.values(cells)
        return list(map(self._words, cells, values, repeat(version)))

    def _words(self, cell: str, value: Any, version: int) -> list[str]:
        if value is None and read.is_blank(cell):
            return [f"{self.title} missing"]
        if value is None:  # a stray cell is a category too
            parts = read.parts_of(cell) if self.by_parts else []
            category = self.prefix + read.as_category(cell, version)
            return [category, *(f"{self.title} has {part}" for part in parts)]
        if self.kind == "boolean":
            return [self.prefix + str(value).lower()]
        if self.kind == "number":
            return self._bins(value, [_spell_number(value)] if self.by_value else [])
        if self.kind == "time":
            return self._bins(value, [f"at hour {value // 3600}"])
        cycles = [f"in month {value.month}", f"on a {_DAYS[value.weekday()]}"]
        if value.hour or value.minute:
            cycles.append(f"at hour {value.hour}")
        return self._bins(value.toordinal(), cycles)

    @cached_property
    def title(self) -> str:
        return " ".join(str(self.name).split())

    @cached_property
    def _resolutions(self) -> list[tuple[list[float], list[str]]]:
        return [
            (edges, [f"{self.title} {name}" for name in _bin_names(edges, self.unit)])
            for edges in self.edges
        ]

    def _bins(self, value: float, more: list[str]) -> list[str]:
        bins = []
        for edges, words in self._resolutions:
            word = words[bisect_right(edges, value)]
            if word not in bins:  # two resolutions may have a bin in common
                bins.append(word)
        for name in more:
            if (word := f"{self.title} {name}") not in bins:
                bins.append(word)
        return bins


def disputed(one: list[Any], other: list[Any]) -> list[int]:
    """Return the rows to which two forms give different values."""
    return [i for i, pair in enumerate(zip(one, other, strict=True)) if len({*pair} - {None}) == 2]


def zones_of(dates: list[Any]) -> set[bool]:
    return {date.tzinfo is not None for date in dates if date}


def bin_edges(values: np.ndarray) -> list[list[float]]:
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
    spell = {"date": _spell_date, "time": _spell_time}.get(unit, _spell_number)
    between = [
        spell(low) if unit != "number" and high == low + 1 else f"{spell(low)} to {spell(high)}"
        for low, high in pairwise(edges)
    ]
    if unit in ("date", "time"):
        return [f"before {spell(edges[0])}", *between, f"{spell(edges[-1])} or later"]
    return [f"below {spell(edges[0])}", *between, f"{spell(edges[-1])} or more"]


def _rounded(edges: np.ndarray, least: float) -> np.ndarray:
    """Keep just enough digits to tell neighbours apart, rounding down so that no value moves."""
    gaps = np.diff(edges, prepend=least)
    fewest = np.where(gaps < 1e6, 0, -300)  # or an edge could be a whole card number
    decimals = np.clip(np.ceil(-np.log10(gaps)) + 1, fewest, 300).astype(int).tolist()
    rounded = [_round_down(*pair) for pair in zip(edges.tolist(), decimals, strict=True)]
    return np.unique(rounded)


def _round_down(value: float, decimals: int) -> float:
    nearest = round(value, decimals)
    return nearest if nearest <= value else round(nearest - 10.0**-decimals, decimals)


def _spell_number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _spell_date(ordinal: float) -> str:
    return dt.date.fromordinal(int(ordinal)).isoformat()


def _spell_time(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{second:02}" if second else "")
