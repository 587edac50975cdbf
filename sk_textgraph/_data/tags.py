"""Any number of labels a text: a sigmoid and a threshold for each tag."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from sk_textgraph._data.labels import CONTAINERS, TagForm, encode_tags, holds_tags
from sk_textgraph._data.shortlists import EVERY_CLASS, Listing, Logits, Shortlists
from sk_textgraph._data.target import BIAS_SPREAD, SCALE_SPREAD, Calibration, Target

_TAG_SPREADS = (0.3, 1.5)  # of the priors on a tag's own log scale and bias, about the shared ones

_STEP = 0.05
_GRID = np.arange(-9, 3, _STEP)  # the thresholds that are tried
_BLUR = 0.2  # in logits; without it a threshold would hug the one text that lies nearest
_EXPECTED_SHARE = 0.2
_MICRO_WEIGHT = 0.5
# Among many tags, those with fewer held-out texts share one threshold, and none is lower than this.
_FEWEST_FOR_OWN = 10
_LEAST_AMONG_MANY = -3.0


@dataclass(frozen=True, eq=False)
class Tags(Target):
    kind = "tags"
    is_exclusive = False
    torch_loss = "sigmoid"
    n_to_calibrate = 30_000  # a rare tag's threshold needs all the texts that it can get

    names: np.ndarray
    form: TagForm
    members: sp.csr_array = field(default_factory=lambda: sp.csr_array((0, 0), dtype=bool))
    thresholds: np.ndarray = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def recognizes(cls, y: Any) -> bool:
        return holds_tags(y)

    @classmethod
    def read(cls, y: Any, n_texts: int, rows: np.ndarray) -> Self:
        names, matrix, form = encode_tags(y, n_texts)
        return cls(names, form, matrix[rows])

    def check_learnable(self) -> None:
        if not self.n_classes:
            raise ValueError("y holds no tags: every text's list is empty.")

    @property
    def description(self) -> str:
        if self.holds_lists:
            return "lists of tags"
        return "a frame of tags" if self.form.is_frame else "a matrix of tags"

    @property
    def holds_lists(self) -> bool:
        return self.form.container in CONTAINERS

    @cached_property
    def y(self) -> np.ndarray:  # type: ignore[override]
        return self.members.toarray()

    def with_members(self, names: np.ndarray, members: sp.csr_array) -> Self:
        return type(self)(names, self.form, members)

    def with_y(self, y: np.ndarray) -> Self:
        return replace(self, members=sp.csr_array(y))

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, members=self.members[rows])

    def _among_shortlists(self, shortlists: Shortlists) -> Self:
        listed = shortlists.pick(np.broadcast_to(self.thresholds, self.n_classes))
        members = shortlists.members_by_column(self.members)
        thresholds = shortlists.with_rest(listed, np.inf)
        return type(self)(np.arange(shortlists.size + 1), self.form, members, thresholds)

    def _merge_names(self, later: np.ndarray) -> np.ndarray:
        if self.holds_lists:
            return super()._merge_names(later)
        # Columns keep their order, and none may go missing.
        ours, theirs = self.names.tolist(), later.tolist()
        given = set(theirs)
        if missing := [name for name in ours if name not in given]:
            raise ValueError(f"y lacks the columns {missing!r:.200}, which it had earlier.")
        return np.array(list(dict.fromkeys(ours + theirs)), later.dtype)

    @property
    def strata(self) -> np.ndarray:
        """Each text's rarest tag, which is the one that a fold could lack."""
        ranks = np.argsort(np.argsort(self.sizes, kind="stable"))
        rows, tags = self.members.nonzero()
        strata = np.full(self.members.shape[0], self.n_classes)
        np.minimum.at(strata, rows, ranks[tags])
        return strata

    def usual_weights(self, weights: np.ndarray) -> np.ndarray:
        return np.ones(len(weights))

    def class_factors(self, class_weight: Any, masses: np.ndarray) -> np.ndarray:
        if class_weight is not None:
            raise ValueError(
                "class_weight does not apply to tags, each of which gets a threshold that suits "
                "its frequency. Leave it at None, or use sample_weight."
            )
        return np.ones(self.n_classes)

    def text_factors(self, class_factors: np.ndarray) -> np.ndarray:
        """A text belongs to no one class, so no class's factor applies."""
        return np.ones(self.members.shape[0])

    def log_prior(self, masses: np.ndarray, total: float) -> np.ndarray:
        # Smoothed, since a tag may be on no text or on all.
        return logit((np.minimum(masses, total) + 0.5) / (total + 1))

    def prior_masses(self, log_prior: np.ndarray, total: float) -> np.ndarray:
        return np.maximum(expit(log_prior) * (total + 1) - 0.5, 0)

    def can_be_judged(self, class_sizes: np.ndarray) -> np.ndarray:
        return np.ones(self.members.shape[0], dtype=bool)

    def log_likelihoods(self, logits: np.ndarray) -> np.ndarray:
        return log_expit(np.where(self.y, logits, -logits)).sum(axis=1, dtype=float)

    def loss_and_gradient(
        self, logits: np.ndarray, weights: np.ndarray
    ) -> tuple[float, np.ndarray]:
        loss = -weights @ self.log_likelihoods(logits)
        return float(loss), (expit(logits) - self.y) * weights[:, None]

    def calibrate(
        self, scores: np.ndarray, weights: np.ndarray, usual: float, listing: Listing = EVERY_CLASS
    ) -> Calibration:
        """Platt scaling for each tag, shrunk towards what all the tags share."""
        if not weights.any():
            return Calibration.uniform(self.n_classes, usual)
        used = np.flatnonzero(weights)
        listing = listing.take(used)
        target = self.take(used).among(listing)
        scores = scores[used]
        weights = weights[used]
        # A column a tag, after one for what they share. The rows are the log scale and the bias.
        spreads = np.column_stack([(SCALE_SPREAD, BIAS_SPREAD), *[_TAG_SPREADS] * self.n_classes])

        def at(deviations: np.ndarray) -> Calibration:
            terms = deviations.reshape(spreads.shape) * spreads
            log_ratios, bias = terms[:, :1] + terms[:, 1:]
            scales = usual * np.exp(np.minimum(log_ratios, 5))
            return Calibration(scales.astype(np.float32), bias.astype(np.float32))

        def cost(deviations: np.ndarray) -> tuple[float, np.ndarray]:
            calibration = at(deviations)
            logits = calibration.logits(scores, listing)
            errors = (expit(logits) - target.y) * weights[:, None]
            by_scale = listing.sum_by_class(errors[:, : scores.shape[1]] * scores)
            by_tag = np.array([by_scale * calibration.scales, listing.sum_by_class(errors)])
            gradient = np.column_stack([by_tag.sum(axis=1), by_tag]) * spreads
            fit = (weights * target.log_likelihoods(logits)).sum()
            return (deviations**2).sum() / 2 - fit, deviations + gradient.ravel()

        start = np.zeros(spreads.size)
        return at(minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 50}).x)

    def learn_thresholds(self, logits: Callable[[], Logits], weights: np.ndarray) -> Self:
        values, listing = logits()
        if not isinstance(listing, Shortlists):
            return replace(self, thresholds=choose_thresholds(values, self.y, weights))
        sizes = weights @ self.members
        has_own = sizes >= _FEWEST_FOR_OWN
        groups = np.cumsum(has_own) * has_own
        y = self.among(listing).y[:, :-1]
        by_group = choose_thresholds(
            values[:, :-1], y, weights, listing.pick(groups), np.bincount(groups, sizes)
        )
        return replace(self, thresholds=np.maximum(by_group[groups], _LEAST_AMONG_MANY))

    def continue_thresholds(self, earlier: Target, sizes: np.ndarray, weight: float) -> Self:
        """Each tag's threshold moves as far as this batch's share of its texts warrants."""
        start = np.full(self.n_classes, np.median(earlier.thresholds))
        start[earlier.columns_among(self.names)] = earlier.thresholds
        added = weight * self.sizes
        moves = (self.thresholds - start) * added / np.maximum(added + sizes, 1)
        return replace(self, thresholds=start + moves)

    def with_separating_thresholds(self, logits: np.ndarray, least_gain: float) -> Self:
        """Try the midpoints between the logits of the texts with each tag and without it.

        Where new texts cannot be told apart, F1 favours thresholds that give every common tag.
        Those would give them to a repeat of a training text too.
        """
        n_with = self.sizes
        n_without = len(logits) - n_with
        mean_with = (logits * self.y).sum(axis=0) / np.maximum(n_with, 1)
        mean_without = (logits * ~self.y).sum(axis=0) / np.maximum(n_without, 1)
        has_both = n_with * n_without > 0
        midpoints = np.where(has_both, (mean_with + mean_without) / 2, self.thresholds)
        gain = (
            self.are_right(logits > midpoints).mean() - self.are_right(self.decide(logits)).mean()
        )
        return replace(self, thresholds=midpoints) if gain > least_gain else self

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits)

    def decide(self, logits: np.ndarray) -> np.ndarray:
        return logits > self.thresholds

    def decide_by_class(self, logits: Logits) -> Any:
        return logits.listing.members_by_class(self.among(logits.listing).decide(logits.values))

    def are_chosen(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities > expit(self.thresholds)

    def are_undecided(self, logits: np.ndarray, best: np.ndarray, slack: np.ndarray) -> np.ndarray:
        movable = np.arange(len(logits))[:, None], best
        return np.abs(logits[movable] - self.thresholds[best]) <= slack

    def answer(self, decided: np.ndarray) -> Any:
        return self.form.answer(decided, self.names)

    def matches(self, answer: Any, y: Any) -> np.ndarray:
        return self.form.match(answer, self.names, y)

    @property
    def attributes(self) -> dict[str, Any]:
        return {**super().attributes, "thresholds_": expit(self.thresholds)}


def choose_thresholds(
    logits: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    tags: np.ndarray | None = None,
    sizes: np.ndarray | None = None,
) -> np.ndarray:
    """Maximise macro F1 plus half of micro F1, which keeps a rare tag from flooding the texts.

    Unless the columns are the tags, ``tags`` has each entry's, and ``sizes`` their texts' weight.
    """
    if tags is None or sizes is None:
        tags, sizes = np.broadcast_to(np.arange(y.shape[1]), y.shape), weights @ y
    if not weights.any():
        return np.zeros(len(sizes))
    cells = (tags * (len(_GRID) + 1) + np.searchsorted(_GRID, logits)).ravel()

    def histograms(values: np.ndarray | float) -> np.ndarray:
        weighted = np.broadcast_to(weights[:, None] * values, y.shape).ravel()
        return np.bincount(cells, weighted, len(sizes) * (len(_GRID) + 1)).reshape(len(sizes), -1)

    # A rare tag has few examples, so what its probabilities expect is counted as well.
    found = histograms(y)
    truths = (1 - _EXPECTED_SHARE) * found + _EXPECTED_SHARE * histograms(expit(logits))
    n_true = (truths.sum(axis=1) + sizes - found.sum(axis=1))[:, None]
    hits = _sums_above(truths)
    n_predicted = _sums_above(histograms(1.0))
    macro_shares = 2 * hits / (n_predicted + n_true + 1e-9) / len(sizes)

    # Near its best value, micro F1 is a sum with a term a tag, so each tag can be chosen alone.
    best_micro = np.max(2 * hits.sum(axis=0) / (n_predicted.sum(axis=0) + n_true.sum()))
    micro_shares = (2 * hits - best_micro * n_predicted) / (2 * n_true.sum())
    gains = macro_shares + _MICRO_WEIGHT * micro_shares

    # Where the texts leave the choice open, as between well-parted tags, take even odds.
    thresholds = _GRID[np.argmax(gains - 1e-9 * np.abs(_GRID), axis=1)]
    return np.where(sizes > 0, thresholds, np.maximum(thresholds, 0))


def _sums_above(histograms: np.ndarray) -> np.ndarray:
    """For each tag and threshold, add up the values of the texts that would be given the tag."""
    above = np.cumsum(histograms[:, :0:-1], axis=1)[:, ::-1]
    return gaussian_filter1d(above, _BLUR / _STEP, axis=1, mode="nearest")
