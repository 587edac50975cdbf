"""The one tokeniser that every estimator uses."""

import threading
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import count

import numpy as np
import regex

from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.ragged import offsets_of, ranges

Tokenizer = Callable[[str], Iterable[str]]

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_WORD = rf"{_LETTER}[{_LETTER}\p{{M}}\u200c]*"  # Persian has non-joiners inside words
TOKEN = regex.compile(
    "|".join(
        [
            r"\n",  # separates the pieces that are tokenised in one call
            r"[a-z0-9]++(?![^\x00-\x26\x28-\x40])",  # a short cut for plain ASCII
            rf"{_WORD}(?:['\u200d]{_WORD})*",
            rf"[{_UNSPACED}--\p{{P}}]\p{{M}}*",
            r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}])\X",
            r"[!?%\p{Sc}]",
        ]
    ),
    regex.V1,
)
# Soft hyphens, direction marks, word joiners, emoji style selectors and byte-order marks.
_INVISIBLE = regex.compile(r"[\u00ad\u200e\u200f\u202a-\u202e\u2060\ufe0e\ufe0f\ufeff]")
_ONE_AT_A_TIME = threading.RLock()  # a user's tokeniser may not be safe on several threads


def normalize(text: str, lowercase: bool) -> str:
    """Give one spelling to text that reads the same."""
    if text.isascii():
        return text.lower() if lowercase else text
    text = _INVISIBLE.sub("", text).replace("’", "'").replace("ʼ", "'")
    text = unicodedata.normalize("NFKC", text)
    if not lowercase:
        return text
    # Lowering the Turkish İ leaves a second dot, and can make marks composable.
    return unicodedata.normalize("NFC", text.lower().replace("i\u0307", "i"))


def tokenize(
    texts: Iterable[str],
    tokenizer: Tokenizer | None = None,
    lowercase: bool = True,
    stop_words: Collection[str] = (),
) -> Tokens:
    """Split texts into tokens, numbered in order of first appearance."""
    if tokenizer is None:
        tokens = _split_pieces(_number(map(str.split, texts)), lowercase)
    else:
        with _ONE_AT_A_TIME:
            tokens = _number(_call(tokenizer, normalize(text, lowercase)) for text in texts)
    if not stop_words:
        return tokens
    stop = {normalize(word, lowercase) for word in stop_words}
    return tokens.select(np.flatnonzero([word not in stop for word in tokens.words]))


def _call(tokenizer: Tokenizer, text: str) -> list[str]:
    result = tokenizer(text)
    if isinstance(result, Iterable) and not isinstance(result, str):
        result = list(result)
        if all(isinstance(token, str) for token in result):
            return result
    raise TypeError(f"tokenizer must return a list of strings; it returned {result!r:.80}.")


def _number(rows: Iterable[list[str]]) -> Tokens:
    index: dict[str, int] = defaultdict(count().__next__)
    ids: list[int] = []
    offsets = [0]
    for row in rows:
        ids.extend(map(index.__getitem__, row))
        offsets.append(len(ids))
    return Tokens(list(index), np.array(ids, dtype=np.int32), np.array(offsets))


def _split_pieces(pieces: Tokens, lowercase: bool) -> Tokens:
    """Tokenise each distinct run of non-space characters once, however often it occurs."""
    found = _number([TOKEN.findall(normalize("\n".join(["", *pieces.words, ""]), lowercase))])
    separators = np.flatnonzero(found.ids == 0)
    lengths = (np.diff(separators) - 1)[pieces.ids]
    ids = found.ids[ranges(separators[pieces.ids] + 1, lengths)] - 1
    return Tokens(found.words[1:], ids, offsets_of(lengths)[pieces.offsets])
