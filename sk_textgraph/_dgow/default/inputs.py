"""From texts and their linear scores to the network's input, a batch at a time."""

from dataclasses import dataclass

import numpy as np

from sk_textgraph._base.networks import Architecture, NetworkInput
from sk_textgraph._dgow.default import features as step
from sk_textgraph._dgow.default.graphs import EvidenceGraphs
from sk_textgraph._graph.adjacency import Hop, neighbourhood
from sk_textgraph._linear.calibration import Calibration
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.svm import LinearScores
from sk_textgraph._utils.ragged import ranges


@dataclass(frozen=True, kw_only=True)
class DefaultArchitecture(Architecture):
    gated_features: list[str]  # the names of step features
    context_features: list[str]
    n_candidates: int
    largest_correction: float  # in logits
    n_embedded: int  # how many of the commonest words have a learned vector
    vector_shape: tuple[int, int] | None = None  # of the pretrained vectors, a row a word

    @property
    def step_features(self) -> list[str]:
        return self.gated_features + self.context_features

    @property
    def reads_neighbours(self) -> bool:
        """Whether the steps carry the node features after one propagation."""
        return step.StepFeature.DEGREE in self.context_features

    @property
    def n_hops(self) -> int:
        """The layers of the GNN that the network itself runs."""
        return 0 if self.gnn is None or self.reads_neighbours else self.n_layers

    @property
    def runs_as_arrays(self) -> bool:
        """Whether ``ArrayNetwork`` has all of its parts. Any other network needs torch."""
        has_parts = self.sequence_model != "bilstm" and self.aggregator == "gated"
        return has_parts and not self.n_hops and self.vector_shape is None


@dataclass(frozen=True, eq=False)
class EvidenceInput(NetworkInput):
    steps: np.ndarray  # (n_step_features, n_walks, n_tokens)
    ranks: np.ndarray  # (n_tokens,) each word's rank by frequency, or -1
    logits: np.ndarray  # (n_texts, n_classes) of the linear model


@dataclass(eq=False)
class EvidenceTexts:
    """Texts with their linear scores. The steps are described only when a batch needs them."""

    features: Features
    linear: LinearScores
    calibration: Calibration
    evidence: EvidenceGraphs
    ranks: np.ndarray  # of the vocabulary's words
    architecture: DefaultArchitecture

    def __post_init__(self) -> None:
        self.lengths = self.features.tokens.lengths
        self.blank = self.linear.blank
        self.n_walks = min(self.architecture.n_candidates, self.architecture.n_classes)
        self.separable = False

    def read(self, rows: np.ndarray, wanted: np.ndarray | None = None) -> EvidenceInput:
        """Walk the candidates, whatever is wanted: choosing them must not depend on a label."""
        logits = self.calibration.logits(self.linear.scores[rows])
        walks = self._walks(rows, self.candidates(logits))
        return EvidenceInput(
            walks.candidates,
            walks.lengths,
            *self._neighbourhood(walks.nodes),
            steps=self._step_features(walks),
            ranks=np.where(walks.words >= 0, self.ranks[walks.words], -1),
            logits=logits,
        )

    def candidates(self, logits: np.ndarray) -> np.ndarray:
        return np.argsort(-logits, axis=1, kind="stable")[:, : self.n_walks]

    def _walks(self, rows: np.ndarray, candidates: np.ndarray) -> step.Walks:
        lengths = self.lengths[rows]
        tokens = ranges(self.features.tokens.offsets[rows], lengths)
        words = self.features.word_ids[self.features.tokens.ids[tokens]]
        classes = np.repeat(candidates.T.astype(np.int32), lengths, axis=1)
        nodes = self.evidence.graphs.find(words, classes)
        return step.Walks(rows, lengths, candidates, tokens, words, classes, nodes)

    def _step_features(self, walks: step.Walks) -> np.ndarray:
        svm = self.evidence.graphs.svm
        names = self.architecture.step_features
        columns = step.describe_evidence(walks, svm, self.features, self.linear)
        columns |= step.describe_walks(walks, svm, self.linear)
        columns |= step.describe_positions(walks, self.features)
        if self.architecture.reads_neighbours:
            columns |= step.describe_neighbours(walks, self.evidence.propagated)
        stacked = np.empty((len(names), *walks.classes.shape), np.float32)
        for row, name in zip(stacked, names, strict=True):
            row[:] = columns[step.StepFeature(name)]
        return stacked

    def _neighbourhood(self, nodes: np.ndarray) -> tuple[np.ndarray, list[Hop], np.ndarray]:
        """Return what a learned GNN needs. A word absent from a class points at row -1."""
        if not self.architecture.n_hops:
            return np.empty(0), [], np.empty(0)
        visited = np.unique(nodes[nodes >= 0])
        senders, hops = neighbourhood(self.evidence.adjacency, visited, self.architecture.n_hops)
        rows = np.where(nodes >= 0, np.searchsorted(visited, nodes), -1)
        return self.evidence.node_features[senders], hops, rows.ravel()
