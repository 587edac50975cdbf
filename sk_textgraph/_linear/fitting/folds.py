"""What every fitter shares: its signature, SVMs without each fold, and their calibration."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.classes import indicator, support_for_trusts, trust_in_scores
from sk_textgraph._data.folds import FEWEST_TEXTS, Split, cross_fit, shares_of_one
from sk_textgraph._data.shortlists import EVERY_CLASS, Listing, Logits, Shortlists
from sk_textgraph._data.target import Calibration
from sk_textgraph._data.training_data import TrainingData, class_tilts
from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._linear.encoder import WeightedRows
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.graphs import ClassGraphs, WindowTotals, count_class_windows
from sk_textgraph._linear.model import IncrementalState, LinearModel, SubwordCounts
from sk_textgraph._linear.prior import Prior, TextKind, prior_for
from sk_textgraph._linear.svm import LinearScores, LinearSVM, counts_of, fit_svms
from sk_textgraph._utils.runtime import share_out

_TEXTS_FOR_PRIORS = 50  # with fewer, the sizes of the classes are an accident
_TOKENS_TO_HOLD_OUT = 400_000  # with shortlists
_CANNED = 0.1  # the distinct share of the texts, below which nearly all are repeats
_LEAST_DISTINCT = 0.75  # of the texts; with fewer, a new text is likely to repeat one of them


@dataclass(frozen=True)
class LinearOptions:
    use_edges: bool
    use_subwords: bool
    cv: int | None
    n_to_hold_out: float  # texts; further folds are not fitted
    fixed_params: dict[str, Any]  # those that a later batch may not change
    shortlist_size: int  # the classes that each text is scored in, or zero for all

    def prior(self, data: TrainingData, n_texts: int) -> Prior:
        """Return the prior of a corpus of ``n_texts``, of which ``data`` may be a sample."""
        kind = TextKind.of(data, n_texts, has_shortlists=self.shortlist_size > 0)
        return prior_for(n_texts, data.target.n_classes, kind, self.shortlist_size)

    def texts_to_hold_out(self, data: TrainingData) -> float:
        """Return ``n_to_hold_out``, or fewer if each fold's SVMs would take gigabytes."""
        if not self.shortlist_size:
            return self.n_to_hold_out
        return min(self.n_to_hold_out, _TOKENS_TO_HOLD_OUT / (data.train.tokens.lengths.mean() + 1))


@dataclass(frozen=True, eq=False)
class Fold:
    """Some training texts, as an SVM that never saw them scores them."""

    rows: np.ndarray
    svm: LinearSVM
    features: Features
    linear: LinearScores
    build_graphs: Callable[[], ClassGraphs]  # only a GNN needs them

    @classmethod
    def of(
        cls,
        features: Features,
        rows: np.ndarray,
        svm: LinearSVM,
        build_graphs: Callable[[], ClassGraphs],
    ) -> "Fold":
        held_out = svm.as_unseen(features.take(rows))
        return cls(rows, svm, held_out, svm.score(held_out), build_graphs)


