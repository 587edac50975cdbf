"""One SVM a class, which believes each feature as far as its log-odds in that class.

This extends NB-SVM (Wang and Manning, 2012), which multiplies each feature by its log-odds. Here
the log-odds set the variance of a weight's prior, and the features include edges and subwords.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.features import Features
from sk_textgraph._linear.prior import Prior, prior_for
from sk_textgraph._linear.solver import Design, solve
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import compact, dense_product, pick

NODES, EDGES, SUBWORDS = range(3)  # the kinds of feature, in the order of every list of them

_SMOOTHING = 0.3  # keeps the log-odds finite for a feature that one side never has
_SMALLEST_WEIGHT = 0.005  # smaller ones are most of a model's size, and none of its accuracy
_CLASSES_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Evidence:
    """What nodes, or edges, say of each class. Both matrices are (n_features, n_classes)."""

    counts: sp.csr_array  # a class's training texts that hold the feature
    totals: np.ndarray  # all the training texts that hold it
    weights: sp.csr_array
    idf: np.ndarray  # zero for a feature too rare to weigh


@dataclass(frozen=True, eq=False)
class LinearScores:
    """Some texts' scores, with the two steps towards them that a network or an account reuses."""

    scores: np.ndarray  # (n_texts, n_classes) in SVM margins
    scales: np.ndarray  # (n_texts, 3) what multiplies each kind's counts
    spelled: sp.csr_array  # (n_words, n_classes) each word's weight by its subwords alone
    blank: np.ndarray  # (n_texts,) whether nothing in a text is known


