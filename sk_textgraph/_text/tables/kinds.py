"""Judging a column by all its cells: its kind, its form and its bins."""

import re
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain, compress

import numpy as np

from sk_textgraph._text.tables import cells as read
from sk_textgraph._text.tables.columns import (
    NO_FORM,
    RIVAL_FORMS,
    Column,
    bin_edges,
    digest_of,
    disputed,
    zones_of,
)
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._text.vocabulary import document_frequency

_ORDERED = ("time", "number", "date")  # the kinds that have bins
_LEAST_READABLE = 0.9  # of the cells, placeholders aside
_MOST_PLACEHOLDERS = 5  # such as "?", "-" and "unknown", each of which may fill many rows
_MANY = 50  # cells; fewer can all differ, or all lack something, by chance
_PLENTY = 640  # cells, which are enough for the finest bins
_MOST_RESOLUTIONS = 8
_TOKENS_IN_A_TEXT = 4  # on average; twice that if the cells come again and again
_ROWS_IN_A_LEVEL = 20  # which is again and again
_SAMPLE = 1000  # distinct cells, to judge their form by
# Cells cannot tell a shuffled serial number from a rank, nor sorted prices from ticket numbers.
_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|index|idx|key|no|nr|num|number|ref|serial|row|ticket|order)\W?$"
    r"|[a-z](Id|ID|No|Number)$|^Unnamed: 0$|#$"
)
_AMOUNT_NAME = re.compile(r"(?i)rank|price|amount|cost|total|score|salary|size|(\b|_)(time|date)")


class UnsettledError(ValueError):
    """No cell tells which of two forms a column is in."""


@dataclass(frozen=True)
class Cells:
    """A column's filled cells, and what else is known of them."""

    name: str | int
    filled: list[str]
    kind: str | None = None  # if the user or the column's type has said
    may_be_text: bool = True
    has_floats: bool = False  # whose point is surely a decimal point
    by_index: list[str] | None = None  # the cells in the order that they had before a shuffle


def learn_column(cells: Cells) -> Column:
    counts = Counter(cells.filled)
    return replace(_judge(cells, counts), n_cells=len(cells.filled), n_distinct=len(counts))


def revise_column(old: Column, cells: Cells) -> Column:
    """Return the column for a new batch. It is judged again if the cells now show much more."""
    if old.kind == "empty":
        old = replace(old, kind=cells.kind or "empty", form=NO_FORM, n_distinct=0)
    if old.n_distinct is None or (old.kind == "text" and old.n_distinct >= _MANY):
        return old
    # Small batches are pooled, or a stream of single rows would never show anything.
    pooled = old.pending + cells.filled
    pending = []
    if len(pooled) < _PLENTY and (old.n_cells < _PLENTY or old.n_distinct < _MANY):
        disguised = {cell: _disguise(cell) for cell in set(cells.filled)}
        pending = old.pending + [disguised[cell] for cell in cells.filled]
    shows_more = len(set(pending or pooled)) >= 2 * old.n_distinct
    if old.kind == "identifier":
        shows_more = len(set(cells.filled)) < 0.9 * len(cells.filled)
    elif old.edges:
        shows_more |= old.n_cells < _PLENTY <= len(pooled) or _is_outgrown(old, pooled)
        shows_more &= len(old.edges) < _MOST_RESOLUTIONS
    column = old
    if cells.filled and shows_more and len(pooled) >= min(old.n_cells, _MANY):
        try:
            # Pooled numbers make finer bins, but pooled codes no longer look like codes.
            is_enough = len(cells.filled) >= (_PLENTY if old.edges else _MANY)
            new = learn_column(cells if is_enough else replace(cells, filled=pooled))
            column = _with_old_bins(new, old)
        except UnsettledError:
            if len(pooled) >= _MANY and old.form in ("", NO_FORM):
                raise
    return replace(column, pending=pending)


def _disguise(cell: str) -> str:
    """Return what judging needs of a cell, since a saved model must not show its words."""
    if any(_is_mostly(kind, [cell], Counter([cell])) for kind in _ORDERED):
        return re.sub(r"(?<=\d{8})\d", "0", cell)
    tokens = tokenize([cell]).spell(0)[: 2 * _TOKENS_IN_A_TEXT] or [cell]
    hashes = (zlib.crc32(token.encode("utf-8", "replace")) % 2**12 for token in tokens)
    return " ".join(f"x{chr(0x400 + each // 64)}{chr(0x400 + each % 64)}" for each in hashes)


def _is_outgrown(column: Column, cells: list[str]) -> bool:
    """Whether most of many distinct values lie beyond the column's bins."""
    values = _on_one_axis(column, column.values(set(cells)))
    edges = np.concatenate(column.edges)
    n_beyond = int(np.sum((values < edges.min()) | (values > edges.max())))
    return n_beyond >= max(_MANY, 0.75 * len(values))


