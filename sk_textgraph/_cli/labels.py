"""From the cells of the label columns to classes or tags."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import pandas as pd

from sk_textgraph._cli.console import Mistake, say
from sk_textgraph._cli.source import Source, as_text
from sk_textgraph._text.tables.cells import spelled

_MARKS = {
    **dict.fromkeys(["1", "1.0", "x", "y", "yes", "true", "✓"], True),
    **dict.fromkeys(["", "0", "0.0", "-", "n", "no", "false"], False),
}
_LIKELY_SEPARATOR = re.compile(r"<->|[,;|\n]")
_N_SHOWN = 5


def read_labels(
    source: Source, columns: Sequence[str], separators: Sequence[str], model: Any = None
) -> tuple[pd.DataFrame, list[Any]]:
    """Return the rows that have labels, less those columns, and a label or a set of tags for each.

    A model's classes keep their spelling and their type.
    """
    advice = "Name the labels' column with --label."
    columns = [source.column(name, advice) for name in columns]
    frame = source.frame()
    cells = frame[columns[0]]
    known = [] if model is None else model.classes_.tolist()
    has_tags = bool(separators) or len(columns) > 1 or hasattr(model, "thresholds_")
    has_lists = any(isinstance(cell, list) for cell in cells)
    if has_tags or has_lists:
        if len(columns) > 1 and not separators:
            rows = _marked_tags(source, frame[columns])
        else:
            rows = [_split(row, separators) for row in frame[columns].to_numpy()]
        names = choose_spellings(Counter(chain.from_iterable(rows)), known)
        y: list[Any] = [{names[tag] for tag in row} for row in rows]
        for number in frame.index[[not tags for tags in y]]:
            source.note("Rows kept as having no tag", number)
    else:
        labels = cells.map(as_label)
        for number in frame.index[labels == ""]:
            source.note("Rows with no label skipped", number)
        frame, labels = frame[labels != ""], labels[labels != ""]
        names = choose_spellings(Counter(labels), known)
        y = [names[label] for label in labels]
    source.announce()
    if not names:
        raise Mistake(f"No row of {source.name} has a label in {columns}. {advice}")
    frame = frame.drop(columns=columns)
    needs_separator = hasattr(model, "thresholds_") and not (separators or columns[1:] or has_lists)
    _check_joined_tags(set(names.values()) - set(known), needs_separator)
    if model is not None and (new := sorted(set(names.values()) - set(known))):
        say(f"Labels that the model has not met: {len(new):,}, as {new[:_N_SHOWN]!r:.200}.")
    if model is None and not isinstance(y[0], set):
        _warn_of_lone_labels(source, frame, y)
        _warn_of_tag_columns(frame, names)
    return frame, y


def as_label(cell: Any) -> str:
    """Return a label with no stray spaces, and alike for 3, 3.0 and "3"."""
    return unicodedata.normalize("NFC", spelled(cell))


def choose_spellings(counts: Mapping[str, int], known: Iterable[Any] = ()) -> dict[str, Any]:
    """Map each spelling to the known label that it stands for, or else to its commonest form."""
    exact = {as_label(label): label for label in known}
    chosen = {_loosely(spelling): label for spelling, label in exact.items()}
    commonest_first = sorted(counts, key=lambda spelling: (-counts[spelling], spelling))
    names = {
        spelling: exact.get(spelling, chosen.setdefault(_loosely(spelling), spelling))
        for spelling in commonest_first
    }
    variants = defaultdict(list)
    for spelling, label in names.items():
        if spelling != as_label(label):
            variants[label].append(spelling)
    for label, spellings in variants.items():
        say(f"Read {', '.join(map(repr, spellings))} as {label!r}.")
    return names


def _loosely(spelling: str) -> str:
    """pandas writes 3 as 3.0 in a column that has a gap."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", spelling.casefold())


def _split(cells: Iterable[Any], separators: Sequence[str]) -> list[str]:
    # The longest first, so that "||" is not taken for "|" twice.
    pattern = "|".join(map(re.escape, sorted(separators, key=len, reverse=True)))
    parts = []
    for cell in cells:
        if isinstance(cell, list):
            parts += cell
        else:
            parts += re.split(pattern, cell) if pattern and isinstance(cell, str) else [cell]
    return list(filter(None, map(as_label, parts)))


def _as_mark(cell: Any) -> bool | None:
    return _MARKS.get(as_text(cell).strip().lower())


def _marked_tags(source: Source, frame: pd.DataFrame) -> list[list[str]]:
    rows = []
    for number, *cells in frame.itertuples(name=None):
        marks = list(map(_as_mark, cells))
        if None in marks:
            place = marks.index(None)
            raise Mistake(
                f"Column {frame.columns[place]!r} holds {cells[place]!r:.40} in "
                f"{source.content.unit} {number}, but a tag's column takes 1, x, yes or true, and "
                "0, no, false or nothing. If the cells name tags, pass --tags ','. For a row of "
                "totals, pass --skip-last 1."
            )
        rows.append([name for name, mark in zip(frame.columns, marks, strict=True) if mark])
    return rows


def _check_joined_tags(labels: set[str], is_fatal: bool) -> None:
    """Against a model of tags, unsplit cells would give scores that are wrong but look real."""
    for label in sorted(labels):
        if found := _LIKELY_SEPARATOR.search(label):
            message = f"{label!r:.80} is read as one label. To split it, pass --tags {found[0]!r}."
            if is_fatal:
                raise Mistake(message)
            say(f"Warning: {message}")
            return


def _warn_of_lone_labels(source: Source, frame: pd.DataFrame, y: list[str]) -> None:
    counts = Counter(y)
    lone = [
        f"{label!r:.40} ({source.content.unit} {number})"
        for number, label in zip(frame.index, y, strict=True)
        if counts[label] == 1
    ]
    if len(lone) > max(_N_SHOWN, len(y) / 2):
        say(f"Warning: {len(lone):,} of {len(y):,} labels occur only once. Check --label.")
    elif lone:
        advice = " If the last row is a total, pass --skip-last 1." * (counts[y[-1]] == 1)
        say(f"Labels with only one row: {len(lone):,}, as {', '.join(lone[-_N_SHOWN:])}.{advice}")


def _warn_of_tag_columns(frame: pd.DataFrame, labels: Iterable[str]) -> None:
    if None in map(_as_mark, labels):
        return
    if others := [name for name in frame if set(map(_as_mark, frame[name])) == {True, False}]:
        say(
            f"Warning: the columns {others!r:.200} hold yes or no, as the label does. If they are "
            "tags too, name each with --label, or the model will learn one tag from the others."
        )
