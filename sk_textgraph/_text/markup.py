"""Blanking the markup and the attachments of new texts, where the training texts had none.

Their tokens, such as "body", "class" and "+", would be taken for the words that a model knows.
Saved models name the kinds that they skip, so a name's pattern never changes.
"""

import re
import string
from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp

_USUAL_SHARE = 0.1  # of any one class's texts; markup so common may be what tells that class

# "<Enter>" and "List<String>" are words, unless the text has a tag that only markup would have.
_SURE_TAG = re.compile(r"</[a-z][\w:-]*>|<(?:br|hr|p)>|<[a-z][^<>]*/>", re.IGNORECASE)
_TAG = re.compile(
    r"<(?:style|script)\b[^<>]*>[^<]*|</?[a-z][\w:-]*(?:\s[^<>]*|/)?>|<[!?][^<>]*>|&#?\w+;",
    re.IGNORECASE,
)
_CODE = "[A-Za-z0-9+/]"
# Two capitals in a row tell base64 from a long path.
_BASE64 = re.compile(
    rf"(?<!{_CODE})(?={_CODE}{{,60}}[A-Z]{{2}}){_CODE}{{60,}}(?:\r?\n{_CODE}{{16,}})*=*"
)
_IS_CODE = bytes(chr(byte) in string.ascii_letters + string.digits + "+/" for byte in range(256))


def _has_tags(text: str) -> bool:
    return "<" in text and bool(_SURE_TAG.search(text))


def _has_base64(text: str) -> bool:
    # Searching the bytes is many times as quick as the pattern.
    has_long_run = b"\1" * 60 in text.encode("ascii", "replace").translate(_IS_CODE)
    return has_long_run and bool(_BASE64.search(text))


_KINDS = {"tags": (_has_tags, _TAG), "base64": (_has_base64, _BASE64)}


def rare_markup(texts: np.ndarray, members: sp.csr_array) -> list[str]:
    """Return the kinds of markup that are usual in no class. ``members`` has a row a text."""
    most = _USUAL_SHARE * members.sum(axis=0)
    return [
        kind
        for kind, (is_in, _) in _KINDS.items()
        if np.all(np.fromiter(map(is_in, texts), float) @ members <= most)
    ]


def blank_markup(texts: list[str], kinds: Iterable[str]) -> list[str]:
    """Return the texts with spaces for those kinds of markup, so that no character moves."""
    for is_in, pattern in map(_KINDS.__getitem__, kinds):
        texts = [pattern.sub(_spaces, text) if is_in(text) else text for text in texts]
    return texts


def _spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])
