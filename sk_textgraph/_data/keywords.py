"""Reading ``class_keywords``: the words, phrases or sentences that a user gives each class."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import regex

from sk_textgraph._data.labels import as_labels, encode_labels
from sk_textgraph._text.reading import tokenize_texts
from sk_textgraph._text.texts import TextSettings
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import strip_latin_accents
from sk_textgraph._utils.ragged import offsets_of
from sk_textgraph._utils.runtime import warn

_SEPARATORS = regex.compile(r"[_/|>:.\s]+")  # as in card_not_working and comp.graphics
_CAMEL_HUMPS = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})")
_LONGEST_PHRASE = 3  # tokens; a longer keyword is a description, some of whose words may be absent
_TYPO_LIKENESS = 0.8  # by difflib's ratio


@dataclass(frozen=True, eq=False)
class Keywords:
    """The keywords of some of the classes. Each of those classes is a label node."""

    given: list[str]  # each keyword, as the user wrote it
    owners: np.ndarray  # the class of each, in rising order
    tokens: Tokens  # a row for each, which knows nothing of a table's columns
    prefixes: tuple[str, ...]  # those of the text columns
    weight: float = 1.0  # how far the labelled texts bear them out

    @classmethod
    def read(cls, class_keywords: Any, names: np.ndarray, settings: TextSettings) -> Self:
        by_class = keywords_by_class(class_keywords, names)
        given = [keyword for keywords in by_class for keyword in keywords]
        if not given:
            raise ValueError(
                f"class_keywords={class_keywords!r:.60} gives no class a word. With labels such as "
                f"{names.tolist()[0]!r}, pass a dict from each class to its keywords."
            )
        if not settings.layout.prefixes:
            raise ValueError("class_keywords needs a column of texts. Name it in text_columns.")
        owners = np.repeat(np.arange(len(names)), list(map(len, by_class)))
        return cls(given, owners, _tokenize_keywords(given, settings), settings.layout.prefixes)

    @cached_property
    def classes(self) -> np.ndarray:
        """The classes that have keywords."""
        return np.unique(self.owners)

    @property
    def texts(self) -> list[str]:
        """A text for each of ``classes``, for an encoder."""
        given = np.array(self.given, dtype=object)
        return [", ".join(given[self.owners == owner]) for owner in self.classes]

    @cached_property
    def class_tokens(self) -> Tokens:
        """A row for each of ``classes``. In a table, it has the keywords in every text column."""
        tokens = self.tokens
        words = [prefix + word for prefix in self.prefixes for word in tokens.words]
        ids = (len(tokens.words) * np.arange(len(self.prefixes)))[:, None] + tokens.ids
        owners = np.tile(self.owners[tokens.rows], len(self.prefixes))
        lengths = np.bincount(owners, minlength=self.owners[-1] + 1)[self.classes]
        in_order = ids.ravel()[np.argsort(owners, kind="stable")].astype(np.int32)
        return Tokens(words, in_order, offsets_of(lengths))

    def of_classes(self, classes: np.ndarray) -> Self:
        rows = np.flatnonzero(np.isin(self.owners, classes))
        given = [self.given[row] for row in rows]
        return replace(self, given=given, owners=self.owners[rows], tokens=self.tokens.take(rows))

    def unseen(self, seen: Iterable[str]) -> list[str]:
        """Return the keywords that texts with the words ``seen`` cannot hold."""
        folded = set(map(fold, seen))
        is_seen = np.array([fold(word) in folded for word in self.tokens.words], bool)
        n_seen = np.bincount(self.tokens.rows, is_seen[self.tokens.ids], len(self.tokens))
        lengths = self.tokens.lengths
        needed = np.where(lengths <= _LONGEST_PHRASE, np.maximum(lengths, 1), 1)
        return list(dict.fromkeys(self.given[row] for row in np.flatnonzero(n_seen < needed)))


def fold(word: str) -> str:
    """Return the spelling by which a keyword is matched, whatever its case and its accents."""
    return strip_latin_accents(word.casefold().strip())


def is_keyword_mapping(value: Any) -> bool:
    def is_list(keywords: Any) -> bool:
        is_collection = isinstance(keywords, Collection) and not isinstance(keywords, Mapping)
        return is_collection and all(isinstance(keyword, str) for keyword in keywords)

    return isinstance(value, Mapping) and all(
        isinstance(name, str | Real | np.bool_) and is_list(keywords)
        for name, keywords in value.items()
    )


def class_names(class_keywords: Any, labels: np.ndarray | None) -> np.ndarray:
    """Return the sorted classes: the distinct ``labels``, and any that only have keywords."""
    labelled = [] if labels is None else labels.tolist()
    if not isinstance(class_keywords, Mapping):
        if labels is None:
            raise ValueError(
                "class_keywords='labels' takes the classes from y, but y is None. For class names "
                "alone, pass class_keywords={name: name for name in names}."
            )
        return labels
    known = set(labelled)
    new = [name for name in class_keywords if name not in known]
    if labels is not None and not new:
        return labels
    names = [*labelled, *new]
    if len({isinstance(name, str) for name in names}) > 1:
        other = next(name for name in new if isinstance(name, str) != isinstance(names[0], str))
        raise ValueError(
            f"class_keywords has the class {other!r}, but another class is {names[0]!r}. Its keys "
            "and the labels must be all strings or all numbers."
        )
    if bare := [name for name in new if not _as_list(class_keywords[name])]:
        raise ValueError(f"The classes {bare!r:.200} have neither a keyword nor a labelled text.")
    if len(names) < 2:
        raise ValueError(f"class_keywords must hold at least two classes; got {names!r:.200}.")
    _warn_of_typos(new, [name for name in labelled if name not in class_keywords])
    return encode_labels(as_labels(names, len(names)))[0]


def _warn_of_typos(new: list[Any], without_keywords: list[Any]) -> None:
    for name in new:
        if isinstance(name, str) and (
            alike := get_close_matches(name, without_keywords, 1, _TYPO_LIKENESS)
        ):
            warn(
                f"class_keywords has {name!r}, which is not in y, and so becomes a class with no "
                f"text. If it means {alike[0]!r}, spell them alike."
            )


def keyword_texts(class_keywords: Any, names: np.ndarray) -> list[str]:
    """Return a text for each of ``names``, with a line a keyword. It is empty if there is none."""
    return ["\n".join(keywords) for keywords in keywords_by_class(class_keywords, names)]


def tokenize_class_names(class_keywords: Any, names: np.ndarray, settings: TextSettings) -> Tokens:
    """Return a row for each of ``names``: its keywords, or else the words of its label."""
    given = keyword_texts(class_keywords, names)
    of_labels = keyword_texts("labels", names)
    texts = [keywords or label for keywords, label in zip(given, of_labels, strict=True)]
    return _tokenize_keywords(texts, settings)


def _tokenize_keywords(texts: list[str], settings: TextSettings) -> Tokens:
    """Keywords are plain texts, even where the model reads a table."""
    return tokenize_texts(texts, replace(settings, table=None, column=None)).tokens


def keywords_by_class(class_keywords: Any, names: np.ndarray) -> list[list[str]]:
    """Return the keywords of each of ``names``, from ``"labels"`` or from a mapping."""
    by_class = []
    for name in names.tolist():
        given = class_keywords.get(name, []) if isinstance(class_keywords, Mapping) else name
        keywords = _as_list(given) if isinstance(given, Collection) else []  # a number has no words
        by_class.append(_spell_out(name) if keywords == [name] else keywords)
    return by_class


def _spell_out(label: str) -> list[str]:
    """Return a label as a phrase, in two ways if capitals may part its words or may not: PayPal."""
    phrase = _SEPARATORS.sub(" ", label)
    return _as_list([_CAMEL_HUMPS.sub(" ", phrase), phrase])


def _as_list(keywords: Collection[str]) -> list[str]:
    if isinstance(keywords, set | frozenset):  # whose order changes from run to run
        keywords = sorted(keywords)
    listed = [keywords] if isinstance(keywords, str) else keywords
    return list(dict.fromkeys(filter(None, map(str.strip, listed))))
