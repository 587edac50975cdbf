"""A bidirectional LSTM over texts of any lengths, which spends almost nothing on padding."""

import heapq
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint

from sk_textgraph._nn.devices import autocast, has_bfloat16
from sk_textgraph._nn.tensors import Steps, tensor
from sk_textgraph._utils.ragged import ranges

_MOST_TRACKS = 64
_TRACK_MULTIPLE = 4  # the number of tracks is one, or a multiple of this
_INPUT_MULTIPLE = 8  # in bfloat16, the input width is padded to a multiple of this
_ACTIVATIONS_IN_A_SLICE = 2**19  # steps × width in one call
_ROWS_IN_A_SLICE = 2048
_SIZES_OF_SLICE = 8
_MOST_KEPT = 5 * 2**20  # steps × width; only a very long text makes a pass as large
# On a blank row, the product of these is added to every gate's input, which closes the gate.
_RESET_WEIGHT = -1e4
_RESET_INPUT = 100.0


class BiLSTM(nn.Module):
    """A bidirectional LSTM whose output for each text is that of ``nn.LSTM`` on that text alone.

    Packed sequences miss torch's fast CPU kernel, and padding a shuffled batch triples its work.
    So the texts are concatenated into a few sequences of similar length, called tracks, with a
    blank row after each text. Each LSTM has one extra input, which is nonzero on a blank row and
    resets the state.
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
        tracks, times, n_tracks, n_times = _plan_tracks(steps.lengths + 1)
        # torch's CPU kernel caches a copy of the weights for each input shape, and is slow on large
        # inputs. So the tracks are cut along time into slices, which have only a few sizes.
        n_rows = min(2 * _ACTIVATIONS_IN_A_SLICE // self.n_out, _ROWS_IN_A_SLICE)
        unit = max(n_rows // n_tracks // _SIZES_OF_SLICE, 1)
        n_times += -n_times % unit

        cells = ranges(times, steps.lengths) * n_tracks + np.repeat(tracks, steps.lengths)
        rows = np.zeros(n_times * n_tracks, np.int64)
        rows[cells] = steps.real
        resets = np.full((n_times, n_tracks, 1), _RESET_INPUT)
        resets.flat[cells] = 0

        # On few tracks, the backward pass is slower in bfloat16.
        is_faster = n_tracks > _TRACK_MULTIPLE or not torch.is_grad_enabled()
        if self.mixed_precision and is_faster and x.is_cpu and has_bfloat16(x.device):
            x = x.bfloat16()
        h = x.index_select(0, tensor(rows, x.device)).view(n_times, n_tracks, -1)
        parts = [h]
        for ahead, back in zip(self.ahead, self.back, strict=True):
            h = _append_reset_input(parts, tensor(resets, x.device).to(x.dtype))
            parts = [
                _run_in_slices(ahead, h, unit * _SIZES_OF_SLICE),
                _run_in_slices(back, h.flip(0), unit * _SIZES_OF_SLICE).flip(0),
            ]
        return torch.cat(parts, dim=2).flatten(0, 1).index_select(0, steps.spread(cells)).float()


def _append_reset_input(parts: list[Tensor], resets: Tensor) -> Tensor:
    """Return the parts side by side, followed by the reset input and any padding."""
    # With an odd number of inputs, the bfloat16 kernel leaves a CPU's AMX units idle.
    n_inputs = sum(part.shape[2] for part in parts) + 1
    n_unused = -n_inputs % _INPUT_MULTIPLE if resets.dtype == torch.bfloat16 else 0
    return torch.cat([*parts, resets.expand(-1, -1, 1 + n_unused)], dim=2)


def _run_in_slices(lstm: Any, h: Tensor, n_times: int) -> Tensor:
    outputs = []
    state = None
    n_activations = h.shape[0] * h.shape[1] * lstm.hidden_size
    is_mixed = h.dtype == torch.bfloat16
    if is_mixed:
        lstm = _pad_input_weights(lstm, h.shape[2])
    if h.requires_grad and n_activations > _MOST_KEPT:
        # The gates would take gigabytes, so the backward pass computes them again.
        lstm = partial(checkpoint, lstm, use_reentrant=False, preserve_rng_state=False)
    with autocast(h.device, is_mixed):
        for part in h.split(n_times):
            output, state = lstm(part, state)
            outputs.append(output)
    return torch.cat(outputs)


def _pad_input_weights(lstm: nn.LSTM, n_inputs: int) -> Callable[..., Any]:
    """Return the LSTM in bfloat16, with its input weights zero-padded to ``n_inputs``."""
    weights = {name: weight.bfloat16() for name, weight in lstm.named_parameters()}
    unused = (0, n_inputs - lstm.input_size)
    weights["weight_ih_l0"] = nn.functional.pad(weights["weight_ih_l0"], unused)
    wider = nn.LSTM(n_inputs, lstm.hidden_size, device="meta")
    return lambda *inputs: functional_call(wider, weights, inputs)


def _plan_tracks(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Return each text's track and starting time, then the number of tracks and their length."""
    # With more tracks than this, the longest text would be longer than the average track.
    most = sizes.sum() / sizes.max()
    if most < _TRACK_MULTIPLE - 1:  # several tracks would be mostly padding
        return _pack_tracks(sizes, 1)
    best = most / math.ceil(most / _MOST_TRACKS) / _TRACK_MULTIPLE
    choices = sorted({max(math.floor(best), 1), math.ceil(best)}, reverse=True)
    layouts = [_pack_tracks(sizes, n * _TRACK_MULTIPLE) for n in choices]
    return min(layouts, key=lambda layout: layout[2] * layout[3])


def _pack_tracks(sizes: np.ndarray, n_tracks: int) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Return a layout that adds each text, longest first, to the shortest track so far."""
    tracks = np.empty(len(sizes), np.int64)
    times = np.empty_like(tracks)
    ends = [(0, track) for track in range(n_tracks)]
    for text in np.argsort(-sizes, kind="stable").tolist():
        time, track = ends[0]
        tracks[text] = track
        times[text] = time
        heapq.heapreplace(ends, (time + int(sizes[text]), track))
    return tracks, times, n_tracks, max(ends)[0]
