"""Sequence models, which give each step the context of its walk."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._dgow.network.steps import Steps
from sk_textgraph._nn.batches import GAP
from sk_textgraph._nn.tensors import tensor

# Each tap but the middle one, with the rows that it writes and those that it reads.
_SIDE_TAPS = [
    *((GAP - by, slice(by, None), slice(None, -by)) for by in range(1, GAP + 1)),
    *((GAP + by, slice(None, -by), slice(by, None)) for by in range(1, GAP + 1)),
]
_WALKS_AT_ONCE = 64
_LSTM_ACTIVATIONS = 2**18  # steps × width in one call


class SequenceModel(nn.Module):
    """The base of the sequence models, which leaves the steps as they are."""

    def __init__(self, width: int, n_layers: int) -> None:
        super().__init__()
        self.n_out = width

    def forward(self, x: Tensor, steps: Steps) -> Tensor:
        return x


class _Convolve(torch.autograd.Function):
    """A convolution down the rows of a matrix, as one matrix product a tap.

    torch's own compiles a CPU kernel for each new number of rows, which every batch has.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, taps)
        out = torch.addmm(bias, x, taps[GAP])
        for tap, written, read in _SIDE_TAPS:
            out[written].addmm_(x[read], taps[tap])
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (x, taps), out = ctx.saved_tensors, gradients[0].contiguous()
        by_x, by_taps = out @ taps[GAP].T, torch.empty_like(taps)
        by_taps[GAP] = x.T @ out
        for tap, written, read in _SIDE_TAPS:
            by_x[read].addmm_(out[written], taps[tap].T)
            by_taps[tap] = x[read].T @ out[written]
        return by_x, by_taps, out.sum(0)


class Convolution(SequenceModel):
    """Residual convolutions over five steps."""

    def __init__(self, width: int, n_layers: int) -> None:
        super().__init__(width, n_layers)
        self.layers = nn.ModuleList(nn.Conv1d(width, width, 2 * GAP + 1) for _ in range(n_layers))

    def forward(self, x: Tensor, steps: Steps) -> Tensor:
        layer: Any
        for layer in self.layers:
            taps = layer.weight.permute(2, 1, 0).contiguous()
            x = x + _Convolve.apply(x * steps.mask, taps, layer.bias).relu_()
        return x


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
