"""How the steps of many walks share one matrix."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sk_textgraph._base.batches import GAP
from sk_textgraph._nn.tensors import tensor
from sk_textgraph._utils.ragged import offsets_of, ranges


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
