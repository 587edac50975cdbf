"""The verbs and their options. A verb imports its work when it runs, so ``--help`` is quick."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from sk_textgraph import __version__
from sk_textgraph._cli import options
from sk_textgraph._cli.console import plain_messages
from sk_textgraph._cli.serve import serve


class Verbs(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with plain_messages():
            return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  sk-textgraph {line}" for line in lines)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Each row is a list, and collecting after every few hundred would cost more than reading."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@click.group(
    cls=Verbs,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=_examples(
        "train tickets.xlsx --label queue --report report.html",
        "predict model.joblib new.csv --output routed.csv",
    ),
)
@click.version_option(__version__, prog_name="sk-textgraph")
def main() -> None:
    """Train a text classifier on a file, and use it.

    A FILE is CSV, TSV, Excel, Parquet or JSON Lines, a folder with a subfolder for each class, or
    a dash for standard input. Loading a MODEL runs code, so use only those that you trust.
    """


@main.command(
    epilog=_examples(
        "train tickets.xlsx --label queue --output model.joblib --report report.html",
        "train posts.csv --label topics --tags ';' --ignore author --set min_df=2",
        "train this_week.csv --label queue --update model.joblib --output newer.joblib",
        "train unlabelled.csv round1.xlsx round2.xlsx --keywords keywords.json",
    )
)
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.INPUT)
@options.label_option
@options.tags_option
@click.option(
    "--output",
    "-o",
    type=options.OUTPUT,
    default="model.joblib",
    show_default=True,
    help="Where to save the model.",
)
@options.report_option
@click.option(
    "--held-out",
    type=click.FloatRange(0, 0.9),
    default=0.2,
    show_default=True,
    help="The share of rows that the report tests on. 0 spares the second fit.",
)
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Do not learn from this column.")
@click.option("--text", multiple=True, metavar="COLUMN", help="Short for --kind COLUMN=text.")
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    metavar="COLUMN=KIND",
    callback=options.read_pairs,
    help="Read a column as text, category, number, boolean, date or time.",
)
@click.option("--linear", is_flag=True, help="Fit the linear model alone, which is quicker.")
@click.option(
    "--set",
    "parameters",
    multiple=True,
    metavar="NAME=VALUE",
    callback=options.read_parameters,
    help="Set any parameter of the estimator, such as class_weight=balanced.",
)
@click.option("--encoder", metavar="NAME", help="Add a pretrained encoder, by name or folder.")
@click.option(
    "--unlabeled",
    "--unlabelled",
    "unlabeled",
    type=options.INPUT,
    help="Also learn from this file, which needs no labels.",
)
@click.option(
    "--keywords",
    metavar="FILE",
    help="A JSON file of each class's keywords, with which no row needs a label. Or the word "
    "labels, for each label's own words.",
)
@click.option("--update", type=options.MODEL, help="Add the rows to this saved model.")
@click.option("--dask", is_flag=True, help="Fit a folder of Parquet files on Dask.")
@click.option("--scheduler", metavar="ADDRESS", help="Dask's scheduler. Default: local threads.")
@options.json_option
@options.reading_options
def train(**given: Any) -> None:
    """Fit a model to files of labelled rows, or to keywords.

    It learns from every column but the labels'. It prints a report on held-out rows, and saves a
    model that has learnt from all the rows. The options for reading describe the first FILE.
    """
    from sk_textgraph._cli.train import Training, train

    train(Training(**given))


@main.command(
    epilog=_examples(
        "predict model.joblib new.csv --output routed.xlsx --top 3 --precision 0.95 --explain",
        "predict model.joblib - --format lines --json < texts.txt",
    )
)
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@click.argument("file", type=options.INPUT)
@options.rows_output_option
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="K",
    help="Add 'top_labels' and 'top_probabilities', of the K most probable labels.",
)
@click.option(
    "--precision",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Add 'confident', true for rows of which this share is right, such as 0.95.",
)
@click.option("--explain", is_flag=True, help="Add 'main_words', which spoke for each answer.")
@options.keep_formulas_option
@options.text_option
@options.json_option
@options.reading_options
def predict(**given: Any) -> None:
    """Add 'predicted' and 'probability' to a file's rows."""
    with _rare_collections():
        from sk_textgraph._cli.predict import predict

        predict(**given)


@main.command(
    epilog=_examples(
        "evaluate model.joblib later.parquet --label queue --report later.html",
        "evaluate model.joblib unlabelled.csv",
    )
)
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@click.argument("file", type=options.INPUT)
@options.label_option
@options.tags_option
@options.report_option
@click.option("--against", type=options.MODEL, help="Another model, to compare on the same rows.")
@options.text_option
@options.json_option
@options.reading_options
def evaluate(**given: Any) -> None:
    """Report a model's scores on a file, or without labels, drift."""
    from sk_textgraph._cli.judge import evaluate_file

    evaluate_file(**given)


@main.command(
    epilog=_examples(
        "select unlabelled.csv --count 50 --output round1.xlsx",
        "select unlabelled.csv round1.xlsx --model model.joblib --output round2.xlsx",
    )
)
@click.argument("file", type=options.INPUT)
@click.argument("sheets", metavar="[SHEET]...", nargs=-1, type=options.INPUT)
@click.option(
    "--count", "-n", type=click.IntRange(1), default=50, show_default=True, help="How many rows."
)
@click.option(
    "--model",
    "model_path",
    type=options.MODEL,
    help="Choose rows that this model doubts, and suggest their labels.",
)
@options.rows_output_option
@click.option(
    "--label",
    "-l",
    default="label",
    show_default=True,
    metavar="COLUMN",
    help="The column to fill in. Rows of FILE that have a label there are passed over.",
)
@click.option("--text", metavar="COLUMN", help="The texts' column, if it is not found by itself.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the choice. Default: 0.")
@options.keep_formulas_option
@options.json_option
@options.reading_options
def select(**given: Any) -> None:
    """Write a sheet of the rows that are most worth labelling.

    No row of an earlier SHEET is offered again. Once the sheet is filled in, train reads it.
    """
    with _rare_collections():
        from sk_textgraph._cli.select import select

        select(**given)


main.add_command(serve)


@main.command(epilog=_examples("info model.joblib --json"))
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@options.json_option
def info(**given: Any) -> None:
    """Show a model's classes, columns and parameters."""
    from sk_textgraph._cli.judge import describe

    describe(**given)
