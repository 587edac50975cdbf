"""The ``train`` verb."""

import copy
import json
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import click
import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier, Report, evaluate
from sk_textgraph._cli.console import Mistake, say
from sk_textgraph._cli.formats import ReadOptions
from sk_textgraph._cli.inputs import Inputs, column_kinds, columns_read
from sk_textgraph._cli.judge import check_report_name, render_report, renumber_rows
from sk_textgraph._cli.labels import as_label, choose_spellings, read_labels
from sk_textgraph._cli.models import load_classifier
from sk_textgraph._cli.source import Source, as_text, open_source
from sk_textgraph._cli.writing import refuse_overwriting, whole_file
from sk_textgraph._data.folds import hold_out
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.reading import tokenize_texts
from sk_textgraph._text.texts import TextSettings


@dataclass(frozen=True)
class Training:
    """The verb's options."""

    file: str
    reading: ReadOptions
    output: str
    report_path: str | None
    label: Sequence[str]
    tags: Sequence[str]
    text: Sequence[str]
    ignore: Sequence[str]
    kinds: dict[str, str]
    held_out: float
    linear: bool
    parameters: dict[str, Any]
    encoder: str | None
    unlabeled: str | None
    update: str | None
    dask: bool
    scheduler: str | None
    as_json: bool


@dataclass(frozen=True)
class Trained:
    model: Any
    report: Report | None
    n_rows: int
    notices: dict[str, int]


def train(options: Training) -> None:
    _refuse_conflicts(options)
    # Both files are opened first, so that a wrong folder does not cost a fit.
    with ExitStack() as files:
        page = files.enter_context(whole_file(options.report_path)) if options.report_path else None
        with whole_file(options.output) as sink, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The label can be told")  # _describe_columns says it
            trained = _train_on_dask(options) if options.dask else _train_in_memory(options)
            joblib.dump(trained.model, sink)
        say(f"Saved the model as {options.output}.")
        if page and options.report_path and trained.report:
            page.write(render_report(trained.report, options.report_path))
    if options.report_path:
        say(f"Saved the report as {options.report_path}.")
    if options.as_json:
        result = {
            "model": options.output,
            "n_rows": trained.n_rows,
            "notices": trained.notices,
            "columns": column_kinds(trained.model),
            "report": trained.report and trained.report.to_dict(),
        }
        click.echo(json.dumps(result, indent=2))
    elif trained.report:
        click.echo(trained.report)


def _refuse_conflicts(options: Training) -> None:
    of_a_new_model = [options.linear, options.encoder, options.ignore, options.kinds]
    if options.update and any([*of_a_new_model, options.unlabeled, options.dask]):
        raise click.UsageError(
            "--update keeps the saved model's kind and columns, so it takes no --linear, "
            "--encoder, --ignore, --kind, --unlabeled or --dask."
        )
    has_tags = options.tags or len(options.label) > 1
    if options.dask and (has_tags or options.unlabeled or options.report_path):
        raise click.UsageError(
            "--dask takes one label a row, and no --tags, --unlabeled or --report. For a report, "
            "run evaluate on another file."
        )
    if options.scheduler and not options.dask:
        raise click.UsageError("--scheduler needs --dask.")
    if options.report_path and not options.held_out:
        raise click.UsageError("--report needs a --held-out above 0.")
    if options.output == "-":
        raise click.UsageError("--output must name a file.")
    check_report_name(options.report_path)
    refuse_overwriting([options.output, options.report_path], [options.file, options.unlabeled])


def _train_in_memory(options: Training) -> Trained:
    earlier = load_classifier(options.update) if options.update else None
    with open_source(options.file, options.reading) as source:
        labels = options.label or ["label"]
        frame, y = read_labels(source, labels, options.tags, earlier)
    kind = "tags" if isinstance(y[0], set) else "classes"
    n_labels = len(set().union(*y) if kind == "tags" else set(y))
    say(f"Read {len(y):,} rows of {source.name}, with {n_labels:,} {kind}.")

    if earlier is None:
        X, fit = _new_fit(options, source, frame)
    else:
        inputs = Inputs.match(earlier, source, next(iter(options.text), None), labels)
        X = pd.DataFrame(inputs.take(frame), columns=list(inputs.columns), dtype=object)
        earlier.set_params(**options.parameters)

        def fit(X: pd.DataFrame, y: list[Any]) -> Any:
            return copy.deepcopy(earlier).partial_fit(X, y)

    with _timed(f"Fitting to all {len(y):,} rows"):
        model = fit(X, y)
    _describe_columns(model)

    report = None
    is_held = choose_held_out(X, y, columns_read(model), options.held_out)
    if is_held.any():
        kept, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        with _timed(f"Fitting again without {len(held):,} rows, for the report"):
            trial = fit(X.iloc[kept], [y[row] for row in kept])
            report = evaluate(trial, X.iloc[held], [y[row] for row in held], against=earlier)
        report = renumber_rows(report, frame.index[held].tolist())
    elif options.report_path:
        raise Mistake("Too few distinct rows to hold any out. Leave out --report, or add rows.")
    elif options.held_out:
        say("Too few distinct rows to hold any out, so there is no report.")
    return Trained(model, report, len(y), dict(source.counts))


