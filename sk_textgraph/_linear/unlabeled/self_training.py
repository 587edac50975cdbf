"""Fitting the SVMs to guessed labels too, as far as the held-out labelled texts bear them out."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.links import indicator, log_likelihoods
from sk_textgraph._base.task import Task
from sk_textgraph._data.folds import Split, cross_fit, shares_of_one
from sk_textgraph._linear.calibration import calibrate
from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._linear.cross_fitting import Fitter, Fold
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.fitting.guessing import TextGraph, guess
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.prior import prior_for
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._utils.lookup import compact

_GUESS_WEIGHT = 0.3  # of a typical guessed label, where a given one has one
_N_PASSES = 3  # of the solver; guesses are too noisy to be worth fitting closely
_BALANCE = 0.5  # the power of its class's size by which a guessed label's weight falls
# The weights that the guesses may have in the final SVM, each with its log prior. A small one gives
# much of the gain and seldom does harm, so zero needs strong evidence.
_WEIGHTS = {0.0: -7.0, 0.25: -2.5, 0.5: -0.5, 0.75: 0.0, 1.0: -0.5}


class Guesses(NamedTuple):
    """A training set among all the texts: some labelled rows, and then the unlabelled ones."""

    rows: np.ndarray
    y: np.ndarray  # (n_texts,)
    weights: np.ndarray  # (n_texts,)


@dataclass(frozen=True, eq=False)
class SelfTraining:
    weight: float  # of the SVMs that saw guessed labels, beside those that did not
    graphs: ClassGraphs
    folds: list[Fold]
    guesses: Guesses
    fold_guesses: list[Guesses]  # none of which has seen a label of its fold
    supervised: LinearSVM  # of the labelled texts alone

    def reweighed(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Move the labelled texts' class shares towards the guesses'.

        Labelled texts are often picked evenly. A network that was trained on them as they are
        would unlearn what the other texts have taught about how common each class is.
        """
        if not self.weight or not weights.any():
            return weights
        moved = weights * (np.bincount(self.guesses.y) / np.bincount(y))[y] ** (1 - _BALANCE)
        return moved * weights.sum() / moved.sum()


@dataclass(frozen=True, eq=False)
class _Pair:
    """The SVM of some labelled rows, and that of those rows with the guesses that they lead to."""

    rows: np.ndarray
    supervised: LinearSVM
    guesses: Guesses
    fitter: Fitter
    student: LinearSVM
    ratios: np.ndarray  # for each kind of feature, a text's scale in the first over the second

    def svm(self, weight: float) -> LinearSVM:
        """Mix the two into one SVM, which has the student's counts and scales."""
        if not weight:
            return self.supervised
        first, second = self.supervised, self.student

        def mixed(kind: int, one: sp.csr_array, other: sp.csr_array) -> sp.csr_array:
            return compact((1 - weight) * self.ratios[kind] * one + weight * other)

        nodes = mixed(NODES, first.nodes.weights, second.nodes.weights)
        edges = mixed(EDGES, first.edges.weights, second.edges.weights)
        return replace(
            second,
            nodes=replace(second.nodes, weights=nodes),
            edges=replace(second.edges, weights=edges),
            subword_weights=mixed(SUBWORDS, first.subword_weights, second.subword_weights),
            intercepts=(1 - weight) * first.intercepts + weight * second.intercepts,
        )

    def graphs(self, svm: LinearSVM) -> ClassGraphs:
        return self.fitter.graphs(svm, self.rows if svm is self.supervised else self.guesses.rows)


