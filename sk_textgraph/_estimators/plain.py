"""Dataclasses as nested dictionaries, so that a saved model names no private class."""

from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_type_hints

T = TypeVar("T")


def to_plain(value: Any) -> Any:
    if not is_dataclass(value):
        return value
    return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}


def from_plain(kind: type[T], values: dict[str, Any]) -> T:
    kinds = get_type_hints(kind)
    return kind(
        **{
            name: from_plain(kinds[name], value) if is_dataclass(kinds[name]) else value
            for name, value in values.items()
        }
    )
