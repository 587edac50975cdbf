"""The default model: the linear model, and a small network that corrects its best few classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sk_textgraph._dgow.default.explain import with_network
from sk_textgraph._dgow.default.graphs import EvidenceGraphs
from sk_textgraph._dgow.default.inputs import DefaultArchitecture, EvidenceTexts
from sk_textgraph._dgow.default.module import default_network
from sk_textgraph._dgow.model import DGoWModel
from sk_textgraph._dgow.network.module import DGoWNetwork
from sk_textgraph._explanation.contributions import Contributions, Ranking
from sk_textgraph._linear.model import LinearModel
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class DefaultModel(DGoWModel):
    gains_from_gpu = False  # its network is small, and its features are made on the CPU

    architecture: DefaultArchitecture
    linear: LinearModel
    node_features: np.ndarray
    ranks: np.ndarray  # each word's rank by frequency

    @property
    def linear_model(self) -> LinearModel:
        return self.linear

    @property
    def vocabulary(self) -> Vocabulary:
        return self.linear.vocabulary

    @cached_property
    def evidence(self) -> EvidenceGraphs:
        return EvidenceGraphs(self.linear.graphs, self.node_features)

    def build_network(self) -> DGoWNetwork:
        return default_network(self.architecture)

    def encode(self, tokens: Tokens) -> EvidenceTexts:
        features = self.linear.extractor.transform(tokens)
        scores = self.linear.graphs.svm.score(features)
        return EvidenceTexts(
            features, scores, self.linear.calibration, self.evidence, self.ranks, self.architecture
        )

    def split(self, tokens: Tokens, texts: EvidenceTexts, classes: np.ndarray) -> Contributions:
        linear = self.linear.split(texts.features, texts.linear, classes)
        return with_network(linear, self.network("cpu"), texts)

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return self.linear.joins(sources, targets, classes)

    def rank_words(self) -> Iterator[Ranking]:
        return self.linear.rank_words()

    def rank_edges(self) -> Iterator[Ranking]:
        return self.linear.rank_edges()
