"""Splitting training texts so that copies of a text stay together."""

import numpy as np

from sk_textgraph._text.tokens import Tokens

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
