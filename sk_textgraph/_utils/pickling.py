"""Pickling public objects by their public names, so that the private modules are free to move."""

from importlib import import_module
from typing import Any, SupportsIndex

_PACKAGE = "sk_textgraph"


def _restore(name: str) -> Any:
    """Return an empty instance of a public class. Every saved model names this function."""
    kind = getattr(import_module(_PACKAGE), name)
    return kind.__new__(kind)


_restore.__module__ = _PACKAGE


class PublicPickle:
    """Saves a public class as its name. A user's subclass is saved in the usual way."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        usual = super().__reduce_ex__(protocol)
        name = type(self).__name__
        if getattr(import_module(_PACKAGE), name, None) is not type(self):
            return usual
        return (_restore, (name,), *usual[2:])
