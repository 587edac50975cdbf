"""Reading a cell as a category, a number, a date or a time, whichever type it was stored in.

A reader returns None for a cell that it cannot read. Its ``form`` is the column's convention: a
decimal mark, or an order of day, month and year. The empty form takes only ISO 8601 and amounts
such as $1,200.50, and saved models depend on exactly that.
"""

import datetime as dt
import math
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import regex

from sk_textgraph._text.tokenizer import normalize

# pandas reads these as missing and polars does not, so the library must make no difference.
_BLANKS = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"}
_TRUTHS = {"true": "1", "false": "0"}
_ANSWERS = {"yes": "1", "y": "1", "t": "1", "no": "0", "n": "0", "f": "0"}

_CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|(?:Rs|Rp|RM|[Kk]r|Fr|zł)\.?|(?i:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK"
    r"|NOK|DKK|PLN|CZK|HUF|RUB|BRL|MXN|ZAR|SGD|HKD|KRW|AED)"
)
_AMOUNT = (
    r"(?P<sign>(?:[-−–+(~<> ]|{currency}|[A-Z]{{3}} |R ){{0,6}})(?=[{mark}]?\d)"
    r"(?P<whole>\d*|[1-9]\d?\d?(?:[{group} '’]\d\d\d)+|[1-9]\d?(?:{group}\d\d)+{group}\d\d\d)"
    r"(?:[{mark}](?:(?P<fraction>\d+)|-))?(?P<power>[eE][+-]?\d+|(?: ?[kKM]|B| ?bn)\b)?"
    r"(?:[) ]*(?P<unit>[\p{{L}}°/″\"][\p{{L}}²³°/. ]{{0,15}}?(?:(?<=m)[23])?))??"
    r"(?P<end>(?:[-+) %]|{currency}){{0,4}})"
)
_AMOUNTS = {
    "": regex.compile(
        r"(?P<sign>-?)\p{Sc}? ?(?P<whole>\d{1,3}(?:,\d{3})+|\d+)(?:\.(?P<fraction>\d+))?"
        r" ?[\p{Sc}%]?(?P<power>)(?P<unit>)(?P<end>)"
    ),
    ".": regex.compile(_AMOUNT.format(currency=_CURRENCY, mark=".", group=",")),
    ",": regex.compile(_AMOUNT.format(currency=_CURRENCY, mark=",", group=r"\.")),
}
_POWERS = {"k": "e3", "K": "e3", "M": "e6", "B": "e9", "bn": "e9"}
# Units that one column may mix.
_SCALES: list[dict[str, float]] = [
    {"mg": 0.001, "g": 1, "kg": 1000, "t": 1e6, "oz": 28.3495, "lb": 453.592},
    {"mm": 0.001, "cm": 0.01, "m": 1, "km": 1000, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hr": 3600, "hour": 3600},
    {"second": 1, "minute": 60, "min": 60, "hour": 3600, "h": 3600, "day": 86400, "d": 86400},
    {"day": 1, "week": 7, "month": 30.4375, "year": 365.25},
    {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {"ml": 1, "cl": 10, "l": 1000},
]

_CLOCK = regex.compile(
    r"(?<!\d)(?P<hour>\d\d?)(?:[:h](?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,]\d+)?)?"
    r"|(?= ?[ap]\.?m))(?: ?(?P<half>[ap])\.?m\b\.?)?(?: ?(?P<utc>z|utc|gmt)\b)?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: (?-i:(?!OCT)[A-Z]{2,3}T))?",
    regex.IGNORECASE,
)
# In English, German, French and Spanish. Three letters or more stand for a name.
_MONTH_NAMES = (
    "january janvier enero,february février febrero,march märz mrz mars marzo,april avril abril,"
    "may mai mayo,june juni juin junio,july juli juillet julio,august août agosto,september "
    "septembre septiembre,october oktober octobre octubre,november novembre noviembre,december "
    "dezember décembre diciembre"
)
_MONTHS = {
    name[:length]: str(month)
    for month, names in enumerate(_MONTH_NAMES.split(","), 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
_BESIDE_A_DATE = regex.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)\w*|st|nd|rd|th|at|of|de|t|utc|uhr")
_FIELDS = regex.compile(r"\d+|[^\d ,./:年月日-]+")
_LONGEST_DATE = 60  # characters

# Hashes, random keys and serial numbers.
_SERIAL = regex.compile(r"\b[\da-f]{8}[\da-f-]*\b|\b[\dA-F-]{16,}\b|\b(?=\w*\d\p{L})\w{4,}|\d{4,}")
_PARTS = regex.compile(r"[^\W_]+")


def spelled(cell: Any) -> str:
    """Spell a cell on one line, and alike for 3, 3.0 and "3". A missing cell is empty."""
    if isinstance(cell, str):
        return " ".join(cell.split())
    if isinstance(cell, float):
        if cell.is_integer():
            return str(int(cell))
        if math.frexp(cell)[0] * 2**24 % 1 > 0:  # more bits than a float32 has
            return str(cell)
        # A float32's 0.7 would be 0.699999988, and in the bin below.
        return "" if math.isnan(cell) else str(np.float32(cell))
    if type(cell) is int:
        return str(cell)
    if isinstance(cell, bytes | list | tuple | set | dict | np.ndarray):
        raise TypeError(f"a {type(cell).__name__} is not a text, a category, a number or a date")
    if is_missing(cell):
        return ""
    if isinstance(cell, dt.timedelta):
        return spelled(cell / dt.timedelta(hours=1))
    return " ".join(str(cell).split())


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN, NaT or pandas' NA, the last three of which equal nothing."""
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_ | np.ndarray) and np.all(same))


def is_blank(cell: str) -> bool:
    return cell.lower() in _BLANKS


def as_category(cell: str, version: int) -> str:
    """Give one spelling to all the ways of typing a category."""
    cell = _TRUTHS.get(cell.lower(), cell)
    if cell.isdecimal():
        return cell.lstrip("0") or "0"
    if "." in cell:
        with suppress(ValueError):
            return spelled(float(cell))
    return " ".join(normalize(cell, True, version).split())


def parts_of(code: str) -> list[str]:
    """Return what a code or an address may share with others, such as a host or a prefix."""
    return list(dict.fromkeys(_PARTS.findall(_SERIAL.sub(" ", code).lower())))


def as_boolean(cell: str, form: str = "") -> bool | None:
    number = as_number(_ANSWERS.get(cell.lower(), cell) if form else cell)
    return bool(number) if number in (0, 1) else None


def as_number(cell: str, form: str = "", measure: str = "") -> float | None:
    """Return an amount in the unit ``measure``. A cell that names no unit is in it already."""
    if form != ",":
        with suppress(ValueError):
            number = float(_TRUTHS.get(cell.lower(), cell))
            return None if math.isnan(number) else number
    if not (amount := _AMOUNTS[form].fullmatch(cell)):
        return None
    whole = "".join(filter(str.isdecimal, amount["whole"]))
    power = (amount["power"] or "").strip()
    number = float(f"{whole}.{amount['fraction'] or 0}{_POWERS.get(power, power)}")
    if "-" in amount["end"] or set(amount["sign"]) & set("-−–("):
        number = -number
    unit = _singular(amount["unit"])
    if unit in ("", measure):
        return number
    scale = next((scale for scale in _SCALES if unit in scale and measure in scale), None)
    return None if scale is None else round(number * scale[unit] / scale[measure], 9)


def as_numbers(cells: Collection[str], form: str, measure: str) -> list[float | None]:
    with suppress(ValueError):  # most columns hold plain numbers alone
        numbers = list(map(float, cells))
        if form != "," and not math.isnan(sum(numbers)):
            return list(numbers)
    return [as_number(cell, form, measure) for cell in cells]


def unit_of(cell: str) -> str:
    amount = _AMOUNTS["."].fullmatch(cell) or _AMOUNTS[","].fullmatch(cell)
    return _singular(amount["unit"]) if amount else ""


def _singular(unit: str | None) -> str:
    unit = (unit or "").lower().strip(". ")
    return unit.removesuffix("s") if len(unit) > 2 else unit


def as_time(cell: str, form: str = "") -> int | None:
    """Return the seconds since midnight, on the writer's own clock."""
    clock = _CLOCK.fullmatch(cell)
    return _seconds(clock) if clock else None


def _seconds(clock: regex.Match[str]) -> int:
    hour, minute, second = (int(part or 0) for part in clock.group("hour", "minute", "second"))
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] in "pP")
    return 3600 * hour + 60 * minute + second