def _new_fit(
    options: Training, source: Source, frame: pd.DataFrame
) -> tuple[pd.DataFrame, Callable[[pd.DataFrame, list[Any]], Any]]:
    """Return the columns to learn from, and a function that fits a new model to rows of them."""
    nested = [
        name for name in frame if any(isinstance(c, list | dict | bytes) for c in frame[name])
    ]
    if nested:
        say(f"Ignoring the columns {nested}, which hold lists, objects or bytes.")
    usable = [name for name in frame if name not in nested]
    names, unfitted = _choose_columns(options, source, usable)
    inputs = Inputs({name: name for name in names}, is_table=len(names) > 1)
    X = pd.DataFrame(inputs.take(frame), columns=names, dtype=object)
    more = {}
    if options.unlabeled:
        # The layout of one file says nothing of the other's.
        with open_source(options.unlabeled, ReadOptions(encoding=options.reading.encoding)) as rest:
            if len(names) == 1 and rest.format == "folder":
                theirs = Inputs({names[0]: "text"}, is_table=False)
            else:
                theirs = Inputs({name: rest.column(name) for name in names}, inputs.is_table)
            more["X_unlabeled"] = theirs.take(rest.frame())
        rest.announce()
        say(f"Read {len(more['X_unlabeled']):,} unlabelled rows of {rest.name}.")
    return X, lambda X, y: _fit_with_progress(clone(unfitted), X, y, **more)


def _choose_columns(options: Training, source: Source, usable: list[str]) -> tuple[list[str], Any]:
    """Return the columns that are not ignored, and an estimator that knows their kinds."""
    given = dict.fromkeys(options.text, "text") | options.kinds
    given |= dict.fromkeys([*options.ignore, *["file"] * (source.format == "folder")], "ignore")
    kinds = {source.column(name): kind for name, kind in given.items()}
    if unusable := [name for name in kinds if name not in usable and kinds[name] != "ignore"]:
        raise Mistake(f"The columns {unusable} hold labels or lists, and cannot be learnt from.")
    names = [name for name in usable if kinds.get(name) != "ignore"]
    if not names:
        raise Mistake(f"{source.name} has no column left to learn from. It has {source.names}.")
    kinds = {name: kind for name, kind in kinds.items() if name in names}
    model = (LinearDGoWClassifier if options.linear else DGoWClassifier)(
        random_state=0, encoder=options.encoder, column_kinds=kinds or None
    )
    return names, model.set_params(**options.parameters)


def _fit_with_progress(model: Any, X: Any, y: Any, **more: Any) -> Any:
    verbose = model.verbose
    model.set_params(verbose=verbose or int(sys.stderr.isatty()))
    try:
        return model.fit(X, y, **more).set_params(verbose=verbose)
    except ValueError as error:
        if not str(error).startswith("Column "):
            raise
        raise Mistake(f"{error} Or pass --ignore COLUMN, or --kind COLUMN=category.") from error


def choose_held_out(
    X: pd.DataFrame, y: list[Any], kinds: dict[Any, str], share: float
) -> np.ndarray:
    """Mark about that share of each class's rows. Near-copies are all marked, or none is."""
    if not share:
        return np.zeros(len(y), bool)
    # A copy of a text is one whatever its date or its price.
    names = [name for name in X if kinds.get(name) == "text"] or list(kinds or X)
    texts = [" ".join(map(as_text, row)) for row in X[names].to_numpy()]
    groups = CopyIndex.build(tokenize_texts(texts, TextSettings()).tokens).groups()
    strata = np.zeros(len(y), int) if isinstance(y[0], set) else pd.factorize(pd.Series(y))[0]
    is_held = hold_out(groups, strata, share, np.random.default_rng(0))
    # A rare class's rows may have been given back for training, and their copies follow them.
    return is_held & ~np.isin(groups, groups[~is_held])


def _train_on_dask(options: Training) -> Trained:
    import dask.dataframe as dd
    from distributed import Client

    with open_source(options.file, options.reading) as source:
        if source.format != "parquet" or options.file == "-":
            raise Mistake(f"--dask needs a folder of Parquet files; got {source.name}.")
    label = source.column(next(iter(options.label), "label"), "Name the labels' with --label.")
    names, model = _choose_columns(options, source, [n for n in source.names if n != label])
    with Client(options.scheduler) if options.scheduler else nullcontext():
        frame = dd.read_parquet(options.file).rename(
            columns=dict(zip(source.header, source.names, strict=True))
        )
        labels = frame[label].astype(object).map(as_label, meta=(label, object))
        counts = labels.value_counts().compute().to_dict()
        notices = {"Rows with no label skipped": counts.pop("")} if "" in counts else {}
        for notice, count in notices.items():
            say(f"{notice}: {count:,}.")
        frame = frame.assign(**{label: labels})[labels != ""]
        y = frame[label].map(choose_spellings(counts).get, meta=(label, object))
        X = frame[names]
        if len(names) == 1:
            X = X.astype("string").fillna("")
        with _timed(f"Fitting to all {sum(counts.values()):,} rows on Dask"):
            model = _fit_with_progress(model, X, y)
    _describe_columns(model)
    say("No rows are held out on Dask. For a report, run evaluate on another file.")
    return Trained(model, None, sum(counts.values()), notices)


@contextmanager
def _timed(step: str) -> Iterator[None]:
    say(f"{step}...")
    started = time.monotonic()
    yield
    say(f"  done in {time.monotonic() - started:.0f} s.")


def _describe_columns(model: Any) -> None:
    used = columns_read(model)
    say("Columns, which --kind and --ignore can change:")
    for name, kind in column_kinds(model).items():
        say(f"  {name}: {kind}" + ("" if name in used else ", not used"))
    for name in getattr(model, "leaking_columns_", []):
        say(
            f"Warning: the column {name!r} alone gives the label away. If it is filled in only "
            f"once the label is known, the scores are false: train again with --ignore {name!r}."
        )
