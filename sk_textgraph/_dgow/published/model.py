"""The fitted DGoW-GNN of the paper, whose nodes have vectors and no weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import log_expit

from sk_textgraph._base.model import Model
from sk_textgraph._dgow.published.features import OneHotGraphs, OneHotTexts
from sk_textgraph._dgow.published.module import PublishedArchitecture, published_network
from sk_textgraph._explanation.contributions import (
    ChooseClasses,
    Contributions,
    Ranking,
    of_classes,
)
from sk_textgraph._nn.attribution import attribute
from sk_textgraph._nn.batches import score, score_in
from sk_textgraph._nn.devices import ByDevice
from sk_textgraph._nn.tensors import restored
from sk_textgraph._nn.walks import DGoWNetwork
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary

_BEST_WORDS = 200  # edges are tried only between this many of a class's best words


@dataclass(frozen=True, eq=False)
class PublishedModel(Model):
    weights: dict[str, np.ndarray]
    loss: str
    log_prior: np.ndarray
    architecture: PublishedArchitecture
    words: list[str]
    graphs: OneHotGraphs
    device: str = "cpu"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.words)

    @cached_property
    def module(self) -> ByDevice[DGoWNetwork]:
        return ByDevice(
            partial(restored, partial(published_network, self.architecture), self.weights)
        )

    def logits(self, texts: TokenizedTexts) -> np.ndarray:
        encoded = OneHotTexts(self.graphs, self.vocabulary.encode(texts.tokens))
        return self._as_logits(score(self.module(self.device), encoded), encoded.blank)

    def _as_logits(self, outputs: np.ndarray, blank: np.ndarray) -> np.ndarray:
        if self.loss == "negative_sampling":  # each class has its own sigmoid
            outputs = log_expit(outputs)
        return np.where(blank[:, None], self.log_prior, outputs)

    def contributions(self, texts: TokenizedTexts, choose: ChooseClasses) -> Contributions:
        """Edges act through the GNN, on the words' vectors, so they have no share of their own."""
        tokens = texts.tokens
        encoded = OneHotTexts(self.graphs, self.vocabulary.encode(tokens))
        outputs = score(self.module("cpu"), encoded)
        logits = self._as_logits(outputs, encoded.blank)
        classes = choose(logits)
        shares = attribute(self.module("cpu"), encoded, classes)
        parts = Contributions(
            classes=classes,
            logits=of_classes(outputs, classes),
            blank=encoded.blank,
            steps=np.flatnonzero(tokens.lookup(self.vocabulary.index)[tokens.ids] >= 0),
            rows=encoded.tokens.rows,
            positions=encoded.tokens.positions,
            words=shares.words,
            edges=np.zeros((*shares.words.shape, self.architecture.window - 1)),
            bias=shares.constants,
        )
        if self.loss == "negative_sampling":
            parts = parts.through_log_sigmoid()
        return replace(parts, logits=of_classes(logits, classes))  # the priors, for a blank text

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return self.graphs.joins(sources, targets, classes)

    def rank_words(self) -> Iterator[Ranking]:
        """Score each of a class's words as a text of its own."""
        node_words = self.graphs.node_words
        for label in range(self.graphs.n_classes):
            yield self._rank(node_words[self.graphs.nodes_of(label), None], label)

    def rank_edges(self) -> Iterator[Ranking]:
        """Score the edges between a class's best words as texts of two words."""
        for label, (terms, logits) in enumerate(self.rank_words()):
            best = np.argsort(-logits, kind="stable")[:_BEST_WORDS]
            nodes = self.graphs.nodes_of(label)[best]
            ends = np.transpose(self.graphs.adjacency[nodes][:, nodes].nonzero())
            yield self._rank(terms[best, 0][ends[ends[:, 0] < ends[:, 1]]], label)

    def _rank(self, terms: np.ndarray, label: int) -> Ranking:
        tokens = Tokens(self.words, terms.ravel(), np.arange(len(terms) + 1) * terms.shape[1])
        return Ranking(terms, score_in(self.module("cpu"), OneHotTexts(self.graphs, tokens), label))
