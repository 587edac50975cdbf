"""How many texts of each class hold each feature. Counts of different texts add up."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.features import TextCounts
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import compact

NODES, EDGES, SUBWORDS = range(3)  # the kinds of feature, in the order of every list of them


@dataclass(frozen=True, eq=False)
class Counts:
    by_class: list[sp.csr_array]  # for each kind, (n_features, n_classes)
    totals: list[np.ndarray]  # for each kind, over all the texts
    class_sizes: np.ndarray
    n_texts: int

    @classmethod
    def of(cls, features: TextCounts, members: sp.csr_array, rows: np.ndarray) -> "Counts":
        """Count the texts in ``rows``. ``members`` is (n_texts, n_classes)."""
        is_counted = np.zeros(members.shape[0], np.float32)
        is_counted[rows] = 1
        classes = compact(sparse.scale_rows(members, is_counted).T)
        classes.eliminate_zeros()

        def count(matrix: sp.csr_array) -> tuple[sp.csr_array, np.ndarray]:
            holds = sparse.ones_like(matrix)
            return compact((classes @ holds).T), is_counted @ holds

        words, word_totals = count(features.words)
        edges, edge_totals = count(features.edges)
        to_nodes = _word_nodes(features)
        # A subword is counted once for each word that has it, which spares expanding the texts.
        spellers = sparse.ones_like(features.spelling).T.tocsr()
        return cls(
            by_class=[compact(to_nodes @ words), edges, spellers @ words],
            totals=[to_nodes @ word_totals, edge_totals, spellers @ word_totals],
            class_sizes=np.diff(classes.indptr).astype(np.int64),
            n_texts=len(rows),
        )

    def __add__(self, other: "Counts") -> "Counts":
        return self._combine_with(other, operator.add)

    def __sub__(self, other: "Counts") -> "Counts":
        return self._combine_with(other, operator.sub)

    def without_edges_below(self, least: int) -> "Counts":
        """Forget the edges that fewer texts hold."""
        if least <= 1:
            return self
        is_kept = self.totals[EDGES] >= least
        by_class = list(self.by_class)
        totals = list(self.totals)
        by_class[EDGES] = sparse.spread_rows(by_class[EDGES][is_kept], is_kept)
        totals[EDGES] = totals[EDGES] * is_kept
        return Counts(by_class, totals, self.class_sizes, self.n_texts)

    def _combine_with(self, other: "Counts", combine: Callable[[Any, Any], Any]) -> "Counts":
        return Counts(
            [compact(matrix) for matrix in map(combine, self.by_class, other.by_class)],
            list(map(combine, self.totals, other.totals)),
            combine(self.class_sizes, other.class_sizes),
            combine(self.n_texts, other.n_texts),
        )


def _word_nodes(features: TextCounts) -> sp.csr_array:
    """Return a row for each word of the vocabulary, with a one at its place in the texts' words."""
    known = np.flatnonzero(features.word_ids >= 0)
    shape = (features.n_nodes, len(features.word_ids))
    ones = np.ones(len(known), np.float32)
    return compact(sp.csr_array((ones, (features.word_ids[known], known)), shape))
