"""What a file can do to an estimator's attributes: damage them, map them, or respell their keys."""

import copy
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from xxhash import xxh3_64_digest, xxh3_64_hexdigest

from sk_textgraph._saved.format import FORMAT_VERSION

_FIRST_WITH_CHECKSUMS = 3


def to_file(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return what is saved: the attributes, the format's version and, after a fit, checksums."""
    saved = {**attributes, "format_version": FORMAT_VERSION}
    for name, value in attributes.items():
        # skops writes keys as JSON strings, and so reads False back as True.
        if isinstance(value, dict) and set(map(type, value)) - {str}:
            saved[name] = {"__items__": list(value.items())}
    if "_state" in saved:
        # One for each attribute, so that a subclass may leave its own out of the file.
        saved["checksums"] = b"".join(map(_checksum, saved.items()))
    return saved


def from_file(saved: dict[str, Any]) -> dict[str, Any]:
    """Undo ``to_file``, but for the version. Raise if the file is damaged."""
    attributes = dict(_with_own_arrays(saved))
    checksums = attributes.pop("checksums", b"")
    version = attributes.get("format_version", FORMAT_VERSION)
    is_checked = checksums or ("_state" in attributes and version >= _FIRST_WITH_CHECKSUMS)
    for name, value in attributes.items():
        # A newer format may have other checksums, and is refused for being newer.
        if is_checked and version <= FORMAT_VERSION and _checksum((name, value)) not in checksums:
            raise ValueError(
                f"This saved model is damaged: {name!r:.60} does not match its checksum. "
                "Load another copy of the file, or fit the model again."
            )
        if isinstance(value, dict) and value.keys() == {"__items__"}:
            attributes[name] = dict(value["__items__"])
    return attributes


def _checksum(value: Any) -> bytes:
    """Hash by value, since a pickle's bytes vary with the process and the libraries' versions."""
    return xxh3_64_digest(json.dumps(value, default=_as_json, skipkeys=True).encode())


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        dtype = value.dtype.newbyteorder("<")  # joblib loads in the machine's own order
        content = value.astype(dtype, copy=False).ravel().view(np.uint8)
        return dtype.str, value.shape, xxh3_64_hexdigest(content.data)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, bytes):
        return xxh3_64_hexdigest(value)
    if isinstance(value, set | frozenset):
        return sorted(map(_checksum, value))
    return None  # a user's object, such as a tokeniser, need not come back bit for bit


def _with_own_arrays(saved: dict[str, Any]) -> dict[str, Any]:
    """Copy arrays that are mapped from a file, since writing over it would kill the process."""
    leaves = list(_leaves(saved))
    copies = {id(each): np.array(each) for each in leaves if isinstance(each, np.memmap)}
    words = {id(each): each for each in leaves if isinstance(each, list)}
    # A deep copy also reaches the arrays inside a user's objects.
    return copy.deepcopy(saved, copies | words) if copies else saved


def _leaves(value: Any) -> Iterator[Any]:
    """Yield what nested containers hold. A list of words is long, and so counts as one thing."""
    is_words = isinstance(value, list) and value and isinstance(value[0], str)
    if isinstance(value, dict | list | tuple) and not is_words:
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value
