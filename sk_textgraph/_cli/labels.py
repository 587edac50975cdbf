"""From the cells of the label columns to classes or tags."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import pandas as pd

from sk_textgraph._cli.console import Mistake, say
from sk_textgraph._cli.source import Source, as_text, find_column
from sk_textgraph._text.tables.cells import spelled

_MARKS = {
    **dict.fromkeys(["1", "1.0", "x", "y", "yes", "true", "✓"], True),
    **dict.fromkeys(["", "0", "0.0", "-", "n", "no", "false"], False),
}
_LIKELY_SEPARATOR = re.compile(r"<->|[,;|\n]")
_N_SHOWN = 5


class Examples(NamedTuple):
    """Rows without their label columns. The index cites each row's place in its file."""

    labelled: pd.DataFrame
    y: list[Any]  # a label or a set of tags for each of those
    unlabelled: pd.DataFrame


def read_labels(
    files: Sequence[tuple[Source, pd.DataFrame]],
    columns: Sequence[str],
    separators: Sequence[str],
    model: Any = None,
    *,
    classes: Collection[str] = (),
    keeps_unlabelled: bool = False,
) -> Examples:
    """Return the rows of all the files, under the first file's names for their columns.

    ``classes``, or a model's, keep their spelling and their type. With ``keeps_unlabelled``, rows
    with no label are returned too, and only a sheet from ``select`` has to have the labels' column.
    """
    advice = "Name the labels' column with --label."
    cells = []
    for source, frame in files:
        is_unlabelled = keeps_unlabelled and not (source.suggestions or has_labels(source, columns))
        cells.append(frame[[] if is_unlabelled else [source.column(c, advice) for c in columns]])
    has_lists = any(isinstance(cell, list) for each in cells for cell in each.to_numpy().flat)
    is_split = bool(separators) or len(columns) > 1 or has_lists
    has_tags = is_split or hasattr(model, "thresholds_")

    rows: list[list[str] | None] = []
    for (source, _), each in zip(files, cells, strict=True):
        rows += _read_rows(source, each, separators, has_tags, keeps_unlabelled)
    frame = _stack(files, [list(each.columns) for each in cells])
    is_labelled = pd.Series([row is not None for row in rows]).to_numpy()
    labelled = [row for row in rows if row is not None]
    known = list(classes) if model is None else model.classes_.tolist()
    names = choose_spellings(Counter(chain.from_iterable(labelled)), known)
    y = [{names[tag] for tag in row} if has_tags else names[row[0]] for row in labelled]
    for source, _ in files:
        source.announce()
    if not names and not classes:
        where = " or ".join(source.name for source, _ in files)
        raise Mistake(f"No row of {where} has a label in {list(columns)}. {advice}")

    examples = Examples(frame[is_labelled], y, frame[~is_labelled & keeps_unlabelled])
    _check_joined_tags(set(names.values()) - set(known), is_fatal=has_tags and not is_split)
    if known and (new := sorted(set(names.values()) - set(known))):
        whose = "that have no keywords" if model is None else "that the model has not met"
        say(f"Labels {whose}: {len(new):,}, as {new[:_N_SHOWN]!r:.200}.")
    if model is None and y and not has_tags:
        _warn_of_lone_labels(files[-1][0], examples, known)
        _warn_of_tag_columns(examples.labelled, names)
    return examples


def has_labels(source: Source, columns: Sequence[str]) -> bool:
    return any(find_column(name, source.names) for name in columns)


