"""A reader for each format. It yields rows with their numbers, as a user would count them."""

import csv
import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from sk_textgraph._cli.console import Mistake, say

Rows = Iterator[tuple[int, list[Any]]]

_SNIFFED_LINES = 500
_LONGEST_CELL = 2**31 - 1  # the csv module's own limit would refuse a long document


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    no_quotes: bool = False
    sheet: str | None = None
    skip: int = 0
    skip_last: int = 0
    columns: str | None = None


@dataclass
class Content:
    """A file's rows, and what a writer needs in order to give them back as they came."""

    rows: Rows
    header: list[str] | None = None  # None if it is the first row
    unit: str = "line"
    delimiter: str | None = None
    is_from_spreadsheet: bool = False
    arrow_types: list[Any] = field(default_factory=list)


@contextmanager
def _open_text(path: Path, options: ReadOptions) -> Iterator[TextIO]:
    encoding = options.encoding or "utf-8-sig"
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield file
    except UnicodeError as error:
        raise _wrong_encoding(path, options) from error


def _wrong_encoding(path: Path, options: ReadOptions) -> Mistake:
    return Mistake(
        f"{path.name} is not {options.encoding or 'UTF-8'} text. Pass --encoding cp1252 for a CSV "
        "file from Windows in western Europe, --encoding utf-16 for Excel's Unicode text, or "
        "--format if it is not text."
    )


def read_csv(path: Path, options: ReadOptions) -> Content:
    with _open_text(path, options) as file:
        sample = "".join(islice(file, options.skip, options.skip + _SNIFFED_LINES))
    if "\0" in sample.partition("\n")[0]:  # UTF-16 with no byte-order mark can pass for UTF-8
        raise _wrong_encoding(path, options)
    delimiter = options.delimiter or _sniff_delimiter(sample)
    with path.open("rb") as raw:
        is_marked = raw.read(3) == "\ufeff".encode()
    return Content(
        _csv_rows(path, options, delimiter),
        delimiter=delimiter,
        is_from_spreadsheet=is_marked or options.encoding not in (None, "utf-8"),
    )


def _sniff_delimiter(sample: str) -> str:
    """DuckDB finds the delimiter, but does not read the rows: it may pass over uneven ones."""
    import duckdb

    offline: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "threads": 1,
    }
    query = (
        "SELECT Delimiter FROM sniff_csv(?, all_varchar=true, header=true, comment='', "
        "ignore_errors=true, max_line_size=20000000)"
    )
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=offline) as database:
        path = Path(folder, "sample.csv")
        lines = filter(None, sample.replace("\r", "\n").split("\n"))
        path.write_text("\n".join(lines) or "empty", "utf-8")
        try:
            return database.execute(query, [str(path)]).fetchall()[0][0]
        except duckdb.Error as error:
            raise Mistake("The file's delimiter is unclear. Pass --delimiter.") from error


def _csv_rows(path: Path, options: ReadOptions, delimiter: str) -> Rows:
    csv.field_size_limit(_LONGEST_CELL)
    n_joined = first_joined = 0
    with _open_text(path, options) as file:
        reader = csv.reader(
            islice(file, options.skip, None),
            delimiter=delimiter,
            quoting=csv.QUOTE_NONE if options.no_quotes else csv.QUOTE_MINIMAL,
            strict=True,
        )
        last = options.skip
        try:
            for row in reader:
                first, last = last + 1, options.skip + reader.line_num
                if last > first:
                    n_joined += last - first
                    first_joined = first_joined or first
                yield first, row
        except csv.Error as error:
            raise Mistake(
                f"Line {last + 1} of {path.name} has a quotation mark that does not enclose a cell "
                f"({error}). If such marks are part of the texts, pass --no-quotes. Otherwise "
                f"check --delimiter, which is {delimiter!r}, and whether the file was cut short."
            ) from error
    # Two stray marks look just like a cell of several lines, and swallow the rows between them.
    if n_joined:
        say(
            f"Read {n_joined:,} line breaks as parts of quoted cells, the first in line "
            f"{first_joined}. If each line is a row, pass --no-quotes."
        )


def read_lines(path: Path, options: ReadOptions) -> Content:
    def rows() -> Rows:
        with _open_text(path, options) as file:
            for number, line in islice(enumerate(file, 1), options.skip, None):
                yield number, [line.rstrip("\r\n")]

    return Content(rows(), ["text"])


def read_jsonl(path: Path, options: ReadOptions) -> Content:
    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, (line,) in read_lines(path, options).rows:
            try:
                record = json.loads(line) if line.strip() else {}
            except json.JSONDecodeError:
                record = None
            if not isinstance(record, dict):
                raise Mistake(
                    f"Line {number} of {path.name} is not a JSON object: {line:.40}. JSON Lines "
                    "has one whole object a line. For another format, pass --format."
                )
            yield number, record

    # A key may first appear in the last line, so the keys take a pass of their own.
    keys = list(dict.fromkeys(chain.from_iterable(record for _, record in records())))
    return Content(((n, list(map(record.get, keys))) for n, record in records()), keys)


def read_excel(path: Path, options: ReadOptions) -> Content:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:  # by its content, since the name may say nothing
            workbook = CalamineWorkbook.from_filelike(file)
        names = workbook.sheet_names
        name = options.sheet or names[0]
        if name not in names:
            raise Mistake(f"--sheet must be one of {names}; got {name!r}.")
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        cells = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise Mistake(f"{path.name} is not a workbook ({error}). Check --format.") from error
    if len(names) > 1 and not options.sheet:
        say(f"Reading the sheet {name!r}. For another of {names}, pass --sheet.")
    # A workbook stores 7 as 7.0.
    rows = ([int(c) if isinstance(c, float) and c.is_integer() else c for c in r] for r in cells)
    numbered = islice(enumerate(rows, 1), options.skip, None)
    return Content(numbered, unit="row", is_from_spreadsheet=True)


def read_parquet(path: Path, options: ReadOptions) -> Content:
    import pyarrow.dataset

    dataset = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    # With no reading ahead, memory holds one row group.
    batches = dataset.to_batches(
        batch_size=10_000, batch_readahead=0, fragment_readahead=0, use_threads=False
    )
    rows = (
        list(row)
        for batch in batches
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
    )
    numbered = islice(enumerate(rows, 1), options.skip, None)
    return Content(numbered, dataset.schema.names, "row", arrow_types=dataset.schema.types)


def read_folder(path: Path, options: ReadOptions) -> Content:
    """Read each file as a text, whose label is the name of the subfolder that it is under."""

    def rows(names: Iterable[Path]) -> Iterator[list[str]]:
        for name in names:
            with _open_text(path / name, options) as file:
                yield [name.as_posix(), file.read(), name.parts[0] if name.parent.name else ""]

    names = sorted(each.relative_to(path) for each in path.rglob("*") if each.is_file())
    visible = (name for name in names if not any(part.startswith(".") for part in name.parts))
    return Content(enumerate(rows(visible), 1), ["file", "text", "label"], "file")


READERS = {
    "csv": read_csv,
    "excel": read_excel,
    "parquet": read_parquet,
    "jsonl": read_jsonl,
    "lines": read_lines,
    "folder": read_folder,
}
_FORMAT_OF_SUFFIX = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
}


def format_of(path: Path) -> str:
    if path.is_dir():
        return "parquet" if any(path.rglob("*.parquet")) else "folder"
    return _FORMAT_OF_SUFFIX.get(path.suffix.lower(), "csv")
