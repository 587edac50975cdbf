"""A bidirectional LSTM over texts of any lengths, which spends almost nothing on padding."""

import heapq
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from sk_textgraph._nn.devices import autocast, has_bfloat16
from sk_textgraph._nn.steps import Steps
from sk_textgraph._nn.tensors import tensor
from sk_textgraph._utils.ragged import ranges

_MOST_LANES = 64
_LANES_AT_A_TIME = 4
_INPUTS_AT_A_TIME = 8
_ACTIVATIONS_IN_A_SLICE = 2**19  # steps × width in one call
_ROWS_IN_A_SLICE = 2048
_SIZES_OF_SLICE = 8
# A gate's input on a blank row is the product of these, which shuts it whatever else it is told.
_RESET_WEIGHT = -1e4
_RESET_INPUT = 100.0


class BiLSTM(nn.Module):
    """Texts follow each other along a few lanes of like length, with a blank row after each.

    Packed sequences miss torch's fast CPU kernel, and padding a shuffled batch triples its work.
    Each LSTM has one more input, which is on in a blank row and wipes the state. A text's output
    is therefore that of ``nn.LSTM`` on that text alone.
    """

    def __init__(self, n_in: int, width: int, n_layers: int, mixed_precision: bool = False) -> None:
        super().__init__()
        self.mixed_precision = mixed_precision
        self.n_out = 2 * width
        sizes = [n_in, *[self.n_out] * (n_layers - 1)]
        self.ahead = nn.ModuleList(nn.LSTM(size + 1, width) for size in sizes)
        self.back = nn.ModuleList(nn.LSTM(size + 1, width) for size in sizes)

    def start(self) -> None:
        for lstm in *self.ahead, *self.back:
            lstm.get_parameter("weight_ih_l0")[:, -1] = _RESET_WEIGHT

    def forward(self, x: Tensor, steps: Steps) -> Tensor:
        lanes, times, n_lanes, n_times = _arranged(steps.lengths + 1)
        # The kernel keeps a copy of the weights for each shape that it has met, and slows down on
        # large ones. So it is given slices, of few shapes.
        n_rows = min(2 * _ACTIVATIONS_IN_A_SLICE // self.n_out, _ROWS_IN_A_SLICE)
        unit = max(n_rows // n_lanes // _SIZES_OF_SLICE, 1)
        n_times += -n_times % unit

        cells = ranges(times, steps.lengths) * n_lanes + np.repeat(lanes, steps.lengths)
        rows = np.zeros(n_times * n_lanes, np.int64)
        rows[cells] = steps.real
        resets = np.full((n_times, n_lanes, 1), _RESET_INPUT)
        resets.flat[cells] = 0

        # On few lanes, the backward pass is slower in bfloat16.
        pays = n_lanes > _LANES_AT_A_TIME or not torch.is_grad_enabled()
        if self.mixed_precision and pays and x.is_cpu and has_bfloat16(x.device):
            x = x.bfloat16()
        h = x.index_select(0, tensor(rows, x.device)).view(n_times, n_lanes, -1)
        parts = [h]
        for ahead, back in zip(self.ahead, self.back, strict=True):
            h = _joined(parts, tensor(resets, x.device).to(x.dtype))
            parts = [
                _in_slices(ahead, h, unit * _SIZES_OF_SLICE),
                _in_slices(back, h.flip(0), unit * _SIZES_OF_SLICE).flip(0),
            ]
        return torch.cat(parts, dim=2).flatten(0, 1).index_select(0, steps.spread(cells)).float()


def _joined(parts: list[Tensor], resets: Tensor) -> Tensor:
    """With an odd number of inputs, the bfloat16 kernel leaves a CPU's AMX units idle."""
    n_inputs = sum(part.shape[2] for part in parts) + 1
    n_unused = -n_inputs % _INPUTS_AT_A_TIME if resets.dtype == torch.bfloat16 else 0
    return torch.cat([*parts, resets.expand(-1, -1, 1 + n_unused)], dim=2)


def _in_slices(lstm: Any, h: Tensor, n_times: int) -> Tensor:
    outputs = []
    state = None
    is_mixed = h.dtype == torch.bfloat16
    if is_mixed:
        lstm = _widened(lstm, h.shape[2])
    with autocast(h.device, is_mixed):
        for part in h.split(n_times):
            output, state = lstm(part, state)
            outputs.append(output)
    return torch.cat(outputs)


def _widened(lstm: nn.LSTM, n_inputs: int) -> Callable[..., Any]:
    """Return the LSTM in bfloat16, with weights of zero on the inputs that it lacks."""
    weights = {name: weight.bfloat16() for name, weight in lstm.named_parameters()}
    unused = (0, n_inputs - lstm.input_size)
    weights["weight_ih_l0"] = nn.functional.pad(weights["weight_ih_l0"], unused)
    wider = nn.LSTM(n_inputs, lstm.hidden_size, device="meta")
    return lambda *inputs: functional_call(wider, weights, inputs)


def _arranged(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Return each text's lane and starting time, then the number of lanes and their length."""
    most = sizes.sum() / sizes.max()  # with more lanes, the longest text would outlast the rest
    if most < _LANES_AT_A_TIME - 1:  # they would be mostly padding
        return _dealt(sizes, 1)
    best = most / math.ceil(most / _MOST_LANES) / _LANES_AT_A_TIME
    choices = sorted({max(math.floor(best), 1), math.ceil(best)}, reverse=True)
    layouts = [_dealt(sizes, n * _LANES_AT_A_TIME) for n in choices]
    return min(layouts, key=lambda layout: layout[2] * layout[3])


def _dealt(sizes: np.ndarray, n_lanes: int) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Add each text, the longest first, to the lane that is shortest so far."""
    lanes = np.empty(len(sizes), np.int64)
    times = np.empty_like(lanes)
    ends = [(0, lane) for lane in range(n_lanes)]
    for text in np.argsort(-sizes, kind="stable").tolist():
        time, lane = ends[0]
        lanes[text] = lane
        times[text] = time
        heapq.heapreplace(ends, (time + int(sizes[text]), lane))
    return lanes, times, n_lanes, max(ends)[0]
