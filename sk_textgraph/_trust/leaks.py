"""Finding the columns of a table that alone give the label away."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.training_data import LabeledTexts

_ROWS_IN_THE_SAMPLE = 2000
_MOST_ROWS = 5000  # however many classes there are
_FEWEST_ROWS = 10  # of a class or a tag, for it to be judged
_LEAST_SKILL = 0.8  # from 0 at chance to 1; a mirror of two classes with 5% noise has 0.9


def find_leaking_columns(train: LabeledTexts) -> list[Any]:
    """Return the columns, other than texts, from which nearly every row's label can be told."""
    table = train.texts.settings.table
    if table is None:
        return []
    rows = _balanced_sample(train.target.strata)
    members = train.target.members[rows]
    members = members[:, np.flatnonzero(members.sum(axis=0) >= _FEWEST_ROWS)]
    if train.target.is_exclusive:
        is_judged = members.sum(axis=1) > 0
        rows, members = rows[is_judged], members[is_judged]
    if members.shape[1] < 2:
        return []

    tokens = train.tokens.take(rows)
    tokens = tokens.select(np.flatnonzero(tokens.counts))
    shape = (len(rows), len(tokens.words))
    holds = sp.csc_array((np.ones(len(tokens.ids)), (tokens.rows, tokens.ids)), shape).sign()
    labels = members.toarray()
    skill_of = _skill_at_classes if train.target.is_exclusive else _skill_at_a_tag
    return [
        name
        for name, words in table.value_words(tokens.words).items()
        if skill_of(_shares_among_others(holds[:, words], labels), labels) >= _LEAST_SKILL
    ]


def _balanced_sample(strata: np.ndarray) -> np.ndarray:
    shuffled = np.random.default_rng(0).permutation(len(strata))
    by_stratum = shuffled[np.argsort(strata[shuffled], kind="stable")]
    _, firsts, sizes = np.unique(strata[by_stratum], return_index=True, return_counts=True)
    ranks = np.arange(len(strata)) - np.repeat(firsts, sizes)
    return by_stratum[ranks < max(_ROWS_IN_THE_SAMPLE // len(sizes), _FEWEST_ROWS)][:_MOST_ROWS]


def _shares_among_others(holds: sp.csc_array, labels: np.ndarray) -> np.ndarray:
    """Return each label's share among the other rows that hold each row's words."""
    # Each of a row's words has one vote, so a fine bin counts as much as a coarse one.
    n_others = holds.sum(axis=0) - 1
    votes = holds @ sp.diags_array((n_others > 0) / np.maximum(n_others, 1))
    sums = votes @ (holds.T @ labels) - votes.sum(axis=1)[:, None] * labels
    return sums / np.maximum(holds @ (n_others > 0), 1)[:, None]


def _skill_at_classes(shares: np.ndarray, labels: np.ndarray) -> float:
    """Return the balanced accuracy, from zero at chance."""
    sizes = labels.sum(axis=0)
    is_right = labels[np.arange(len(labels)), (shares / sizes).argmax(axis=1)]
    chance = 1 / len(sizes)
    return ((is_right @ labels.astype(float) / sizes).mean() - chance) / (1 - chance)


def _skill_at_a_tag(shares: np.ndarray, labels: np.ndarray) -> float:
    """Return the best tag's Matthews correlation."""
    guesses = shares > 0.5
    covariances = (guesses & labels).mean(axis=0) - guesses.mean(axis=0) * labels.mean(axis=0)
    return (covariances / np.maximum(guesses.std(axis=0) * labels.std(axis=0), 1e-9)).max()
