"""Numbers and users' names as they are shown to a reader."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

SCORE_TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "micro_f1": "Micro F1",
}
_ISOLATES = "\u2068\u2069"  # what lies between them keeps its own direction
_LONGEST_NAME = 60
_N_LISTED = 5
# Controls steer a terminal, overrides reverse what follows, and UTF-8 has no lone surrogates.
_HARMFUL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return a text with its control characters spelled out. Tabs and newlines stay."""
    return _HARMFUL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def show_name(name: Any) -> str:
    """Return a label, a word or a column's name on one short line."""
    line = " ".join(printable(str(name)).split()) or repr(name)
    if len(line) > _LONGEST_NAME:
        line = line[: _LONGEST_NAME - 1] + "…"
    # A right-to-left name would drag the numbers and names beside it out of order.
    if any(unicodedata.bidirectional(character) in ("R", "AL") for character in line):
        return line.join(_ISOLATES)
    return line


def quote(name: Any) -> str:
    return f"“{show_name(name)}”"


def list_names(names: Sequence[Any]) -> str:
    """Return the first few names in quotes, and how many more there are."""
    parts = [quote(name) for name in names[:_N_LISTED]]
    if len(names) > _N_LISTED:
        parts.append(f"{len(names) - _N_LISTED:,} more")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 else "es" if noun.endswith("s") else "s")


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def percent_range(low: float | None, high: float | None) -> str:
    return "–" if low is None or high is None else f"{100 * low:.1f} to {high:.1%}"


def points(difference: float | None) -> str:
    return "–" if difference is None else f"{100 * difference:+z.1f}"


def label_noun(data: dict[str, Any]) -> str:
    return "tag" if data["has_tags"] else "class"