def as_date(cell: str, form: str = "") -> dt.datetime | None:
    """Return a date and its time, in UTC if it has a zone."""
    if not form and as_number(cell) is not None:
        return None
    with suppress(ValueError, OverflowError):
        try:
            date = dt.datetime.fromisoformat(cell)
        except ValueError:
            if not form or len(cell) > _LONGEST_DATE:
                raise
            date = _local_date(cell, form)
        return date.astimezone(dt.UTC) if date.tzinfo else date
    return None


def _local_date(cell: str, order: str) -> dt.datetime:
    """Not dateutil's parser, which swaps day and month unasked, and dates '74 by today's year."""
    clock = _CLOCK.search(cell)
    day = f"{cell[: clock.start()]} {cell[clock.end() :]}" if clock else cell
    fields = [each for each in _FIELDS.findall(day.lower()) if not _BESIDE_A_DATE.fullmatch(each)]
    is_year = [len(each) == 4 and each[:2] in ("18", "19", "20", "21") for each in fields]
    if len(fields) == 2 and any(is_year):
        order = "ym" if is_year[0] else "my"
    elif len(fields) != 3:
        raise ValueError(cell)
    elif is_year[0]:
        order = "ymd"
    elif fields[0] in _MONTHS:
        order = "mdy"
    elif fields[1] in _MONTHS and (order != "ymd" or is_year[2]):
        order = "dmy"
    named = dict(zip(order, fields, strict=True))
    if len(named["y"]) != 2 and not is_year[order.index("y")]:
        raise ValueError(cell)
    year = int(named["y"])
    if year < 100:
        year += 2000 if year < 69 else 1900  # as POSIX has it
    date = dt.datetime(year, int(_MONTHS.get(named["m"], named["m"])), int(named.get("d", 1)))
    if not clock:
        return date
    if clock["utc"] or clock["sign"]:
        offset = dt.timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
        date = date.replace(tzinfo=dt.timezone(-offset if clock["sign"] == "-" else offset))
    return date + dt.timedelta(seconds=_seconds(clock))
