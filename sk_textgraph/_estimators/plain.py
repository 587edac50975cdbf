"""Dataclasses and sparse matrices as dictionaries, so that a saved model names no private class."""

from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_type_hints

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


def _field(kind: Any, value: Any) -> Any:
    if kind is sp.csr_array:
        return sp.csr_array(value["csr"], value["shape"])
    return from_plain(kind, value) if isinstance(kind, type) and is_dataclass(kind) else value
