"""The DGoW network: node features, a GNN, a sequence model and an aggregator."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._graph.neighbourhood import neighbourhood
from sk_textgraph._graph.one_hot import OneHotGraphs
from sk_textgraph._graph.reading import Reading
from sk_textgraph._network.aggregators import Pooled, Product
from sk_textgraph._network.gnn import GNN
from sk_textgraph._network.sequence import SEQUENCE_MODELS
from sk_textgraph._network.steps import Steps
from sk_textgraph._network.tensors import restored, tensor, weights_of


@dataclass(frozen=True)
class Architecture:
    """All that is needed to build the network again."""

    n_classes: int
    n_nodes: int
    window: int
    gnn: str | None
    n_layers: int
    sequence_model: str | None
    n_sequence_layers: int
    aggregator: str
    hidden_size: int


class OneHotNodes(nn.Module):
    """A learned vector a node, propagated by the GNN."""

    def __init__(self, plan: Architecture) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.empty(plan.n_nodes, plan.hidden_size))
        self.gnn = GNN(plan.gnn, plan.n_layers, None, plan.hidden_size)

    def forward(self, reading: Reading, steps: Steps) -> Tensor:
        nodes = self.gnn(
            self.table.index_select(0, tensor(reading.nodes, steps.device)), reading.hops
        )
        return nodes.index_select(0, steps.spread(reading.step_nodes))


class DGoWNetwork(nn.Module):
    """Gives each text a logit a class: how much it looks like a walk in that class's graph."""

    def __init__(self, plan: Architecture) -> None:
        super().__init__()
        self.plan = plan
        self.nodes = OneHotNodes(plan)
        self.sequence = SEQUENCE_MODELS[plan.sequence_model](
            plan.hidden_size, plan.n_sequence_layers
        )
        n_in, width = self.sequence.n_out, max(plan.hidden_size // 2, 1)
        self.aggregator = (
            Product(n_in, width, plan.window)
            if plan.aggregator == "prod"
            else Pooled(plan.aggregator, n_in, width)
        )

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, reading: Reading) -> Tensor:
        """Return logits of shape (n_texts, n_classes); a class that was not walked gets zero."""
        steps = Steps(np.repeat(reading.lengths, reading.classes.shape[1]), self.device)
        walked = self.aggregator(self.sequence(self.nodes(reading, steps), steps), steps)
        logits = walked.new_zeros(len(reading), self.plan.n_classes)
        classes = tensor(reading.classes, steps.device)
        return logits.scatter_add(1, classes, walked.view(classes.shape))


@torch.no_grad()
def propagated(network: DGoWNetwork, graphs: OneHotGraphs) -> tuple[DGoWNetwork, OneHotGraphs]:
    """Run the GNN once for all nodes, so that prediction needs neither it nor the edges."""
    _, hops = neighbourhood(graphs.adjacency, np.arange(graphs.n_nodes), graphs.n_layers)
    weights = {k: v for k, v in weights_of(network).items() if not k.startswith("nodes.")}
    weights["nodes.table"] = network.nodes.gnn(network.nodes.table, hops).detach().cpu().numpy()
    plan = replace(network.plan, gnn=None)
    return (
        restored(lambda: DGoWNetwork(plan), weights),
        replace(graphs, adjacency=None, n_layers=0),
    )
