"""How often held-out predictions were right at each confidence, and the cut-offs that follow."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv, expit

from sk_textgraph._data.hierarchy import Hierarchy
from sk_textgraph._data.shortlists import Logits
from sk_textgraph._data.target import Target

# The lower edges of the bins. They are even in the log-odds, so that 0.99 and 0.999 stay apart.
CONFIDENCE_EDGES = np.append(0, expit(np.arange(-4, 12, 1 / 16)))
_TYPICALITY_EDGES = np.append(-np.inf, np.arange(-4, 8, 1 / 16))
_ATYPICAL_SHARE = 0.01  # of the right answers, which is given up to refuse texts of no class
_FEWEST_TRIALS = 50  # above a cut-off
_TOLERANCE = 0.02  # a precision may fall short by more than this only with a chance of _RISK
_RISK = 0.05
# One prediction's chance of a mistake, as a multiple of that which the precision allows on average.
# Sure answers can carry doubtful ones only for as long as the doubtful ones stay rare.
_MOST_DOUBT = 6


@dataclass(frozen=True, eq=False)
class PathTrials:
    """What a lower cut-off adds to the held-out texts that have a path, and to the right paths."""

    by_confidence: np.ndarray
    right_by_confidence: np.ndarray  # negative where paths go one step too far

    @classmethod
    def of(cls, hierarchy: Hierarchy, target: Target, logits: Logits, weights: np.ndarray) -> Self:
        rows = np.flatnonzero(weights)
        weights = weights[rows]
        paths, confidence = hierarchy.descend(target, logits.take(rows))
        is_right = paths == hierarchy.paths[target.y[rows]]
        changes = np.diff(is_right.astype(int), prepend=0) * (paths >= 0) * weights[:, None]
        return cls(
            _histogram(confidence[:, 0], weights, CONFIDENCE_EDGES),
            _histogram(confidence.ravel(), changes.ravel(), CONFIDENCE_EDGES),
        )

    def after(self, earlier: Self | None, weight: float) -> Self:
        if earlier is None:
            return self
        return type(self)(
            self.by_confidence + weight * earlier.by_confidence,
            self.right_by_confidence + weight * earlier.right_by_confidence,
        )

    def least_confidence(self, precision: float) -> float:
        return _least_confidence(self.by_confidence, self.right_by_confidence, precision)


@dataclass(frozen=True, eq=False)
class Trials:
    """Counts of the training texts that were predicted by a fit without them."""

    by_confidence: np.ndarray
    right_by_confidence: np.ndarray
    right_by_typicality: np.ndarray  # of a sample
    by_prediction: np.ndarray  # (n_classes,)
    of_paths: PathTrials | None = None  # with a hierarchy

    @classmethod
    def of(
        cls, target: Target, logits: Logits, weights: np.ndarray, typicality: np.ndarray
    ) -> Self:
        """``target`` has the true labels, and ``typicality`` is NaN outside its sample."""
        decided, confidence = decide_with_confidence(target, logits)
        right = weights * target.agrees_with(decided)
        return cls(
            _histogram(confidence, weights, CONFIDENCE_EDGES),
            _histogram(confidence, right, CONFIDENCE_EDGES),
            _histogram(typicality, right * ~np.isnan(typicality), _TYPICALITY_EDGES),
            (weights @ decided.members).astype(np.float32),
        )

    def after(self, earlier: Self, weight: float, columns: np.ndarray) -> Self:
        """Return these trials with earlier ones, whose classes are now at ``columns``."""
        by_prediction = self.by_prediction.copy()
        by_prediction[columns] += weight * earlier.by_prediction
        return type(self)(
            self.by_confidence + weight * earlier.by_confidence,
            self.right_by_confidence + weight * earlier.right_by_confidence,
            self.right_by_typicality + weight * earlier.right_by_typicality,
            by_prediction,
            self.of_paths and self.of_paths.after(earlier.of_paths, weight),
        )

    def least_confidence(self, precision: float) -> float:
        return _least_confidence(self.by_confidence, self.right_by_confidence, precision)

    @property
    def least_typicality(self) -> float:
        n_below = np.cumsum(self.right_by_typicality)
        return float(_TYPICALITY_EDGES[np.argmax(n_below > _ATYPICAL_SHARE * n_below[-1])])


def decide_with_confidence(target: Target, logits: Logits) -> tuple[Target, np.ndarray]:
    """Return the predictions, and the probability that each text's is right in every label."""
    decided = target.with_y(target.without_texts().decide_by_class(logits))
    return decided, np.exp(decided.among(logits.listing).log_likelihoods(logits.values))


def _least_confidence(trials: np.ndarray, right: np.ndarray, precision: float) -> float:
    """Return the lowest cut-off whose trials show a precision, or infinity if none does."""
    n_above = np.cumsum(trials[::-1], dtype=float)[::-1]
    n_right = np.cumsum(right[::-1], dtype=float)[::-1]
    # Quantiles of the precision's posterior, under a flat prior.
    low, median = betaincinv(n_right + 1, n_above - n_right + 1, [[_RISK], [0.5]])
    is_shown = (median >= precision) & (low >= precision - min(_TOLERANCE, 1 - precision))
    is_usable = is_shown & (n_above >= _FEWEST_TRIALS) & ((trials > 0) | (right != 0))
    lowest = float(CONFIDENCE_EDGES[is_usable].min(initial=np.inf))
    return max(lowest, 1 - _MOST_DOUBT * (1 - precision))


def _histogram(values: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    bins = np.searchsorted(edges, values, side="right") - 1
    return np.bincount(bins, weights, len(edges)).astype(np.float32)
