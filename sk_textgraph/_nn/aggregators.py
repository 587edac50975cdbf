"""Aggregators, which turn the steps of a walk into one logit.

Each constructor takes the width of a step's vector, the number of step values, and the
architecture.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._base.networks import Architecture
from sk_textgraph._nn.tensors import Steps, tensor
from sk_textgraph._utils.ragged import ranges


class Gated(nn.Module):
    """A weighted sum of the steps' values, with weights (gates) computed from their vectors.

    The gates start at zero. The result is a sum, so each step's contribution is exact.
    """

    def __init__(self, n_in: int, n_values: int, architecture: Architecture) -> None:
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

    def __init__(self, n_in: int, n_values: int, architecture: Architecture) -> None:
        super().__init__()
        self.kind = architecture.aggregator
        n_in *= 2 if self.kind == "mlp" else 1
        width = _head_width(architecture)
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

    def __init__(self, n_in: int, n_values: int, architecture: Architecture) -> None:
        super().__init__()
        self.window = architecture.window
        self.project = nn.Linear(n_in, _head_width(architecture))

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


def _head_width(architecture: Architecture) -> int:
    return max(architecture.hidden_size // 2, 8)


AGGREGATORS: dict[str, Callable[[int, int, Architecture], nn.Module]] = {
    "gated": Gated,
    "avg": Pooled,
    "mlp": Pooled,
    "sum": Pooled,
    "prod": Product,
}
