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


def from_plain(kind: type[T], values: Any) -> T:
    """Undo ``to_plain``. The annotations say what each field was."""
    if values is None:
        return values  # type: ignore[return-value]
    if isinstance(kind, UnionType):  # something, or None
        return from_plain(get_args(kind)[0], values)
    if kind is sp.csr_array:
        return kind(values["csr"], values["shape"])  # type: ignore[call-arg]
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return values
    kinds = get_type_hints(kind)
    return kind(**{name: from_plain(kinds[name], value) for name, value in values.items()})


def filled(kind: type[T], *sources: dict[str, Any]) -> T:
    """Make a dataclass from the values that it names. Later sources win."""
    known = {name: value for source in sources for name, value in source.items()}
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: known[name] for name in names if name in known})
