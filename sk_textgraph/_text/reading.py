"""From the ``X`` that users pass to tokens, in chunks that joblib can share out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from sk_textgraph._text.markup import blank_markup
from sk_textgraph._text.spans import find_spans
from sk_textgraph._text.texts import (
    TextSettings,
    TokenizedTexts,
    as_texts,
    select_column,
    stop_list,
)
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.ragged import chunks
from sk_textgraph._utils.runtime import share_out

T = TypeVar("T")

# Tokenising holds the GIL, so it needs processes, and a shard must outlast their start.
_CHARACTERS_IN_A_SHARD = 40_000_000
_CHARACTERS_IN_A_CHUNK = 2_000_000


def rows_as_texts(X: Any, settings: TextSettings) -> Any:
    """Return ``X``, or its rows as texts if the settings describe a table."""
    is_read = isinstance(X, TokenizedTexts) and X.settings.table is settings.table
    return X if settings.table is None or is_read else settings.table.as_texts(X)


def tokenize_texts(X: Any, settings: TextSettings, n_jobs: int | None = 1) -> TokenizedTexts:
    """Tokenise raw texts, or texts that were tokenised in another way."""
    texts = texts_of(select_column(X, settings.column))
    if _is_tokenised(X, settings) and blank_markup(texts, settings.skipped_markup) == texts:
        return TokenizedTexts(X.texts, X.tokens, settings)
    table = settings.table
    if table is None:
        tokens = _tokenize(texts, settings, n_jobs)
    else:
        of_cells = partial(_tokenize, settings=settings, n_jobs=n_jobs)
        tokens = table.tokenize(texts, of_cells, settings.tokenizer_version)
    return TokenizedTexts(np.array(texts, dtype=object), tokens, settings)


def _tokenize(texts: list[str], settings: TextSettings, n_jobs: int | None) -> Tokens:
    work = partial(
        tokenize,
        tokenizer=settings.tokenizer,
        lowercase=settings.lowercase,
        stop_words=stop_list(settings.stop_words),
        version=settings.tokenizer_version,
    )
    texts = blank_markup(texts, settings.skipped_markup)
    shards = [(shard,) for shard in _split(texts, texts, _CHARACTERS_IN_A_SHARD)]
    prefer = "processes" if settings.tokenizer is None else "threads"  # it may not pickle
    return Tokens.join(list(share_out(work, shards, n_jobs, prefer)))


def stream(
    work: Callable[[TokenizedTexts], T],
    X: Any,
    settings: TextSettings,
    width: int,
    n_jobs: int | None,
) -> tuple[int, Iterator[T]]:
    """Return the number of texts, and ``work``'s result for each chunk of them, in order.

    ``work`` holds ``width`` numbers for a text however short it is. No texts make one chunk.
    """
    texts = texts_of(select_column(X, settings.column))
    parts = _split(X if _is_tokenised(X, settings) else texts, texts, _CHARACTERS_IN_A_CHUNK, width)
    tasks = [(work, part, settings) for part in parts]
    return len(texts), share_out(_tokenize_then, tasks, n_jobs)


def stack_rows(n_rows: int, parts: Iterator[np.ndarray]) -> np.ndarray:
    """Join arrays as they arrive, so that the result is held only once."""
    first = next(parts)
    if first.shape[0] == n_rows:
        return first
    if sp.issparse(first):
        return sp.vstack([first, *parts], "csr")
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
    if table := settings.table:
        in_cells = partial(_spans_in_cells, replace(settings, table=None))
        return table.spans(list(texts), in_cells, settings.tokenizer_version)
    # The stop words are placed too, so that no token is looked for inside one.
    everything = tokenize_texts(tokenized, replace(settings, stop_words=None)).tokens
    is_kept = everything.lookup(dict.fromkeys(tokenized.tokens.words, 0)) == 0
    masks = np.split(is_kept[everything.ids], everything.offsets[1:])
    version = settings.tokenizer_version
    return [
        find_spans(text, everything.spell(row), settings.lowercase, version)[masks[row]]
        for row, text in enumerate(blank_markup(list(texts), settings.skipped_markup))
    ]


def _spans_in_cells(settings: TextSettings, cells: list[str]) -> list[np.ndarray]:
    return spans_of(tokenize_texts(cells, settings), cells)


def _tokenize_then(work: Callable[[TokenizedTexts], T], X: Any, settings: TextSettings) -> T:
    return work(tokenize_texts(X, settings))


def texts_of(X: Any) -> list[str]:
    return X.texts.tolist() if isinstance(X, TokenizedTexts) else as_texts(X)


def _split(X: Any, texts: list[str], budget: int, least: int = 0) -> list[Any]:
    if len(texts) < 2:
        return [X]
    sizes = np.maximum(np.fromiter(map(len, texts), np.int64, len(texts)), max(least, 32))
    return [X[rows[0] : rows[-1] + 1] for rows in chunks(sizes, budget)]


def _is_tokenised(X: Any, settings: TextSettings) -> bool:
    return isinstance(X, TokenizedTexts) and X.settings.tokenizes_like(settings)
