"""The default network's shape, the graphs that it reads, and its input a batch at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.networks import Architecture, NetworkInput
from sk_textgraph._data.target import Calibration
from sk_textgraph._dgow.default.steps import (
    N_NODE_FEATURES,
    StepFeature,
    StepFeatureExtractor,
    StepRows,
)
from sk_textgraph._graph.adjacency import gcn_normalize
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.fitting.folds import Fold
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.label_nodes import LabelNodes
from sk_textgraph._linear.scoring import Scored, runs_that_fit, scored_from
from sk_textgraph._linear.svm import LinearScores, LinearSVM
from sk_textgraph._linear.word_weights import COUNTS, MOST_WORD_WEIGHTS
from sk_textgraph._utils.lookup import entries, one_type
from sk_textgraph._utils.ragged import ranges

NO_FEATURES = np.empty((0, N_NODE_FEATURES), np.float32)
_NOTHING = np.empty(0)


@dataclass(frozen=True, kw_only=True)
class DefaultArchitecture(Architecture):
    """With shortlists, its classes are their columns, of which the last is the rest."""

    gated_features: list[str]  # the names of step features
    context_features: list[str]
    n_candidates: int
    largest_correction: float  # in logits
    n_embedded: int  # how many of the commonest words have a learned vector
    vector_shape: tuple[int, int] | None = None  # of the pretrained vectors, a row a word
    longest_unknown_run: int | None = None  # a walk skips the rest of a run of unknown words

    @property
    def step_features(self) -> list[str]:
        return self.gated_features + self.context_features

    @property
    def n_walks(self) -> int:
        return min(self.n_candidates, self.n_classes - self.reads_shortlists)

    @property
    def reads_shortlists(self) -> bool:
        return StepFeature.VOTES in self.context_features

    @property
    def reads_neighbours(self) -> bool:
        """Whether the steps carry the node features after one propagation."""
        return StepFeature.DEGREE in self.context_features

    @property
    def n_hops(self) -> int:
        """The layers of the GNN that the network itself runs."""
        return 0 if self.gnn is None or self.reads_neighbours else self.n_layers

    @property
    def runs_in_kernels(self) -> bool:
        """Whether ``Layers`` has all of its parts. Any other network needs torch."""
        has_parts = self.sequence_model in ("conv", None) and self.aggregator == "gated"
        return has_parts and not self.n_hops and self.vector_shape is None

    def walked_part(self, scored: Scored) -> tuple[Scored, np.ndarray | slice]:
        """Return the texts with only the tokens that are steps, and which tokens those are.

        The network has met no long run of unknown words, and would take its length for evidence.
        """
        longest = self.longest_unknown_run
        totals = scored.word_weights[:, COUNTS, -1]
        if longest is None or np.count_nonzero(totals) == len(totals):
            return scored, slice(None)
        is_unknown = (totals == 0).take(scored.ids)
        if b"\1" * (longest + 1) not in is_unknown.tobytes():  # the quickest search for a run
            return scored, slice(None)
        unknown = np.flatnonzero(is_unknown)
        texts = np.searchsorted(scored.offsets, unknown, side="right")
        is_in_a_run = unknown[longest:] - unknown[:-longest] == longest
        skipped = unknown[longest:][is_in_a_run & (texts[longest:] == texts[:-longest])]
        steps = np.delete(np.arange(len(scored.ids)), skipped)
        walked = scored._replace(
            ids=one_type(scored.ids[steps]),
            offsets=one_type(scored.offsets - np.searchsorted(skipped, scored.offsets), np.int64),
            step_edges=scored.step_edges[steps],
            counts=scored.counts[steps],
        )
        return walked, steps


@dataclass(frozen=True, eq=False)
class EvidenceGraphs:
    """Class graphs as the network reads them: for a GNN, with a few features on each node."""

    graphs: ClassGraphs
    architecture: DefaultArchitecture
    ranks: np.ndarray  # each word's rank by frequency
    node_features: np.ndarray  # (n_nodes, N_NODE_FEATURES)
    is_propagated: bool  # whether a GCN has been applied to node_features already

    @classmethod
    def build(
        cls,
        graphs: ClassGraphs,
        features: Features,
        architecture: DefaultArchitecture,
        ranks: np.ndarray,
    ) -> Self:
        """``features`` are the training texts', and so spell every word of the vocabulary."""
        if architecture.gnn is None:
            return cls(graphs, architecture, ranks, NO_FEATURES, is_propagated=True)
        values = node_features(graphs.svm, features)
        if architecture.reads_neighbours:
            # One GCN layer on constant features is a constant, so it is applied once and for all.
            values = gcn_normalize(graphs.pmi) @ values
        return cls(graphs, architecture, ranks, values, architecture.reads_neighbours)

    @cached_property
    def adjacency(self) -> sp.csr_array:
        return gcn_normalize(self.graphs.pmi)

    @cached_property
    def propagated(self) -> np.ndarray:
        return self.node_features if self.is_propagated else self.adjacency @ self.node_features

    @cached_property
    def steps(self) -> StepFeatureExtractor:
        architecture = self.architecture
        propagated = self.propagated if architecture.reads_neighbours else None
        names = [*architecture.gated_features, "one", *architecture.context_features]
        return StepFeatureExtractor(self.graphs.svm, propagated, self.ranks, names)

    def neighbourhood(
        self, scored: Scored, rows: np.ndarray
    ) -> tuple[sp.csr_array | None, np.ndarray, np.ndarray]:
        """Return what a learned GNN needs. A word absent from a class points at row -1."""
        if not self.architecture.n_hops:
            return None, _NOTHING, _NOTHING
        lengths = scored.lengths[rows]
        words = scored.word_ids[scored.ids[ranges(scored.offsets[rows], lengths)]]
        classes = scored.listing.take(rows).classes_at(scored.best[rows])
        nodes = self.graphs.find(words, np.repeat(classes.T, lengths, axis=1))
        visited = np.unique(nodes[nodes >= 0])
        step_nodes = np.where(nodes >= 0, np.searchsorted(visited, nodes), -1)
        return self.adjacency, visited, step_nodes.ravel()


