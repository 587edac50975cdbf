"""The linear model's ``fit``, from tokens to calibrated class graphs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.classifier import Task
from sk_textgraph._base.folds import FEWEST_TEXTS, assign_folds, shares_of_one, splits_of
from sk_textgraph._base.labels import indicator
from sk_textgraph._base.limits import check_memory
from sk_textgraph._linear.calibration import Calibration, calibrate
from sk_textgraph._linear.cross_fitting import Fold, cross_fit_svm
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.model import LinearModel


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A fitted model, with the by-products that a network can be trained on."""

    model: LinearModel
    features: Features
    members: sp.csr_array  # (n_texts, n_classes)
    folds: list[Fold]
    scores: np.ndarray  # (n_texts, n_classes) cross-fitted; zero for a text in none of the folds
    weights: np.ndarray  # (n_texts,) how much each row of scores has to teach; all zero if too few


def fit_linear(task: Task, params: dict[str, Any], enough: float) -> LinearFit:
    """Fit the model, with only as many folds as it takes to hold out ``enough`` texts."""
    train = task.train
    window = task.settings["window"]
    _check_memory(task, window if params["use_edges"] else 1)
    extractor = FeatureExtractor.learn(
        train.tokens, task.vocabulary, window, params["use_edges"], params["use_subwords"]
    )
    features = extractor.transform(train.tokens)
    members = indicator(train.y, task.n_classes)

    seed = task.seed()
    rows = np.arange(len(train.y))
    if params["cv"] is None:
        splits = [(rows, rows)]
    else:
        splits = splits_of(assign_folds(train.tokens, train.y, params["cv"], task.rng), enough)
    svm, folds = cross_fit_svm(features, members, train.weights, splits, seed, task.n_jobs)

    scores, weights = _held_out_scores(task, folds)
    calibration = Calibration.usual(task.n_classes)
    if weights.any():
        calibration = calibrate(scores, train.y, weights)
    graphs = ClassGraphs.build(svm, features, members, rows)
    model = LinearModel(extractor, graphs, calibration, task.log_prior)
    return LinearFit(model, features, members, folds, scores, weights)


def _held_out_scores(task: Task, folds: list[Fold]) -> tuple[np.ndarray, np.ndarray]:
    y = task.train.y
    scores = np.zeros((len(y), task.n_classes), np.float32)
    usable = np.zeros(len(y), dtype=bool)
    for fold in folds:
        scores[fold.rows] = fold.linear.scores
        # A text cannot teach anything if its fold took all of its class.
        usable[fold.rows] = ~fold.linear.blank & (fold.svm.class_sizes[y[fold.rows]] > 0)
    # Copies are held out together, so together they are one trial.
    trials = shares_of_one(task.train.tokens) * usable
    is_enough = round(trials.sum()) >= FEWEST_TEXTS
    return scores, task.train.weights * trials * is_enough


def _check_memory(task: Task, window: int) -> None:
    n_tokens = len(task.train.tokens.ids)
    check_memory(
        n_tokens * (16 + 4 * (window - 1)) + 16 * len(task.train.y) * task.n_classes,
        f"The evidence of {n_tokens:,} tokens in {task.n_classes:,} classes at window {window}",
        "Lower window, or fit on a sample of the texts.",
    )
