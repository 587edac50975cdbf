"""Blanking the markup and the attachments of new texts, where the training texts had none.

Their tokens, such as "body", "class" and "+", would be taken for the words that a model knows.
Saved models name the kinds that they skip, so a name's pattern never changes.
"""

import re
import string
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp

_FEW_TEXTS = 20  # which are quicker to test one by one than to sift
_TEXTS_AT_ONCE = 2000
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


def _suspects(texts: Sequence[str]) -> Iterator[int]:
    """Yield the rows that may hold markup: those with a "<", or with 48 characters and no space."""
    if len(texts) < _FEW_TEXTS:
        yield from range(len(texts))
        return
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        some = texts[start : start + _TEXTS_AT_ONCE]
        codes = np.frombuffer(" ".join([*some, " " * 48]).encode("ascii", "replace"), np.uint8)
        # A run of 60 holds six whole blocks of eight, wherever it starts.
        is_solid = (codes[: len(codes) // 8 * 8] > ord(" ")).view(np.uint64) == 0x0101010101010101
        is_long = np.logical_and.reduce([is_solid[i : len(is_solid) - 5 + i] for i in range(6)])
        places = np.append(8 * np.flatnonzero(is_long), np.flatnonzero(codes == ord("<")))
        if len(places):
            ends = np.cumsum(np.fromiter(map(len, some), np.int64, len(some)) + 1)
            yield from (start + np.unique(np.searchsorted(ends, places, "right"))).tolist()


def rare_markup(texts: np.ndarray, members: sp.csr_array) -> list[str]:
    """Return the kinds of markup that are usual in no class. ``members`` has a row a text."""
    most = _USUAL_SHARE * members.sum(axis=0)
    rows = list(_suspects(texts.tolist()))
    return [
        kind
        for kind, (is_in, _) in _KINDS.items()
        if np.all(np.fromiter(map(is_in, texts[rows]), float) @ members[rows] <= most)
    ]


def blank_markup(texts: list[str], kinds: Sequence[str]) -> list[str]:
    """Return the texts with spaces for those kinds of markup, so that no character moves."""
    if not kinds:
        return texts
    blanked = list(texts)
    for row in _suspects(texts):
        for is_in, pattern in map(_KINDS.__getitem__, kinds):
            if is_in(blanked[row]):
                blanked[row] = pattern.sub(_spaces, blanked[row])
    return blanked


def _spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])
