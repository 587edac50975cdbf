"""Files that appear whole or not at all, and a writer of rows for each format."""

import datetime as dt
import io
import json
import math
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Self

from sk_textgraph._cli.console import Mistake, say
from sk_textgraph._cli.source import Source

Batches = Iterable[list[Sequence[Any]]]  # each is a list of columns

_FORMULA_STARTS = frozenset("=+-@\t\r")
_HARMLESS = re.compile(r"[+-][\d.,]*(?:[eE][+-]?\d+)? ?[%€$£]?")  # a number, or a lone sign
_EXACT_IN_EXCEL = 10**15


@dataclass(frozen=True)
class OutputLayout:
    """The columns to write, and how a CSV file should look."""

    header: list[str]
    keys: list[str]  # the header, for formats in which no two columns can share a name
    arrow_types: list[Any]  # None for a column that is written as text
    delimiter: str = ","
    has_byte_order_mark: bool = False
    keep_formulas: bool = False

    @classmethod
    def of(
        cls,
        source: Source,
        kept: Sequence[str],
        added: dict[str, Any],
        suffix: str,
        is_file: bool,
        keep_formulas: bool,
    ) -> Self:
        """Lay out some of a source's columns as they came, and then new ones of these types."""
        places = [source.names.index(name) for name in kept]
        header = [source.header[place] for place in places]
        types = source.content.arrow_types or [None] * len(source.names)
        return cls(
            header=[*header, *added],
            keys=[*(header if len(set(header)) == len(header) else kept), *added],
            arrow_types=[*(types[place] for place in places), *added.values()],
            delimiter=output_delimiter(source, suffix),
            # Without the mark, Excel takes UTF-8 for the local code page.
            has_byte_order_mark=source.content.is_from_spreadsheet and is_file,
            keep_formulas=keep_formulas,
        )


def output_suffix(output: str, as_json: bool) -> str:
    suffix = ".jsonl" if as_json else ".csv"
    if output == "-":
        return suffix
    suffix = Path(output).suffix.lower() or suffix
    allowed = [".jsonl"] if as_json else list(WRITERS)
    if suffix not in allowed:
        raise Mistake(f"--output must end in {' or '.join(allowed)}; got {output}.")
    return suffix


def output_delimiter(source: Source, suffix: str) -> str:
    """A spreadsheet that saves semicolons expects them back."""
    if suffix == ".csv" and source.content.delimiter == ";":
        return ";"
    return "\t" if suffix == ".tsv" else ","