def self_train(task: Task, features: Features, splits: list[Split]) -> SelfTraining:
    """``features`` are the labelled texts' and then the others'. Each fold guesses afresh."""
    graph = TextGraph.build(features, task.vectors, task.rng, task.n_jobs)
    fit = partial(_fit_pair, task.train.y, task.train.weights, features, graph, task.seed())
    whole, pairs = cross_fit(fit, len(task.train.y), splits, task.n_jobs)
    held_out = [rows for _, rows in splits]
    weight = _choose_weight(task, features, pairs, held_out)

    def fold(pair: _Pair, rows: np.ndarray) -> Fold:
        svm = pair.svm(weight)
        return Fold.of(features, rows, svm, partial(pair.graphs, svm))

    return SelfTraining(
        weight=weight,
        graphs=whole.graphs(whole.svm(weight)),
        folds=list(map(fold, pairs, held_out)),
        guesses=whole.guesses,
        fold_guesses=[pair.guesses for pair in pairs],
        supervised=whole.supervised,
    )


def _fit_pair(
    y: np.ndarray,
    weights: np.ndarray,
    features: Features,
    graph: TextGraph,
    seed: int,
    rows: np.ndarray,
) -> _Pair:
    n_classes = y.max() + 1
    unlabeled = np.arange(len(y), len(features.tokens))
    all_y = np.pad(y, (0, len(unlabeled)))
    all_weights = np.pad(weights, (0, len(unlabeled)))
    supervised = Fitter(features, indicator(all_y, n_classes), all_weights, seed).svm(rows)
    linear = supervised.score(features)

    present, codes = np.unique(y[rows], return_inverse=True)
    probabilities = guess(graph, linear.scores[:, present], rows, codes, weights[rows])[unlabeled]
    guessed = probabilities.argmax(axis=1)
    sureness = probabilities.max(axis=1) * np.bincount(guessed)[guessed] ** -_BALANCE
    class_weights = np.bincount(codes, weights[rows]) / np.bincount(codes)
    all_y[unlabeled] = present[guessed]
    all_weights[unlabeled] = _GUESS_WEIGHT * sureness / sureness.mean() * class_weights[guessed]
    guesses = Guesses(np.append(rows, unlabeled), all_y, all_weights)

    prior = prior_for(len(guesses.rows), n_classes, features.extractor.layout.is_table)
    # The solver takes weights to average one, and a guess must not borrow a label's weight.
    prior = prior._replace(cost=prior.cost * all_weights[guesses.rows].mean(), n_passes=_N_PASSES)
    fitter = Fitter(features, indicator(all_y, n_classes), all_weights, seed, prior)
    student = fitter.svm(guesses.rows)

    sample = unlabeled[:: len(unlabeled) // 500 + 1]
    ratios = _median_ratios(linear.scales[sample], student.score(features.take(sample)).scales)
    return _Pair(rows, supervised, guesses, fitter, student, ratios)


def _median_ratios(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """For each column, over the rows where neither is zero."""
    ratios = np.ma.masked_equal(above, 0) / np.ma.masked_equal(below, 0)
    return np.ma.median(ratios, axis=0).filled(1)


def _choose_weight(
    task: Task, features: Features, pairs: list[_Pair], held_out: list[np.ndarray]
) -> float:
    """Return the likeliest weight, judged by given labels alone."""
    train = task.train
    parts = [features.take(rows) for rows in held_out]
    rows = np.concatenate([np.empty(0, int), *held_out])
    y = train.y[rows]
    has_classmates = [
        pair.supervised.class_sizes[train.y[each]] > 0
        for pair, each in zip(pairs, held_out, strict=True)
    ]
    trials = (train.weights * shares_of_one(train.copies))[rows] * np.concatenate(
        [[], *has_classmates]
    )
    if not trials.any():
        return max(_WEIGHTS, key=_WEIGHTS.__getitem__)
    usual_scale = prior_for(len(train.y), task.n_classes).logit_scale

    def log_posterior(weight: float) -> float:
        by_fold = zip(pairs, parts, strict=True)
        scores = np.vstack([pair.svm(weight).score(part).scores for pair, part in by_fold])
        logits = calibrate(scores, y, trials, usual_scale).logits(scores)
        return _WEIGHTS[weight] + (trials * log_likelihoods(logits, y)).sum()

    return max(_WEIGHTS, key=log_posterior)
