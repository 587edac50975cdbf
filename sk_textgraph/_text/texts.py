"""From the ``X`` that users pass to tokens, in pieces that joblib can share out."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pickle import PicklingError
from typing import Any, TypeVar

import joblib
import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from sk_textgraph._text.inputs import as_texts
from sk_textgraph._text.spans import find_spans
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.jobs import share_out
from sk_textgraph._utils.ragged import chunks

T = TypeVar("T")

# The text settings, at the values that leave them to a builder.
UNSET = {
    "window": None,
    "tokenizer": None,
    "lowercase": True,
    "stop_words": None,
    "min_df": 1,
    "max_features": None,
}
# Tokenising holds the GIL, so it needs processes, and a shard must outlast their start.
_CHARACTERS_IN_A_SHARD = 40_000_000
_CHARACTERS_IN_A_CHUNK = 2_000_000


def tokenize_texts(X: Any, settings: dict[str, Any], n_jobs: int | None = 1) -> TokenizedTexts:
    """Tokenise raw texts, or the texts of walks that were tokenised in another way."""
    if _is_tokenised(X, settings):
        return TokenizedTexts(X.texts, X.tokens, settings)
    texts = texts_of(X)
    rules = settings["tokenizer"], settings["lowercase"], _stop_list(settings["stop_words"])
    shards = [(shard, *rules) for shard in _split(texts, texts, _CHARACTERS_IN_A_SHARD)]
    prefer = "processes" if settings["tokenizer"] is None else "threads"  # it may not pickle
    tokens = Tokens.join(list(share_out(tokenize, shards, n_jobs, prefer)))
    return TokenizedTexts(np.array(texts, dtype=object), tokens, settings)


def stream(
    work: Callable[[TokenizedTexts], T],
    X: Any,
    settings: dict[str, Any],
    width: int,
    n_jobs: int | None,
) -> tuple[int, Iterator[T]]:
    """Return the number of texts, and ``work``'s result for each chunk of them, in order.

    ``work`` holds ``width`` numbers for a text however short it is. No texts make one chunk.
    """
    texts = texts_of(X)
    parts = _split(X if _is_tokenised(X, settings) else texts, texts, _CHARACTERS_IN_A_CHUNK, width)
    return len(texts), share_out(_walk_and, [(work, part, settings) for part in parts], n_jobs)


def stacked(n_rows: int, parts: Iterator[np.ndarray]) -> np.ndarray:
    """Join arrays as they arrive, so that the result is held only once."""
    first = next(parts)
    result, done = np.empty((n_rows, *first.shape[1:]), first.dtype), len(first)
    result[:done] = first
    for part in parts:
        result[done : done + len(part)] = part
        done += len(part)
    return result


def spans_of(walks: TokenizedTexts, texts: Iterable[str]) -> list[np.ndarray]:
    """Return where each walk's tokens stand in its text, or in a text that reads the same."""
    # The stop words are placed too, so that no token is looked for inside one.
    everything = tokenize_texts(walks, {**walks.settings, "stop_words": None}).tokens
    kept = everything.lookup(dict.fromkeys(walks.tokens.words, 0))[everything.ids] == 0
    masks = np.split(kept, everything.offsets[1:])
    return [
        find_spans(text, everything.spell(row), walks.settings["lowercase"])[masks[row]]
        for row, text in enumerate(texts)
    ]


def same_setting(name: str, one: Any, other: Any) -> bool:
    if name == "stop_words":
        return _stop_list(one) == _stop_list(other)
    if name == "min_df":  # 1 is one text, and 1.0 is all of them
        return one == other and isinstance(one, float) == isinstance(other, float)
    if name == "tokenizer" and one != other:  # clone copies callable objects
        with suppress(PicklingError, TypeError):
            return joblib.hash(one) == joblib.hash(other)
    return one == other


def _walk_and(work: Callable[[TokenizedTexts], T], X: Any, settings: dict[str, Any]) -> T:
    return work(tokenize_texts(X, settings))


def texts_of(X: Any) -> list[str]:
    return X.texts.tolist() if isinstance(X, TokenizedTexts) else as_texts(X)


def _split(X: Any, texts: list[str], budget: int, least: int = 0) -> list[Any]:
    sizes = np.maximum(np.fromiter(map(len, texts), np.int64, len(texts)), max(least, 32))
    return [X[rows[0] : rows[-1] + 1] for rows in chunks(sizes, budget)] or [X]


def _is_tokenised(X: Any, settings: dict[str, Any]) -> bool:
    return isinstance(X, TokenizedTexts) and all(
        same_setting(name, X.settings[name], settings[name])
        for name in ("tokenizer", "lowercase", "stop_words")
    )


def _stop_list(stop_words: Any) -> frozenset[str]:
    if isinstance(stop_words, str):
        return ENGLISH_STOP_WORDS
    return frozenset(() if stop_words is None else stop_words)
