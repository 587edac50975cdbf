"""Sequence models, which give each step the context of its walk."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._base.batches import GAP
from sk_textgraph._dgow.network.steps import Steps
from sk_textgraph._nn.tensors import tensor

_WALKS_AT_ONCE = 64
_LSTM_ACTIVATIONS = 2**18  # steps × width in one call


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
    That makes the default model's fit 2 to 7% slower (MR, R8 and Ohsumed, on one thread).
    """
    padded = nn.functional.pad(x, (0, 0, GAP, GAP))
    taps = layer.weight.permute(2, 1, 0).contiguous()
    out = torch.addmm(layer.bias, x, taps[GAP])
    for shift, tap in enumerate(taps):
        if shift != GAP:
            out.addmm_(padded[shift : shift + len(x)], tap)
    return out


class BiLSTM(SequenceModel):
    """A bidirectional LSTM made of one-way ones, the second reading each walk reversed.

    Packed sequences miss torch's fast CPU kernel, and a padded bidirectional LSTM reads the
    padding first on its way back. That kernel keeps a copy of the weights for each input shape
    it has met, and slows down on large ones, so it is given small slices of few shapes.
    """

    def __init__(self, width: int, n_layers: int) -> None:
        super().__init__(width, n_layers)
        self.n_out = 2 * width
        sizes = [width, *[2 * width] * (n_layers - 1)]
        self.ahead = nn.ModuleList(nn.LSTM(size, width) for size in sizes)
        self.back = nn.ModuleList(nn.LSTM(size, width) for size in sizes)

    def forward(self, x: Tensor, steps: Steps) -> Tensor:
        outputs = []
        source = np.zeros(steps.n_rows, np.int64)  # each row's place among the outputs
        done = 0
        for walks in _similar_lengths(steps.lengths):
            lengths = steps.lengths[walks]
            time = np.arange(_round_up(max(lengths.max(), 1), 4))[:, None]
            # Past its end a walk reads its blank row, which comes last in both directions.
            rows = steps.starts[walks] + np.minimum(time, lengths)
            mirror = np.where(time < lengths, lengths - 1 - time, time) * len(walks)
            mirror += np.arange(len(walks))
            h = x.index_select(0, tensor(rows.ravel(), x.device))
            outputs.append(self._read(h, tensor(mirror.ravel(), x.device), len(walks)))
            source[rows.ravel()] = done + np.arange(rows.size)
            done += rows.size
        return torch.cat(outputs).index_select(0, tensor(source, x.device))

    def _read(self, h: Tensor, mirror: Tensor, n_walks: int) -> Tensor:
        for ahead, back in zip(self.ahead, self.back, strict=True):
            forwards = _in_slices(ahead, h, n_walks)
            backwards = _in_slices(back, h.index_select(0, mirror), n_walks)
            h = torch.cat([forwards, backwards.index_select(0, mirror)], dim=1)
        return h


def _in_slices(lstm: Any, h: Tensor, n_walks: int) -> Tensor:
    """Run an LSTM over time-major rows, a few steps at a time."""
    n_steps = max(_LSTM_ACTIVATIONS // (_WALKS_AT_ONCE * lstm.hidden_size), 4)
    outputs = []
    state = None
    for part in h.unflatten(0, (-1, n_walks)).split(n_steps):
        output, state = lstm(part, state)
        outputs.append(output)
    return torch.cat(outputs).flatten(0, 1)


def _similar_lengths(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Group walks of like length, 8, 16, 32 or 64 at a time. The last group repeats some."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        alike = 2 * lengths[order[:_WALKS_AT_ONCE]] + 8 >= lengths[order[0]]
        n_alike = int(alike.sum())
        size = 2 ** int(np.log2(_round_up(n_alike, 8)))
        group, order = np.split(order, [size])
        yield np.resize(group, size)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step


SEQUENCE_MODELS = {None: SequenceModel, "conv": Convolution, "bilstm": BiLSTM}
