"""The DGoW network: node features, a GNN, a sequence model and an aggregator."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._dgow.default.features import (
    N_VALUES,
    EvidenceReading,
    is_fixed_gcn,
    n_step_features,
)
from sk_textgraph._dgow.network.aggregators import Gated, Pooled, Product
from sk_textgraph._dgow.network.gnn import GNN
from sk_textgraph._dgow.network.inputs import NetworkInput
from sk_textgraph._dgow.network.sequence import SEQUENCE_MODELS
from sk_textgraph._dgow.network.steps import Steps
from sk_textgraph._dgow.published.features import OneHotGraphs
from sk_textgraph._graph.neighbourhood import Hop, neighbourhood
from sk_textgraph._linear.graphs import N_NODE_FEATURES
from sk_textgraph._nn.tensors import restored, tensor, weights_of

# In SVM margins. The network trains on held-out texts alone, so it can only guess about texts
# that the graphs know well. Bounded, it cannot overturn a linear lead of twice this.
_LARGEST_CORRECTION = 0.75
_COMMON_WORDS = 300  # function words and negations, which get a learned vector each


@dataclass(frozen=True)
class Architecture:
    """All that is needed to build the network again."""

    node_features: str
    n_classes: int
    window: int
    gnn: str | None
    n_layers: int
    sequence_model: str | None
    n_sequence_layers: int
    aggregator: str
    hidden_size: int
    n_nodes: int = 0  # of the published graphs
    n_words: int = 0  # of pretrained vectors
    n_dimensions: int = 0  # zero once they have been projected


class TableNodes(nn.Module):
    """A learned vector a node, or its word's pretrained one, propagated by the GNN."""

    def __init__(self, plan: Architecture) -> None:
        super().__init__()
        self.n_values, self.gated = plan.hidden_size, plan.aggregator == "gated"
        self.n_classes = plan.n_classes
        self.table: Tensor
        self.words: Tensor | None  # each node's row of the table
        if plan.n_dimensions:
            self.table = nn.Buffer(torch.empty(plan.n_words, plan.n_dimensions))
            self.words = nn.Buffer(torch.empty(plan.n_nodes, dtype=torch.int64))
        else:
            self.table, self.words = nn.Parameter(torch.empty(plan.n_nodes, plan.hidden_size)), None
        self.gnn = GNN(plan.gnn, plan.n_layers, plan.n_dimensions or None, plan.hidden_size)

    def propagate(self, nodes: np.ndarray, hops: list[Hop]) -> Tensor:
        rows = tensor(nodes, self.table.device)
        rows = rows if self.words is None else self.words[rows]
        return self.gnn(self.table.index_select(0, rows), hops)

    def forward(self, reading: NetworkInput, steps: Steps) -> tuple[Tensor, Tensor | None]:
        """Return each step's vector, and its values for the gated aggregator."""
        x = self.propagate(reading.nodes, reading.hops)
        x = x.index_select(0, steps.spread(reading.step_nodes))
        return x, torch.cat([x * steps.mask, steps.mask], dim=1) if self.gated else None

    def logits(self, reading: NetworkInput, walked: Tensor) -> Tensor:
        """Place the walks' results by class. A class that was not walked gets zero."""
        zeros = walked.new_zeros(len(reading), self.n_classes)
        return zeros.scatter_add(1, tensor(reading.classes, walked.device), walked)


