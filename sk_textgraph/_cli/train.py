"""The ``train`` verb."""

import copy
import json
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import click
import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier, Report, Unlabeled, evaluate
from sk_textgraph._cli.console import Mistake, say
from sk_textgraph._cli.formats import ReadOptions
from sk_textgraph._cli.inputs import Inputs, column_kinds, columns_read, text_prefix
from sk_textgraph._cli.judge import check_report_name, render_report, renumber_rows
from sk_textgraph._cli.keywords import read_keywords
from sk_textgraph._cli.labels import Examples, as_label, choose_spellings, has_labels, read_labels
from sk_textgraph._cli.models import load_classifier
from sk_textgraph._cli.source import Source, as_text, open_source, read_files
from sk_textgraph._cli.writing import refuse_overwriting, whole_file
from sk_textgraph._data.folds import hold_out
from sk_textgraph._labeling.pool import judge_columns
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.reading import tokenize_texts
from sk_textgraph._text.tables.cells import spelled
from sk_textgraph._text.texts import TextSettings

_N_TOP_WORDS = 8
_N_CLASSES_SHOWN = 30


@dataclass(frozen=True)
class Training:
    """The verb's options."""

    files: Sequence[str]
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
    keywords: str | None
    update: str | None
    dask: bool
    scheduler: str | None
    as_json: bool

    @property
    def has_tags(self) -> bool:
        return bool(self.tags) or len(self.label) > 1


@dataclass(frozen=True)
class Trained:
    model: Any
    report: Report | None
    n_rows: int  # that had labels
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
    if options.update and any([*of_a_new_model, options.unlabeled, options.keywords, options.dask]):
        raise click.UsageError(
            "--update keeps the saved model's kind and columns, so it takes no --linear, "
            "--encoder, --ignore, --kind, --unlabeled, --keywords or --dask."
        )
    in_one_process = [options.has_tags, options.unlabeled, options.keywords, options.report_path]
    if options.dask and any([*in_one_process, options.files[1:]]):
        raise click.UsageError(
            "--dask takes one folder and one label a row, and no --tags, --unlabeled, --keywords "
            "or --report. For a report, run evaluate on another file."
        )
    if options.keywords and options.has_tags:
        raise click.UsageError("--keywords takes one label a row: one --label, and no --tags.")
    if options.scheduler and not options.dask:
        raise click.UsageError("--scheduler needs --dask.")
    if options.report_path and not options.held_out:
        raise click.UsageError("--report needs a --held-out above 0.")
    if options.output == "-":
        raise click.UsageError("--output must name a file.")
    check_report_name(options.report_path)
    inputs = [*options.files, options.unlabeled, options.keywords]
    refuse_overwriting([options.output, options.report_path], inputs)


def _train_in_memory(options: Training) -> Trained:
    earlier = load_classifier(options.update) if options.update else None
    keywords = read_keywords(options.keywords)
    labels = options.label or ["label"]
    files = read_files(options.files, options.reading)
    sources = [source for source, _ in files]
    examples = _read_examples(options, files, labels, earlier, keywords)
    frame, y, _ = examples

    if earlier is None:
        X, fit = _new_fit(options, sources, examples, keywords)
    else:
        inputs = Inputs.match(earlier, sources[0], next(iter(options.text), None), labels)
        _require_columns(sources, inputs)
        X = _as_frame(inputs, frame)
        earlier.set_params(**options.parameters)

        def fit(X: pd.DataFrame, y: list[Any]) -> Any:
            return copy.deepcopy(earlier).partial_fit(X, y)

    with _timed(f"Fitting to all {len(y):,} rows" if y else "Fitting to the keywords"):
        model = fit(X, y)
    _describe_columns(model)
    if keywords:
        _describe_classes(model)

    report = None
    is_held = choose_held_out(X, y, columns_read(model), options.held_out)
    if is_held.any():
        kept, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        with _timed(f"Fitting again without {len(held):,} rows, for the report"):
            trial = fit(X.iloc[kept], [y[row] for row in kept])
            report = evaluate(trial, X.iloc[held], [y[row] for row in held], against=earlier)
        report = renumber_rows(report, frame.index[held].tolist())
        if any(source.suggestions for source in sources):
            say("Rows from select are no random sample, so the report may understate the model.")
    elif options.report_path:
        raise Mistake(
            "No class has enough distinct rows to hold any out. Leave out --report, or add rows."
        )
    elif options.held_out and y:
        say("No class has enough distinct rows to hold any out, so there is no report.")
    notices = sum((source.counts for source in sources), Counter[str]())
    return Trained(model, report, len(y), dict(notices))


