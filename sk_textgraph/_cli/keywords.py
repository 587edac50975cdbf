"""The file that ``train --keywords`` reads."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from sk_textgraph._cli.console import Mistake

_OWN_WORDS = "labels"  # in place of a file, as for the estimators' class_keywords
_FORM = 'Write it as {"billing": ["invoice", "refund"], "login": ["password"]}.'


def read_keywords(name: str | None) -> dict[str, Any] | str | None:
    """Return ``class_keywords``."""
    if name in (None, _OWN_WORDS):
        return name
    try:
        keywords = json.loads(Path(str(name)).read_bytes(), object_pairs_hook=_without_repeats)
    except UnicodeError as error:
        raise Mistake(f"{name} is not UTF-8 text. Save it as that.") from error
    except json.JSONDecodeError as error:
        raise Mistake(f"{name} is not JSON ({error}). {_FORM}") from error
    if not isinstance(keywords, dict) or not keywords:
        raise Mistake(f"{name} does not give each class its keywords. {_FORM}")
    for label, words in keywords.items():
        phrases = words if isinstance(words, list) else [words]
        if not all(isinstance(each, str) for each in phrases):
            raise Mistake(f"In {name}, the class {label!r} has {words!r:.60}. {_FORM}")
    return keywords


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would silently keep only the last of two entries for a class."""
    for label, count in Counter(label.strip().casefold() for label, _ in pairs).items():
        if count > 1:
            raise Mistake(f"The keywords name the class {label!r} twice. Join its two lists.")
    return {label.strip(): words for label, words in pairs}