def _read_rows(
    source: Source,
    cells: pd.DataFrame,
    separators: Sequence[str],
    has_tags: bool,
    keeps_unlabelled: bool,
) -> list[list[str] | None]:
    """Return each row's labels, or None if nobody has labelled it."""
    if cells.columns.empty:
        say(f"{source.name} has no column of labels, so its rows are unlabelled texts.")
        return [None] * len(cells)
    if len(cells.columns) > 1 and not separators:
        found = _marked_tags(source, cells)
    else:
        found = [_split(row, separators) for row in cells.to_numpy()]
    rows: list[list[str] | None] = []
    for number, labels, row in zip(cells.index, found, cells.to_numpy(), strict=True):
        # In a sheet to fill in, an empty cell has not been reached. A lone separator says "no tag".
        is_unreached = source.suggestions and not any(as_text(cell).strip() for cell in row)
        is_labelled = bool(labels) or (has_tags and not is_unreached)
        if not is_labelled:
            fate = "kept as unlabelled texts" if keeps_unlabelled else "skipped"
            source.note(f"Rows with no label {fate}", number)
        elif not labels:
            source.note("Rows kept as having no tag", number)
        rows.append(labels if is_labelled else None)
    return rows


def _stack(files: Sequence[tuple[Source, pd.DataFrame]], labels: list[list[str]]) -> pd.DataFrame:
    """Return all the rows in the first file's columns, less its labels and its suggestions."""
    first, _ = files[0]
    names = [name for name in first.names if name not in (*labels[0], first.suggestions)]
    parts = []
    for (source, frame), of_labels in zip(files, labels, strict=True):
        theirs = [find_column(name, source.names) for name in names]
        if extra := [n for n in source.names if n not in (*theirs, *of_labels, source.suggestions)]:
            say(f"Ignoring the columns {extra!r:.200} of {source.name}, which {first.name} lacks.")
        cells = {n: frame[their] for n, their in zip(names, theirs, strict=True) if their}
        part = pd.DataFrame(cells, frame.index, names, dtype=object)
        if len(files) > 1:
            part.index = [f"{number} of {source.name}" for number in frame.index]
        parts.append(part)
    return pd.concat(parts)


def as_label(cell: Any) -> str:
    """Return a label with no stray spaces, and alike for 3, 3.0 and "3"."""
    return unicodedata.normalize("NFC", spelled(cell))


def choose_spellings(counts: Mapping[str, int], known: Iterable[Any] = ()) -> dict[str, Any]:
    """Map each spelling to the known label that it stands for, or else to its commonest form."""
    exact = {as_label(label): label for label in known}
    chosen = {_fold_label(spelling): label for spelling, label in exact.items()}
    commonest_first = sorted(counts, key=lambda spelling: (-counts[spelling], spelling))
    names = {
        spelling: exact.get(spelling, chosen.setdefault(_fold_label(spelling), spelling))
        for spelling in commonest_first
    }
    variants = defaultdict(list)
    for spelling, label in names.items():
        if spelling != as_label(label):
            variants[label].append(spelling)
    for label, spellings in variants.items():
        say(f"Read {', '.join(map(repr, spellings))} as {label!r}.")
    return names


def _fold_label(spelling: str) -> str:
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


def _warn_of_lone_labels(source: Source, examples: Examples, known: list[Any]) -> None:
    y = examples.y
    counts = Counter([*y, *known])
    lone = [
        f"{label!r:.40} ({source.content.unit} {number})"
        for number, label in zip(examples.labelled.index, y, strict=True)
        if counts[label] == 1
    ]
    if len(lone) > max(_N_SHOWN, len(y) / 2):
        say(f"Warning: {len(lone):,} of {len(y):,} labels occur only once. Check --label.")
    elif lone:
        may_be_total = counts[y[-1]] == 1 and not source.suggestions
        advice = " If the last row is a total, pass --skip-last 1." * may_be_total
        say(f"Labels with only one row: {len(lone):,}, as {', '.join(lone[-_N_SHOWN:])}.{advice}")


def _warn_of_tag_columns(frame: pd.DataFrame, labels: Iterable[str]) -> None:
    if None in map(_as_mark, labels):
        return
    if others := [name for name in frame if set(map(_as_mark, frame[name])) == {True, False}]:
        say(
            f"Warning: the columns {others!r:.200} hold yes or no, as the label does. If they are "
            "tags too, name each with --label, or the model will learn one tag from the others."
        )
