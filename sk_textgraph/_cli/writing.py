"""Files that appear whole or not at all, and a writer of rows for each format."""

import csv
import datetime as dt
import io
import json
import math
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from sk_textgraph._cli.console import Mistake, say

Batches = Iterable[list[list[Any]]]

_FORMULA_STARTS = frozenset("=+-@\t\r")
_HARMLESS = re.compile(r"[+-][\d.,]*(?:[eE][+-]?\d+)? ?[%€$£]?")  # a number, or a lone sign
_EXACT_IN_EXCEL = 10**15


@dataclass(frozen=True)
class Layout:
    """The columns to write, and how a CSV file should look."""

    header: list[str]
    keys: list[str]  # the header, for formats in which no two columns can share a name
    arrow_types: list[Any]  # None for a column that is written as text
    delimiter: str = ","
    has_byte_order_mark: bool = False
    keep_formulas: bool = False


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


def write_csv(file: BinaryIO, layout: Layout, batches: Batches) -> None:
    n_defused = 0

    def defuse(cell: Any) -> str:
        nonlocal n_defused
        text = _flatten(cell)
        if layout.keep_formulas or text[:1] not in _FORMULA_STARTS or _HARMLESS.fullmatch(text):
            return text
        n_defused += 1
        return f"'{text}"

    def encode(rows: list[list[Any]]) -> bytes:
        text = io.StringIO()
        # Most cells are plain strings, and are spared the call.
        csv.writer(text, delimiter=layout.delimiter).writerows(
            [c if type(c) is str and c[:1] not in _FORMULA_STARTS else defuse(c) for c in row]
            for row in rows
        )
        return text.getvalue().encode(errors="backslashreplace")

    file.write("\ufeff".encode() * layout.has_byte_order_mark + encode([layout.header]))
    for batch in batches:
        file.write(encode(batch))
    if n_defused:
        say(
            f"Cells that a spreadsheet would run as formulas now begin with an apostrophe: "
            f"{n_defused:,}. To leave them as they are, pass --keep-formulas."
        )


def write_jsonl(file: BinaryIO, layout: Layout, batches: Batches) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for batch in batches:
        # JSON has no NaN and no infinity.
        rows = (
            [None if type(c) is float and not math.isfinite(c) else c for c in r] for r in batch
        )
        lines = (encode(dict(zip(layout.keys, row, strict=True))) + "\n" for row in rows)
        file.write("".join(lines).encode(errors="backslashreplace"))


def write_parquet(file: BinaryIO, layout: Layout, batches: Batches) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    types = [pa.string() if each is None else each for each in layout.arrow_types]
    schema = pa.schema(zip(layout.keys, types, strict=True))
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in batches:
            columns = [
                [c if c is None else _flatten(c) for c in cells] if kind is None else cells
                for cells, kind in zip(zip(*batch, strict=True), layout.arrow_types, strict=True)
            ]
            writer.write_table(pa.table(columns, schema=schema))


def write_excel(file: BinaryIO, layout: Layout, batches: Batches) -> None:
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
        sheet_rows = chain([layout.header], chain.from_iterable(batches))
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
