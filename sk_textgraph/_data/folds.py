"""Splitting training texts so that each group of them stays together.

``groups`` numbers the texts' groups from zero. They are near-copies, unless the user gave some.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from sk_textgraph._text.tables.cells import is_missing
from sk_textgraph._utils.runtime import share_out

G = TypeVar("G")
Split = tuple[np.ndarray, np.ndarray]  # the rows to fit to, and the rows to hold out

# With fewer distinct texts, a held-out score mostly tells which class the fold took a text from.
FEWEST_TEXTS = 20


def as_groups(groups: Any, n_texts: int) -> np.ndarray:
    """Number the groups that a user gave."""
    is_column = np.iterable(groups) and not isinstance(groups, str)
    is_column &= len(getattr(groups, "shape", [0])) == 1
    values = np.fromiter(groups if is_column else [], object)
    if len(values) != n_texts:
        raise ValueError(f"groups must be a list with a value for each of the {n_texts} texts.")
    numbers: dict[Any, int] = {}
    for row, value in enumerate(values):
        if is_missing(value):
            raise ValueError(f"The group in row {row} is missing. Give it a group of its own.")
        values[row] = numbers.setdefault(value, len(numbers))
    return values.astype(np.int64)


def shares_of_one(groups: np.ndarray) -> np.ndarray:
    """Return one over the size of each text's group, so that the sum counts the groups."""
    return 1 / np.bincount(groups)[groups]


def assign_folds(
    groups: np.ndarray, strata: np.ndarray, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each text's fold. Each stratum's groups are spread evenly over the folds."""
    places, group_strata = _line_up(groups, strata, rng)
    # With more folds than a class has texts, a fold would weaken just the classes that it tests.
    n_folds = min(n_folds, max(np.bincount(group_strata).max(), 2))
    return places % n_folds


def splits_of(folds: np.ndarray, enough: float = math.inf) -> list[Split]:
    """Hold out each fold in turn, until ``enough`` texts have been. No fold may be all of them."""
    splits = []
    n_held = 0
    for fold in np.unique(folds):
        held = folds == fold
        if n_held < enough and not held.all():
            splits.append((np.flatnonzero(~held), np.flatnonzero(held)))
            n_held += int(held.sum())
    return splits


def splits_among(
    groups: np.ndarray,
    strata: np.ndarray,
    cv: int,
    share: float,
    enough: float,
    rng: np.random.Generator,
) -> list[Split]:
    """Split texts that are only a ``share`` of a corpus, so that no fold is over 1 / cv of it."""
    n_folds = math.ceil(cv * share - 1e-9)
    if n_folds <= 1:
        return [(np.arange(0), np.arange(len(strata)))]
    return splits_of(assign_folds(groups, strata, n_folds, rng), enough)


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
    groups: np.ndarray, strata: np.ndarray, fraction: float, rng: np.random.Generator
) -> np.ndarray:
    """Mark that fraction of each class's groups, but never all of a class."""
    places, group_strata = _line_up(groups, strata, rng)
    rank = np.arange(len(group_strata)) - np.searchsorted(group_strata, group_strata)
    quotas = np.floor(np.bincount(group_strata) * fraction + 1e-9)
    held = (rank < quotas[group_strata])[places]
    return held & np.isin(strata, strata[~held])


def _line_up(
    groups: np.ndarray, strata: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Line the groups up by stratum, and at random within one.

    Returns the place of each text's group in that line, and the stratum at each place.
    """
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(firsts)), strata[firsts]))
    return np.argsort(order)[groups], strata[firsts][order]
