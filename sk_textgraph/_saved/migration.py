"""Bringing a saved estimator up to the present format, and the step from format 2 to format 3."""

import inspect
from typing import Any

import numpy as np

from sk_textgraph._saved import format_1, packing
from sk_textgraph._saved.format import FORMAT_VERSION

_TRANSFORMERS = ("DiscriminativeGraphBuilder", "GraphOfWordsVectorizer")
_OF_ANY_CLASSIFIER = ("settings", "tag_form", "thresholds", "repeats")


def upgrade(kind: type, saved: dict[str, Any]) -> dict[str, Any]:
    """Return a saved estimator's attributes, as this release would have saved them."""
    attributes = dict(saved)
    version = attributes.pop("format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {kind.__name__} was saved in format {version}, but this release of "
            f"sk_textgraph reads formats up to {FORMAT_VERSION}. Upgrade sk_textgraph."
        )
    # A parameter that is newer than the file gets its default.
    attributes = {**defaults_of(kind), **attributes}
    # A user's subclass has the state of the class that it extends.
    ours = next(each for each in kind.__mro__ if each.__module__.startswith("sk_textgraph."))
    for migrate in (format_1.migrate, _migrate_format_2)[version - 1 :]:
        attributes = migrate(ours.__name__, attributes)
    return attributes


def defaults_of(kind: type) -> dict[str, Any]:
    """Return each of an estimator's parameters that has a default, with that default."""
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _migrate_format_2(estimator: str, attributes: dict[str, Any]) -> dict[str, Any]:
    attributes = dict(attributes)
    if estimator == "DGoWClassifier" and attributes["gnn"] == "auto":
        # These two settings used to turn a GCN on.
        had_gcn = attributes["n_layers"] > 1 or not attributes["use_edges"]
        if had_gcn and attributes["node_features"] == "evidence":
            attributes["gnn"] = "gcn"
    if "_state" not in attributes:
        return attributes

    state = attributes["_state"]
    settings = dict(state["settings"])
    if columns := settings.pop("columns", None):
        settings["table"] = {"columns": columns}
    if estimator in _TRANSFORMERS:
        if "scorer" in state:
            state = {**state, "scorer": _with_vocabularies(state["scorer"])}
        return {**attributes, "_state": {**state, "settings": settings}}

    target: dict[str, Any] = {"kind": "classes"}
    if state["tag_form"] is not None:
        target = {"kind": "tags", "form": state["tag_form"], "thresholds": state["thresholds"]}
    if estimator == "LinearDGoWClassifier" or state.get("node_features") == "evidence":
        model = _evidence_model(state)
    elif estimator == "DGoWClassifier":
        model = state["model"]
    else:
        model = {name: value for name, value in state.items() if name not in _OF_ANY_CLASSIFIER}
    model = _with_vocabularies(model)
    state = {"settings": settings, "target": target, "model": model, "repeats": state["repeats"]}
    return {**attributes, "_state": state}


def _evidence_model(state: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept the linear model inside the network, and the other parts beside them."""
    parts = {name: state.get(name) for name in ("encoder", "incremental", "neighbours")}
    model = state["model"]
    if packed := state.get("packed"):
        model = packed["model"]
        parts["streams"] = {**packed["streams"], "digests": packing.pack(np.empty(0))}
    if "linear" not in model:
        return {**parts, "linear": model, "network": None}
    network = {name: value for name, value in model.items() if name not in ("linear", "log_prior")}
    return {**parts, "linear": model["linear"], "network": network}


def _with_vocabularies(record: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept a model's words as a list, in which all were readable."""
    record = dict(record)
    if "words" in record:
        record["vocabulary"] = {"readable": record.pop("words")}
    for name in "linear", "graph_stage", "extractor":
        if record.get(name) is not None:
            record[name] = _with_vocabularies(record[name])
    return record
