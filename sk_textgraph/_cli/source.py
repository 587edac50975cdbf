"""An input of any format, as named columns and even rows. It says which rows it leaves out."""

import re
import shutil
import tempfile
import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import click
import pandas as pd

from sk_textgraph._cli.console import Mistake, say
from sk_textgraph._cli.formats import READERS, ReadOptions, Rows, format_of

SUGGESTED = "suggested_label"  # the column that marks a sheet from ``select``

_N_CITED = 5  # rows, in a notice
_DEFUSED = re.compile(r"^'(?=[=+\-@\t\r])")


def as_text(cell: Any) -> str:
    return "" if cell is None or cell != cell else str(cell)


def _fold_column_name(name: Any) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def find_column(name: Any, names: Sequence[str]) -> str | None:
    """Return the one column of that name, whatever its letter case and spaces."""
    alike = [each for each in names if each == name]
    alike = alike or [each for each in names if _fold_column_name(each) == _fold_column_name(name)]
    return alike[0] if len(alike) == 1 else None


class Source:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.name = path.name or str(path)
        self.format = options.format or format_of(path)
        self.content = READERS[self.format](path, options)
        self.counts: Counter[str] = Counter()  # of the rows that each notice is about
        self._cited: dict[str, list[int]] = defaultdict(list)
        self.is_among_others = False  # if so, a notice names the file
        rows = self.content.rows
        # In Parquet, a row of empty cells is a record, and not a gap that someone left.
        self._rows = rows if self.format == "parquet" else self._filled(rows)
        if options.skip_last:
            self._rows = _without_last(self._rows, options.skip_last)
        self._header_number = 0
        if options.columns:
            self.header = options.columns.split(",")
        elif self.content.header is not None:
            self.header = self.content.header
        else:
            self._header_number, cells = next(self._rows, (0, []))
            self.header = [as_text(cell).lstrip("\ufeff") for cell in cells]
        if not self.header:
            raise Mistake(f"{self.name} is empty.")
        self.suggestions = find_column(SUGGESTED, _distinct_names(self.header))
        if self.suggestions and self.format == "csv":
            # The sheet's texts must match the file that they were chosen from.
            self.header = _without_apostrophes(self.header)
            self._rows = ((number, _without_apostrophes(row)) for number, row in self._rows)
        self.names = _distinct_names(self.header)

    def column(self, name: Any, advice: str = "") -> str:
        """Return the file's own name for a column, or say why the file may seem to lack it."""
        found = find_column(name, self.names)
        if found is not None:
            return found
        raise Mistake(
            f"{self.name} has no column {name!r}. Its columns are {self.names!r:.300}. {advice} "
            + self.header_advice()
        )

    def batches(self, size: int) -> Iterator[tuple[list[int], dict[str, Sequence[Any]]]]:
        """Yield so many rows at a time: their numbers, and each column's cells."""
        rows = self._even_rows()
        while batch := dict(islice(rows, size)):
            columns = zip(*batch.values(), strict=True)
            yield list(batch), dict(zip(self.names, columns, strict=True))

    def frame(self) -> pd.DataFrame:
        """Return all the rows, with their numbers as the index."""
        rows = dict(self._even_rows())
        if not rows:
            raise Mistake(f"{self.name} has no rows below its header.")
        return pd.DataFrame(list(rows.values()), list(rows), self.names, dtype=object)

    def note(self, notice: str, number: int) -> None:
        self.counts[notice] += 1
        if self.counts[notice] <= _N_CITED:
            self._cited[notice].append(number)

    def announce(self) -> None:
        where = f" of {self.name}" * self.is_among_others
        for notice, count in self.counts.items():
            numbers = ", ".join(map(str, self._cited[notice])) + ", ..." * (count > _N_CITED)
            unit = self.content.unit + "s" * (count > 1)
            say(f"{notice}: {count:,} ({unit} {numbers}{where}).")

    def _filled(self, rows: Rows) -> Rows:
        for number, row in rows:
            # The first cell settles most rows quickly.
            first = row[0] if row else None
            if (type(first) is str and first.strip()) or any(as_text(cell).strip() for cell in row):
                yield number, row
            else:
                self.note("Blank rows skipped", number)

    def _even_rows(self) -> Rows:
        width = len(self.header)
        for number, row in self._rows:
            if len(row) < width:
                self.note("Short rows filled with empty cells", number)
                row = row + [""] * (width - len(row))
            elif len(row) > width:
                if any(as_text(cell).strip() for cell in row[width:]):
                    raise Mistake(
                        f"{self.content.unit.title()} {number} of {self.name} has {len(row)} "
                        f"cells, but the header has {width}. A cell that holds the delimiter needs "
                        f"quotation marks. {self.header_advice()}"
                    )
                row = row[:width]
            if self._header_number and width > 1 and row == self.header:
                self.note("Repeats of the header skipped", number)
            else:
                yield number, row

    def header_advice(self) -> str:
        if not self._header_number:
            return ""
        advice = (
            f"If a title stands above the header, pass --skip {self._header_number} or more. If "
            "there is no header, name the columns with --columns."
        )
        if self.format == "excel":
            advice += " If the rows are on another sheet, pass --sheet."
        if self.format == "csv":
            advice += (
                f" If the delimiter is not {self.content.delimiter!r}, pass --delimiter. For one "
                "text a line, pass --format lines."
            )
        return advice


def _distinct_names(header: list[str]) -> list[str]:
    names: list[str] = []
    for place, cell in enumerate(header, 1):
        name = " ".join(cell.split()) or f"column {place}"
        while name in names:
            name += f" ({place})"
        names.append(name)
    return names


def _without_apostrophes(cells: list[str]) -> list[str]:
    return [_DEFUSED.sub("", cell) for cell in cells]


def _without_last(rows: Rows, count: int) -> Rows:
    waiting = deque(islice(rows, count))
    for row in rows:
        waiting.append(row)
        yield waiting.popleft()


@contextmanager
def open_source(name: str, options: ReadOptions) -> Iterator[Source]:
    """Open a file, a folder, or standard input if the name is a dash."""
    path = Path(name)
    with ExitStack() as stack:
        if name == "-" or not (path.is_file() or path.is_dir()):
            # A pipe can be read only once, and the readers look at a file before they read it.
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            path = Path(folder, "standard input" if name == "-" else path.name)
            with click.open_file(name, "rb") as pipe, path.open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
        source = Source(path, options)
        # A reader that is left midway still holds its file.
        stack.callback(getattr(source.content.rows, "close", lambda: None))
        yield source


def read_files(names: Sequence[str], options: ReadOptions) -> list[tuple[Source, pd.DataFrame]]:
    """Return each file with all its rows. The options describe the first file alone.

    The others are sheets from ``select``, whose layout does not follow that of their source.
    """
    with open_source(names[0], options) as source:
        files = [(source, source.frame())]
    for name in names[1:]:
        try:
            with open_source(name, ReadOptions()) as source:
                files.append((source, source.frame()))
        except Mistake as error:
            if " --" not in error.message:
                raise
            raise Mistake(
                f"{error.message} But such options apply only to the first file, so save {name} as "
                "a workbook or as CSV in UTF-8, with its header in the first row."
            ) from error
    for source, _ in files:
        source.is_among_others = len(files) > 1
    return files
