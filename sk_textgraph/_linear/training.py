"""The linear model's ``fit``, from tokens to calibrated class graphs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sk_textgraph._base.links import indicator
from sk_textgraph._base.task import Task
from sk_textgraph._data.folds import FEWEST_TEXTS, assign_folds, shares_of_one, splits_of
from sk_textgraph._linear.calibration import Calibration, allow_for_singletons, calibrate
from sk_textgraph._linear.cross_fitting import Fitter, Fold
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.incremental.memory import FIXED_PARAMS, Memory, WindowMemory
from sk_textgraph._linear.model import LinearModel
from sk_textgraph._linear.prior import prior_for
from sk_textgraph._linear.unlabeled.self_training import SelfTraining, self_train
from sk_textgraph._text.tables.table import layout_of
from sk_textgraph._utils.runtime import check_memory


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A fitted model, with the by-products that a network can be trained on."""

    model: LinearModel
    features: Features
    folds: list[Fold]
    scores: np.ndarray  # (n_texts, n_classes) cross-fitted; zero for a text in none of the folds
    weights: np.ndarray  # (n_texts,) how much each row of scores has to teach; all zero if too few
    calibration: Calibration  # for those rows, which are never of a class of one text
    spare_folds: Callable[[], Iterable[Fold]] = tuple  # fits those that the model did not need
    self_training: SelfTraining | None = None
    memory: Memory | None = None  # for partial_fit


def fit_linear(task: Task, params: dict[str, Any], enough: float) -> LinearFit:
    """Fit the model, with only as many folds as it takes to hold out ``enough`` texts."""
    if task.rest is not None:
        return task.rest.fit_linear(task, params, enough)
    train = task.train
    window = task.settings["window"]
    _check_memory(task, window if params["use_edges"] else 1)
    layout = layout_of(task.settings)
    prior = prior_for(len(train.y), task.n_classes, layout.is_table)
    tokens = task.all_tokens()
    extractor = FeatureExtractor.learn(
        tokens,
        task.vocabulary,
        window,
        params["use_edges"],
        params["use_subwords"],
        layout,
        prior,
    )
    features = extractor.transform(tokens)
    seed = task.seed()

    rows = np.arange(len(train.y))
    splits = [(rows, rows)]
    spare_splits = []
    if params["cv"] is not None:
        assigned = assign_folds(train.groups, train.y, params["cv"], task.rng)
        # Only the SVM of the labelled texts alone can be fitted to a spare fold later.
        is_plain = task.unlabeled is None and task.vectors is None
        splits = splits_of(assigned, enough) if is_plain else splits_of(assigned)
        spare_splits = splits_of(assigned)[len(splits) :]
    find_calibration = partial(calibrate, usual=prior.logit_scale)
    if task.unlabeled is not None:
        guessed = self_train(task, features, splits)
        fit = calibrated(task, features, guessed.graphs, guessed.folds, find_calibration)
        return replace(fit, self_training=guessed, weights=guessed.reweighed(train.y, fit.weights))

    fitter = Fitter(features, indicator(train.y, task.n_classes), train.weights, seed)
    svm, folds = fitter.cross_fit(splits, task.n_jobs)
    windows = fitter.windows(svm, rows)
    graphs = ClassGraphs.of(svm, windows)
    fit = calibrated(task, features, graphs, folds, find_calibration)
    fit = replace(fit, spare_folds=partial(fitter.folds, spare_splits, task.n_jobs))
    return with_memory(fit, WindowMemory.of(windows, graphs.pmi), task, params)


def calibrated(
    task: Task,
    features: Features,
    graphs: ClassGraphs,
    folds: list[Fold],
    find_calibration: Callable[[np.ndarray, np.ndarray, np.ndarray], Calibration],
) -> LinearFit:
    """Finish a fit. ``find_calibration`` takes the held-out scores, their labels and weights."""
    train = task.train
    sizes = graphs.svm.class_sizes
    scores, trials = _held_out_scores(task, folds)
    # A text cannot teach anything if its fold took all of its class.
    usable = trials.copy()
    for fold in folds:
        usable[fold.rows] *= has_classmates(task, fold)
    # Nor can any, while a stream of batches has brought only one class.
    usable *= task.has_tags or np.count_nonzero(sizes) > 1
    weights = train.weights * usable
    calibration = find_calibration(scores, train.y, weights)
    return LinearFit(
        model=LinearModel(
            extractor=features.extractor,
            graphs=graphs,
            calibration=_with_singletons(task, sizes, calibration, scores, trials),
            log_prior=task.log_prior,
        ),
        features=features,
        folds=folds,
        scores=scores,
        weights=weights * (round(usable.sum()) >= FEWEST_TEXTS),
        calibration=calibration,
    )


def with_memory(
    fit: LinearFit, windows: WindowMemory, task: Task, params: dict[str, Any]
) -> LinearFit:
    """Add what a later ``partial_fit`` needs."""
    fixed = {name: params[name] for name in FIXED_PARAMS}
    return replace(fit, memory=Memory(windows, fixed, task.weight_unit, float(fit.weights.sum())))


def _held_out_scores(task: Task, folds: list[Fold]) -> tuple[np.ndarray, np.ndarray]:
    """Return the folds' scores, and how much of a trial each row of them is."""
    scores = np.zeros((len(task.train.y), task.n_classes), np.float32)
    is_scored = np.zeros(len(scores), dtype=bool)
    for fold in folds:
        scores[fold.rows] = fold.linear.scores
        is_scored[fold.rows] = ~fold.linear.blank
    # Copies are held out together, so together they are one trial.
    return scores, shares_of_one(task.train.copies) * is_scored


def has_classmates(task: Task, fold: Fold) -> np.ndarray:
    """Whether each of a fold's texts has others of its class outside it. Tags always pass."""
    if task.has_tags:
        return np.ones(len(fold.rows), dtype=bool)
    return fold.svm.class_sizes[task.train.y[fold.rows]] > 0


def _with_singletons(
    task: Task,
    class_sizes: np.ndarray,
    calibration: Calibration,
    scores: np.ndarray,
    trials: np.ndarray,
) -> Calibration:
    """Allow for the classes that have one text, or copies of one, beside classes that have more."""
    if task.has_tags:
        return calibration
    y = task.train.y
    distinct = np.unique(task.train.copies.astype(np.int64) * task.n_classes + y)
    sizes = np.bincount(distinct % task.n_classes, minlength=task.n_classes)
    if task.rest is not None:
        sizes += class_sizes - np.bincount(y, minlength=task.n_classes)
    is_singleton = sizes == 1
    if is_singleton.all() or not is_singleton.any():
        return calibration
    # Where most classes are such, they have only begun to be labelled, and are not as rare as they
    # look. Each then counts as up to half of another class. Where few are, they are just rare.
    n_texts = max(min(sizes[~is_singleton].mean() / 2, 25) * is_singleton.mean() ** 2, 1)
    least = n_texts * np.median(task.train.weights) * is_singleton[y]
    weights = trials * np.maximum(task.train.weights, least)
    return allow_for_singletons(calibration, scores, y, weights, is_singleton)


def _check_memory(task: Task, window: int) -> None:
    n_tokens = len(task.train.tokens.ids)
    check_memory(
        n_tokens * (16 + 4 * (window - 1)) + 16 * len(task.train.y) * task.n_classes,
        f"The evidence of {n_tokens:,} tokens in {task.n_classes:,} classes at window {window}",
        "Lower window, or fit on a sample of the texts.",
    )
