"""Guessing the unlabelled texts' classes from some labelled texts, and from any keywords."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sk_textgraph._data.classes import indicator
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.fitting.folds import SVMTrainer
from sk_textgraph._linear.fitting.guessing import TextGraph, guess
from sk_textgraph._linear.fitting.keywords import KeywordNodes
from sk_textgraph._linear.fitting.spreading import leads_of
from sk_textgraph._linear.svm import LinearSVM

BALANCE = 0.5  # the power of its class's size by which a guessed label's weight falls
_GUESS_WEIGHT = 0.3  # of a typical guessed label, where a given one has one
_HINT_SHARPNESS = 60  # logits for each unit of the keywords' scores, with next to no labels
_HINT_LABELS = 50  # in all, at which that is halved
_FEWEST_STAND_INS = 2


class Guesses(NamedTuple):
    """A training set among all the texts: some labelled rows, and then all the rest."""

    rows: np.ndarray
    y: np.ndarray  # (n_texts,)
    weights: np.ndarray  # (n_texts,)


class Lesson(NamedTuple):
    """What some labelled rows teach."""

    rows: np.ndarray  # they, the label nodes, and any texts that stand in for labels
    svm: LinearSVM  # of those rows
    scales: np.ndarray  # of every text in that SVM
    guesses: Guesses


@dataclass(frozen=True, eq=False)
class Teacher:
    """Its rows are the labelled texts, the unlabelled ones, and then any label nodes."""

    features: Features
    graph: TextGraph  # of the texts
    nodes: KeywordNodes
    y: np.ndarray
    weights: np.ndarray  # zero for a text whose class is to be guessed
    unlabeled: np.ndarray
    hints: np.ndarray | None  # the keywords' logits for each text
    n_classes: int
    seed: int

    @classmethod
    def of(
        cls,
        data: TrainingData,
        features: Features,
        graph: TextGraph,
        by_keywords: np.ndarray | None,
        seed: int,
    ) -> Self:
        train = data.train
        n_classes = data.target.n_classes
        nodes = KeywordNodes.of(data, features)
        unlabeled = np.arange(len(train), len(graph.vectors))
        y = np.concatenate([data.target.y, 0 * unlabeled, nodes.classes])
        weights = np.concatenate([train.weights, 0.0 * unlabeled, nodes.weights])
        hints = None
        if data.keywords is not None and by_keywords is not None:
            fading = _HINT_LABELS / (_HINT_LABELS + len(train))
            hints = _HINT_SHARPNESS * data.keywords.weight * fading * by_keywords
        return cls(features, graph, nodes, y, weights, unlabeled, hints, n_classes, seed)

    def teach(self, labelled: np.ndarray) -> Lesson:
        y, weights, unlabeled = self.y.copy(), self.weights.copy(), self.unlabeled
        known = labelled
        if self.hints is not None:
            sizes = np.bincount(y[labelled], minlength=self.n_classes)
            places, classes = find_stand_ins(self.hints[unlabeled], sizes)
            y[unlabeled[places]] = classes
            weights[unlabeled[places]] = 1
            known = np.append(labelled, unlabeled[places])
        trainer = SVMTrainer(self.features, indicator(y, self.n_classes), weights.copy(), self.seed)
        svm = self.nodes.fit_svm(trainer, known)
        linear = svm.score(self.features)

        present, codes = np.unique(y[known], return_inverse=True)
        scores = linear.scores[: len(self.graph.vectors), present]
        hints = 0.0 if self.hints is None else self.hints[:, present]
        probabilities = guess(self.graph, scores, known, codes, weights[known], hints)[unlabeled]
        guessed = probabilities.argmax(axis=1)
        sureness = probabilities.max(axis=1) * np.bincount(guessed)[guessed] ** -BALANCE
        class_weights = np.bincount(codes, weights[known]) / np.bincount(codes)
        y[unlabeled] = present[guessed]
        weights[unlabeled] = _GUESS_WEIGHT * sureness / sureness.mean() * class_weights[guessed]
        guesses = Guesses(np.concatenate([labelled, unlabeled, self.nodes.rows]), y, weights)
        return Lesson(np.append(known, self.nodes.rows), svm, linear.scales, guesses)


def find_stand_ins(scores: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the keywords' surest texts for each class with no label, and those texts' classes.

    A class gets as many as a usual class has labels, and at most half of those that it leads in.
    """
    best = scores.argmax(axis=1)
    leads = leads_of(scores)
    most = max(int(np.median(sizes[sizes > 0])), _FEWEST_STAND_INS)
    by_class = [np.arange(0)]
    for label in np.flatnonzero(sizes == 0):
        own = np.flatnonzero((best == label) & (leads > 0))
        surest_first = own[np.argsort(-leads[own], kind="stable")]
        by_class.append(surest_first[: min(most, (len(own) + 1) // 2)])
    places = np.concatenate(by_class)
    return places, best[places]
