"""The ``select`` verb, which writes a sheet of rows for someone to label."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sk_textgraph import select_to_label
from sk_textgraph._cli.console import Mistake, say
from sk_textgraph._cli.formats import ReadOptions
from sk_textgraph._cli.inputs import Inputs
from sk_textgraph._cli.models import load_classifier
from sk_textgraph._cli.scores import Scorer
from sk_textgraph._cli.source import (
    SUGGESTED,
    Source,
    as_text,
    find_column,
    open_source,
    read_files,
)
from sk_textgraph._cli.writing import (
    WRITERS,
    OutputLayout,
    output_suffix,
    refuse_overwriting,
    whole_file,
)
from sk_textgraph._labeling.pool import judge_columns


def select(
    file: str,
    sheets: Sequence[str],
    reading: ReadOptions,
    *,
    count: int,
    model_path: str | None,
    output: str,
    label: str,
    text: str | None,
    seed: int,
    keep_formulas: bool,
    as_json: bool,
) -> None:
    if find_column(label, [SUGGESTED]) or not label.strip():
        raise Mistake(f"--label cannot be {label!r}. Choose another name for the empty column.")
    suffix = output_suffix(output, as_json)
    refuse_overwriting([output], [file, *sheets, model_path])
    _refuse_losing_labels(output, label)
    model = load_classifier(model_path) if model_path else None

    with whole_file(output) as sink:
        (source, frame), *earlier = read_files([file, *sheets], reading)
        for each, _ in [(source, frame), *earlier]:
            each.announce()
        label_column = find_column(label, source.names)
        kept = [name for name in source.names if name not in (label_column, source.suggestions)]
        inputs = _choose_inputs(model, source, frame[kept], text)
        if label_column in inputs.columns.values():
            raise Mistake(f"The column {label_column!r} is read as input. Give --label another.")

        is_done = np.zeros(len(frame), bool)
        if label_column:
            is_done = np.array([_is_filled(cell) for cell in frame[label_column]])
        if is_done.all():
            raise Mistake(
                f"Every row of {source.name} has a label in {label_column!r}. To label them anew, "
                "give --label a new column's name."
            )
        chosen = frame.iloc[_choose_rows(model, inputs, frame, is_done, earlier, count, seed)]
        if chosen.empty:
            raise Mistake(f"{source.name} has no text left to label.")

        blanks = [None] * len(chosen)
        suggestions = blanks if model is None else _suggest(model, inputs.take(chosen))
        columns: list[Sequence[Any]] = [chosen[name].tolist() for name in kept]
        added = dict.fromkeys([SUGGESTED, label])
        layout = OutputLayout.of(source, kept, added, suffix, output != "-", keep_formulas)
        WRITERS[suffix](sink, layout, [[*columns, suggestions, blanks]])
    where = "" if output == "-" else f" in {output}"
    say(f"Chose {len(chosen):,} rows{where}. Fill in the column {label!r}, and train on it.")


def _is_filled(cell: Any) -> bool:
    return bool(as_text(cell).strip())


def _refuse_losing_labels(output: str, label: str) -> None:
    """Running the last round's command again must not undo someone's work on its sheet."""
    if output == "-" or not Path(output).is_file() or not Path(output).stat().st_size:
        return
    try:
        with open_source(output, ReadOptions()) as source:
            is_unused = not any(map(_is_filled, source.frame()[source.column(label)]))
    except (Mistake, ValueError):  # a spreadsheet may have saved it in another form
        is_unused = False
    if not is_unused:
        raise Mistake(f"{output} exists, and may hold labels. Choose another name, or delete it.")


def _choose_inputs(model: Any, source: Source, frame: pd.DataFrame, text: str | None) -> Inputs:
    if model is not None:
        return Inputs.match(model, source, text)
    if text or source.format in ("folder", "lines"):
        return Inputs({"text": source.column(text or "text")}, is_table=False)
    kinds = judge_columns(frame)
    names = [name for name in frame if kinds[name] == "text"]
    names = names or [name for name in frame if kinds[name] == "category"]
    # Texts under an empty header cell mean that the first line is a title.
    if not names or not all(source.header[source.names.index(name)].strip() for name in names):
        raise Mistake(
            f"{source.name} has no named column of texts. Its columns are {source.names!r:.300}. "
            f"Name the texts' column with --text. {source.header_advice()}"
        )
    say(f"Choosing by the columns {names!r:.300}, which --text can change.")
    return Inputs({name: name for name in names}, is_table=len(names) > 1)


def _choose_rows(
    model: Any,
    inputs: Inputs,
    frame: pd.DataFrame,
    is_done: np.ndarray,
    earlier: list[tuple[Source, pd.DataFrame]],
    count: int,
    seed: int,
) -> np.ndarray:
    """The earlier sheets' rows are known by their texts, so the file may have changed since."""
    names = list(dict.fromkeys(inputs.columns.values()))
    parts = [frame[names]]
    for sheet, rows in earlier:
        theirs = [sheet.column(name, "Name the texts' column with --text.") for name in names]
        parts.append(rows[theirs].set_axis(names, axis=1))
    X = inputs.take(pd.concat(parts))
    is_excluded = np.pad(is_done, (0, len(X) - len(frame)), constant_values=True)
    return select_to_label(X, count, model, exclude=is_excluded, random_state=seed)


def _suggest(model: Any, X: Any) -> list[str]:
    columns, _, is_chosen = Scorer(model).score(X)
    chosen = (row[is_given] for row, is_given in zip(columns, is_chosen, strict=True))
    return ["; ".join(map(str, model.classes_[row].tolist())) for row in chosen]
