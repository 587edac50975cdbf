"""From the ``X`` that users pass to tokens, in chunks that joblib can share out."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pickle import PicklingError
from typing import Any, TypeVar

import joblib
import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from sk_textgraph._text.spans import find_spans
from sk_textgraph._text.tables.table import Table
from sk_textgraph._text.texts import TokenizedTexts, as_texts
from sk_textgraph._text.tokenizer import TOKENIZER_VERSION, tokenize
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.ragged import chunks
from sk_textgraph._utils.runtime import share_out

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


def as_read(X: Any, settings: dict[str, Any]) -> Any:
    """Return ``X``, or its rows as texts if the settings describe a table."""
    table = Table.of(settings)
    return X if table is None else table.as_texts(X)


def tokenize_texts(X: Any, settings: dict[str, Any], n_jobs: int | None = 1) -> TokenizedTexts:
    """Tokenise raw texts, or texts that were tokenised in another way."""
    if _is_tokenised(X, settings):
        return TokenizedTexts(X.texts, X.tokens, settings)
    texts = texts_of(X)
    table = Table.of(settings)
    if table is None:
        tokens = _tokenize(texts, settings, n_jobs)
    else:
        of_cells = partial(_tokenize, settings=settings, n_jobs=n_jobs)
        tokens = table.tokenize(texts, of_cells, tokenizer_version(settings))
    return TokenizedTexts(np.array(texts, dtype=object), tokens, settings)


def _tokenize(texts: list[str], settings: dict[str, Any], n_jobs: int | None) -> Tokens:
    work = partial(
        tokenize,
        tokenizer=settings["tokenizer"],
        lowercase=settings["lowercase"],
        stop_words=_stop_list(settings["stop_words"]),
        version=tokenizer_version(settings),
    )
    shards = [(shard,) for shard in _split(texts, texts, _CHARACTERS_IN_A_SHARD)]
    prefer = "processes" if settings["tokenizer"] is None else "threads"  # it may not pickle
    return Tokens.join(list(share_out(work, shards, n_jobs, prefer)))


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
    tasks = [(work, part, settings) for part in parts]
    return len(texts), share_out(_tokenize_then, tasks, n_jobs)


def stacked(n_rows: int, parts: Iterator[np.ndarray]) -> np.ndarray:
    """Join arrays as they arrive, so that the result is held only once."""
    first = next(parts)
    if len(first) == n_rows:
        return first
    result = np.empty((n_rows, *first.shape[1:]), first.dtype)
    done = len(first)
    result[:done] = first
    for part in parts:
        result[done : done + len(part)] = part
        done += len(part)
    return result


def spans_of(tokenized: TokenizedTexts, texts: Iterable[str]) -> list[np.ndarray]:
    """Return where the tokens stand in ``texts``: those tokenised, as typed or normalised."""
    settings = tokenized.settings
    if table := Table.of(settings):
        in_cells = partial(_spans_in_cells, {**settings, "columns": None})
        return table.spans(list(texts), in_cells, tokenizer_version(settings))
    # The stop words are placed too, so that no token is looked for inside one.
    everything = tokenize_texts(tokenized, {**settings, "stop_words": None}).tokens
    is_kept = everything.lookup(dict.fromkeys(tokenized.tokens.words, 0)) == 0
    masks = np.split(is_kept[everything.ids], everything.offsets[1:])
    version = tokenizer_version(settings)
    return [
        find_spans(text, everything.spell(row), settings["lowercase"], version)[masks[row]]
        for row, text in enumerate(texts)
    ]


def _spans_in_cells(settings: dict[str, Any], cells: list[str]) -> list[np.ndarray]:
    return spans_of(tokenize_texts(cells, settings), cells)


def tokenizer_version(settings: dict[str, Any]) -> int:
    """Return the version that a fit recorded in its settings, or else the current one."""
    return settings.get("tokenizer_version", TOKENIZER_VERSION)


def same_setting(name: str, one: Any, other: Any) -> bool:
    if name == "stop_words":
        return _stop_list(one) == _stop_list(other)
    if name == "min_df":  # 1 is one text, and 1.0 is all of them
        return one == other and isinstance(one, float) == isinstance(other, float)
    if name == "tokenizer" and one != other:  # clone copies callable objects
        with suppress(PicklingError, TypeError):
            return joblib.hash(one) == joblib.hash(other)
    return one == other


def _tokenize_then(work: Callable[[TokenizedTexts], T], X: Any, settings: dict[str, Any]) -> T:
    return work(tokenize_texts(X, settings))


def texts_of(X: Any) -> list[str]:
    return X.texts.tolist() if isinstance(X, TokenizedTexts) else as_texts(X)


def _split(X: Any, texts: list[str], budget: int, least: int = 0) -> list[Any]:
    if len(texts) < 2:
        return [X]
    sizes = np.maximum(np.fromiter(map(len, texts), np.int64, len(texts)), max(least, 32))
    return [X[rows[0] : rows[-1] + 1] for rows in chunks(sizes, budget)]


def _is_tokenised(X: Any, settings: dict[str, Any]) -> bool:
    if not isinstance(X, TokenizedTexts):
        return False
    return tokenizer_version(X.settings) == tokenizer_version(settings) and all(
        same_setting(name, X.settings[name], settings[name])
        for name in ("tokenizer", "lowercase", "stop_words")
    )


def _stop_list(stop_words: Any) -> frozenset[str]:
    if isinstance(stop_words, str):
        return ENGLISH_STOP_WORDS
    return frozenset(() if stop_words is None else stop_words)
