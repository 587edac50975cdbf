"""Reading ``class_keywords``: the words, phrases or sentences that a user gives each class."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import regex

# What parts the words of a name such as card_not_working, comp.graphics or CardNotWorking.
_BETWEEN_WORDS = regex.compile(
    r"[_/|>:.]+|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})", regex.V1
)


def keyword_texts(class_keywords: Any, names: np.ndarray) -> list[str]:
    """Return a text for each of ``names``, with a line a keyword. It is empty if there is none."""
    return ["\n".join(keywords) for keywords in keywords_by_class(class_keywords, names)]


def keywords_by_class(class_keywords: Any, names: np.ndarray) -> list[list[str]]:
    """Return the keywords of each of ``names``, from ``"labels"`` or from a mapping."""
    if isinstance(class_keywords, Mapping):
        given = [class_keywords.get(name, []) for name in names.tolist()]
    else:
        given = [words_of_label(name) for name in names.tolist()]
    return list(map(_as_list, given))


def words_of_label(label: Any) -> str:
    """Return a label as a phrase. A number has no words."""
    return " ".join(_BETWEEN_WORDS.sub(" ", label).split()) if isinstance(label, str) else ""


def _as_list(keywords: str | Iterable[str]) -> list[str]:
    if isinstance(keywords, set | frozenset):  # whose order changes from run to run
        keywords = sorted(keywords)
    listed = [keywords] if isinstance(keywords, str) else keywords
    return list(dict.fromkeys(filter(None, map(str.strip, listed))))
