"""One label a text: a softmax over the classes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import log_softmax, logsumexp, softmax
from sklearn.metrics import accuracy_score
from sklearn.utils.class_weight import compute_class_weight

from sk_textgraph._data.labels import as_labels, encode_labels, warn_if_not_classes
from sk_textgraph._data.shortlists import EVERY_CLASS, Listing, Logits, Shortlists
from sk_textgraph._data.target import (
    BIAS_SPREAD,
    SCALE_SPREAD,
    Calibration,
    Target,
    fit_mix,
    minimize_between,
)

_ABSENT = 0.1  # what a class that has no text counts as, in the priors
_FEWEST_SHARERS = 5  # a smaller class cannot tell its own weight from an outlier's
_LEAST_TILT = 0.2  # between the logs of two classes' weights; less is chance, or rounding
_TILT_SPREADS = np.array([0.2, 0.5])  # of the priors on the shares of the logits and the tilts
# The shares that scores may have in the logits, beside the priors. The least keeps their order.
_TRUSTS = np.array([0.02, 0.25, 0.5, 1], np.float32)


@dataclass(frozen=True, eq=False)
class Classes(Target):
    kind = "classes"
    is_exclusive = True
    torch_loss = "softmax"
    n_to_calibrate = 1000
    thresholds = np.zeros(1, np.float32)

    names: np.ndarray
    y: np.ndarray = field(default_factory=lambda: np.arange(0))  # each text's index in names
    has_rest: bool = False  # whether the last class stands for all that are not on a shortlist

    @classmethod
    def recognizes(cls, y: Any) -> bool:
        return True  # whatever no other kind takes, so that read can say what is wrong with it

    @classmethod
    def read(cls, y: Any, n_texts: int, rows: np.ndarray) -> Self:
        return cls(*encode_labels(as_labels(y, n_texts)[rows], allow_one=True))

    def check_learnable(self) -> None:
        encode_labels(self.names)  # which refuses one class
        warn_if_not_classes(self.names, len(self.y))

    @property
    def description(self) -> str:
        return "one label a text"

    @cached_property
    def members(self) -> sp.csr_array:
        return indicator(self.y, self.n_classes)

    def with_members(self, names: np.ndarray, members: sp.csr_array) -> Self:
        return type(self)(names, members.indices.astype(np.int64))

    def with_y(self, y: np.ndarray) -> Self:
        return type(self)(self.names, y, self.has_rest)

    def take(self, rows: np.ndarray) -> Self:
        return self.with_y(self.y[rows])

    def _among_shortlists(self, shortlists: Shortlists) -> Self:
        y = shortlists.columns_at(self.y[:, None])[:, 0] if len(self.y) else self.y
        return type(self)(np.arange(shortlists.size + 1), y, has_rest=True)

    def _of_listed(self, weights: np.ndarray, listing: Listing) -> tuple[Self, np.ndarray]:
        """Return the target among a listing, and no weight for a text whose class it lacks."""
        target = self.among(listing)
        return target, weights * (target.y < target.n_classes - target.has_rest)

    @property
    def strata(self) -> np.ndarray:
        return self.y

    def usual_weights(self, weights: np.ndarray) -> np.ndarray:
        """A weight that a whole class shares is a class weight, so each class has its median."""
        y = np.unique(self.y, return_inverse=True)[1]
        sizes = np.bincount(y)
        middles = np.cumsum(sizes) - sizes + (sizes - 1) // 2
        medians = weights[np.lexsort((weights, y))[middles]]
        return np.where(sizes >= _FEWEST_SHARERS, medians, np.median(weights))[y]

    def class_factors(self, class_weight: Any, masses: np.ndarray) -> np.ndarray:
        if class_weight == "balanced":
            factors = 1 / np.where(masses > 0, masses, 1)  # a class may have only keywords
        else:
            factors = compute_class_weight(class_weight, classes=self.names, y=self.names)
        if not np.all(np.isfinite(factors) & (factors > 0)):
            raise ValueError(f"class_weight must hold positive numbers; got {class_weight!r:.80}.")
        return factors

    def text_factors(self, class_factors: np.ndarray) -> np.ndarray:
        return class_factors[self.y]

    def log_prior(self, masses: np.ndarray, total: float) -> np.ndarray:
        masses = np.where(masses > 0, masses, _ABSENT)
        return np.log(masses / masses.sum())

    def prior_masses(self, log_prior: np.ndarray, total: float) -> np.ndarray:
        return np.exp(log_prior) * total

    def can_be_judged(self, class_sizes: np.ndarray) -> np.ndarray:
        return class_sizes[self.y] > 0

    def log_likelihoods(self, logits: np.ndarray) -> np.ndarray:
        return log_softmax(logits, axis=1)[np.arange(len(self.y)), self.y].astype(float)

    def loss_and_gradient(
        self, logits: np.ndarray, weights: np.ndarray
    ) -> tuple[float, np.ndarray]:
        own = np.arange(len(self.y)), self.y
        logits = logits - logits.max(axis=1, keepdims=True)
        gradient = np.exp(logits)
        totals = gradient.sum(axis=1)
        gradient *= (weights / totals)[:, None]
        gradient[own] -= weights
        return float(weights @ (np.log(totals) - logits[own])), gradient

    def calibrate(
        self, scores: np.ndarray, weights: np.ndarray, usual: float, listing: Listing = EVERY_CLASS
    ) -> Calibration:
        """The classes share one scale, which keeps their order."""
        target, weights = self._of_listed(weights, listing)
        if not weights.any():
            return Calibration.uniform(self.n_classes, usual)

        def at(log_ratio: float) -> Calibration:
            return Calibration.uniform(self.n_classes, usual * np.exp(log_ratio))

        def cost(log_ratio: float) -> float:
            fit = (weights * target.log_likelihoods(at(log_ratio).logits(scores, listing))).sum()
            return (log_ratio / SCALE_SPREAD) ** 2 / 2 - fit

        return at(minimize_between(cost, -4, 2))

    def calibrate_with_tilts(
        self,
        calibrate: Callable[[np.ndarray, np.ndarray], Calibration],
        scores: np.ndarray,
        weights: np.ndarray,
        tilts: np.ndarray,
        listing: Listing,
    ) -> Calibration:
        """An SVM that can part its texts barely minds their weights, so a bias has to."""
        if np.ptp(tilts) < _LEAST_TILT:
            return calibrate(scores, weights)
        plain = calibrate(scores, weights / np.exp(tilts)[self.y])
        # By Bayes' rule the whole tilt is added. Held-out texts say how much the SVM has taken.
        parts = plain.logits(scores, listing), listing.with_rest(listing.pick(tilts), 0)
        target, weights = self._of_listed(weights, listing)
        of_logits, of_tilts = fit_mix(parts, target, weights, np.ones(2), _TILT_SPREADS)
        bias = of_logits * plain.bias + of_tilts * tilts
        scales = max(of_logits, 0.01) * plain.scales  # zero would lose the scores' order
        return Calibration(scales.astype(np.float32), bias.astype(np.float32))

    def allow_for_singletons(
        self,
        calibration: Calibration,
        scores: np.ndarray,
        weights: np.ndarray,
        trials: np.ndarray,
        sizes: np.ndarray,
    ) -> Calibration:
        """Raise the classes of one text until, together, they get their share of the probability.

        Such a class is absent whenever its text is held out, so it can never be seen to be right.
        """
        is_singleton = sizes == 1
        if is_singleton.all() or not is_singleton.any():
            return calibration
        # Where most classes have one text, labelling has only begun, and they are not as rare as
        # they look. Each then counts as up to half of another class.
        n_texts = max(min(sizes[~is_singleton].mean() / 2, 25) * is_singleton.mean() ** 2, 1)
        least = n_texts * np.median(weights) * is_singleton[self.y]
        weights = trials * np.maximum(weights, least)

        log_p = log_softmax(calibration.logits(scores), axis=1)
        sides = [logsumexp(log_p[:, side], axis=1) for side in (~is_singleton, is_singleton)]
        pooled = np.column_stack(sides)
        by_side = Classes(np.arange(2), is_singleton[self.y].astype(int))

        def cost(bias: float) -> float:
            fit = (weights * by_side.log_likelihoods(pooled + np.array([0, bias]))).sum()
            return (bias / BIAS_SPREAD) ** 2 / 2 - fit

        bias = np.float32(minimize_between(cost, 0, 10))
        return replace(calibration, bias=calibration.bias + bias * is_singleton)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        # SciPy's softmax takes longer to check its input than to work on one text.
        odds = np.exp(logits - np.maximum.reduce(logits, axis=1, keepdims=True))
        odds /= np.add.reduce(odds, axis=1, keepdims=True)
        return odds

    def decide(self, logits: np.ndarray) -> np.ndarray:
        return (logits[:, :-1] if self.has_rest else logits).argmax(axis=1)

    def decide_by_class(self, logits: Logits) -> np.ndarray:
        columns = self.among(logits.listing).decide(logits.values)
        return logits.listing.classes_at(columns[:, None])[:, 0]

    def are_chosen(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])

    def are_undecided(self, logits: np.ndarray, best: np.ndarray, slack: np.ndarray) -> np.ndarray:
        """A class is undecided if it could still come first, and some other class could too."""
        movable = np.arange(len(logits))[:, None], best
        own = logits[movable]
        others = logits.copy()
        others[movable] = -np.inf
        best_other = others.max(axis=1, keepdims=True)
        least_winning = np.maximum((own - slack).max(axis=1, keepdims=True), best_other)
        could_win = own + slack >= least_winning
        n_contenders = could_win.sum(axis=1, keepdims=True) + (best_other >= least_winning)
        return could_win & (n_contenders > 1)

    def answer(self, decided: np.ndarray) -> np.ndarray:
        return self.names[decided]

    def matches(self, answer: Any, y: Any) -> np.ndarray:
        labels = as_labels(y, len(answer))
        # scikit-learn refuses strings against numbers, which would otherwise all be just wrong.
        accuracy_score(labels[:1], answer[:1])
        return labels == answer


def indicator(y: np.ndarray, n_classes: int) -> sp.csr_array:
    """Return a row a text, which is true in the column of its class."""
    return sp.csr_array((np.ones(len(y), bool), y, np.arange(len(y) + 1)), (len(y), n_classes))


def support_for_trusts(
    target: Target, logits: np.ndarray, log_prior: np.ndarray | float, weights: np.ndarray
) -> np.ndarray:
    """Return the log-likelihood of held-out labels at each share that their logits may have."""
    rows = np.flatnonzero(weights)
    target = target.take(rows)
    gains = logits[rows] - np.float32(log_prior)
    mixes = (np.float32(log_prior) + trust * gains for trust in _TRUSTS)
    return np.array([weights[rows] @ target.log_likelihoods(mix) for mix in mixes])


def trust_in_scores(support: np.ndarray | None, class_sizes: np.ndarray) -> float:
    """Return the posterior mean of that share, or one for a model that keeps no support."""
    if support is None:
        return 1.0
    # The more classes there are, the likelier it is that words tell some of them apart.
    n_rivals = max(int(np.count_nonzero(class_sizes)) - 1, 1)
    log_odds = np.array([0, -4, -4, 0.7 * np.log(n_rivals / 2.5)])
    return float(softmax(support + log_odds) @ _TRUSTS)
