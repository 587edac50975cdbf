"""The format of a saved estimator, and the way up from older formats."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

FORMAT_VERSION = 2

# Turns the fitted state of one format into that of the next.
Migration = Callable[[dict[str, Any]], dict[str, Any]]


def upgraded(
    kind: type, saved: dict[str, Any], migrations: Mapping[int, Migration]
) -> dict[str, Any]:
    """Return a saved estimator's attributes, as this release would have saved them."""
    attributes = dict(saved)
    version = attributes.pop("format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {kind.__name__} was saved in format {version}, but this release of "
            f"sk_textgraph reads formats up to {FORMAT_VERSION}. Upgrade sk_textgraph."
        )
    if "_state" in attributes:
        for old in range(version, FORMAT_VERSION):
            state = _SHARED_MIGRATIONS[old](attributes["_state"])
            attributes["_state"] = migrations[old](state) if old in migrations else state
    # A parameter that is newer than the file gets its default.
    return {**defaults_of(kind), **attributes}


def defaults_of(kind: type) -> dict[str, Any]:
    """Return each of an estimator's parameters that has a default, with that default."""
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew one tokeniser, and so did not say which. It had no tags and no repeats."""
    settings = {**state["settings"], "tokenizer_version": 1}
    return {**state, "settings": settings, "tag_form": None, "thresholds": None, "repeats": None}


_SHARED_MIGRATIONS: dict[int, Migration] = {1: _from_format_1}
