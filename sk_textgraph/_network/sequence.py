"""Sequence models, which give each step the context of its walk."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._network.steps import GAP, Steps
from sk_textgraph._network.tensors import tensor

# Steps × width in one call. Past this, paging in the LSTM's workspace costs a third of its speed.
_LSTM_ACTIVATIONS = 2**18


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
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, (1, 2 * GAP + 1), padding=(0, GAP)) for _ in range(n_layers)
        )

    def forward(self, x: Tensor, steps: Steps) -> Tensor:
        for layer in self.layers:
            # As a channels-last image of height one, the matrix is convolved without a copy.
            image = (x * steps.mask)[None, None].permute(0, 3, 1, 2)
            x = x + layer(image).permute(0, 2, 3, 1).reshape(x.shape).relu()
        return x


class BiLSTM(SequenceModel):
    """A bidirectional LSTM made of one-way ones, the second reading each walk reversed.

    Packed sequences miss torch's fast CPU kernel, and a padded bidirectional LSTM reads the
    padding first on its way back.
    """

    def __init__(self, width: int, n_layers: int) -> None:
        super().__init__(width, n_layers)
        self.n_out = 2 * width
        sizes = [width, *[2 * width] * (n_layers - 1)]
        self.ahead = nn.ModuleList(nn.LSTM(size, width) for size in sizes)
        self.back = nn.ModuleList(nn.LSTM(size, width) for size in sizes)

    def forward(self, x: Tensor, steps: Steps) -> Tensor:
        outputs, source, done = [], np.zeros(steps.n_rows, np.int64), 0
        for walks in _similar_lengths(steps.lengths, _LSTM_ACTIVATIONS // x.shape[1]):
            lengths = steps.lengths[walks]
            time = np.arange(max(lengths.max(), 1))[:, None]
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
            forwards = ahead(h.unflatten(0, (-1, n_walks)))[0].flatten(0, 1)
            backwards = back(h.index_select(0, mirror).unflatten(0, (-1, n_walks)))[0]
            h = torch.cat([forwards, backwards.flatten(0, 1).index_select(0, mirror)], dim=1)
        return h


def _similar_lengths(lengths: np.ndarray, n_steps: int) -> Iterator[np.ndarray]:
    """Group walks by length, about ``n_steps`` steps a group where that leaves 16 walks in it."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        size = np.count_nonzero(2 * lengths[order] + 8 >= longest)
        yield from np.array_split(order[:size], max(min(size * longest // n_steps, size // 16), 1))
        order = order[size:]


SEQUENCE_MODELS = {None: SequenceModel, "conv": Convolution, "bilstm": BiLSTM}
