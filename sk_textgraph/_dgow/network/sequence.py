"""Sequence models, which give each step the context of its walk."""

from typing import Any

import torch
from torch import Tensor, nn

from sk_textgraph._base.batches import GAP
from sk_textgraph._dgow.network.architecture import Architecture
from sk_textgraph._nn.lstm import BiLSTM
from sk_textgraph._nn.steps import Steps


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
