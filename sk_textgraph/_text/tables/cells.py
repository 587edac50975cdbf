"""Reading a cell as a category, a number or a date, whichever type it was stored in."""

import datetime as dt
import math
from typing import Any

import numpy as np
import regex

from sk_textgraph._text.tokenizer import normalize

# pandas reads these as missing and polars does not, so the library must make no difference.
_BLANKS = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"}
_TRUTHS = {"true": "1", "false": "0"}
# An amount as people type it: $1,200.50 or 15%.
_AMOUNT = regex.compile(r"(-?)\p{Sc}? ?((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?) ?[\p{Sc}%]?")


def spelled(cell: Any) -> str:
    """Spell a cell on one line, and alike for 3, 3.0 and "3". A missing cell is empty."""
    if isinstance(cell, str):
        return " ".join(cell.split())
    if type(cell) is int:
        return str(cell)
    if isinstance(cell, float):
        return _spelled_float(cell)
    if isinstance(cell, bytes | list | tuple | set | dict | np.ndarray):
        raise TypeError(f"a {type(cell).__name__} is not a text, a category, a number or a date")
    if is_missing(cell):
        return ""
    if isinstance(cell, dt.timedelta):
        return spelled(cell / dt.timedelta(hours=1))
    return " ".join(str(cell).split())


def _spelled_float(cell: float) -> str:
    if cell.is_integer():
        return str(int(cell))
    if math.isnan(cell):
        return ""
    # A float32's 0.7 would be 0.699999988, and in the bin below.
    return str(np.float32(cell) if float(np.float32(cell)) == cell else cell)


def is_blank(cell: str) -> bool:
    return cell.lower() in _BLANKS


def as_category(cell: str, version: int) -> str:
    """Give one spelling to all the ways of typing a category."""
    cell = _TRUTHS.get(cell.lower(), cell)
    if cell.isdecimal():
        return cell.lstrip("0") or "0"
    if "." in cell and reads(float, cell):
        return spelled(float(cell))
    return " ".join(normalize(cell, True, version).split())


def as_boolean(cell: str) -> bool:
    number = as_number(cell)
    if number not in (0, 1):
        raise ValueError(cell)
    return bool(number)


def as_number(cell: str) -> float:
    if cell.isdecimal():
        return float(cell)
    if amount := _AMOUNT.fullmatch(cell):
        return float(amount[1] + amount[2].replace(",", ""))
    number = float(_TRUTHS.get(cell.lower(), cell))
    if math.isnan(number):
        raise ValueError(cell)
    return number


def as_date(cell: str) -> dt.datetime:
    """Read ISO 8601 alone: 03/04/2024 has two meanings. A time with a zone is taken in UTC."""
    if is_number(cell):
        raise ValueError(cell)
    date = dt.datetime.fromisoformat(cell)
    return date.astimezone(dt.UTC).replace(tzinfo=None) if date.tzinfo else date


def has_zone(cell: str) -> bool:
    return dt.datetime.fromisoformat(cell).tzinfo is not None


def is_number(cell: str) -> bool:
    return reads(as_number, cell)


def reads(read: Any, cell: str) -> bool:
    try:
        read(cell)
    except (ValueError, OverflowError):
        return False
    return True


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN, NaT or pandas' NA, the last three of which equal nothing."""
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_ | np.ndarray) and np.all(same))