@dataclass(frozen=True, eq=False)
class SVMTrainer:
    """Training texts, and the way to fit an SVM and its graphs to any rows of them."""

    features: Features
    members: sp.csr_array  # (n_texts, n_classes)
    weights: np.ndarray
    seed: int
    prior: Prior | None = None  # otherwise each SVM has that for its number of texts
    visits: np.ndarray | None = None  # the solver's to each text, where those are not its weight
    shortlist_size: int = 0

    @property
    def cost_factor(self) -> float:
        """The multiple of the usual cost that later batches should have."""
        return 1.0

    def svm(self, rows: np.ndarray) -> LinearSVM:
        return self.svms(rows)[0]

    def svms(self, rows: np.ndarray, cost_factors: Sequence[float] = (1,)) -> list[LinearSVM]:
        texts = self.features, self.members, self.weights
        settings = self.prior, self.visits, self.shortlist_size
        return fit_svms(*texts, self.seed, rows, *settings, cost_factors)

    def windows(self, svm: LinearSVM, rows: np.ndarray) -> WindowCounts:
        extractor, tokens = self.features.extractor, self.features.tokens
        return count_class_windows(extractor, svm.nodes.counts, tokens, self.members, rows)

    def graphs(self, svm: LinearSVM, rows: np.ndarray) -> ClassGraphs:
        return ClassGraphs.of(svm, self.windows(svm, rows))

    def cross_fit(self, splits: list[Split], n_jobs: int | None) -> tuple[LinearSVM, list[Fold]]:
        """Return the SVM of all the texts, and a fold for each split."""
        whole, svms = cross_fit(self.svm, len(self.weights), splits, n_jobs)
        return whole, list(map(self.fold, splits, svms))

    def folds(self, splits: list[Split], n_jobs: int | None) -> Iterator[Fold]:
        """Yield each split's fold in turn, so that only a few SVMs are held at a time."""
        svms = share_out(self.svm, [(other_rows,) for other_rows, _ in splits], n_jobs)
        return map(self.fold, splits, svms)

    def fold(self, split: Split, svm: LinearSVM) -> Fold:
        other_rows, rows = split
        return Fold.of(self.features, rows, svm, partial(self.graphs, svm, other_rows))


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A fitted linear model, with the by-products that the later stages learn from."""

    model: LinearModel
    features: Features
    folds: list[Fold]
    scores: np.ndarray  # cross-fitted, with a row a text; zero for a text in none of the folds
    listing: Listing  # of those scores
    weights: np.ndarray  # (n_texts,) how much each row of scores has to teach; all zero if too few
    calibration: Calibration  # for those rows, which are never of a class of one text
    support: np.ndarray | None  # what support_for_trusts gives, summed over any batches
    is_trial: np.ndarray  # (n_texts,) whether a row of scores is a fair test of the model
    spare_folds: Callable[[], Iterable[Fold]] = tuple  # fits those that the model did not need
    incremental: IncrementalState | None = None
    # After a fit with unlabelled texts: what the whole fit and each fold's learnt from.
    training_sets: list[WeightedRows] | None = None
    word_sources: sp.csr_array | None = None
    attributes: dict[str, Any] = field(default_factory=dict)  # public ones

    def held_out_logits(self) -> Logits:
        return Logits(self.calibration.logits(self.scores, self.listing), self.listing)


LinearFitter = Callable[[TrainingData, LinearOptions, np.random.Generator], LinearFit]
# From the held-out scores, the weight of each of their rows, and their listing as a keyword.
Calibrate = Callable[..., Calibration]


def calibrate_folds(
    data: TrainingData,
    features: Features,
    graphs: ClassGraphs,
    folds: list[Fold],
    calibrate: Calibrate,
    other_sizes: np.ndarray | int = 0,
    earlier_support: np.ndarray | float | None = 0.0,
) -> LinearFit:
    """Return the fit of these graphs, with the calibration that their folds give.

    ``other_sizes`` counts by class the labelled texts that the graphs hold and ``data`` does not,
    and ``earlier_support`` is what those gave.
    """
    train = data.train
    target = data.target
    scores, listing = _held_out_scores(len(train), graphs.svm, folds)
    is_scored = np.zeros(len(train), dtype=bool)
    is_judged = np.zeros(len(train), dtype=bool)
    for fold in folds:
        is_scored[fold.rows] = ~fold.linear.blank
        # A text cannot teach anything if its fold took all of its class.
        is_judged[fold.rows] = target.take(fold.rows).can_be_judged(fold.svm.class_sizes)
    # Nor can any, while a stream of batches has brought only one class.
    if target.is_exclusive and np.count_nonzero(graphs.svm.class_sizes) < 2:
        is_judged[:] = False
    # Copies are held out together, so together they are one trial.
    trials = train.trials * is_scored
    usable = trials * is_judged
    weights = train.weights * usable
    tilts = class_tilts(data, other_sizes)
    calibrate = partial(calibrate, listing=listing)
    calibration = target.calibrate_with_tilts(calibrate, scores, weights, tilts, listing)
    support = None
    if isinstance(listing, Shortlists):
        # Weak scores need no priors to answer for them: they lose their share to the rest.
        final = calibration = target.calibrate_rest(calibration, scores, weights, listing)
    else:
        # Folds that hold out a few canned texts say little of texts that will repeat them.
        is_canned = not np.any(other_sizes) and shares_of_one(train.copies).mean() < _CANNED
        if target.is_exclusive and earlier_support is not None and not is_canned:
            # The scores may be no better than chance, and then the priors should answer.
            priors = _telling_priors(data, len(train) + int(np.sum(other_sizes)))
            logits = calibration.logits(scores)
            support = earlier_support + support_for_trusts(target, logits, priors, weights)
            trust = trust_in_scores(support, graphs.svm.class_sizes)
            calibration = calibration.mixed(priors, trust)
        # A product of Booleans counts each group of copies once.
        has_class = indicator(train.copies, train.copies.max() + 1).T @ target.members
        sizes = has_class.sum(axis=0) + other_sizes
        final = target.allow_for_singletons(calibration, scores, train.weights, trials, sizes)
    return LinearFit(
        model=LinearModel(features.extractor, graphs, final, data.log_prior),
        features=features,
        folds=folds,
        scores=scores,
        listing=listing,
        weights=weights * (round(usable.sum()) >= FEWEST_TEXTS),
        calibration=calibration,
        support=support,
        is_trial=is_scored & (train.weights > 0) & is_judged.any(),
    )


def _held_out_scores(n_texts: int, svm: LinearSVM, folds: list[Fold]) -> tuple[np.ndarray, Listing]:
    """Put the folds' scores in one table."""
    n_classes = len(svm.intercepts)
    listing: Listing = EVERY_CLASS
    if svm.index is not None:
        listing = Shortlists(np.tile(svm.index.commonest, (n_texts, 1)), n_classes)
    scores = np.zeros((n_texts, listing.pick(svm.intercepts).shape[-1]), np.float32)
    for fold in folds:
        scores[fold.rows] = fold.linear.scores
        if isinstance(listing, Shortlists):
            listing.classes[fold.rows] = fold.linear.listing.pick(np.arange(n_classes))
    return scores, listing


def _telling_priors(data: TrainingData, n_labelled: int) -> np.ndarray | float:
    """Return the log priors if they may outvote weak scores, or else zero for equal ones."""
    n_classes = data.target.n_classes
    nats_over_equal = n_labelled * np.exp(data.log_prior) @ (data.log_prior + np.log(n_classes))
    is_uneven = n_labelled >= _TEXTS_FOR_PRIORS and nats_over_equal > n_classes
    # They would also outvote the label of a text that the model has seen.
    is_distinct = shares_of_one(data.train.copies).mean() >= _LEAST_DISTINCT
    return data.log_prior if is_uneven and is_distinct else 0.0


def keep_for_partial_fit(
    fit: LinearFit,
    windows: WindowTotals,
    data: TrainingData,
    options: LinearOptions,
    cost_factor: float = 1.0,
) -> LinearFit:
    n_held_out = float(fit.weights.sum())
    hidden_subwords = SubwordCounts.of(
        counts_of(fit.model.graphs.svm, fit.features.node_spelling), fit.features
    )
    state = IncrementalState(
        windows,
        options.fixed_params,
        data.weight_unit,
        n_held_out,
        data.holders,
        hidden_subwords,
        fit.support,
        cost_factor,
    )
    return replace(fit, incremental=state)
