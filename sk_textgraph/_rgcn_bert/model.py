"""The fitted RGCN-BERT model. Importing this module imports torch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sk_textgraph._base.plain import from_plain
from sk_textgraph._explanation.contributions import Contributions, Question, Ranking
from sk_textgraph._linear import explain
from sk_textgraph._linear.features import FeatureExtractor
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._nn.batches import logits_of
from sk_textgraph._nn.devices import ByDevice
from sk_textgraph._nn.tensors import restored
from sk_textgraph._rgcn_bert import pretrained
from sk_textgraph._rgcn_bert.encoder import Encoder
from sk_textgraph._rgcn_bert.features import AlignedTexts, TextsInGraph
from sk_textgraph._rgcn_bert.graph import MixedGraph
from sk_textgraph._rgcn_bert.module import Architecture, Head, RGCNBertNetwork, split_head
from sk_textgraph._rgcn_bert.subwords import Subwords, align, normalize_for_encoder
from sk_textgraph._text.reading import spans_of, tokenizer_version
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


class RGCNBertModel:
    """A saved state, ready to score texts."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.vocabulary = Vocabulary(state["words"])
        self.stage = from_plain(GraphStage, state["graph_stage"])
        self.network = ByDevice(self._build)

    def _build(self) -> RGCNBertNetwork:
        architecture = from_plain(Architecture, self.state["architecture"])
        head = restored(lambda: Head(architecture), self.state["weights"])
        return RGCNBertNetwork(pretrained.from_state(self.state["encoder"]), head)

    def score(self, texts: TokenizedTexts, device: str, mixed_precision: bool) -> np.ndarray:
        network = self.network(device)
        in_graph = self._attach(texts, network, mixed_precision)
        return logits_of(network, in_graph, self.state["log_prior"])

    def contributions(
        self, texts: TokenizedTexts, question: Question
    ) -> tuple[np.ndarray, Contributions]:
        network = self.network("cpu")
        in_graph = self._attach(texts, network, mixed_precision=False)
        logits = logits_of(network, in_graph, self.state["log_prior"])
        classes = question.classes(logits)
        words, bias = split_head(network, in_graph, classes)
        edges = np.zeros((*words.shape, self.state["settings"]["window"] - 1))
        if self.stage.extractor:
            svm, extractor = self._evidence()
            features = extractor.transform(texts.tokens)
            walks = svm, features, svm.score(features), classes
            share = network.head.constants.head_share
            scale = network.head.linear_scale().item()
            words = share * words + scale * explain.word_shares(*walks)
            edges = scale * explain.edge_shares(*walks)
            bias = share * bias + scale * svm.intercepts[classes]
        steps = np.arange(len(texts.tokens.ids))
        positions = texts.tokens.positions
        return logits, Contributions(classes, in_graph.blank, steps, positions, words, edges, bias)

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        if self.stage.graph is None:
            return np.zeros(classes.shape, dtype=bool)
        return self.stage.graph.edges.joins(sources, targets, classes)

    def rank_words(self) -> Iterator[Ranking]:
        return explain.rank_words(*self._evidence())

    def rank_edges(self) -> Iterator[Ranking]:
        return explain.rank_edges(*self._evidence())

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
        aligned = align_texts(texts, self.vocabulary, network.encoder, self.state["max_length"])
        return self.stage.attach(replace(aligned, mixed_precision=mixed_precision))


def align_texts(
    texts: TokenizedTexts, vocabulary: Vocabulary, encoder: Encoder, max_length: int | None
) -> AlignedTexts:
    """Split the texts into subwords too, and match those with the words by their characters."""
    version = tokenizer_version(texts.settings)
    strings = [normalize_for_encoder(text, version) for text in texts.texts]
    subwords = Subwords.split(encoder.tokenizer, strings, max_length)
    alignment = align(spans_of(texts, strings), subwords)
    nodes = texts.tokens.lookup(vocabulary.index)[texts.tokens.ids]
    return AlignedTexts(texts.tokens, nodes, subwords, alignment)
