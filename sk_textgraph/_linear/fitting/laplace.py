"""The prior that the old texts leave to the next batch: an online Laplace approximation.

The old weights are its mean. Its precision is the curvature that the old texts gave the loss, one
weight at a time, and counts give that curvature.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.counts import Counts
from sk_textgraph._linear.objective import Objective
from sk_textgraph._linear.prior import Prior
from sk_textgraph._linear.solver import sparse_table, table
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._utils.lookup import compact, entries
from sk_textgraph._utils.sparse import with_data

_CURVATURE = 0.3  # of the cost. It would be 2 if every old text were inside its margin.
_RIVALS = 3  # for each of a class's texts, the others that are near enough to weigh on its SVM
_LARGEST_FACTOR = 4  # by which new counts alone may raise a weight


@dataclass(frozen=True, eq=False)
class Laplace:
    now: Objective
    before: Objective  # of the old texts, with the same columns
    n_texts: int  # now
    earlier: LinearSVM
    old_weights: sp.csr_array  # a row a column

    @classmethod
    def of(
        cls, now: Objective, counts: Counts, earlier: LinearSVM, old_counts: Counts, prior: Prior
    ) -> Self:
        """``earlier`` was fitted to ``old_counts``, under ``prior``."""
        columns = now.columns
        before = replace(
            now,
            prior=prior,
            by_class=old_counts.by_class,
            totals=columns.join_kinds(old_counts.totals),
            idf=columns.join_kinds(earlier.idfs),
            odds_offsets=earlier.odds_offsets,
        )
        return cls(now, before, counts.n_texts, earlier, columns.stack_kinds(earlier.weights))

    def dense_tables(self, classes: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return the solver's tables of some classes' variances, and of their first weights."""
        variances, before = (
            each.variances(_typical_squares(each, n_texts) * each.totals / n_texts, classes)
            for each, n_texts in [(self.now, self.n_texts), (self.before, self.earlier.n_texts)]
        )
        old_counts = self.before.counts(classes).toarray()
        curvatures = self._curvatures(old_counts, np.s_[:, None], classes)
        n_classes = curvatures.shape[1]
        for each in variances[:-1, :n_classes], before[:-1, :n_classes]:
            each /= 1 + each * curvatures
        start = table(*curvatures.shape)
        start[:-1, :n_classes] = self.old_weights[:, classes].toarray()
        start[-1, :n_classes] = self.earlier.intercepts[classes]
        start *= _growth(variances, before)
        return variances, start

    def sparse_tables(self, classes: slice) -> tuple[sp.csr_array, sp.csr_array]:
        """As ``dense_tables``, with shortlists. A class keeps any weight that it had."""
        old_weights = compact(self.old_weights[:, classes])
        used = compact(self.now.counts(classes) + abs(old_weights))
        columns, places = used.nonzero()
        old_counts = entries(compact(self.before.counts(classes)), columns, places)
        curvatures = self._curvatures(old_counts, columns, classes.start + places)
        variances, before = (
            squares / (1 + squares * curvatures)
            for squares in (self.now.idf[columns] ** 2, self.before.idf[columns] ** 2)
        )
        start = entries(old_weights, columns, places) * _growth(variances, before)
        intercepts = self.earlier.intercepts[classes]
        of_intercepts = np.full(len(intercepts), self.now.prior.intercept_variance)
        return (
            sparse_table(with_data(used, variances), of_intercepts),
            sparse_table(with_data(used, start), intercepts),
        )

    def _curvatures(self, counts: np.ndarray, columns: Any, classes: Any) -> np.ndarray:
        """Return how firmly the old texts hold each weight: its class's, and some of the others.

        ``columns`` and ``classes`` say which weights. Their old ``counts`` are overwritten.
        """
        sizes = self.earlier.class_sizes
        others = np.maximum(self.earlier.n_texts - sizes, 1)
        near = np.minimum(_RIVALS * np.maximum(sizes, 1) / others, 1).astype(np.float32)[classes]
        per_text = _CURVATURE * self.now.prior.cost * _typical_squares(self.now, self.n_texts)
        counts *= 1 - near
        counts += self.before.totals[columns] * near
        counts *= per_text[columns]
        return counts


def _growth(variances: np.ndarray, before: np.ndarray) -> np.ndarray:
    """A weight is its variance times what the texts say of it, and that has not changed."""
    return np.minimum((variances + 1e-6) / (before + 1e-6), _LARGEST_FACTOR)


def _typical_squares(objective: Objective, n_texts: int) -> np.ndarray:
    """Estimate each column's square in a text that holds it, from each kind's fixed length."""
    borders = objective.columns.borders
    masses = np.split(objective.totals * objective.idf**2, borders[1:-1])
    sums = np.array([mass.sum() for mass in masses])
    by_kind = n_texts * objective.prior.gains**2 / np.maximum(sums, 1)
    return np.repeat(by_kind, np.diff(borders)).astype(np.float32)
