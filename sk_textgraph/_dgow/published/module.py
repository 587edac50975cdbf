"""The published network's nodes: a table of vectors, propagated over the class graphs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._base.networks import Architecture, NetworkInput
from sk_textgraph._graph.adjacency import Hop
from sk_textgraph._nn.gnn import GNN
from sk_textgraph._nn.tensors import Steps, draw_as_torch, tensor
from sk_textgraph._nn.walks import DGoWNetwork, Nodes

# A rare node keeps its first vector, which is noise. From zero, no gradient would pass a ReLU.
_FIRST_BOUND = 1e-4


@dataclass(frozen=True, kw_only=True)
class PublishedArchitecture(Architecture):
    n_nodes: int
    vector_shape: tuple[int, int] | None = None  # of the pretrained vectors, a row a word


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
        if architecture.vector_shape is None:
            n_in = None
            self.table = nn.Parameter(torch.empty(architecture.n_nodes, width))
            self.words = None
        else:
            n_in = architecture.vector_shape[1]
            self.table = nn.Buffer(torch.empty(architecture.vector_shape))
            self.words = nn.Buffer(torch.empty(architecture.n_nodes, dtype=torch.int64))
        self.gnn = GNN(architecture.gnn, architecture.n_layers, n_in, width)

    def propagate(self, nodes: np.ndarray, hops: list[Hop]) -> Tensor:
        rows = tensor(nodes, self.table.device)
        rows = rows if self.words is None else self.words[rows]
        return self.gnn(self.table.index_select(0, rows), hops)

    def forward(self, inputs: NetworkInput, steps: Steps) -> tuple[Tensor, Tensor | None]:
        x = self.propagate(inputs.nodes, inputs.hops)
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
        draw_as_torch(part, generator)
    table = network.nodes.table
    if isinstance(table, nn.Parameter):
        table.uniform_(-_FIRST_BOUND, _FIRST_BOUND, generator=generator)


def published_network(architecture: PublishedArchitecture) -> DGoWNetwork:
    return DGoWNetwork(TableNodes(architecture), architecture)
