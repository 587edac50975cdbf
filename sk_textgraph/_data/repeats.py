"""Honest probabilities for a text that repeats training texts, as a canned message does.

Folds keep copies together, so a model is calibrated on texts that are new to it. It is right about
a repeat as often as the copies' labels agree, which can be far more often, or less.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from sk_textgraph._data.folds import FEWEST_TEXTS
from sk_textgraph._data.shortlists import Logits, Shortlists
from sk_textgraph._data.target import Target
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.tokens import Tokens

_MOST_TRIALS = 200
_TOLERANCE = 0.03  # a smaller gap between confidence and accuracy is not worth a lookup a text
_FACTORS = (0.01, 100.0)  # the least and the largest


@dataclass(frozen=True, eq=False)
class Repeats:
    """A repeat's logits are multiplied by ``factor``, and then have ``offsets`` added."""

    index: CopyIndex  # of the training texts that came more than once
    factor: float
    offsets: np.ndarray  # for each tag, or one zero for classes

    def rescaling(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        """Return each text's factor and offsets, in shapes that broadcast to its logits."""
        is_repeat = self.index.holds(tokens)[:, None]
        return np.where(is_repeat, self.factor, 1), is_repeat * self.offsets


def find_repeats(
    data: TrainingData, target: Target, logits_of: Callable[[np.ndarray], Logits]
) -> Repeats | None:
    """Return what makes a model as sure of repeats as it should be, or None if it is already.

    ``target`` has the model's thresholds, and ``logits_of`` scores rows of the training texts.
    """
    train = data.train
    repeated = np.flatnonzero(np.bincount(train.copies, train.counts)[train.copies] > 1)
    n_repeated = train.counts[repeated].sum()
    if n_repeated < FEWEST_TEXTS:
        return None
    # Evenly spaced in the order of the groups, so that each has its share of the trials.
    by_group = repeated[np.argsort(train.copies[repeated], kind="stable")]
    places = np.arange(0, n_repeated, -(-n_repeated // _MOST_TRIALS))
    trials = by_group[np.searchsorted(np.cumsum(train.counts[by_group]), places, side="right")]
    logits, listing = logits_of(trials)
    if isinstance(listing, Shortlists) and not target.is_exclusive:
        return None  # so few trials cannot place the thresholds of so many tags
    truths = target.take(trials).among(listing)
    separating = truths.with_separating_thresholds(logits, _TOLERANCE)
    decided = truths.with_y(separating.decide(logits))
    agreement = _agreement(train.copies[repeated], target.y[repeated], train.counts[repeated])
    # The copies' agreement misses what tells near-copies apart, and the model has seen these very
    # labels. So a confidence between the two is left alone.
    weights = train.weights[trials] / train.counts[trials]
    accuracy = np.average(truths.are_right(decided.y), weights=weights)
    low, high = sorted([agreement, accuracy])

    def offsets(factor: float) -> np.ndarray:
        """Move the thresholds that separate the repeats onto those that the model decides by."""
        return target.thresholds - factor * separating.thresholds

    def confidence(factor: float) -> float:
        return np.exp(
            decided.log_likelihoods(listing.rescale(logits, factor) + offsets(factor))
        ).mean()

    # Softening would draw a tag's probability to its threshold, and not to its frequency.
    wanted = np.clip(confidence(1), low, high if target.is_exclusive else 1)
    if abs(wanted - confidence(1)) < _TOLERANCE and separating is truths:
        return None
    factor = _factor_for(wanted, confidence)
    _, distinct = np.unique(data.copy_index.signatures[repeated], axis=0, return_index=True)
    return Repeats(data.copy_index.take(repeated[distinct]), float(factor), offsets(factor))


def _factor_for(wanted: float, confidence: Callable[[float], float]) -> float:
    """Return the factor that gives this confidence, or the one that comes nearest."""
    limit = _FACTORS[int(wanted > confidence(1))]
    if (confidence(limit) - wanted) * (confidence(1) - wanted) > 0:
        return limit
    return brentq(lambda factor: confidence(factor) - wanted, 1, limit)


def _agreement(copies: np.ndarray, y: np.ndarray, n_texts: np.ndarray) -> float:
    """Estimate how often a text has the commonest label among its other copies."""
    labelled, pairs = np.unique(np.column_stack([copies, y]), axis=0, return_inverse=True)
    counts = np.bincount(pairs.ravel(), n_texts)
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
    return float(((counts[firsts] * chances).sum() + 1) / (counts.sum() + 2))