def _read_examples(
    options: Training,
    files: list[tuple[Source, pd.DataFrame]],
    labels: Sequence[str],
    earlier: Any,
    keywords: Any,
) -> Examples:
    """Rows with no label are learnt from if the command names keywords or unlabelled texts."""
    sources = [source for source, _ in files]
    are_labelled = [has_labels(source, labels) for source in sources]
    # If no file has the column that --label names, it is misspelt.
    is_meant = any(are_labelled) or (isinstance(keywords, dict) and not options.label)
    is_asked_for = bool(keywords or options.unlabeled or not all(are_labelled))
    examples = read_labels(
        files,
        labels,
        options.tags,
        earlier,
        classes=keywords if isinstance(keywords, dict) else (),
        keeps_unlabelled=is_meant and is_asked_for and not (options.has_tags or options.update),
    )
    y = examples.y
    if options.report_path and not y:
        raise Mistake("No row has a label to test on. Leave out --report.")
    kind = "tags" if y and isinstance(y[0], set) else "classes"
    n_labels = len(set().union(*y) if kind == "tags" else set(y))
    where = sources[0].name if len(sources) == 1 else f"{len(sources)} files"
    if y:
        say(f"Read {len(y):,} rows of {where}, with {n_labels:,} {kind}.")
    if len(examples.unlabelled):
        say(f"Read {len(examples.unlabelled):,} unlabelled rows of {where}.")
    return examples


def _new_fit(
    options: Training, sources: list[Source], examples: Examples, keywords: Any
) -> tuple[pd.DataFrame, Callable[[pd.DataFrame, list[Any]], Any]]:
    """Return the columns to learn from, and a function that fits a new model to rows of them."""
    frame = pd.concat([examples.labelled, examples.unlabelled])
    nested = [
        name for name in frame if any(isinstance(c, list | dict | bytes) for c in frame[name])
    ]
    if nested:
        say(f"Ignoring the columns {nested}, which hold lists, objects or bytes.")
    usable = [name for name in frame if name not in nested]
    names, unfitted = _choose_columns(options, sources[0], usable)
    if keywords:
        unfitted.set_params(class_keywords=keywords)
    inputs = Inputs({name: name for name in names}, is_table=len(names) > 1)
    _require_columns(sources, inputs)
    unlabelled = _as_frame(inputs, examples.unlabelled)
    if options.unlabeled:
        unlabelled = pd.concat([unlabelled, _read_unlabeled(options, inputs)], ignore_index=True)
    if (
        inputs.is_table
        and unfitted.text_columns == "auto"
        and 0 < len(examples.y) < len(unlabelled)
    ):
        _settle_kinds(unfitted, unlabelled)

    def fit(X: pd.DataFrame, y: list[Any]) -> Any:
        if not y:
            return _fit_with_progress(clone(unfitted), unlabelled, None)
        more = {"X_unlabeled": Unlabeled(unlabelled)} if len(unlabelled) else {}
        return _fit_with_progress(clone(unfitted), X, y, **more)

    return _as_frame(inputs, examples.labelled), fit


def _settle_kinds(model: Any, unlabelled: pd.DataFrame) -> None:
    """A few labelled rows cannot show that a column holds identifiers, or short texts."""
    judged = judge_columns(unlabelled.map(spelled).drop_duplicates())
    kinds = {name: kind for name, kind in judged.items() if kind in ("identifier", "text")}
    model.set_params(column_kinds=kinds | (model.column_kinds or {}))


def _as_frame(inputs: Inputs, rows: pd.DataFrame) -> pd.DataFrame:
    """A model that is fitted to a frame remembers its column's name, even if it has only one."""
    return pd.DataFrame(inputs.take(rows), columns=list(inputs.columns), dtype=object)


def _require_columns(sources: list[Source], inputs: Inputs) -> None:
    for source in sources[1:]:
        for name in inputs.columns.values():
            source.column(name, f"To learn without it, pass --ignore {name!r}.")


def _read_unlabeled(options: Training, inputs: Inputs) -> pd.DataFrame:
    assert options.unlabeled
    # The layout of one file says nothing of the other's.
    with open_source(options.unlabeled, ReadOptions(encoding=options.reading.encoding)) as source:
        is_plain = not inputs.is_table and source.format == "folder"
        columns = {name: "text" if is_plain else source.column(name) for name in inputs.columns}
        rows = _as_frame(Inputs(columns, inputs.is_table), source.frame())
    source.announce()
    say(f"Read {len(rows):,} unlabelled rows of {source.name}.")
    return rows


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
    if not share or not y:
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

    (file,) = options.files
    with open_source(file, options.reading) as source:
        if source.format != "parquet" or file == "-":
            raise Mistake(f"--dask needs a folder of Parquet files; got {source.name}.")
    label = source.column(next(iter(options.label), "label"), "Name the labels' with --label.")
    names, model = _choose_columns(options, source, [n for n in source.names if n != label])
    with Client(options.scheduler) if options.scheduler else nullcontext():
        frame = dd.read_parquet(file).rename(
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


def _describe_classes(model: Any) -> None:
    """A class that has grown the wrong way shows which keywords to mend."""
    say("The words that now speak most for each class:")
    top_words = list(model.top_words(_N_TOP_WORDS).items())
    for label, pairs in top_words[:_N_CLASSES_SHOWN]:
        words = [word.removeprefix(text_prefix(model)) for word, weight in pairs if weight > 0]
        say(f"  {label}: {', '.join(words)}")
    if len(top_words) > _N_CLASSES_SHOWN:
        say(f"  and {len(top_words) - _N_CLASSES_SHOWN:,} more classes.")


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
