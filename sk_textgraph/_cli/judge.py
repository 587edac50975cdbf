"""The ``evaluate`` and ``info`` verbs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from sk_textgraph import Report, evaluate
from sk_textgraph._cli.console import Mistake, say
from sk_textgraph._cli.formats import ReadOptions
from sk_textgraph._cli.inputs import Inputs, column_kinds
from sk_textgraph._cli.labels import read_labels
from sk_textgraph._cli.models import load_classifier
from sk_textgraph._cli.source import open_source
from sk_textgraph._cli.writing import refuse_overwriting, whole_file

_N_CLASSES_SHOWN = 30
_RENDERERS = {".html": Report.to_html, ".json": Report.to_json, ".txt": Report.__str__}


def check_report_name(name: str | None) -> None:
    if name and Path(name).suffix.lower() not in _RENDERERS:
        raise Mistake(f"--report must end in {' or '.join(_RENDERERS)}; got {name}.")


def render_report(report: Report, name: str) -> bytes:
    return _RENDERERS[Path(name).suffix.lower()](report).encode(errors="backslashreplace")


def renumber_rows(report: Report, numbers: list[Any]) -> Report:
    """Return a report whose examples cite the file's own lines, and not positions in ``X``."""

    def renumber(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(renumber, part))
        if isinstance(part, dict):
            return {k: numbers[v] if k == "row" else renumber(v) for k, v in part.items()}
        return part

    return Report(renumber(report.to_dict()))


def evaluate_file(
    model_path: str,
    file: str,
    reading: ReadOptions,
    *,
    label: Sequence[str],
    tags: Sequence[str],
    text: str | None,
    against: str | None,
    report_path: str | None,
    as_json: bool,
) -> None:
    check_report_name(report_path)
    refuse_overwriting([report_path], [file, model_path, against])
    model = load_classifier(model_path)
    other = load_classifier(against) if against else None
    with open_source(file, reading) as source:
        label = label or ["label"] * (source.format == "folder")
        if (tags or len(label) > 1) and not (label and hasattr(model, "thresholds_")):
            raise Mistake("Tags need --label, and a model that was trained on tags.")
        inputs = Inputs.match(model, source, text, label)
        if label:
            frame, y, _ = read_labels([(source, source.frame())], label, tags, model)
        else:
            say("With no --label, the report says only whether the texts have drifted.")
            frame, y = source.frame(), None
            source.announce()
    if missing := [name for name in inputs.columns.values() if name not in frame]:
        raise Mistake(f"The model reads {missing}, so --label cannot name it.")
    X = inputs.take(frame)
    if other is not None:
        X = inputs.take_with(Inputs.match(other, source, text, label), frame)
    report = renumber_rows(evaluate(model, X, y, against=other), frame.index.tolist())
    if report_path:
        with whole_file(report_path) as sink:
            sink.write(render_report(report, report_path))
        say(f"Saved the report as {report_path}.")
    click.echo(report.to_json() if as_json else report)


def describe(model_path: str, *, as_json: bool) -> None:
    model = load_classifier(model_path)
    defaults = type(model)().get_params(deep=False)
    parameters = model.get_params(deep=False).items()
    about = {
        "estimator": type(model).__name__,
        "bytes": Path(model_path).stat().st_size,
        "has_tags": hasattr(model, "thresholds_"),
        "classes": model.classes_.tolist(),
        "columns": column_kinds(model),
        "leaking_columns": getattr(model, "leaking_columns_", []),
        "parameters": {name: v for name, v in parameters if repr(v) != repr(defaults[name])},
    }
    if as_json:
        click.echo(json.dumps(about, indent=2, default=lambda value: f"{value!r:.200}"))
        return
    classes = about["classes"]
    shown = [*map(str, classes[:_N_CLASSES_SHOWN]), *["..."] * (len(classes) > _N_CLASSES_SHOWN)]
    lines = {
        "Model": f"{about['estimator']}, {about['bytes'] / 1e6:.2f} MB",
        "Tags" if about["has_tags"] else "Classes": f"{len(classes):,}: {', '.join(shown)}",
        "Columns": ", ".join(f"{name} ({kind})" for name, kind in about["columns"].items()),
        "Leaking": ", ".join(map(str, about["leaking_columns"])),
        "Parameters": ", ".join(f"{name}={v!r:.80}" for name, v in about["parameters"].items()),
    }
    click.echo("\n".join(f"{name:<12}{value}" for name, value in lines.items() if value))
