"""The one tokeniser that every estimator uses."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import chain, count, filterfalse
from typing import NamedTuple

import numpy as np
import regex

from sk_textgraph._saved import tokenizer_v1
from sk_textgraph._text import normalization, pattern, scanner
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.ragged import offsets_of, ranges
from sk_textgraph._utils.runtime import lock_for

Tokenizer = Callable[[str], Iterable[str]]


class _Rules(NamedTuple):
    normalize: Callable[[str, bool], str]
    token: regex.Pattern[str]  # it also matches a newline


# A model records the version that it was fitted with, and keeps to it. So a change in what any
# text's tokens are needs a new version.
TOKENIZER_VERSION = 2
_VERSIONS = {
    1: _Rules(tokenizer_v1.normalize, tokenizer_v1.TOKEN),
    2: _Rules(normalization.normalize, pattern.TOKEN),
}
_WORTH_COMPILING = 500_000  # characters


def normalize(text: str, lowercase: bool, version: int = TOKENIZER_VERSION) -> str:
    """Give one spelling to texts that look the same."""
    return _VERSIONS[version].normalize(text, lowercase)


def find_tokens(normalized: str, version: int) -> list[regex.Match[str]]:
    """Return the default tokens of one normalised text, with their positions."""
    return list(_VERSIONS[version].token.finditer(normalized.replace("\n", " ")))


def tokenize(
    texts: Iterable[str],
    tokenizer: Tokenizer | None = None,
    lowercase: bool = True,
    stop_words: Collection[str] = (),
    version: int = TOKENIZER_VERSION,
) -> Tokens:
    """Split texts into tokens, numbered in order of first appearance."""
    if tokenizer is None:
        texts = list(texts)
        is_worth_it = scanner.is_loaded() or sum(map(len, texts)) >= _WORTH_COMPILING
        if is_worth_it and version == scanner.VERSION:
            tokens = _by_scanner(texts, lowercase)
        else:
            tokens = _by_pattern(texts, lowercase, version)
    else:
        normalized = (normalize(text, lowercase, version) for text in texts)
        with lock_for("tokenizer"):  # a user's may not be safe on several threads
            tokens = number_tokens(_call(tokenizer, text) for text in normalized)
    if not stop_words:
        return tokens
    stop = {normalize(word, lowercase, version) for word in stop_words}
    return tokens.select(np.flatnonzero([word not in stop for word in tokens.words]))


def _call(tokenizer: Tokenizer, text: str) -> list[str]:
    result = tokenizer(text)
    if isinstance(result, Iterable) and not isinstance(result, str):
        result = list(result)
        if all(isinstance(token, str) for token in result):
            return result
    raise TypeError(f"tokenizer must return a list of strings; it returned {result!r:.80}.")


def number_tokens(rows: Iterable[list[str]]) -> Tokens:
    """Give rows of tokens their ids, in order of first appearance."""
    index: dict[str, int] = defaultdict(count().__next__)
    ids: list[int] = []
    offsets = [0]
    for row in rows:
        ids.extend(map(index.__getitem__, row))
        offsets.append(len(ids))
    return Tokens(list(index), np.array(ids, dtype=np.int32), np.array(offsets))


def _by_pattern(texts: list[str], lowercase: bool, version: int) -> Tokens:
    """Tokenise each distinct run of non-space characters once, however often it occurs."""
    runs = number_tokens(map(str.split, texts))
    # One call for all the runs, with a newline round each. The newline comes first, so its id is 0.
    lines = normalize("\n".join(["", *runs.words, ""]), lowercase, version)
    found = number_tokens([[match[0] for match in _VERSIONS[version].token.finditer(lines)]])
    newlines = np.flatnonzero(found.ids == 0)

    # Each occurrence of a run becomes the tokens between its two newlines.
    starts = newlines[runs.ids] + 1
    lengths = (np.diff(newlines) - 1)[runs.ids]
    ids = found.ids[ranges(starts, lengths)] - 1
    return Tokens(found.words[1:], ids, offsets_of(lengths)[runs.offsets])


def _by_scanner(texts: list[str], lowercase: bool) -> Tokens:
    """Give what the pattern gives. The runs that are not ASCII are left to it."""
    if all(map(str.isascii, texts)):
        return scanner.scan(texts, lowercase)
    others = (text.split() for text in texts if not text.isascii())
    runs = list(set(filterfalse(str.isascii, chain.from_iterable(others))))
    lines = normalize("\n".join(["", *runs, ""]), lowercase, scanner.VERSION)
    tokens = [match[0] for match in pattern.TOKEN.finditer(lines)]
    marked = "".join(each if each == "\n" else f" {scanner.MARK}{each}" for each in tokens)
    split = dict(zip(runs, marked.split("\n")[1:-1], strict=True))

    def with_marks(text: str) -> str:
        parts = text.split()
        return " ".join(map(split.get, parts, parts))

    return scanner.scan([text if text.isascii() else with_marks(text) for text in texts], lowercase)