@dataclass(frozen=True, eq=False)
class LinearSVM:
    """A text's score in a class is an intercept plus its features times their weights."""

    nodes: Evidence
    edges: Evidence
    subword_weights: sp.csr_array
    subword_idf: np.ndarray
    intercepts: np.ndarray
    odds_offsets: np.ndarray  # (n_classes,) evens out the classes' sizes in a log-odds
    class_sizes: np.ndarray  # (n_classes,) in texts
    n_texts: int
    gains: np.ndarray
    smoothing: float

    def log_odds(self, counts: np.ndarray, totals: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return _log_ratio(counts, totals, self.smoothing) + self.odds_offsets[classes]

    def log_lift(self, counts: np.ndarray, totals: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """How much likelier a class's texts are than any text to hold a feature, as a log."""
        anywhere = (totals + 0.5) / self.n_texts
        # Ten more texts, which hold it as often as any text does, steady a small class.
        sizes = self.class_sizes.astype(np.float32)[classes]
        return np.log((counts / anywhere + 10) / (sizes + 10))

    def spelled(self, spelling: sp.csr_array) -> sp.csr_array:
        """Return the weight that each word has in each class by its subwords alone."""
        return compact(spelling @ self.subword_weights)

    def score(self, features: Features) -> LinearScores:
        scales = _scales(features, [self.nodes.idf, self.edges.idf, self.subword_idf], self.gains)
        spelled = self.spelled(features.spelling)
        nodes = sparse.scale_rows(features.words, scales[:, NODES])
        edges = sparse.scale_rows(features.edges, scales[:, EDGES])
        words = sparse.scale_rows(features.words, scales[:, SUBWORDS])
        scores = self.intercepts + dense_product(nodes, self.nodes.weights, features.word_ids)
        scores += dense_product(edges, self.edges.weights)
        scores += dense_product(words, spelled)
        return LinearScores(scores, scales, spelled, blank=scales.sum(axis=1) == 0)


def fit_svm(features: Features, members: sp.csr_array, weights: np.ndarray, seed: int) -> LinearSVM:
    """Count the features by class, and weigh them. ``members`` is (n_texts, n_classes)."""
    n_texts, n_classes = members.shape
    prior = prior_for(n_texts, n_classes, features.extractor.layout.is_table)
    counts, totals = _count(features, members)
    n_spellers = np.bincount(features.spelling.indices, minlength=len(totals[SUBWORDS]))
    usable = [
        totals[NODES] >= 1,
        totals[EDGES] >= prior.least_count,
        n_spellers >= prior.least_count,
    ]
    idfs = [
        smoothed_idf(np.minimum(total, n_texts), n_texts) * mask
        for total, mask in zip(totals, usable, strict=True)
    ]

    # The solver sees one matrix: the usable nodes, edges and subwords side by side.
    kept = [np.flatnonzero(mask) for mask in usable]
    borders = np.cumsum([0, *map(len, kept)]).tolist()
    fitted, intercepts, odds_offsets = _weigh(
        _design(features, _scales(features, idfs, prior.gains), kept, borders),
        counts=sp.vstack([matrix[rows] for matrix, rows in zip(counts, kept, strict=True)], "csr"),
        totals=np.concatenate([total[rows] for total, rows in zip(totals, kept, strict=True)]),
        idf=np.concatenate([idf[rows] for idf, rows in zip(idfs, kept, strict=True)]),
        members=members,
        costs=prior.cost * weights / weights.mean(),
        prior=prior,
        seed=seed,
    )
    by_kind = [
        compact(sparse.spread_rows(fitted[start:stop], mask))
        for (start, stop), mask in zip(pairwise(borders), usable, strict=True)
    ]
    return LinearSVM(
        nodes=Evidence(counts[NODES], totals[NODES], by_kind[NODES], idfs[NODES]),
        edges=Evidence(counts[EDGES], totals[EDGES], by_kind[EDGES], idfs[EDGES]),
        subword_weights=by_kind[SUBWORDS],
        subword_idf=idfs[SUBWORDS],
        intercepts=intercepts,
        odds_offsets=odds_offsets,
        class_sizes=np.bincount(members.indices, minlength=n_classes),
        n_texts=n_texts,
        gains=prior.gains,
        smoothing=_SMOOTHING,
    )


def _count(
    features: Features, members: sp.csr_array
) -> tuple[list[sp.csr_array], list[np.ndarray]]:
    """Count the texts that hold each feature of each kind, by class and in all."""
    by_class = compact(members.T)
    counts = []
    totals = []
    for matrix in features.nodes, features.edges, features.words:
        counts.append(compact((by_class @ sparse.ones_like(matrix)).T))
        totals.append(np.bincount(matrix.indices, minlength=matrix.shape[1]).astype(np.float32))
    # A subword is counted once for each word that has it, which spares expanding the texts.
    spellers = sparse.ones_like(features.spelling).T.tocsr()
    counts[SUBWORDS] = spellers @ counts[SUBWORDS]
    totals[SUBWORDS] = spellers @ totals[SUBWORDS]
    return counts, totals


def _scales(features: Features, idfs: list[np.ndarray], gains: np.ndarray) -> np.ndarray:
    """Return what brings a text's nodes, edges and subwords to fixed lengths, or zero for none.

    The subwords' length is taken as if no two words shared one.
    """
    spelling_lengths = sparse.row_lengths(features.spelling, idfs[SUBWORDS])
    lengths = np.column_stack(
        [
            sparse.row_lengths(features.words, pick(idfs[NODES], features.word_ids)),
            sparse.row_lengths(features.edges, idfs[EDGES]),
            sparse.row_lengths(features.words, spelling_lengths),
        ]
    )
    return np.divide(gains, lengths, out=np.zeros_like(lengths), where=lengths > 0)


def _design(
    features: Features, scales: np.ndarray, kept: list[np.ndarray], borders: list[int]
) -> Design:
    width = borders[-1]
    nodes = sparse.scale_rows(features.nodes[:, kept[NODES]], scales[:, NODES])
    edges = sparse.scale_rows(features.edges[:, kept[EDGES]], scales[:, EDGES])
    direct = sparse.shift_columns(nodes, borders[NODES], width)
    direct += sparse.shift_columns(edges, borders[EDGES], width)
    words = sparse.scale_rows(features.words, scales[:, SUBWORDS])
    spelling = sparse.shift_columns(features.spelling[:, kept[SUBWORDS]], borders[SUBWORDS], width)
    return Design(direct, words, spelling)


def _weigh(
    design: Design,
    counts: sp.csr_array,
    totals: np.ndarray,
    idf: np.ndarray,
    members: sp.csr_array,
    costs: np.ndarray,
    prior: Prior,
    seed: int,
) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    """Return the weights, the intercepts and the log-odds' offsets, a few classes at a time."""
    # A feature that is as common inside a class as outside it has log-odds of zero.
    inside = counts.sum(axis=0, dtype=np.float64)
    outside = totals.sum(dtype=np.float64) - inside
    padding = _SMOOTHING * max(len(idf), 1)
    offsets = np.log((outside + padding) / (inside + padding)).astype(np.float32)

    mean_squares = design.mean_squares()
    blocks = []
    intercepts = []
    for first in range(0, len(inside), _CLASSES_AT_ONCE):
        classes = slice(first, first + _CLASSES_AT_ONCE)
        log_ratios = _log_ratio(counts[:, classes].toarray(), totals[:, None], _SMOOTHING)
        # The further a feature's log-odds are from zero, the further its weight may move.
        variances = np.abs(log_ratios + offsets[classes]) ** prior.odds_power
        # The design holds counts, so the IDF goes into the variance, and on into the weight.
        variances *= idf[:, None] ** 2
        # In every class the average text has length one. Not BLAS: its sums depend on its threads.
        variances /= np.maximum(np.einsum("f,fc->c", mean_squares, variances), 1e-6)
        positive = members[:, classes].toarray()
        weights, intercept = solve(design, positive, costs, variances, seed, prior)
        weights *= np.abs(weights) >= _SMALLEST_WEIGHT * idf[:, None]
        blocks.append(sp.csr_array(weights))
        intercepts.append(intercept)
    return sp.hstack(blocks, "csr"), np.concatenate(intercepts), offsets


def _log_ratio(counts: np.ndarray, totals: np.ndarray, smoothing: float) -> np.ndarray:
    in_class = counts + smoothing
    elsewhere = totals - counts + smoothing
    return np.log(in_class / elsewhere)
