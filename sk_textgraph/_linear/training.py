"""The linear model's ``fit``, from tokens to calibrated class graphs."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.folds import FEWEST_TEXTS, Split, assign_folds, shares_of_one, splits_of
from sk_textgraph._base.limits import check_memory
from sk_textgraph._base.links import indicator
from sk_textgraph._base.task import Task
from sk_textgraph._linear.calibration import Calibration, calibrate
from sk_textgraph._linear.cross_fitting import Fold, cross_fit_svm, score_splits
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.model import LinearModel
from sk_textgraph._text.tables.table import layout_of


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A fitted model, with the by-products that a network can be trained on."""

    model: LinearModel
    features: Features
    members: sp.csr_array  # (n_texts, n_classes)
    folds: list[Fold]
    scores: np.ndarray  # (n_texts, n_classes) cross-fitted; zero for a text in none of the folds
    weights: np.ndarray  # (n_texts,) how much each row of scores has to teach; all zero if too few
    seed: int
    spare_splits: list[Split]  # those that the fit did not need

    def cross_fitted_logits(self, task: Task) -> np.ndarray:
        """Return every training text's logits, fitting the spare splits now."""
        logits = np.tile(task.log_prior, (len(self.scores), 1))
        spare = score_splits(
            self.features,
            self.members,
            task.train.weights,
            self.spare_splits,
            self.seed,
            task.n_jobs,
        )
        for rows, linear in chain(((fold.rows, fold.linear) for fold in self.folds), spare):
            logits[rows] = self.model.logits(linear)
        return logits


def fit_linear(task: Task, params: dict[str, Any], enough: float) -> LinearFit:
    """Fit the model, with only as many folds as it takes to hold out ``enough`` texts."""
    train = task.train
    window = task.settings["window"]
    _check_memory(task, window if params["use_edges"] else 1)
    extractor = FeatureExtractor.learn(
        train.tokens,
        task.vocabulary,
        window,
        params["use_edges"],
        params["use_subwords"],
        layout_of(task.settings),
    )
    features = extractor.transform(train.tokens)
    members = indicator(train.y, task.n_classes)

    seed = task.seed()
    rows = np.arange(len(train.y))
    splits = [(rows, rows)]
    spare_splits = []
    if params["cv"] is not None:
        assigned = assign_folds(train.groups, train.y, params["cv"], task.rng)
        splits = splits_of(assigned, enough)
        spare_splits = splits_of(assigned)[len(splits) :]
    svm, folds = cross_fit_svm(features, members, train.weights, splits, seed, task.n_jobs)

    scores, weights = _held_out_scores(task, folds)
    calibration = Calibration.usual(task.n_classes)
    if weights.any():
        calibration = calibrate(scores, train.y, weights)
    graphs = ClassGraphs.build(svm, features, members, rows)
    model = LinearModel(extractor, graphs, calibration, task.log_prior)
    return LinearFit(model, features, members, folds, scores, weights, seed, spare_splits)


def _held_out_scores(task: Task, folds: list[Fold]) -> tuple[np.ndarray, np.ndarray]:
    y = task.train.y
    scores = np.zeros((len(y), task.n_classes), np.float32)
    usable = np.zeros(len(y), dtype=bool)
    for fold in folds:
        scores[fold.rows] = fold.linear.scores
        usable[fold.rows] = ~fold.linear.blank
        if not task.has_tags:
            # A text cannot teach anything if its fold took all of its class.
            usable[fold.rows] &= fold.svm.class_sizes[y[fold.rows]] > 0
    # Copies are held out together, so together they are one trial.
    trials = shares_of_one(task.train.copies) * usable
    is_enough = round(trials.sum()) >= FEWEST_TEXTS
    return scores, task.train.weights * trials * is_enough


def _check_memory(task: Task, window: int) -> None:
    n_tokens = len(task.train.tokens.ids)
    check_memory(
        n_tokens * (16 + 4 * (window - 1)) + 16 * len(task.train.y) * task.n_classes,
        f"The evidence of {n_tokens:,} tokens in {task.n_classes:,} classes at window {window}",
        "Lower window, or fit on a sample of the texts.",
    )
