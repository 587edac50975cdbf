"""The fitted RGCN-BERT model. Importing this module imports torch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sk_textgraph._base.model import Model
from sk_textgraph._data.target import Calibration
from sk_textgraph._explanation.contributions import (
    ChooseClasses,
    Contributions,
    Ranking,
    of_classes,
)
from sk_textgraph._linear.explain import rank_edges, rank_words, split_scores
from sk_textgraph._linear.features import FeatureExtractor
from sk_textgraph._linear.scoring import LinearScorer
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._nn.batches import logits_of
from sk_textgraph._nn.devices import ByDevice
from sk_textgraph._nn.tensors import restore_module
from sk_textgraph._rgcn_bert import pretrained
from sk_textgraph._rgcn_bert.encoder import Encoder
from sk_textgraph._rgcn_bert.features import (
    AlignedTexts,
    Subwords,
    TextsInGraph,
    align,
    normalize_for_encoder,
)
from sk_textgraph._rgcn_bert.graph import MixedGraph
from sk_textgraph._rgcn_bert.module import Head, HeadArchitecture, RGCNBertNetwork, split_head
from sk_textgraph._text.reading import spans_of
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class GraphStage:
    """The graph of all the training texts, and what is needed to put new texts in it."""

    graph: MixedGraph | None  # with use_graph
    extractor: FeatureExtractor | None  # with evidence
    n_layers: int

    def attach(self, texts: AlignedTexts) -> TextsInGraph:
        features = self.extractor.transform(texts.tokens) if self.extractor else None
        rows = np.arange(len(texts.tokens))
        return TextsInGraph(texts, rows, self.graph, features, self.n_layers)


@dataclass(frozen=True, eq=False)
class RGCNBertModel(Model):
    vocabulary: Vocabulary
    log_prior: np.ndarray
    architecture: HeadArchitecture
    weights: dict[str, np.ndarray]
    encoder: dict[str, Any]  # as pretrained.to_state gives it
    max_length: int | None
    stage: GraphStage
    device: str = "cpu"
    mixed_precision: bool = False

    @cached_property
    def network(self) -> ByDevice[RGCNBertNetwork]:
        return ByDevice(self._build)

    def _build(self) -> RGCNBertNetwork:
        head = restore_module(lambda: Head(self.architecture), self.weights)
        return RGCNBertNetwork(pretrained.from_state(self.encoder), head)

    def logits(self, texts: TokenizedTexts) -> np.ndarray:
        network = self.network(self.device)
        return logits_of(
            network, self._attach(texts, network, self.mixed_precision), self.log_prior
        )

    def contributions(self, texts: TokenizedTexts, choose: ChooseClasses) -> Contributions:
        tokens = texts.tokens
        network = self.network("cpu")
        in_graph = self._attach(texts, network, mixed_precision=False)
        logits = logits_of(network, in_graph, self.log_prior)
        classes = choose(logits)
        words, bias = split_head(network, in_graph, classes)
        edges = np.zeros((*words.shape, texts.settings.window - 1))
        if self.stage.extractor:
            svm, extractor = self._evidence()
            linear = split_scores(extractor, svm, tokens, self._scorer.score(tokens), classes)
            share = network.head.constants.head_share
            scale = network.head.linear_scale().item()
            words = share * words + scale * linear.words
            edges = scale * linear.edges
            bias = share * bias + scale * linear.bias
        return Contributions(
            classes=classes,
            logits=of_classes(logits, classes),
            blank=in_graph.blank,
            steps=np.arange(len(tokens.ids)),
            rows=tokens.rows,
            positions=tokens.positions,
            words=words,
            edges=edges,
            bias=bias,
        )

    @cached_property
    def _scorer(self) -> LinearScorer:
        svm, extractor = self._evidence()
        return LinearScorer(extractor, svm, Calibration.uniform(len(self.log_prior), 1))

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        if self.stage.graph is None:
            return np.zeros(classes.shape, dtype=bool)
        return self.stage.graph.edges.joins(sources, targets, classes)

    def rank_words(self) -> Iterator[Ranking]:
        return rank_words(*self._evidence())

    def rank_edges(self) -> Iterator[Ranking]:
        return rank_edges(*self._evidence())

    def _evidence(self) -> tuple[LinearSVM, FeatureExtractor]:
        if not (self.stage.graph and self.stage.graph.svm and self.stage.extractor):
            raise ValueError(
                "Only a model fitted with node_features='evidence' and use_graph=True has weights "
                "on its words and edges. Use explain on some texts."
            )
        return self.stage.graph.svm, self.stage.extractor

    def _attach(
        self, texts: TokenizedTexts, network: RGCNBertNetwork, mixed_precision: bool
    ) -> TextsInGraph:
        aligned = align_texts(texts, self.vocabulary, network.encoder, self.max_length)
        return self.stage.attach(replace(aligned, mixed_precision=mixed_precision))


def align_texts(
    texts: TokenizedTexts, vocabulary: Vocabulary, encoder: Encoder, max_length: int | None
) -> AlignedTexts:
    """Split the texts into subwords too, and match those with the words by their characters."""
    version = texts.settings.tokenizer_version
    strings = [normalize_for_encoder(text, version) for text in texts.texts]
    subwords = Subwords.split(encoder.tokenizer, strings, max_length)
    alignment = align(spans_of(texts, strings), subwords)
    nodes = vocabulary.find(texts.tokens.words)[texts.tokens.ids]
    return AlignedTexts(texts.tokens, nodes, subwords, alignment)
