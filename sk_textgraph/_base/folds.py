"""Splitting training texts so that copies of a text stay together."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.jobs import share_out

G = TypeVar("G")

# With fewer distinct texts, a held-out score mostly tells which class the fold took a text from.
FEWEST_TEXTS = 20


def shares_of_one(tokens: Tokens) -> np.ndarray:
    """Return one over each text's number of copies, so that the sum counts distinct texts."""
    groups = _copies(tokens)[1]
    return 1 / np.bincount(groups)[groups]


def assign_folds(
    tokens: Tokens, y: np.ndarray, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Deal each class's distinct texts into folds. With few texts, some folds stay empty."""
    firsts, groups = _copies(tokens)
    folds = np.empty(len(firsts), np.int64)
    folds[np.lexsort((rng.random(len(firsts)), y[firsts]))] = np.arange(len(firsts)) % n_folds
    return folds[groups]


def cross_fit(
    build: Callable[[np.ndarray], G],
    n_texts: int,
    folds: np.ndarray | None,
    n_jobs: int | None,
    enough: float = math.inf,
) -> tuple[G, list[tuple[np.ndarray, G]]]:
    """Return what ``build`` makes of all rows, and each fold's rows with what it makes of the rest.

    Every build starts from nothing, since one that started from another would inherit labels.
    A fold that holds every text is left out, as are those after ``enough`` texts have been held.
    With no folds, the texts get their own graphs.
    """
    held = [] if folds is None else [folds == fold for fold in np.unique(folds)]
    held = [mask for mask in held if not mask.all()]
    before = np.cumsum([0, *map(np.count_nonzero, held)])
    held = held[: np.count_nonzero(before < enough)]
    tasks = [(np.arange(n_texts),), *((np.flatnonzero(~mask),) for mask in held)]
    whole, *others = share_out(build, tasks, n_jobs)
    if folds is None:
        return whole, [(np.arange(n_texts), whole)]
    return whole, list(zip(map(np.flatnonzero, held), others, strict=True))


def hold_out(
    tokens: Tokens, y: np.ndarray, fraction: float, rng: np.random.Generator
) -> np.ndarray:
    """Mark that fraction of each class's distinct texts, but never all of a class."""
    firsts, groups = _copies(tokens)
    order = np.lexsort((rng.random(len(firsts)), y[firsts]))
    labels = y[firsts][order]
    rank = np.arange(len(labels)) - np.searchsorted(labels, labels)
    held = np.empty(len(firsts), dtype=bool)
    held[order] = rank < np.floor(np.bincount(labels) * fraction + 1e-9)[labels]
    held = held[groups]
    return held & np.isin(y, y[~held])


def _copies(tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row of each distinct sequence of tokens, and each row's index among them."""
    seen: dict[bytes, int] = {}
    texts = np.split(tokens.ids, tokens.offsets[1:-1])
    groups = np.array([seen.setdefault(ids.tobytes(), len(seen)) for ids in texts])
    return np.unique(groups, return_index=True)[1], groups
