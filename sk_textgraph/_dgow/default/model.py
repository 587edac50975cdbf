"""The default model: the linear model, and a small network that corrects its best few classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

import numpy as np

from sk_textgraph._base.batches import EncodedTexts, scoring_batches
from sk_textgraph._base.networks import shares_of
from sk_textgraph._dgow.default.arrays.network import ArrayNetwork
from sk_textgraph._dgow.default.explain import with_network
from sk_textgraph._dgow.default.graphs import NO_FEATURES, EvidenceGraphs
from sk_textgraph._dgow.default.inputs import DefaultArchitecture, EvidenceTexts
from sk_textgraph._dgow.default.serving import compression
from sk_textgraph._dgow.default.serving.describing import Describer
from sk_textgraph._dgow.default.serving.predictor import DefaultPredictor
from sk_textgraph._dgow.model import DGoWModel
from sk_textgraph._explanation.contributions import Contributions, Ranking
from sk_textgraph._linear.model import LinearModel
from sk_textgraph._linear.serving.compression import NOTHING, Streams
from sk_textgraph._saved.packing import pack, unpack
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from sk_textgraph._nn.walks import DGoWNetwork


@dataclass(frozen=True, eq=False)
class DefaultModel(DGoWModel):
    gains_from_gpu = False  # its network is small, and its features are made on the CPU

    architecture: DefaultArchitecture
    linear: LinearModel
    node_features: np.ndarray
    ranks: np.ndarray  # each word's rank by frequency
    is_propagated: bool = False  # whether that has been done to node_features already

    @property
    def linear_model(self) -> LinearModel:
        return self.linear

    @property
    def vocabulary(self) -> Vocabulary:
        return self.linear.vocabulary

    @cached_property
    def evidence(self) -> EvidenceGraphs:
        return EvidenceGraphs(self.linear.graphs, self.node_features, self.is_propagated)

    @cached_property
    def arrays(self) -> ArrayNetwork:
        return ArrayNetwork.from_weights(self.architecture, self.weights)

    def propagated(self) -> Self:
        """Keep the node features as the network reads them, so that loading takes no pass."""
        if self.architecture.n_hops:
            return self
        node_features = (
            self.evidence.propagated if self.architecture.reads_neighbours else NO_FEATURES
        )
        return replace(self, node_features=node_features, is_propagated=True)

    def build_network(self) -> "DGoWNetwork":
        from sk_textgraph._dgow.default.module import default_network

        return default_network(self.architecture)

    def uses_arrays(self, device: str) -> bool:
        """Whether the network runs as arrays: if it can, unless a GPU is asked for and is there."""
        if self.device_for(device) != "cpu" and find_spec("torch"):
            from sk_textgraph._nn.devices import scoring_device

            device = scoring_device(device).type
            return self.architecture.runs_as_arrays and device == "cpu"
        return self.architecture.runs_as_arrays

    def logits(self, texts: EncodedTexts, device: str = "cpu") -> np.ndarray:
        if not self.uses_arrays(device):
            return super().logits(texts, device)
        logits = np.empty((len(texts.lengths), self.architecture.n_classes))
        for rows in scoring_batches(self.architecture.hidden_size * texts.n_walks, texts.lengths):
            logits[rows] = self.arrays.logits(texts.read(rows))
        return logits

    def predictor(self, device: str) -> DefaultPredictor | None:
        predictor = self._predictor
        return predictor if predictor and self.uses_arrays(device) else None

    @cached_property
    def _predictor(self) -> DefaultPredictor | None:
        has_kernels = self.architecture.runs_as_arrays and Describer.knows(self.architecture)
        if self.linear.extractor.layout.is_table or not has_kernels:
            return None
        describer = Describer(self.evidence, self.ranks, self.architecture)
        scorer = self.linear.scorer(with_counts=True)
        return DefaultPredictor(scorer, describer, self.arrays, self.loss)

    def check_packable(self) -> None:
        if self.architecture.n_hops:
            raise ValueError(
                "Compressing drops most of the edges, which this model's GNN reads for each text. "
                "Fit one with n_layers=1, and with gnn='gcn' or no GNN."
            )

    def packed(self, tolerance: float) -> tuple[Self, Streams]:
        """Return the model without its large arrays, and what is worth keeping of those."""
        linear, streams, words = self.linear.packed_with_words(tolerance)
        vectors, ranks = compression.kept_vectors(self.weights["nodes.words"], self.ranks[words])
        bare = replace(
            self,
            weights={**self.weights, "nodes.words": vectors},
            architecture=replace(self.architecture, n_embedded=len(vectors) - 1),
            linear=linear,
            node_features=NOTHING,
            ranks=NOTHING,
        )
        streams["ranks"] = pack(len(vectors) - 1 - ranks)
        if self.architecture.reads_neighbours:
            streams["neighbours"] = compression.pack_neighbours(
                self.linear.graphs.svm, self.evidence.propagated, words, tolerance
            )
        return bare, streams

    def unpacked(self, streams: Streams) -> Self:
        linear = self.linear.unpacked(streams)
        node_features = NO_FEATURES
        if self.architecture.reads_neighbours:
            node_features = compression.unpack_neighbours(linear.graphs.svm, streams["neighbours"])
        return replace(
            self,
            linear=linear,
            node_features=node_features,
            is_propagated=True,
            ranks=(self.architecture.n_embedded - unpack(streams["ranks"])).astype(np.int32),
        )

    def encode(self, tokens: Tokens) -> EvidenceTexts:
        features = self.linear.extractor.transform(tokens)
        scores = self.linear.graphs.svm.score(features)
        return EvidenceTexts(
            features, scores, self.linear.calibration, self.evidence, self.ranks, self.architecture
        )

    def split(self, tokens: Tokens, texts: EvidenceTexts, classes: np.ndarray) -> Contributions:
        linear = self.linear.split(texts.features, texts.linear, classes)
        if self.architecture.runs_as_arrays:
            shares = shares_of(self.arrays.split, self.architecture.hidden_size, texts, classes)
        else:
            from sk_textgraph._nn.attribution import attribute

            shares = attribute(self.network("cpu"), texts, classes)
        return with_network(linear, shares, self.weights)

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return self.linear.joins(sources, targets, classes)

    def rank_words(self) -> Iterator[Ranking]:
        return self.linear.rank_words()

    def rank_edges(self) -> Iterator[Ranking]:
        return self.linear.rank_edges()
