"""Splitting training texts so that copies of a text stay together."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.jobs import share_out

G = TypeVar("G")
Split = tuple[np.ndarray, np.ndarray]  # the rows to fit to, and the rows to hold out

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


def splits_of(folds: np.ndarray, enough: float = math.inf) -> list[Split]:
    """Hold out each fold in turn, until ``enough`` texts have been. No fold may be all of them."""
    splits = []
    n_held = 0
    for fold in np.unique(folds):
        held = folds == fold
        if n_held < enough and not held.all():
            splits.append((np.flatnonzero(~held), np.flatnonzero(held)))
            n_held += np.count_nonzero(held)
    return splits


def cross_fit(
    build: Callable[[np.ndarray], G], n_texts: int, splits: list[Split], n_jobs: int | None
) -> tuple[G, list[G]]:
    """Return what ``build`` makes of all the rows, and of each split's training rows.

    Every build starts from nothing, since one that started from another would inherit labels.
    """
    parts = [(rows,) for rows, _ in splits if len(rows) < n_texts]
    whole, *others = share_out(build, [(np.arange(n_texts),), *parts], n_jobs)
    return whole, [others.pop(0) if len(rows) < n_texts else whole for rows, _ in splits]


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
