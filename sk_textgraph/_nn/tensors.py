"""Tensors from NumPy arrays and from ragged walks, and modules built from a seed."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch_geometric.data import Data

from sk_textgraph._base.networks import GAP, check_weights
from sk_textgraph._utils.ragged import offsets_of, ranges

M = TypeVar("M", bound=nn.Module)


def tensor(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Return the array as a tensor on ``device``: float32 for floats, and otherwise int64."""
    dtype = np.float32 if array.dtype.kind == "f" else np.int64
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device)


class Steps:
    """The layout of a batch of walks: one row per step, and ``GAP`` blank rows after each walk.

    Memory grows with the number of tokens, and not with the longest text. The blank rows keep a
    convolution from reading across walks, and ensure that even an empty walk has a row.
    """

    def __init__(self, lengths: np.ndarray, device: torch.device) -> None:
        self.lengths = lengths
        self.device = device
        offsets = offsets_of(lengths + GAP)
        self.starts = offsets[:-1]
        self.n_rows = int(offsets[-1])

    @cached_property
    def real(self) -> np.ndarray:
        """The indices of the rows that hold steps."""
        return ranges(self.starts, self.lengths)

    @cached_property
    def mask(self) -> Tensor:
        """A column that is one on steps and zero on blank rows."""
        mask = np.zeros((self.n_rows, 1), np.float32)
        mask[self.real] = 1
        return tensor(mask, self.device)

    @cached_property
    def walk(self) -> Tensor:
        """The walk that each row belongs to."""
        return tensor(np.repeat(np.arange(len(self.lengths)), self.lengths + GAP), self.device)

    @cached_property
    def sizes(self) -> Tensor:
        """The walks' lengths as a column, raised to at least one for use as a divisor."""
        return tensor(np.maximum(self.lengths, 1.0)[:, None], self.device)

    def spread(self, values: np.ndarray) -> Tensor:
        """Return per-step values in this layout, with zeros on the blank rows."""
        rows = np.zeros((self.n_rows, *values.shape[1:]), values.dtype)
        rows[self.real] = values
        return tensor(rows, self.device)

    def sum(self, x: Tensor) -> Tensor:
        """Add up the steps of each walk."""
        return x.new_zeros(len(self.lengths), x.shape[1]).index_add(0, self.walk, x * self.mask)


def dropout(x: torch.Tensor, rate: float, rng: np.random.Generator) -> torch.Tensor:
    """Return ``x`` after dropout, with a mask from ``rng``. The rate is rounded to 256ths."""
    n_dropped = min(round(256 * rate), 255)
    if not n_dropped:
        return x
    # One random byte decides each value, and every generator gives at least four bytes a draw.
    bits = rng.bit_generator.random_raw(math.ceil(x.numel() / 4)).astype(np.uint32)
    draws = torch.from_numpy(bits.view(np.uint8)[: x.numel()]).to(x.device).view(x.shape)
    scale = 256 / (256 - n_dropped)
    return x * (draws >= n_dropped).to(x.dtype).mul_(scale)


def initialize_module(
    build: Callable[[], M],
    seed: int,
    gpu_bytes: int | None = None,
    redraw: Callable[[M, torch.Generator], None] | None = None,
) -> M:
    """Return a new module with seeded weights: Glorot for matrices, and zero for vectors.

    ``redraw`` may then overwrite them, and last each submodule's ``start`` method is called, if it
    has one. A user's parts have their weights already, and are left alone. Raise MemoryError if
    training would exceed ``gpu_bytes``, or else main memory.
    """
    module = _without_storage(build)
    check_weights(sum(weight.numel() for weight in module.parameters()), gpu_bytes)

    unset = [name for name, weight in module.named_parameters() if weight.is_meta]
    ours = [part for part in module.modules() if any(each.is_meta for each in part.parameters())]
    _allocate(module)
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for weight in map(module.get_parameter, unset):
            if weight.ndim > 1:
                nn.init.xavier_uniform_(weight, generator=generator)
            else:
                weight.zero_()
        if redraw is not None:
            redraw(module, generator)
        for part in ours:
            if callable(start := getattr(part, "start", None)):
                start()
    return module


def draw_as_torch(module: nn.Module, generator: torch.Generator) -> None:
    """Initialise the linear layers and the LSTMs from torch's default distributions."""
    for part in module.modules():
        if isinstance(part, nn.Linear | nn.LSTM):
            bound = (part.hidden_size if isinstance(part, nn.LSTM) else part.in_features) ** -0.5
            for weight in part.parameters():
                weight.uniform_(-bound, bound, generator=generator)


def restore_module(build: Callable[[], M], weights: dict[str, np.ndarray]) -> M:
    """Build a module with the weights that ``weights_of`` returned."""
    cpu = torch.device("cpu")
    module = _without_storage(build)
    _allocate(module)
    module.load_state_dict({name: tensor(array, cpu) for name, array in weights.items()})
    return module.eval()


def set_buffer(module: nn.Module, name: str, values: ArrayLike) -> None:
    module.get_buffer(name).copy_(torch.from_numpy(np.asarray(values)))


def weights_of(module: nn.Module) -> dict[str, np.ndarray]:
    return {
        name: value.detach().cpu().numpy().copy() for name, value in module.state_dict().items()
    }


def _without_storage(build: Callable[[], M]) -> M:
    """Build a module on the meta device, which takes no memory and draws no random numbers."""
    with torch.device("meta"):
        return build().float()


def _allocate(module: nn.Module) -> None:
    """Give storage on the CPU to the tensors that lack it."""
    for part in module.modules():
        if any(each.is_meta for each in (*part.parameters(False), *part.buffers(False))):
            part.to_empty(device="cpu", recurse=False)


def to_data(adjacency: sp.csr_array, words: list[str], **node_arrays: np.ndarray) -> Data:
    edges = adjacency.tocoo()
    cpu = torch.device("cpu")
    return Data(
        edge_index=tensor(np.stack([edges.row, edges.col]), cpu),
        edge_weight=tensor(edges.data.astype(np.float32), cpu),
        num_nodes=len(words),
        words=words,
        **{name: tensor(array, cpu) for name, array in node_arrays.items()},
    )
