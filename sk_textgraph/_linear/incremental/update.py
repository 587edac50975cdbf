"""Fitting the SVMs to a batch, with the old texts' counts in place of the old texts.

The old weights are the mean of a prior, whose precision is the curvature that the old texts gave
the loss, one weight at a time: an online Laplace approximation. Counts give that curvature.
"""

from dataclasses import dataclass, replace

import numpy as np

from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._linear.counts import Counts
from sk_textgraph._linear.cross_fitting import Fitter
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.graphs import renumbered
from sk_textgraph._linear.incremental.rehearsal import Rehearsal
from sk_textgraph._linear.objective import Block, Objective
from sk_textgraph._linear.prior import Prior, prior_for
from sk_textgraph._linear.solver import solve, table
from sk_textgraph._linear.svm import LinearSVM, assemble
from sk_textgraph._utils import sparse

_CURVATURE = 0.3  # of the cost. It would be 2 if every old text were inside its margin.
_RIVALS = 3  # for each of a class's texts, the others that are near enough to weigh on its SVM
_LARGEST_FACTOR = 4  # by which new counts alone may raise a weight


@dataclass(frozen=True, eq=False, kw_only=True)
class Updater(Fitter):
    """Every fit starts from the past, which has the columns of ``features`` and ``members``."""

    past: LinearSVM
    past_windows: WindowCounts
    has_tags: bool

    def svm(self, rows: np.ndarray) -> LinearSVM:
        if not len(rows):
            return self.past
        past_counts = _counts_of(self.past, self.features)
        counts = past_counts + Counts.of(self.features, self.members, rows)
        objective = Objective.of(counts, self.features, self._prior(counts))
        columns = objective.columns
        earlier = replace(
            objective,
            prior=self._prior(past_counts),
            by_class=past_counts.by_class,
            totals=columns.joined(past_counts.totals),
            idf=columns.joined(self.past.idfs),
            odds_offsets=self.past.odds_offsets,
        )
        old_weights = columns.stacked(self.past.weights)
        squares = _typical_squares(objective, counts.n_texts)
        old_squares = _typical_squares(earlier, past_counts.n_texts)

        rng = np.random.default_rng([self.seed, self.past.n_texts])
        texts = Rehearsal.of(
            self.past, self.features, rows, self.members, self.weights, self.has_tags, rng
        )
        design = columns.design(texts.features, np.arange(len(texts.weights)))
        prior = objective.prior

        def weigh(classes: slice) -> Block:
            variances = objective.variances(squares * objective.totals / counts.n_texts, classes)
            before = earlier.variances(old_squares * earlier.totals / self.past.n_texts, classes)
            curvatures = _curvatures(
                earlier, past_counts, _CURVATURE * prior.cost * squares, classes
            )
            n_classes = curvatures.shape[1]
            for each in variances[:-1, :n_classes], before[:-1, :n_classes]:
                each /= 1 + each * curvatures
            # A weight is its variance times what the texts say of it, and that has not changed.
            start = table(*curvatures.shape)
            start[:-1, :n_classes] = old_weights[:, classes].toarray()
            start[-1, :n_classes] = self.past.intercepts[classes]
            start *= np.minimum((variances + 1e-6) / (before + 1e-6), _LARGEST_FACTOR)
            fitted, _ = solve(
                design,
                texts.positive[:, classes],
                prior.cost * texts.weights,
                variances,
                self.seed,
                prior.n_passes,
                start,
                margins=texts.margins[:, classes],
            )
            return objective.block(fitted, classes)

        return assemble(counts, objective, [weigh(classes) for classes in objective.class_blocks()])

    def windows(self, svm: LinearSVM, rows: np.ndarray) -> WindowCounts:
        if not len(rows):
            return self.past_windows
        return renumbered(self.past_windows, svm.nodes.counts) + super().windows(svm, rows)

    def _prior(self, counts: Counts) -> Prior:
        return prior_of(counts.n_texts, counts.class_sizes, self.features.extractor.layout.is_table)


def prior_of(n_texts: int, class_sizes: np.ndarray, is_table: bool) -> Prior:
    """A class that has no text yet does not make the others scarcer."""
    return prior_for(n_texts, max(int(np.count_nonzero(class_sizes)), 1), is_table)


def _counts_of(svm: LinearSVM, features: Features) -> Counts:
    """Return the counts that an SVM was fitted from. Those of subwords follow from the nodes'."""
    spellers = sparse.ones_like(features.spelling[features.word_ids >= 0]).T.tocsr()
    return Counts(
        by_class=[svm.nodes.counts, svm.edges.counts, spellers @ svm.nodes.counts],
        totals=[svm.nodes.totals, svm.edges.totals, spellers @ svm.nodes.totals],
        class_sizes=svm.class_sizes,
        n_texts=svm.n_texts,
    )


def _typical_squares(objective: Objective, n_texts: int) -> np.ndarray:
    """Estimate each column's square in a text that holds it, from each kind's fixed length."""
    borders = objective.columns.borders
    masses = np.split(objective.totals * objective.idf**2, borders[1:-1])
    sums = np.array([mass.sum() for mass in masses])
    by_kind = n_texts * objective.prior.gains**2 / np.maximum(sums, 1)
    return np.repeat(by_kind, np.diff(borders)).astype(np.float32)


def _curvatures(
    earlier: Objective, counts: Counts, per_text: np.ndarray, classes: slice
) -> np.ndarray:
    """Return how firmly the old texts hold each weight: a class's own, and some of the others."""
    sizes = counts.class_sizes[classes]
    near = np.minimum(_RIVALS * np.maximum(sizes, 1) / np.maximum(counts.n_texts - sizes, 1), 1)
    near = near.astype(np.float32)
    curvatures = earlier.counts(classes).toarray()
    curvatures *= 1 - near
    curvatures += earlier.totals[:, None] * near
    curvatures *= per_text[:, None]
    return curvatures
