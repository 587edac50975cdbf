"""Fitting the SVMs to all the texts, and again without each fold, whose texts they then score."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.folds import Split, cross_fit
from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.graphs import ClassGraphs, count_class_windows
from sk_textgraph._linear.prior import Prior
from sk_textgraph._linear.svm import LinearScores, LinearSVM, fit_svm
from sk_textgraph._utils.runtime import share_out


@dataclass(frozen=True, eq=False)
class Fold:
    """Some training texts, as an SVM that never saw them scores them."""

    rows: np.ndarray
    svm: LinearSVM
    features: Features
    linear: LinearScores
    build_graphs: Callable[[], ClassGraphs]  # only a network needs them

    @classmethod
    def of(
        cls,
        features: Features,
        rows: np.ndarray,
        svm: LinearSVM,
        build_graphs: Callable[[], ClassGraphs],
    ) -> "Fold":
        held_out = features.take(rows)
        return cls(rows, svm, held_out, svm.score(held_out), build_graphs)


@dataclass(frozen=True, eq=False)
class Fitter:
    """Training texts, and the way to fit an SVM and its graphs to any rows of them."""

    features: Features
    members: sp.csr_array  # (n_texts, n_classes)
    weights: np.ndarray
    seed: int
    prior: Prior | None = None  # otherwise each SVM has that for its number of texts

    def svm(self, rows: np.ndarray) -> LinearSVM:
        return fit_svm(self.features, self.members, self.weights, self.seed, rows, self.prior)

    def windows(self, svm: LinearSVM, rows: np.ndarray) -> WindowCounts:
        extractor, tokens = self.features.extractor, self.features.tokens
        return count_class_windows(extractor, svm.nodes.counts, tokens, self.members, rows)

    def graphs(self, svm: LinearSVM, rows: np.ndarray) -> ClassGraphs:
        return ClassGraphs.of(svm, self.windows(svm, rows))

    def cross_fit(self, splits: list[Split], n_jobs: int | None) -> tuple[LinearSVM, list[Fold]]:
        """Return the SVM of all the texts, and a fold for each split."""
        whole, svms = cross_fit(self.svm, len(self.weights), splits, n_jobs)
        return whole, list(map(self._fold, splits, svms))

    def folds(self, splits: list[Split], n_jobs: int | None) -> Iterator[Fold]:
        """Yield each split's fold in turn, so that only a few SVMs are held at a time."""
        svms = share_out(self.svm, [(other_rows,) for other_rows, _ in splits], n_jobs)
        return map(self._fold, splits, svms)

    def _fold(self, split: Split, svm: LinearSVM) -> Fold:
        other_rows, rows = split
        return Fold.of(self.features, rows, svm, partial(self.graphs, svm, other_rows))