class EvidenceNodes(nn.Module):
    """A projection of each step's evidence and of what its node hears, the same in every class."""

    def __init__(self, plan: Architecture) -> None:
        super().__init__()
        self.n_values, width = N_VALUES, plan.hidden_size
        self.project = nn.Linear(n_step_features(plan.gnn, plan.n_layers), width)
        n_rows = plan.n_words if plan.n_words and not plan.n_dimensions else _COMMON_WORDS
        self.words = nn.Parameter(torch.empty(n_rows + 1, width))
        self.project_table = None
        if plan.n_dimensions:
            self.table = nn.Buffer(torch.empty(plan.n_words + 1, plan.n_dimensions))
            self.project_table = nn.Linear(plan.n_dimensions, width, bias=False)
        kind = None if is_fixed_gcn(plan.gnn, plan.n_layers) else plan.gnn
        self.gnn = GNN(kind, plan.n_layers, N_NODE_FEATURES, width)
        self.trust = nn.Buffer(torch.zeros(()))  # the linear scores' scale as logits
        self.reach = nn.Buffer(torch.zeros(()))
        self.log_gain = nn.Parameter(torch.zeros(()))
        self.bias = nn.Parameter(torch.zeros(plan.n_classes))
        # The paper's aggregators do not start at zero by themselves.
        self.mix = None if plan.aggregator == "gated" else nn.Parameter(torch.zeros(()))

    def start(self) -> None:
        self.words.mul_(0.25)

    def embed(self, ranks: Tensor) -> Tensor:
        """Return words' vectors. Those that a table does not reach, and -1, get its last row."""
        words = self.words.index_select(0, ranks.clamp(max=len(self.words) - 1) % len(self.words))
        if self.project_table is None:
            return words
        distinct, inverse = ranks.unique(return_inverse=True)
        return words + self.project_table(self.table[distinct]).index_select(0, inverse)

    def forward(self, reading: EvidenceReading, steps: Steps) -> tuple[Tensor, Tensor]:
        features = steps.spread(reading.steps.reshape(len(reading.steps), -1).T)
        words = self.embed(Steps(reading.lengths, steps.device).spread(reading.words))
        x = (self.project(features).view(-1, *words.shape) + words).flatten(0, 1)
        if reading.hops and len(reading.nodes):
            heard = self.gnn(tensor(reading.nodes, steps.device), reading.hops)
            heard = nn.functional.pad(heard, (0, 0, 1, 0))  # an absent word hears nothing
            x = x + heard.index_select(0, steps.spread(reading.step_nodes + 1))
        return x.relu(), torch.cat([features[:, :N_VALUES], steps.mask], dim=1)

    def logits(self, reading: EvidenceReading, walked: Tensor) -> Tensor:
        """Add the walks' results to the linear scores, which the other classes keep."""
        linear = tensor(reading.linear, walked.device) * self.scale + self.bias
        classes = tensor(reading.classes, walked.device)
        return linear.scatter_add(1, classes, self.bounded(self.mixed(walked, 1)))

    @property
    def scale(self) -> Tensor:
        return self.trust * self.log_gain.exp()

    def mixed(self, walked: Tensor, by_walk: int) -> Tensor:
        if self.mix is None:
            return walked
        return self.mix * (walked - walked.mean(by_walk, keepdim=True))

    def bounded(self, walked: Tensor) -> Tensor:
        bound = _LARGEST_CORRECTION * self.reach * self.scale
        return bound * torch.tanh(walked / bound)


class DGoWNetwork(nn.Module):
    """Gives each text a logit a class: how much it looks like a walk in that class's graph."""

    def __init__(self, plan: Architecture) -> None:
        super().__init__()
        self.plan, self.n_classes, self.width = plan, plan.n_classes, plan.hidden_size
        self.nodes = EvidenceNodes(plan) if plan.node_features == "evidence" else TableNodes(plan)
        self.sequence = SEQUENCE_MODELS[plan.sequence_model](
            plan.hidden_size, plan.n_sequence_layers
        )
        n_in, width = self.sequence.n_out, max(plan.hidden_size // 2, 8)
        self.aggregator: nn.Module
        if plan.aggregator == "gated":
            self.aggregator = Gated(n_in, self.nodes.n_values)
        elif plan.aggregator == "prod":
            self.aggregator = Product(n_in, width, plan.window)
        else:
            self.aggregator = Pooled(plan.aggregator, n_in, width)

    def forward(self, reading: Any) -> Tensor:
        """Return logits of shape (n_texts, n_classes)."""
        n_walks = reading.classes.shape[1]
        steps = Steps(np.tile(reading.lengths, n_walks), next(self.parameters()).device)
        x, values = self.nodes(reading, steps)
        return self.nodes.logits(reading, self.walk(x, steps, values).view(n_walks, -1).T)

    def walk(self, x: Tensor, steps: Steps, values: Tensor | None) -> Tensor:
        """Turn the steps' vectors into a result for each walk."""
        return self.aggregator(self.sequence(x, steps), steps, values)


@torch.no_grad()
def propagated(network: DGoWNetwork, graphs: OneHotGraphs) -> tuple[DGoWNetwork, OneHotGraphs]:
    """Run the GNN once for all nodes, so that prediction needs neither it nor its inputs."""
    assert isinstance(network.nodes, TableNodes)
    nodes, hops = neighbourhood(graphs.adjacency, np.arange(graphs.n_nodes), graphs.n_layers)
    weights = {
        name: value.cpu().numpy()
        for name, value in network.state_dict().items()
        if not name.startswith("nodes.")
    }
    weights["nodes.table"] = network.nodes.propagate(nodes, hops).cpu().numpy()
    plan = replace(network.plan, node_features="one_hot", gnn=None, n_words=0, n_dimensions=0)
    return restored(lambda: DGoWNetwork(plan), weights), replace(graphs, n_layers=0)


@torch.no_grad()
def projected(network: DGoWNetwork) -> DGoWNetwork:
    """Add each word's pretrained vector to its learned one, so that prediction needs no table."""
    assert isinstance(network.nodes, EvidenceNodes)
    weights = weights_of(network)
    del weights["nodes.table"], weights["nodes.project_table.weight"]
    ranks = tensor(np.append(np.arange(network.plan.n_words), -1), network.nodes.words.device)
    weights["nodes.words"] = network.nodes.embed(ranks).cpu().numpy()
    return restored(lambda: DGoWNetwork(replace(network.plan, n_dimensions=0)), weights)
