"""What the counts decide about the SVMs: the features that they use, and how far each may move.

This extends NB-SVM (Wang and Manning, 2012), which multiplies each feature by its log-odds. Here
the log-odds set the variance of a weight's prior, and the features include edges and subwords.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS, Counts
from sk_textgraph._linear.features import TextCounts
from sk_textgraph._linear.prior import Prior
from sk_textgraph._linear.shortlisting import ClassIndex
from sk_textgraph._linear.solver import Design, Table, sparse_table, table
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils import sparse
from sk_textgraph._utils.intrinsics import LANES
from sk_textgraph._utils.lookup import pick
from sk_textgraph._utils.ragged import runs

SMOOTHING = 0.3  # keeps the log-odds finite for a feature that one side never has

_SMALLEST_WEIGHT = 0.005  # smaller ones are most of a model's size, and none of its accuracy
_CLASSES_AT_ONCE = 32
_WEIGHTS_AT_ONCE = 2**26  # with many features, this allows fewer classes
_SPARSE_WEIGHTS_AT_ONCE = 2**23
_ENTRIES_AT_ONCE = 2**21  # bounds the temporary arrays


class Block(NamedTuple):
    """The weights of a few classes."""

    weights: sp.csr_array  # (n_columns, n_classes)
    intercepts: np.ndarray


@dataclass(frozen=True, eq=False)
class Labels:
    """Some texts' labels: their classes, or with shortlists the signs that ``ClassIndex`` gives."""

    matrix: sp.csr_array
    is_sparse: bool  # whether each class trains on only some of the texts

    def positive(self, classes: slice) -> np.ndarray | sp.csr_array:
        """Return some classes' labels, as the solver takes them."""
        return self.matrix[:, classes] if self.is_sparse else self.matrix[:, classes].toarray()


@dataclass(frozen=True, eq=False)
class Columns:
    """The solver sees one matrix: some of the nodes, edges and subwords, side by side."""

    kept: list[np.ndarray]  # for each kind, whether each feature is a column
    idfs: list[np.ndarray]  # for each kind; zero for a feature too rare to weigh
    gains: np.ndarray
    index: ClassIndex | None = None  # with many classes

    @property
    def borders(self) -> list[int]:
        return np.cumsum([0, *map(np.count_nonzero, self.kept)]).tolist()

    def join_kinds(self, by_kind: list[np.ndarray]) -> np.ndarray:
        """Return a value for each column, given one for each feature."""
        return np.concatenate([each[kept] for each, kept in zip(by_kind, self.kept, strict=True)])

    def stack_kinds(self, by_kind: list[sp.csr_array]) -> sp.csr_array:
        """Return a row for each column, given one for each feature."""
        return sp.vstack([each[kept] for each, kept in zip(by_kind, self.kept, strict=True)], "csr")

    def design(self, features: TextCounts, rows: np.ndarray) -> Design:
        """Describe some texts to the solver, without copying their counts."""
        *starts, width = self.borders
        nodes, edges = (
            np.where(self.kept[kind], np.cumsum(self.kept[kind], dtype=np.int32) + starts[kind], 0)
            for kind in (NODES, EDGES)
        )
        spelling = features.spelling[:, self.kept[SUBWORDS]]
        return Design(
            words=features.words,
            edges=features.edges,
            spelling=sparse.shift_columns(spelling, starts[SUBWORDS], width),
            node_columns=pick(nodes, features.word_ids) - 1,
            edge_columns=edges - 1,
            scales=text_scales(features, self.idfs, self.gains),
            rows=rows,
        )

    def labels(self, features: TextCounts, design: Design, members: sp.csr_array) -> Labels:
        """Return the labels of a design's rows. ``members`` has a row for every text."""
        if self.index is None:
            return Labels(members[design.rows], is_sparse=False)
        signs = self.index.signs(features, design.scales, members)
        return Labels(signs[design.rows], is_sparse=True)


