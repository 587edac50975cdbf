"""One SVM a class, which believes each feature as far as its log-odds in that class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.shortlists import EVERY_CLASS, Listing, Shortlists
from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS, Counts
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.objective import (
    SMOOTHING,
    Block,
    Objective,
    log_ratio,
    text_scales,
)
from sk_textgraph._linear.prior import Prior, prior_for
from sk_textgraph._linear.shortlisting import ClassIndex, scaled_counts
from sk_textgraph._linear.solver import solve
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import compact, dense_product, masked_product, pick


@dataclass(frozen=True, eq=False)
class Evidence:
    """What nodes, or edges, say of each class. Both matrices are (n_features, n_classes)."""

    counts: sp.csr_array  # a class's training texts that hold the feature
    totals: np.ndarray  # all the training texts that hold it
    weights: sp.csr_array
    idf: np.ndarray  # zero for a feature too rare to weigh


@dataclass(frozen=True, eq=False)
class LinearScores:
    """Some texts' scores, with the working that a network's training reuses."""

    scores: np.ndarray  # in SVM margins, with a column for each class of the listing
    scales: np.ndarray  # (n_texts, 3) what multiplies each kind's counts
    spelled: sp.csr_array | None  # (n_words, n_classes) each word's weight by its subwords alone
    listing: Listing = EVERY_CLASS
    votes: np.ndarray | None = None  # that put each class on a shortlist

    @property
    def blank(self) -> np.ndarray:
        """Whether nothing in each text is known."""
        return self.scales.sum(axis=1) == 0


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
    index: ClassIndex | None = None  # with many classes, it picks the few that score a text

    @property
    def idfs(self) -> list[np.ndarray]:
        return [self.nodes.idf, self.edges.idf, self.subword_idf]

    @property
    def weights(self) -> list[sp.csr_array]:
        return [self.nodes.weights, self.edges.weights, self.subword_weights]

    def mix_in(self, other: "LinearSVM", share: float, ratios: Sequence[float] = (1, 1, 1)) -> Self:
        """Return an SVM with these counts and scales, whose scores are ``share`` the other's.

        For each kind of feature, ``ratios`` has a text's scale in the other over that in this.
        """
        nodes, edges, subwords = (
            compact(share * ratio * theirs + (1 - share) * ours)
            for ratio, theirs, ours in zip(ratios, other.weights, self.weights, strict=True)
        )
        return replace(
            self,
            nodes=replace(self.nodes, weights=nodes),
            edges=replace(self.edges, weights=edges),
            subword_weights=subwords,
            intercepts=share * other.intercepts + (1 - share) * self.intercepts,
        )

    def log_odds(self, counts: np.ndarray, totals: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return log_ratio(counts, totals, self.smoothing) + self.odds_offsets[classes]

    def log_lift(self, counts: np.ndarray, totals: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """How much likelier a class's texts are than any text to hold a feature, as a log."""
        anywhere = (totals + 0.5) / self.n_texts
        # Ten more texts, which hold it as often as any text does, steady a small class.
        sizes = self.class_sizes.astype(np.float32)[classes]
        return np.log((counts / anywhere + 10) / (sizes + 10))

    def weigh_spellings(self, spelling: sp.csr_array) -> sp.csr_array:
        """Return the weight that each word has in each class by its subwords alone."""
        return compact(spelling @ self.subword_weights)

    def weigh_spelled_nodes(self, spelling: sp.csr_array) -> np.ndarray:
        """Return that weight for each node of the class graphs, given the vocabulary's spelling."""
        counts = self.nodes.counts
        return masked_product(spelling, self.subword_weights, counts.indptr, counts.indices)

    def as_unseen(self, held_out: Features) -> Features:
        """Return held-out texts' features without the short subwords that new texts would lack.

        The extractor learnt from these texts too, so every one of their words is familiar to it.
        """
        extractor = held_out.extractor
        if not extractor.subword_rule.has_short_runs:
            return held_out
        is_node = pick(self.nodes.totals, held_out.word_ids) > 0
        is_familiar = extractor.are_familiar(held_out.tokens.words, is_node, self.subword_idf > 0)
        spelling = sparse.spread_rows(held_out.spelling[is_familiar], is_familiar)
        return replace(held_out, spelling=compact(spelling))

    def score(self, features: Features) -> LinearScores:
        scales = text_scales(features, self.idfs, self.gains)
        if self.index is not None:
            return self._score_shortlists(features, scales, self.index)
        spelled = self.weigh_spellings(features.spelling)
        nodes = sparse.scale_rows(features.words, scales[:, NODES])
        edges = sparse.scale_rows(features.edges, scales[:, EDGES])
        words = sparse.scale_rows(features.words, scales[:, SUBWORDS])
        scores = self.intercepts + dense_product(nodes, self.nodes.weights, features.word_ids)
        scores += dense_product(edges, self.edges.weights)
        scores += dense_product(words, spelled)
        return LinearScores(scores, scales, spelled)

    def score_entries(self, features: Features, wanted: sp.csr_array) -> np.ndarray:
        """Return the score at each entry of ``wanted``, which is (n_texts, n_classes)."""
        scales = text_scales(features, self.idfs, self.gains)
        parts = [
            self._score_at(by_kind, wanted[rows].indptr, wanted[rows].indices)
            for rows, by_kind in scaled_counts(features, scales)
        ]
        return np.concatenate(parts)

    def _score_shortlists(
        self, features: Features, scales: np.ndarray, index: ClassIndex
    ) -> LinearScores:
        parts = []
        for _, by_kind in scaled_counts(features, scales):
            classes, votes = index.shortlist(by_kind)
            starts = np.arange(0, classes.size + 1, classes.shape[1])
            scores = self._score_at(by_kind, starts, classes.ravel()).reshape(classes.shape)
            parts.append((scores, classes, votes))
        scores, classes, votes = map(np.vstack, zip(*parts, strict=True))
        return LinearScores(scores, scales, None, Shortlists(classes, len(self.intercepts)), votes)

    def _score_at(
        self, by_kind: list[sp.csr_array], starts: np.ndarray, classes: np.ndarray
    ) -> np.ndarray:
        """Score each of some ``scaled_counts`` in its classes, which begin at its start."""
        pairs = zip(by_kind, self.weights, strict=True)
        return self.intercepts[classes] + sum(
            masked_product(*pair, starts, classes) for pair in pairs
        )


