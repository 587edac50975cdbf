"""The options that several verbs share."""

import ast
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from sk_textgraph._cli.formats import READERS, ReadOptions

MODEL = click.Path(exists=True, dir_okay=False)
INPUT = click.Path(exists=True, allow_dash=True)
OUTPUT = click.Path(dir_okay=False, allow_dash=True)


def _check_encoding(context: click.Context, option: click.Parameter, name: str | None) -> Any:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{name!r} is unknown. Try cp1252 or utf-16.") from None
    return name


def _read_delimiter(context: click.Context, option: click.Parameter, given: str | None) -> Any:
    delimiter = "\t" if given in ("tab", r"\t") else given
    if delimiter is not None and len(delimiter) != 1:
        raise click.BadParameter("it must be one character, or the word tab.")
    return delimiter


def _check_separators(context: click.Context, option: click.Parameter, given: Any) -> Any:
    if "" in given:
        raise click.BadParameter("a separator cannot be empty.")
    return [separator.replace(r"\n", "\n") for separator in given]


def read_pairs(context: click.Context, option: click.Parameter, pairs: Any) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter(f"write it as {option.metavar}.")
    return dict(pair.split("=", 1) for pair in pairs)


def read_parameters(context: click.Context, option: click.Parameter, pairs: Any) -> dict[str, Any]:
    return {name: _as_value(text) for name, text in read_pairs(context, option, pairs).items()}


def _as_value(text: str) -> Any:
    """Return a Python literal's value, and any other text as it is."""
    try:
        return ast.literal_eval(text.title() if text in ("true", "false", "none") else text)
    except (ValueError, SyntaxError):
        return text


_READING = [
    click.option(
        "--format",
        type=click.Choice(list(READERS)),
        help="By default the extension says, or else it is csv, with any delimiter.",
    ),
    click.option("--encoding", callback=_check_encoding, help="Such as cp1252. Default: UTF-8."),
    click.option(
        "--delimiter",
        callback=_read_delimiter,
        help="A character, or tab. By default it is found from the first lines.",
    ),
    click.option("--no-quotes", is_flag=True, help="Read quotation marks as part of the texts."),
    click.option("--sheet", help="A workbook's sheet. Default: the first."),
    click.option(
        "--skip", type=click.IntRange(0), default=0, metavar="N", help="Lines above the header."
    ),
    click.option(
        "--skip-last",
        type=click.IntRange(0),
        default=0,
        metavar="N",
        help="Rows to leave out at the end, such as totals.",
    ),
    click.option("--columns", metavar="A,B,...", help="The columns of a file with no header."),
]


def reading_options(verb: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how to read a file, and pass them on together as ``reading``."""

    @wraps(verb)
    def gather(**given: Any) -> None:
        reading = ReadOptions(**{each.name: given.pop(each.name) for each in fields(ReadOptions)})
        verb(reading=reading, **given)

    for option in reversed(_READING):
        option(gather)
    return gather


label_option = click.option(
    "--label",
    "-l",
    multiple=True,
    metavar="COLUMN",
    help="The column of labels. Repeat it if each tag has a column.",
)
tags_option = click.option(
    "--tags",
    multiple=True,
    metavar="SEPARATOR",
    callback=_check_separators,
    help="Split each label into tags at this. Repeat it for several separators.",
)
text_option = click.option(
    "--text", metavar="COLUMN", help="The texts' column, if the model knows it by another name."
)
report_option = click.option(
    "--report", "report_path", type=OUTPUT, help="Also save the report, as .html, .json or .txt."
)
keep_formulas_option = click.option(
    "--keep-formulas", is_flag=True, help="Put no apostrophe before a formula in CSV."
)
rows_output_option = click.option(
    "--output",
    "-o",
    type=OUTPUT,
    default="-",
    help="A .csv, .tsv, .xlsx, .parquet or .jsonl file. Default: CSV on standard output.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