@dataclass(frozen=True, eq=False)
class Objective:
    """All that the solver needs besides the texts. The arrays have a value for each column."""

    prior: Prior
    columns: Columns
    by_class: list[sp.csr_array]  # as in Counts, since a copy by column would be large
    totals: np.ndarray
    idf: np.ndarray
    odds_offsets: np.ndarray  # (n_classes,)

    @classmethod
    def of(
        cls, counts: Counts, features: TextCounts, prior: Prior, trusted: np.ndarray | bool = False
    ) -> "Objective":
        """A subword is used if enough of the words that ``features`` spell have it, or on trust."""
        is_counted = pick(counts.totals[NODES], features.word_ids) > 0
        n_spellers = is_counted.astype(np.float32) @ sparse.ones_like(features.spelling)
        usable = [
            counts.totals[NODES] >= 1,
            counts.totals[EDGES] >= prior.least_count,
            (n_spellers >= prior.least_count) | trusted,
        ]
        idfs = [
            smoothed_idf(np.minimum(total, counts.n_texts), counts.n_texts) * mask
            for total, mask in zip(counts.totals, usable, strict=True)
        ]
        index = ClassIndex.of(counts, idfs, prior.shortlist_size) if prior.shortlist_size else None
        columns = Columns(usable, idfs, prior.gains, index)
        totals = columns.join_kinds(counts.totals)

        # A feature that is as common inside a class as outside it has log-odds of zero.
        inside = sum(
            kept.astype(float) @ each for kept, each in zip(usable, counts.by_class, strict=True)
        )
        outside = totals.sum(dtype=np.float64) - inside
        padding = SMOOTHING * max(len(totals), 1)
        offsets = np.log((outside + padding) / (inside + padding)).astype(np.float32)
        return cls(prior, columns, counts.by_class, totals, columns.join_kinds(idfs), offsets)

    def class_blocks(self) -> list[slice]:
        """Split the classes into those that the solver takes at once."""
        n_classes = len(self.odds_offsets)
        if self.prior.shortlist_size:
            sizes = np.sum([sparse.column_sizes(each) for each in self.by_class], axis=0)
            return runs(sizes, _SPARSE_WEIGHTS_AT_ONCE)
        affordable = max(_WEIGHTS_AT_ONCE // (LANES * max(len(self.totals), 1)), 1) * LANES
        size = min(affordable, _CLASSES_AT_ONCE)
        return [slice(first, first + size) for first in range(0, n_classes, size)]

    def counts(self, classes: slice) -> sp.csr_array:
        """Return some classes' counts, with a row for each column."""
        return self.columns.stack_kinds([each[:, classes] for each in self.by_class])

    def variances(self, mean_squares: np.ndarray, classes: slice) -> Table:
        """Return the solver's table of some classes' prior variances."""
        counts = self.counts(classes)
        if self.prior.shortlist_size:
            # One of many classes weighs only the features of its own graph.
            squares = sparse.scale_rows(sparse.ones_like(counts), self.idf**2)
            return sparse_table(squares, np.full(counts.shape[1], self.prior.intercept_variance))
        padded = table(*counts.shape)
        padded[-1] = self.prior.intercept_variance
        variances = padded[:-1, : counts.shape[1]]
        for part in _parts(*counts.shape):
            log_ratios = log_ratio(counts[part].toarray(), self.totals[part, None], SMOOTHING)
            # The further a feature's log-odds are from zero, the further its weight may move.
            strengths = np.abs(log_ratios + self.odds_offsets[classes]) ** self.prior.odds_power
            # The design holds counts, so the IDF goes into the variance, and on into the weight.
            variances[part] = strengths * self.idf[part, None] ** 2
        # In every class the average text has length one. Not BLAS: its sums depend on its threads.
        variances /= np.maximum(np.einsum("f,fc->c", mean_squares, variances), 1e-6)
        return padded

    def block(self, weights: Table, classes: slice) -> Block:
        """Return what is worth keeping of the solver's table of weights."""
        if self.prior.shortlist_size:
            found = weights[:, :-1]
            found.data *= np.abs(found.data) >= _SMALLEST_WEIGHT * self.idf[found.indices]
            found.eliminate_zeros()
            return Block(found.T.tocsr(), weights[:, [-1]].toarray()[:, 0])
        n_classes = len(self.odds_offsets[classes])
        found = weights[:-1, :n_classes]
        least = _SMALLEST_WEIGHT * self.idf[:, None]
        parts = [
            sp.csr_array(found[part] * (np.abs(found[part]) >= least[part]))
            for part in _parts(*found.shape)
        ]
        return Block(sp.vstack(parts, "csr"), weights[-1, :n_classes].copy())


def text_scales(features: TextCounts, idfs: list[np.ndarray], gains: np.ndarray) -> np.ndarray:
    """Return what brings a text's nodes, edges and subwords to fixed lengths, or zero for none.

    The subwords' length is taken as if no two words shared one.
    """
    spelling_lengths = _row_lengths(features.spelling, idfs[SUBWORDS])
    lengths = np.column_stack(
        [
            _row_lengths(features.words, pick(idfs[NODES], features.word_ids)),
            _row_lengths(features.edges, idfs[EDGES]),
            _row_lengths(features.words, spelling_lengths),
        ]
    )
    return np.divide(gains, lengths, out=np.zeros_like(lengths), where=lengths > 0)


def log_ratio(counts: np.ndarray, totals: np.ndarray, smoothing: float) -> np.ndarray:
    in_class = counts + smoothing
    # Past 2**24, rounding can leave a total below its one class's count.
    elsewhere = np.maximum(totals - counts, 0) + smoothing
    return np.log(in_class / elsewhere)


def _row_lengths(matrix: sp.csr_array, factors: np.ndarray) -> np.ndarray:
    if matrix.nnz <= _ENTRIES_AT_ONCE:
        return sparse.row_lengths(matrix, factors)
    parts = _parts(matrix.shape[0], matrix.nnz // matrix.shape[0])
    return np.concatenate([sparse.row_lengths(matrix[part], factors) for part in parts])


def _parts(n_rows: int, row_size: int) -> Iterator[slice]:
    step = max(_ENTRIES_AT_ONCE // max(row_size, 1), 1)
    return (slice(start, start + step) for start in range(0, max(n_rows, 1), step))
