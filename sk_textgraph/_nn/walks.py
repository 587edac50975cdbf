"""The network that both DGoW models use: nodes, a sequence model and an aggregator."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._base.networks import GAP, Architecture, NetworkInput
from sk_textgraph._nn.lstm import BiLSTM
from sk_textgraph._nn.own_walks import OwnAggregator, OwnSequence
from sk_textgraph._nn.parts import Builder, argument_names, build_part
from sk_textgraph._nn.tensors import Steps, tensor
from sk_textgraph._utils.ragged import ranges


class Gated(nn.Module):
    """A weighted sum of the steps' values, with weights (gates) computed from their vectors.

    The gates start at zero. The result is a sum, so each step's contribution is exact.
    """

    def __init__(self, n_in: int, n_values: int) -> None:
        super().__init__()
        self.gates = nn.Linear(n_in, n_values + 1)

    def start(self) -> None:
        self.gates.weight.zero_()
        self.gates.bias.zero_()

    def forward(self, x: Tensor, steps: Steps, values: Tensor) -> Tensor:
        """``values`` has a last column of ones, and is zero on the blank rows."""
        each = (self.gates(x) * values).sum(1)
        total = each.new_zeros(len(steps.lengths)).index_add(0, steps.walk, each)
        # A sum of n terms of mixed sign grows as sqrt(n), so this makes lengths comparable.
        return total / steps.sizes[:, 0].sqrt()

    def terms(self, x: Tensor, steps: Steps, values: Tensor) -> Tensor:
        """Return what each value of each step adds to its walk's result."""
        return self.gates(x) * values / steps.sizes.sqrt()[steps.walk]


class Pooled(nn.Module):
    """A small MLP on the steps' mean (``avg``), their sum, or the first and last (``mlp``)."""

    def __init__(self, kind: str, n_in: int, hidden_size: int) -> None:
        super().__init__()
        self.kind = kind
        n_in *= 2 if self.kind == "mlp" else 1
        width = _head_width(hidden_size)
        self.head = nn.Sequential(nn.Linear(n_in, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, x: Tensor, steps: Steps, values: Tensor | None = None) -> Tensor:
        if self.kind == "mlp":
            lasts = steps.starts + np.maximum(steps.lengths - 1, 0)
            ends = tensor(np.column_stack([steps.starts, lasts]).ravel(), x.device)
            pooled = (x * steps.mask).index_select(0, ends).view(len(lasts), -1)
        else:
            pooled = steps.sum(x) / steps.sizes if self.kind == "avg" else steps.sum(x)
        return self.head(pooled)[:, 0]


class Product(nn.Module):
    """The product of ``σ(h_i · h_j)`` over the pairs of steps that share a window.

    It is computed in log space to avoid underflow. A walk's only step is paired with itself.
    """

    def __init__(self, n_in: int, hidden_size: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.project = nn.Linear(n_in, _head_width(hidden_size))

    def forward(self, x: Tensor, steps: Steps, values: Tensor | None = None) -> Tensor:
        h = self.project(x)
        log_p = x.new_zeros(len(steps.lengths))
        longest = max(int(steps.lengths.max()), 1)
        for gap in range(min(self.window, longest)):
            n_pairs = np.maximum(steps.lengths - gap, 0) if gap else 1 * (steps.lengths == 1)
            left = tensor(ranges(steps.starts, n_pairs), x.device)
            dots = (h.index_select(0, left) * h.index_select(0, left + gap)).sum(1)
            log_p = log_p.index_add(0, steps.walk[left], nn.functional.logsigmoid(dots))
        log_p = log_p - 1e-6  # keeps the logit finite when the probability is one
        return log_p - torch.log(-torch.expm1(log_p))


def _head_width(hidden_size: int) -> int:
    return max(hidden_size // 2, 8)


AGGREGATORS: dict[str, Builder] = {
    "gated": Gated,
    **{kind: partial(Pooled, kind) for kind in ("avg", "mlp", "sum")},
    "prod": Product,
}


def aggregator(architecture: Architecture, n_in: int, n_values: int) -> nn.Module:
    kind = architecture.aggregator
    offered = {
        "hidden_size": architecture.hidden_size,
        "window": architecture.window,
        "n_values": n_values,
    }
    if isinstance(kind, str):
        return build_part(AGGREGATORS[kind], (n_in,), offered)
    return OwnAggregator(kind, (n_in,), offered, architecture.seed)


class Stack(nn.Module):
    """Sequence models in turn. With none, the steps stay as they are."""

    def __init__(self, layers: list[OwnSequence], n_out: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.n_out = n_out

    def forward(self, x: Tensor, steps: Steps) -> Tensor:
        for layer in self.layers:
            x = layer(x, steps)
        return x


class Convolution(nn.Module):
    """Residual convolutions over five steps. The two widths must be equal."""

    def __init__(self, n_in: int, n_out: int, n_layers: int) -> None:
        super().__init__()
        self.n_out = n_out
        self.layers = nn.ModuleList(nn.Conv1d(n_in, n_out, 2 * GAP + 1) for _ in range(n_layers))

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


SEQUENCE_MODELS: dict[str, Builder] = {"conv": Convolution, "bilstm": BiLSTM}


def sequence_model(architecture: Architecture) -> Any:
    """Return a module whose ``n_out`` is the width of its output."""
    kind = architecture.sequence_model
    width = architecture.hidden_size
    n_layers = architecture.n_sequence_layers
    offered = {"n_layers": n_layers, "mixed_precision": architecture.mixed_precision}
    if kind is None:
        return Stack([], width)
    if isinstance(kind, str):
        return build_part(SEQUENCE_MODELS[kind], (width, width), offered)
    layers = []
    n_in = width
    for depth in range(1 if "n_layers" in argument_names(kind) else n_layers):
        layers.append(OwnSequence(kind, (n_in, width), offered, architecture.seed, depth))
        n_in = layers[-1].n_out or width
    return Stack(layers, n_in)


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

    def mix_walks(self, results: Tensor, by_walk: int) -> Tensor:
        """The linear part of ``logits``, which works across dimension ``by_walk``."""
        return results

    def bound_results(self, results: Tensor) -> Tensor:
        """The part of ``logits`` that is not linear, and comes after ``mix_walks``."""
        return results


class DGoWNetwork(nn.Module):
    """Gives each text a logit a class: how much it looks like a walk in that class's graph."""

    def __init__(self, nodes: Nodes, architecture: Architecture) -> None:
        super().__init__()
        self.n_classes = architecture.n_classes
        self.width = architecture.hidden_size
        self.nodes = nodes
        self.sequence = sequence_model(architecture)
        self.aggregator = aggregator(architecture, self.sequence.n_out, nodes.n_values)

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
