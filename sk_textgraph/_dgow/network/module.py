"""The DGoW network: node features, a sequence model and an aggregator."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from sk_textgraph._dgow.network.aggregators import AGGREGATORS
from sk_textgraph._dgow.network.architecture import Architecture
from sk_textgraph._dgow.network.inputs import NetworkInput
from sk_textgraph._dgow.network.sequence import sequence_model
from sk_textgraph._nn.steps import Steps


class Nodes(nn.Module):
    """A model's own two ends of the network: from nodes to steps, and from walks to logits."""

    n_values: int  # that the gated aggregator weighs on each step
    edge_values: tuple[int, ...] = ()  # those that describe the edges into the step

    def forward(self, inputs: Any, steps: Steps) -> tuple[Tensor, Tensor | None]:
        """Return each step's vector, after the GNN, and its values for the gated aggregator."""
        raise NotImplementedError

    def logits(self, inputs: Any, results: Tensor) -> Tensor:
        """Turn the walks' results, of shape (n_texts, n_walks), into a logit for every class."""
        raise NotImplementedError

    def mixed(self, results: Tensor, by_walk: int) -> Tensor:
        """The linear part of ``logits``, which works across dimension ``by_walk``."""
        return results

    def bounded(self, results: Tensor) -> Tensor:
        """The part of ``logits`` that is not linear, and comes after ``mixed``."""
        return results


class DGoWNetwork(nn.Module):
    """Gives each text a logit a class: how much it looks like a walk in that class's graph."""

    def __init__(self, nodes: Nodes, architecture: Architecture) -> None:
        super().__init__()
        self.n_classes = architecture.n_classes
        self.width = architecture.hidden_size
        self.nodes = nodes
        self.sequence = sequence_model(architecture)
        self.aggregator = AGGREGATORS[architecture.aggregator](
            self.sequence.n_out, nodes.n_values, architecture
        )

    def forward(self, inputs: NetworkInput) -> Tensor:
        """Return logits of shape (n_texts, n_classes)."""
        steps = self.steps_of(inputs)
        x, values = self.nodes(inputs, steps)
        results = self.walk(x, steps, values).view(inputs.n_walks, -1).T
        return self.nodes.logits(inputs, results)

    def steps_of(self, inputs: NetworkInput) -> Steps:
        return Steps(np.tile(inputs.lengths, inputs.n_walks), next(self.parameters()).device)

    def walk(self, x: Tensor, steps: Steps, values: Tensor | None) -> Tensor:
        """Turn the steps' vectors into a result for each walk."""
        return self.aggregator(self.sequence(x, steps), steps, values)
