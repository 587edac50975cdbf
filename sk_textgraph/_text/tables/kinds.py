"""Judging a column's kind by its cells."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from sk_textgraph._text.tables import cells as read
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._utils.runtime import warn

_LEAST_READABLE = 0.9  # of the cells; a few, such as "?" or "tbd", do not spoil a column
_FEWEST_IDENTIFIERS = 50  # fewer cells can all differ by chance
_LEAST_DISTINCT = 0.99  # of an identifier's cells
_TOKENS_IN_A_TEXT = 4  # on average; twice that if the cells come again and again
_ROWS_IN_A_LEVEL = 20  # which is again and again
_SAMPLE = 1000  # distinct cells, to judge their form by
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|index|key)$|[a-z](Id|ID)$|^Unnamed: 0$")
_LOCAL_DATE = re.compile(r"\d\d?([/.-])\d\d?\1(\d\d){1,2}( [\d:]+( ?[AaPp][Mm])?)?")


def kind_of(name: str, filled: list[str], may_be_text: bool, share: float = 1) -> str:
    """The cells may be a random ``share`` of the column's."""
    counts = Counter(filled)
    distinct = list(counts)

    def share_read_by(reader: Callable[[str], object]) -> float:
        return sum(n for cell, n in counts.items() if read.reads(reader, cell)) / len(filled)

    if not distinct:
        return "empty"
    if {cell.lower() for cell in distinct} <= {"true", "false"}:
        return "boolean"
    is_unique = len(distinct) >= max(_FEWEST_IDENTIFIERS, _LEAST_DISTINCT * len(filled))
    if share_read_by(read.as_number) >= _LEAST_READABLE:
        # In a sample, amounts seldom come twice, but serial numbers never do.
        run = len(filled) / share if len(distinct) == len(filled) else len(distinct)
        return "identifier" if is_unique and _are_serial(name, distinct, run) else "number"
    if share_read_by(read.as_date) >= _LEAST_READABLE:
        return "date"

    sample = distinct[:: -(-len(distinct) // _SAMPLE)]
    if np.mean([bool(_LOCAL_DATE.fullmatch(cell)) for cell in sample]) >= _LEAST_READABLE:
        warn(
            f"Column {name!r} seems to hold dates such as {distinct[0]!r}, whose order of day and "
            "month differs by country, so it is not read as dates. Convert it first, as with "
            "pandas.to_datetime(column, dayfirst=True)."
        )
    if _are_codes(sample):
        return "identifier" if is_unique else "category"
    # A category is short, and comes again and again, however it is typed.
    rows_in_a_level = len(filled) / len({cell.casefold() for cell in distinct})
    longest_category = _TOKENS_IN_A_TEXT * (2 if rows_in_a_level >= _ROWS_IN_A_LEVEL else 1)
    is_text = rows_in_a_level < 2 or tokenize(sample).lengths.mean() >= longest_category
    return "text" if may_be_text and is_text else "category"


def _are_serial(name: str, cells: list[str], n_rows: float) -> bool:
    """Whether distinct numbers just count the rows, which in sorted data gives labels away."""
    values = np.array([read.as_number(cell) for cell in cells if read.is_number(cell)])
    if not np.all(np.isfinite(values) & (values == np.floor(values))):
        return False
    # A training split holds most of a run of serial numbers, but not all.
    return bool(np.ptp(values) < 3 * n_rows or _ID_NAME.search(name))


def _are_codes(cells: list[str]) -> bool:
    """Whether cells have no spaces, and a quarter of their characters are digits."""
    joined = "".join(cells)
    return (
        joined.isascii() and " " not in joined and 4 * sum(map(str.isdigit, joined)) >= len(joined)
    )