def refuse_overwriting(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse an output that is also an input, or another output."""
    taken = [Path(name) for name in inputs if name and name != "-"]
    for path in (Path(name) for name in outputs if name and name != "-"):
        if any(_is_same(path, other) for other in taken):
            raise Mistake(f"Writing {path} would overwrite a file in use. Choose another name.")
        taken.append(path)


def _is_same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    return one.resolve() == other.resolve()


@contextmanager
def whole_file(name: str) -> Iterator[BinaryIO]:
    """Yield a draft that takes the name only if the block ends well. A dash is standard output."""
    if name == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if Path(name).exists() and not Path(name).is_file():  # a device or a pipe is not to be replaced
        with open(name, "wb") as file:
            yield file
        return
    path = Path(name).resolve()
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.strerror and error.filename in (None, str(draft)):
            raise Mistake(f"{name} was not written: {error.strerror}.") from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def _flatten(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)


def _as_texts(cells: Sequence[Any]) -> Sequence[str]:
    kinds = set(map(type, cells))
    if kinds == {str}:
        return cells
    return list(map(str if kinds <= {bool, int, float} else _flatten, cells))


def _find_formulas(texts: Sequence[str]) -> list[int]:
    if _FORMULA_STARTS.isdisjoint([text[:1] for text in texts]):
        return []
    return [
        row
        for row, text in enumerate(texts)
        if text[:1] in _FORMULA_STARTS and not _HARMLESS.fullmatch(text)
    ]


def _quote(texts: Sequence[str], delimiter: str) -> Sequence[str]:
    """Quote as the csv module does, which would take longer than predicting a short text."""
    joined = "".join(texts)
    if not any(mark in joined for mark in (delimiter, '"', "\n", "\r")):
        return texts
    return [
        '"' + text.replace('"', '""') + '"'
        if delimiter in text or '"' in text or "\n" in text or "\r" in text
        else text
        for text in texts
    ]


def write_csv(file: BinaryIO, layout: OutputLayout, batches: Batches) -> None:
    n_defused = 0
    file.write("\ufeff".encode() * layout.has_byte_order_mark)
    header: list[Sequence[Any]] = [[name] for name in layout.header]
    for batch in chain([header], batches):
        columns = []
        for cells in batch:
            texts = list(_as_texts(cells))
            for row in [] if layout.keep_formulas else _find_formulas(texts):
                texts[row] = f"'{texts[row]}"
                n_defused += 1
            columns.append(_quote(texts, layout.delimiter))
        lines = "\n".join(map(layout.delimiter.join, zip(*columns, strict=True)))
        file.write(f"{lines}\n".encode(errors="backslashreplace"))
    if n_defused:
        say(
            f"Cells that a spreadsheet would run as formulas now begin with an apostrophe: "
            f"{n_defused:,}. To leave them as they are, pass --keep-formulas."
        )


def _rows_of(batches: Batches) -> Iterator[Sequence[Any]]:
    for batch in batches:
        yield from zip(*batch, strict=True)


def write_jsonl(file: BinaryIO, layout: OutputLayout, batches: Batches) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for row in _rows_of(batches):
        # JSON has no NaN and no infinity.
        cells = [None if type(c) is float and not math.isfinite(c) else c for c in row]
        line = encode(dict(zip(layout.keys, cells, strict=True)))
        file.write(f"{line}\n".encode(errors="backslashreplace"))


def write_parquet(file: BinaryIO, layout: OutputLayout, batches: Batches) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    types = [pa.string() if each is None else each for each in layout.arrow_types]
    schema = pa.schema(zip(layout.keys, types, strict=True))
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in batches:
            columns = [
                [c if c is None else _flatten(c) for c in cells] if kind is None else cells
                for cells, kind in zip(batch, layout.arrow_types, strict=True)
            ]
            writer.write_table(pa.table(columns, schema=schema))


def write_excel(file: BinaryIO, layout: OutputLayout, batches: Batches) -> None:
    import xlsxwriter

    # The archive is built apart, since XlsxWriter hides a full disk in an error of its own.
    archive = io.BytesIO()
    with xlsxwriter.Workbook(archive, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(layout.header) - 1, 20)
        styles = {
            dt.date: workbook.add_format({"num_format": "yyyy-mm-dd"}),
            dt.datetime: workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            dt.time: workbook.add_format({"num_format": "hh:mm:ss"}),
        }
        sheet_rows = chain([layout.header], _rows_of(batches))
        for number, row in enumerate(sheet_rows):
            for place, cell in enumerate(row):
                if _write_cell(sheet, (number, place), cell, styles):
                    raise Mistake(
                        f"Row {number + 1:,} does not fit in Excel, which takes 1,048,576 rows and "
                        "32,767 characters a cell. Give --output another extension."
                    )
    file.write(archive.getbuffer())


def _write_cell(sheet: Any, where: tuple[int, int], cell: Any, styles: dict[Any, Any]) -> int:
    """Return XlsxWriter's code, which is zero if all of the cell was written."""
    if cell is None or cell == "" or cell != cell:
        return 0
    if isinstance(cell, bool):
        return sheet.write_boolean(*where, cell)
    if isinstance(cell, int | float) and abs(cell) < _EXACT_IN_EXCEL:
        return sheet.write_number(*where, cell)
    if type(cell) in styles and not getattr(cell, "tzinfo", None):
        return sheet.write_datetime(*where, cell, styles[type(cell)])
    text = _flatten(cell)
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
        return sheet.write_rich_string(*where, text[0], text[1], text[2:])
    return sheet.write_string(*where, text)  # which is never run as a formula


WRITERS = {
    ".csv": write_csv,
    ".tsv": write_csv,
    ".xlsx": write_excel,
    ".parquet": write_parquet,
    ".jsonl": write_jsonl,
}
