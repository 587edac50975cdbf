"""Honest probabilities for a text that repeats training texts, as a canned message does.

Folds keep copies together, so a model is calibrated on texts that are new to it. It is right about
a repeat as often as the copies' labels agree, which can be far more often, or less.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from sk_textgraph._base.links import are_right, decide, log_likelihoods
from sk_textgraph._base.task import Examples
from sk_textgraph._data.folds import FEWEST_TEXTS
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens

_MOST_TRIALS = 200
_TOLERANCE = 0.03  # a smaller gap between confidence and accuracy is not worth a lookup a text
_FACTORS = (0.01, 100.0)  # the least and the largest


class Sharpening(NamedTuple):
    """A change to some texts' logits."""

    factors: np.ndarray  # (n_texts, 1)
    offsets: np.ndarray  # (n_texts, n_classes) for tags; otherwise zero

    @classmethod
    def none(cls, n_texts: int) -> "Sharpening":
        return cls(np.ones((n_texts, 1)), np.zeros(1))

    def apply(self, logits: np.ndarray) -> np.ndarray:
        return self.factors * logits + self.offsets

    def undo(self, logits: np.ndarray) -> np.ndarray:
        return (logits - self.offsets) / self.factors


@dataclass(frozen=True, eq=False)
class Repeats:
    index: CopyIndex  # of the training texts that came more than once
    factor: float
    offsets: np.ndarray

    def sharpening(self, tokens: Tokens) -> Sharpening:
        is_repeat = self.index.holds(tokens)[:, None]
        return Sharpening(np.where(is_repeat, self.factor, 1), is_repeat * self.offsets)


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
    y = train.y[trials]
    pivots = None if thresholds is None else _pivots(logits, y, thresholds)
    decided = decide(logits, pivots)
    agreement = _agreement(train.copies[repeated], train.y[repeated])
    # The copies' agreement misses what tells near-copies apart, and the model has seen these very
    # labels. So a confidence between the two is left alone.
    accuracy = np.average(are_right(decided, y), weights=train.weights[trials])
    low, high = sorted([agreement, accuracy])

    def offsets(factor: float) -> np.ndarray:
        """What takes each tag's pivot to its threshold."""
        return np.zeros(1) if pivots is None else thresholds - factor * pivots

    def confidence(factor: float) -> float:
        return np.exp(log_likelihoods(factor * logits + offsets(factor), decided)).mean()

    # Softening would draw a tag's probability to its threshold, and not to its frequency.
    wanted = np.clip(confidence(1), low, high if pivots is None else 1)
    if abs(wanted - confidence(1)) < _TOLERANCE and pivots is thresholds:
        return None
    factor = _factor_for(wanted, confidence)
    _, distinct = np.unique(index.signatures[repeated], axis=0, return_index=True)
    return Repeats(index.take(repeated[distinct]), float(factor), offsets(factor))


def _factor_for(wanted: float, confidence: Callable[[float], float]) -> float:
    """Return the factor that gives this confidence, or the one that comes nearest."""
    limit = _FACTORS[int(wanted > confidence(1))]
    if (confidence(limit) - wanted) * (confidence(1) - wanted) > 0:
        return limit
    return brentq(lambda factor: confidence(factor) - wanted, 1, limit)


def _pivots(logits: np.ndarray, y: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the logit that parts each tag's repeats from the others.

    The thresholds usually do. But where new texts cannot be told apart, F1 favours giving them
    every common tag, and a repeat would get those too.
    """
    n_with = y.sum(axis=0)
    n_without = len(y) - n_with
    mean_with = (logits * y).sum(axis=0) / np.maximum(n_with, 1)
    mean_without = (logits * ~y).sum(axis=0) / np.maximum(n_without, 1)
    midpoints = np.where(n_with * n_without > 0, (mean_with + mean_without) / 2, thresholds)
    gain = are_right(logits > midpoints, y).mean() - are_right(logits > thresholds, y).mean()
    return midpoints if gain > _TOLERANCE else thresholds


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
