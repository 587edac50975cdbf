"""The DGoW-GNN of the paper: a table of node vectors, propagated over the class graphs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import log_expit
from torch import Tensor, nn

from sk_textgraph._base.model import Model
from sk_textgraph._base.networks import Architecture, NetworkInput
from sk_textgraph._dgow.published.features import OneHotGraphs, OneHotTexts
from sk_textgraph._explanation.contributions import (
    ChooseClasses,
    Contributions,
    Ranking,
    of_classes,
)
from sk_textgraph._nn.attribution import attribute
from sk_textgraph._nn.batches import score, score_in
from sk_textgraph._nn.devices import ByDevice
from sk_textgraph._nn.gnn import GNN
from sk_textgraph._nn.own_walks import OwnAggregator
from sk_textgraph._nn.tensors import Steps, draw_as_torch, restore_module, tensor
from sk_textgraph._nn.walks import DGoWNetwork, Nodes, Stack
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary

# A rare node keeps its first vector, which is noise. From zero, no gradient would pass a ReLU.
_FIRST_BOUND = 1e-4

_BEST_WORDS = 200  # edges are tried only between this many of a class's best words


@dataclass(frozen=True, kw_only=True)
class PublishedArchitecture(Architecture):
    n_nodes: int
    vector_shape: tuple[int, int] | None = None  # of the pretrained vectors, a row a word
    is_propagated: bool = False  # whether the table holds the GNN's output, and not its input


class TableNodes(Nodes):
    """A learned vector a node, or its word's pretrained one, propagated by the GNN."""

    table: Tensor
    words: Tensor | None  # each node's row of a table of pretrained vectors

    def __init__(self, architecture: PublishedArchitecture) -> None:
        super().__init__()
        width = architecture.hidden_size
        self.n_values = width
        self.n_classes = architecture.n_classes
        self.is_gated = architecture.aggregator == "gated"
        self.is_propagated = architecture.is_propagated
        self.has_sparse_gradient = False
        n_in = architecture.vector_shape[1] if architecture.vector_shape else None
        if architecture.vector_shape is None or self.is_propagated:
            self.table = nn.Parameter(torch.empty(architecture.n_nodes, width))
            self.words = None
        else:
            self.table = nn.Buffer(torch.empty(architecture.vector_shape))
            self.words = nn.Buffer(torch.empty(architecture.n_nodes, dtype=torch.int64))
        self.gnn = GNN(architecture.gnn, architecture.n_layers, n_in, width, architecture.seed)

    def propagate(self, adjacency: sp.csr_array, nodes: np.ndarray) -> Tensor:
        if self.is_propagated:
            return self._rows(nodes)
        return self.gnn(self._rows, adjacency, nodes)

    def _rows(self, nodes: np.ndarray) -> Tensor:
        rows = tensor(nodes, self.table.device)
        rows = rows if self.words is None else self.words[rows]
        return nn.functional.embedding(rows, self.table, sparse=self.has_sparse_gradient)

    def forward(self, inputs: NetworkInput, steps: Steps) -> tuple[Tensor, Tensor | None]:
        x = self.propagate(inputs.adjacency, inputs.nodes)
        x = x.index_select(0, steps.spread(inputs.step_nodes))
        values = torch.cat([x * steps.mask, steps.mask], dim=1) if self.is_gated else None
        return x, values

    def logits(self, inputs: NetworkInput, results: Tensor) -> Tensor:
        """Place the walks' results by class. A class that was not walked gets zero."""
        zeros = results.new_zeros(len(inputs), self.n_classes)
        return zeros.scatter_add(1, tensor(inputs.classes, results.device), results)


def draw_first_weights(network: DGoWNetwork, generator: torch.Generator) -> None:
    """The layers start as the authors' do. With zero biases, a narrow head's ReLUs can all die."""
    for part in network.sequence, network.aggregator:
        if not isinstance(part, Stack | OwnAggregator):  # a user's keep their own
            draw_as_torch(part, generator)
    table = network.nodes.table
    if isinstance(table, nn.Parameter):
        table.uniform_(-_FIRST_BOUND, _FIRST_BOUND, generator=generator)


def published_network(architecture: PublishedArchitecture) -> DGoWNetwork:
    return DGoWNetwork(TableNodes(architecture), architecture)


def _restore_network(
    architecture: PublishedArchitecture, weights: dict[str, np.ndarray]
) -> DGoWNetwork:
    """The table is most of the model, so the module shares it with ``weights``."""
    table = weights["nodes.table"]
    build = partial(published_network, replace(architecture, n_nodes=0))
    network = restore_module(build, {**weights, "nodes.table": table[:0]})
    network.nodes.table = nn.Parameter(tensor(table, torch.device("cpu")))
    return network


@dataclass(frozen=True, eq=False)
class PublishedModel(Model):
    weights: dict[str, np.ndarray]
    loss: str
    log_prior: np.ndarray
    architecture: PublishedArchitecture
    vocabulary: Vocabulary
    graphs: OneHotGraphs
    device: str = "cpu"

    @cached_property
    def module(self) -> ByDevice[DGoWNetwork]:
        return ByDevice(partial(_restore_network, self.architecture, self.weights))

    def network_input(self, tokens: Tokens) -> NetworkInput:
        return OneHotTexts(self.graphs, self.vocabulary.encode(tokens)).read(np.arange(len(tokens)))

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
            steps=np.flatnonzero(self.vocabulary.find(tokens.words)[tokens.ids] >= 0),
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
        tokens = Tokens(
            self.vocabulary.words, terms.ravel(), np.arange(len(terms) + 1) * terms.shape[1]
        )
        return Ranking(terms, score_in(self.module("cpu"), OneHotTexts(self.graphs, tokens), label))
