"""Honest probabilities for a text that repeats training texts, as a canned message does.

Folds keep copies together, so a model is calibrated on texts that are new to it. It is right about
a repeat as often as the copies' labels agree, which can be far more often.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from sk_textgraph._base.folds import FEWEST_TEXTS
from sk_textgraph._base.links import are_right, decide, log_likelihoods
from sk_textgraph._base.task import Examples
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._text.tokens import Tokens

_MOST_TRIALS = 200
_TOLERANCE = 0.03  # a smaller gap between confidence and accuracy is not worth a lookup a text
_LARGEST_FACTOR = 100.0


@dataclass(frozen=True, eq=False)
class Repeats:
    index: CopyIndex  # of the training texts that came more than once
    factor: float

    def factors(self, tokens: Tokens) -> np.ndarray:
        return np.where(self.index.holds(tokens), self.factor, 1.0)


def sharpened(logits: np.ndarray, factors: np.ndarray, thresholds: np.ndarray | None) -> np.ndarray:
    """Move each text's logits away from the point of indecision, which changes no prediction."""
    centre = 0 if thresholds is None else thresholds
    return logits + (factors[:, None] - 1) * (logits - centre)


def find_repeats(
    train: Examples,
    index: CopyIndex,
    score: Callable[[TokenizedTexts], np.ndarray],
    thresholds: np.ndarray | None,
) -> Repeats | None:
    """Return what makes ``score`` as sure of repeats as it should be, or None if it is already."""
    repeated = np.flatnonzero(np.bincount(train.copies)[train.copies] > 1)
    if len(repeated) < FEWEST_TEXTS:
        return None
    # Evenly spaced in the order of the groups, so that each has its share of the trials.
    by_group = repeated[np.argsort(train.copies[repeated], kind="stable")]
    trials = by_group[:: -(-len(repeated) // _MOST_TRIALS)]
    logits = score(train.texts[trials])
    decided = decide(logits, thresholds)
    accuracy = min(
        _agreement(train.copies[repeated], train.y[repeated]),
        are_right(decided, train.y[trials]).mean(),
    )

    def doubt(factor: float) -> float:
        sharper = sharpened(logits, np.full(len(logits), factor), thresholds)
        return accuracy - np.exp(log_likelihoods(sharper, decided)).mean()

    if doubt(1) < _TOLERANCE:
        return None
    factor = _LARGEST_FACTOR if doubt(_LARGEST_FACTOR) > 0 else brentq(doubt, 1, _LARGEST_FACTOR)
    _, distinct = np.unique(index.signatures[repeated], axis=0, return_index=True)
    return Repeats(index.take(repeated[distinct]), float(factor))


def _agreement(copies: np.ndarray, y: np.ndarray) -> float:
    """Estimate how often a text has the commonest label among its other copies."""
    labelled, counts = np.unique(np.column_stack([copies, y]), axis=0, return_counts=True)
    groups = labelled[:, 0]
    # Each group's labels, commonest first, and the count of the label that comes second.
    order = np.lexsort((-counts, groups))
    groups = groups[order]
    counts = counts[order]
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    has_second = np.diff(firsts, append=len(groups)) > 1
    seconds = np.where(has_second, np.roll(counts, -1)[firsts], 0)
    # Without the text itself, its label must still win. A tie is right half the time.
    chances = np.heaviside(counts[firsts] - 1 - seconds, 0.5)
    return float(((counts[firsts] * chances).sum() + 1) / (len(y) + 2))
