"""The network that both DGoW models use: nodes, a sequence model and an aggregator."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._base.batches import GAP
from sk_textgraph._base.networks import Architecture, NetworkInput
from sk_textgraph._nn.aggregators import AGGREGATORS
from sk_textgraph._nn.lstm import BiLSTM
from sk_textgraph._nn.tensors import Steps


class SequenceModel(nn.Module):
    """The base of the sequence models, which leaves the steps as they are."""

    def __init__(self, width: int, n_layers: int) -> None:
        super().__init__()
        self.n_out = width

    def forward(self, x: Tensor, steps: Steps) -> Tensor:
        return x


class Convolution(SequenceModel):
    """Residual convolutions over five steps."""

    def __init__(self, width: int, n_layers: int) -> None:
        super().__init__(width, n_layers)
        self.layers = nn.ModuleList(nn.Conv1d(width, width, 2 * GAP + 1) for _ in range(n_layers))

    def forward(self, x: Tensor, steps: Steps) -> Tensor:
        for layer in self.layers:
            x = x + _convolve(layer, x * steps.mask).relu_()
        return x


def _convolve(layer: Any, x: Tensor) -> Tensor:
    """Apply a ``Conv1d`` down the rows of a matrix, as one matrix product for each tap.

    The layer itself compiles a CPU kernel for each new number of rows, which every batch has.
    """
    padded = nn.functional.pad(x, (0, 0, GAP, GAP))
    taps = layer.weight.permute(2, 1, 0).contiguous()
    out = torch.addmm(layer.bias, x, taps[GAP])
    for shift, tap in enumerate(taps):
        if shift != GAP:
            out.addmm_(padded[shift : shift + len(x)], tap)
    return out


def sequence_model(architecture: Architecture) -> SequenceModel | BiLSTM:
    width = architecture.hidden_size
    n_layers = architecture.n_sequence_layers
    if architecture.sequence_model == "bilstm":
        return BiLSTM(width, width, n_layers, architecture.mixed_precision)
    return (Convolution if architecture.sequence_model else SequenceModel)(width, n_layers)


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
