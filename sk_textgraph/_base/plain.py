"""Dataclasses and sparse matrices as dictionaries, so that a saved model names no private class."""

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_type_hints

import scipy.sparse as sp

T = TypeVar("T")


def to_plain(value: Any) -> Any:
    if isinstance(value, sp.csr_array):
        return {"csr": (value.data, value.indices, value.indptr), "shape": value.shape}
    if not is_dataclass(value):
        return value
    return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}


def from_plain(kind: type[T], values: dict[str, Any]) -> T:
    kinds = get_type_hints(kind)
    return kind(**{name: _field(kinds[name], value) for name, value in values.items()})


def filled(kind: Any, *sources: dict[str, Any]) -> Any:
    """Make a dataclass from the values that it names. Later sources win."""
    known = {name: value for source in sources for name, value in source.items()}
    return kind(**{field.name: known[field.name] for field in fields(kind) if field.name in known})


def _field(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(kind, UnionType):  # something, or None
        kind = get_args(kind)[0]
    if kind is sp.csr_array:
        return sp.csr_array(value["csr"], value["shape"])
    return from_plain(kind, value) if isinstance(kind, type) and is_dataclass(kind) else value