def fit_svms(
    features: Features,
    members: sp.csr_array,
    weights: np.ndarray,
    seed: int,
    rows: np.ndarray | None = None,
    prior: Prior | None = None,
    visits: np.ndarray | None = None,
    shortlist_size: int = 0,
    cost_factors: Sequence[float] = (1,),
) -> list[LinearSVM]:
    """Count the features by class, and weigh them at each of some multiples of the prior's cost.

    ``members`` is (n_texts, n_classes). Only ``rows`` are used, if they are given. The usual prior
    is that for so many texts. The solver returns to a text as often as ``visits`` says, or else as
    its weight does.
    """
    rows = np.arange(len(weights)) if rows is None else rows
    kind = features.extractor.text_kind
    prior = prior or prior_for(len(rows), members.shape[1], kind, shortlist_size)
    counts = Counts.of(features, members, rows)
    counts = counts.without_edges_below(features.extractor.least_edge_count)
    objective = Objective.of(counts, features, prior)
    design = objective.columns.design(features, rows)
    mean_squares = design.squares() / len(rows)
    costs = prior.cost * weights[rows] / weights[rows].mean()
    visits = (weights if visits is None else visits)[rows]
    labels = objective.columns.labels(features, design, members)

    def weigh(classes: slice) -> list[Block]:
        variances = objective.variances(mean_squares, classes)
        positive = labels.positive(classes)
        tables = [
            solve(design, positive, k * costs, variances, seed, prior.n_passes, visits=visits)[0]
            for k in cost_factors
        ]
        del variances  # as large as the weights, which are about to be copied
        return [objective.block(fitted, classes) for fitted in tables]

    by_cost = zip(*map(weigh, objective.class_blocks()), strict=True)
    return [assemble(counts, objective, list(blocks)) for blocks in by_cost]


def assemble(counts: Counts, objective: Objective, blocks: list[Block]) -> LinearSVM:
    """Put the solver's weights back on the nodes, the edges and the subwords."""
    columns = objective.columns
    fitted = sp.hstack([block.weights for block in blocks], "csr")
    weights = [
        compact(sparse.spread_rows(fitted[start:stop], kept))
        for (start, stop), kept in zip(pairwise(columns.borders), columns.kept, strict=True)
    ]
    nodes, edges = (
        Evidence(counts.by_class[kind], counts.totals[kind], weights[kind], columns.idfs[kind])
        for kind in (NODES, EDGES)
    )
    return LinearSVM(
        nodes=nodes,
        edges=edges,
        subword_weights=weights[SUBWORDS],
        subword_idf=columns.idfs[SUBWORDS],
        intercepts=np.concatenate([block.intercepts for block in blocks]),
        odds_offsets=objective.odds_offsets,
        class_sizes=counts.class_sizes,
        n_texts=counts.n_texts,
        gains=columns.gains,
        smoothing=SMOOTHING,
        index=columns.index,
    )


def counts_of(svm: LinearSVM, spelling: sp.csr_array) -> Counts:
    """Return the counts that an SVM was fitted from. Those of subwords follow from the nodes'.

    ``spelling`` has a row for each word of the vocabulary.
    """
    spellers = sparse.ones_like(spelling).T.tocsr()
    return Counts(
        by_class=[svm.nodes.counts, svm.edges.counts, compact(spellers @ svm.nodes.counts)],
        totals=[svm.nodes.totals, svm.edges.totals, spellers @ svm.nodes.totals],
        class_sizes=svm.class_sizes,
        n_texts=svm.n_texts,
    )
