"""Pickling public objects by their public names, so that the private modules are free to move."""

from importlib import import_module
from operator import attrgetter
from typing import Any, ClassVar, SupportsIndex

_PACKAGE = "sk_textgraph"


def _restore(name: str) -> Any:
    """Return an empty instance of a public class. Every saved model names this function."""
    kind = attrgetter(name)(import_module(_PACKAGE))
    return kind.__new__(kind)


_restore.__module__ = _PACKAGE


class PublicPickle:
    """Saves a public class as its name. A user's subclass is saved in the usual way."""

    _namespace: ClassVar[str] = ""  # the public subpackage, and a dot

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        usual = super().__reduce_ex__(protocol)
        name = type(self).__name__
        home = import_module(f"{_PACKAGE}.{self._namespace}".rstrip("."))
        if getattr(home, name, None) is not type(self):
            return usual
        return (_restore, (self._namespace + name,), *usual[2:])