def _with_old_bins(new: Column, old: Column) -> Column:
    """Keep the bins that have been learnt from many rows, and add the finer ones."""
    if new.kind != old.kind or old.n_cells < _MANY or not old.edges:
        return new
    finer = new.edges[len(old.edges) :] or new.edges[-1:]
    form = new.form if old.form == NO_FORM else old.form
    edges = old.edges + [edges for edges in finer if edges not in old.edges]
    old = replace(old, n_cells=max(old.n_cells, new.n_cells), n_distinct=new.n_distinct)
    return replace(old, edges=edges, form=form, by_value=old.by_value or new.by_value)


def _judge(cells: Cells, counts: Counter[str]) -> Column:
    if cells.kind in _ORDERED:
        return _learn_values(cells, counts, cells.kind)
    if cells.kind or not counts:
        return Column(cells.name, cells.kind or "empty", form=NO_FORM)
    if cells.has_floats and None not in read.as_numbers(counts, ".", ""):
        return _learn_values(cells, counts, "number")
    if all(cell.lower() in ("true", "false") for cell in counts):
        return Column(cells.name, "boolean", form=NO_FORM)
    if _counts_rows(cells, counts):
        return Column(cells.name, "identifier")

    # Leading zeros, or more digits than a float holds, mark a code.
    is_repeated = len(cells.filled) >= 2 * len(counts)
    codes = sum(cell.isdecimal() and (cell[0] == "0" != cell or len(cell) > 15) for cell in counts)
    if is_repeated and codes > 0.02 * len(counts):
        return Column(cells.name, "category")
    sample = sorted(counts)[:: -(-len(counts) // _SAMPLE)]
    for kind in _ORDERED:
        if _is_mostly(kind, sample, counts):
            return _learn_values(cells, counts, kind)

    if _are_codes(sample):
        by_parts = len(cells.filled) < 3 * len(counts) and _share_parts(sample)
        is_unique = len(counts) >= max(_MANY, 0.99 * len(cells.filled))
        kind = "identifier" if is_unique and not by_parts else "category"
        return Column(cells.name, kind, by_parts=by_parts)
    is_text = cells.may_be_text and _is_text(sample, counts)
    return Column(cells.name, "text" if is_text else "category")


def _counts_rows(cells: Cells, counts: Counter[str]) -> bool:
    """Whether the cells are serial numbers, which in sorted data give the labels away."""
    if len(counts) < max(_MANY, 0.9 * len(cells.filled)):
        return False
    # As in "T-1001" and "Ticket 1001". The commonest start is safe from a few strays.
    starts = Counter(cell.rstrip("0123456789") for cell in counts if cell[-1].isdecimal())
    start, n_numbered = (starts.most_common(1) or [("", 0)])[0]
    if n_numbered < _LEAST_READABLE * len(counts) or not re.fullmatch(r"([#\w][\w #-]*)?", start):
        return False
    if _ID_NAME.search(str(cells.name)) and len(counts) >= 0.99 * len(cells.filled):
        return True
    if _AMOUNT_NAME.search(str(cells.name)):
        return False
    for order in filter(None, [cells.filled, cells.by_index]):
        ends = (cell.removeprefix(start) for cell in order)
        numbers = np.array([float(end) for end in ends if end.isdecimal()])
        # Three rows apart, since neighbours are often a little out of order.
        if not 0.1 < np.mean(numbers[3:] > numbers[:-3]) < 0.9:
            return True
    return False


def _is_mostly(kind: str, sample: list[str], counts: Counter[str]) -> bool:
    column = Column("", kind, measure=_measure(sample) if kind == "number" else "")
    strays = sample
    for form in (*RIVAL_FORMS.get(kind, ("",)), *["ymd"] * (kind == "date")):
        strays = list(compress(strays, [value is None for value in column.read_in(form, strays)]))
    sizes = sorted((counts[cell] for cell in strays), reverse=True)
    n_readable = sum(counts[cell] for cell in sample) - sum(sizes)
    n_placeholders = min(len(strays), _MOST_PLACEHOLDERS)
    if len(sample) - len(strays) > 2 * n_placeholders:
        sizes = sizes[n_placeholders:]
    return n_readable >= _LEAST_READABLE * (n_readable + sum(sizes))


def _measure(cells: list[str]) -> str:
    """Return the unit that amounts name most often."""
    units = Counter(read.unit_of(cell) for cell in cells if cell[-2:].strip("0123456789.,"))
    return max(sorted(units.keys() - {""}), key=units.__getitem__, default="")


def _learn_values(cells: Cells, counts: Counter[str], kind: str) -> Column:
    column = Column(cells.name, kind, measure=_measure(list(counts)) if kind == "number" else "")
    column = replace(column, form=_form(column, list(counts), cells.has_floats))
    by_cell = dict(zip(counts, column.values(counts), strict=True))
    values = _on_one_axis(column, [by_cell[cell] for cell in cells.filled])
    strays = Counter({cell: n for cell, n in counts.items() if n > 1 and by_cell[cell] is None})
    column = replace(
        column,
        edges=bin_edges(values),
        unit=kind,
        placeholders=[digest_of(cell) for cell, _ in strays.most_common(_MOST_PLACEHOLDERS)],
    )
    if kind == "date":
        return replace(column, zones=sorted(zones_of(list(by_cell.values()))))
    if kind == "time" or np.any(values != np.floor(values)):
        return column
    # Whole numbers that repeat may be codes, which a bin would mix.
    n_bins = max(map(len, column.edges), default=0) + 1
    by_value = n_bins < len(np.unique(values)) <= len(values) / 2
    return replace(column, unit="integer", by_value=by_value)


def _on_one_axis(column: Column, values: list) -> np.ndarray:
    known = [value for value in values if value is not None]
    return np.array([d.toordinal() for d in known] if column.kind == "date" else known, float)


def _form(column: Column, cells: list[str], has_floats: bool) -> str:
    """Return the form that reads the most cells."""
    if column.kind == "time":
        return NO_FORM
    if column.kind == "number" and has_floats and "," not in "".join(cells):
        return "."
    forms = RIVAL_FORMS[column.kind]
    one, other = (column.read_in(form, cells) for form in forms)
    best = other if other.count(None) < one.count(None) else one
    if column.kind == "date" and _is_year_first(column.read_in("ymd", cells), best):
        return "ymd"
    if one.count(None) != other.count(None):
        return forms[best is other]
    rows = disputed(one, other)
    if not rows:
        return NO_FORM
    cell, first, second = cells[rows[0]], one[rows[0]], other[rows[0]]
    if column.kind == "date":
        readings = f"{first:%Y-%m-%d} or {second:%Y-%m-%d}"
        mend = "pandas.to_datetime(column, dayfirst=True), or dayfirst=False for the month first"
    elif "," in cell or len(rows) == len(one) - one.count(None):
        # 1,200 is hardly ever 1.2. And if every cell is like 2.500, both forms give one order.
        return "."
    else:
        readings = f"{first:g} or {second:g}"
        mend = "pandas.read_csv(..., thousands='.', decimal=','), or astype(float) for decimals"
    raise UnsettledError(
        f"In column {column.name!r}, {cell!r} may be {readings}, and no other cell tells which. "
        f"Convert the column first, as with {mend}. If it holds codes, pass "
        f"column_kinds={{{column.name!r}: 'category'}}."
    )


def _is_year_first(dates: list, rival: list) -> bool:
    """24/04/25 can be read from either end, but a day taken for a year scatters the dates."""
    if dates.count(None) != rival.count(None):
        return dates.count(None) < rival.count(None)
    years, rival_years = ({date.year for date in each if date} for each in (dates, rival))
    # The first of each month would all be in 2001.
    return 3 * len(years) < len(rival_years) and years != {2001}


def _are_codes(cells: list[str]) -> bool:
    """Whether cells have no spaces, and a quarter of their characters are digits."""
    joined = "".join(cells)
    return (
        joined.isascii() and " " not in joined and 4 * sum(map(str.isdigit, joined)) >= len(joined)
    )


def _share_parts(codes: list[str]) -> bool:
    """Whether some part, such as a host, sets a group of the codes apart from the others."""
    counts = Counter(chain.from_iterable(map(read.parts_of, codes)))
    shared = sum(n for n in counts.values() if 5 <= n <= len(codes) - 5)
    return shared >= 0.05 * len(codes)


def _is_text(sample: list[str], counts: Counter[str]) -> bool:
    """A category is short, comes again and again, and has words of its own."""
    rows_in_a_level = counts.total() / len({cell.casefold() for cell in counts})
    if rows_in_a_level < 2:
        return True
    strictness = 2 if rows_in_a_level >= _ROWS_IN_A_LEVEL else 1
    tokens = tokenize(sorted({cell.casefold() for cell in sample}))
    frequency = document_frequency(tokens)
    shared = frequency[(frequency > 1) & (frequency < 0.9 * len(tokens))].sum() / len(tokens)
    shares_words = len(tokens) >= _MANY and shared >= 0.9 * strictness
    return shares_words or tokens.lengths.mean() >= _TOKENS_IN_A_TEXT * strictness