def node_features(svm: LinearSVM, features: Features) -> np.ndarray:
    """Return a row a node, with the columns that ``PROPAGATED`` names."""
    words, classes = svm.nodes.counts.nonzero()
    counts = svm.nodes.counts.data
    spelled = svm.weigh_spelled_nodes(features.node_spelling)
    columns = [
        entries(svm.nodes.weights, words, classes) / 2,
        spelled / 2,
        svm.log_odds(counts, svm.nodes.totals[words], classes) / 2,
        np.log1p(counts) / 3,
        np.ones_like(counts),  # propagated, it measures the degree
    ]
    return np.column_stack(columns)


@dataclass(frozen=True, eq=False)
class EvidenceInput(NetworkInput):
    node_features: np.ndarray  # of all the nodes
    steps: StepRows
    logits: np.ndarray  # (n_texts, n_classes) of the linear model


@dataclass(eq=False)
class EvidenceTexts:
    """Texts with their linear scores. The steps are described only when a batch needs them."""

    evidence: EvidenceGraphs
    lengths: np.ndarray
    blank: np.ndarray
    # From rows of these texts to scored texts that hold them, and their rows there.
    score: Callable[[np.ndarray], tuple[Scored, np.ndarray]]
    runs: list[np.ndarray]  # of rows, each of which ``score`` can take whole

    def __post_init__(self) -> None:
        self.n_walks = self.evidence.architecture.n_walks
        self.separable = False

    @classmethod
    def of(cls, evidence: EvidenceGraphs, scored: Scored) -> Self:
        runs = [np.arange(len(scored.blank))]
        return cls(evidence, scored.lengths, scored.blank, lambda rows: (scored, rows), runs)

    @classmethod
    def of_fold(
        cls,
        evidence: EvidenceGraphs,
        fold: Fold,
        calibration: Calibration,
        label_nodes: LabelNodes | None = None,
    ) -> Self:
        """A fold is scored once, unless its table of words by classes is too large to keep."""
        architecture = evidence.architecture

        def score(features: Features, linear: LinearScores | None = None) -> Scored:
            n_walks = architecture.n_walks
            scored = scored_from(features, fold.svm, calibration, n_walks, label_nodes, linear)
            return architecture.walked_part(scored)[0]

        features = fold.features
        if len(features.tokens.words) * architecture.n_classes <= MOST_WORD_WEIGHTS:
            return cls.of(evidence, score(features, fold.linear))

        def score_rows(rows: np.ndarray) -> tuple[Scored, np.ndarray]:
            return score(features.take(rows)), np.arange(len(rows))

        runs = runs_that_fit(features.tokens, fold.svm)
        return cls(evidence, features.tokens.lengths, fold.linear.blank, score_rows, runs)

    def read(self, rows: np.ndarray, wanted: np.ndarray | None = None) -> EvidenceInput:
        """Walk the candidates, whatever is wanted: choosing them must not depend on a label."""
        scored, rows = self.score(rows)
        extractor = self.evidence.steps
        gathered = extractor.gather(scored, rows)
        return EvidenceInput(
            scored.best.take(rows, axis=0),
            gathered.lengths,
            *self.evidence.neighbourhood(scored, rows),
            node_features=self.evidence.node_features,
            steps=extractor.describe(scored, gathered),
            logits=scored.logits.take(rows, axis=0).astype(np.float32),
        )
