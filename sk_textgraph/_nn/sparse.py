"""Multiplying tensors by SciPy's sparse matrices."""

from functools import cached_property, partial
from typing import Any

import scipy.sparse as sp
import torch
from torch import Tensor, nn

from sk_textgraph._nn.tensors import tensor

# A large matrix reads each row of x many times, and a few columns at a time stay in the cache.
_MANY_ENTRIES = 2_000_000
_COLUMNS_IN_CACHE = 64


class SparseMatrix:
    """A constant matrix for ``matrix @ x``. It moves to ``x``'s device once, on first use."""

    def __init__(self, matrix: sp.csr_array) -> None:
        self.matrix = matrix
        self.by_device: dict[torch.device, list[Tensor]] = {}

    @cached_property
    def transposed(self) -> "SparseMatrix":
        return SparseMatrix(self.matrix.T.tocsr())

    def tensors(self, device: torch.device) -> list[Tensor]:
        """Return the indices, the row offsets and the values."""
        if device not in self.by_device:
            arrays = self.matrix.indices, self.matrix.indptr, self.matrix.data
            self.by_device[device] = [tensor(array, device) for array in arrays]
        return self.by_device[device]

    def __matmul__(self, x: Tensor) -> Tensor:
        return _Product.apply(self, x)


class _Product(torch.autograd.Function):
    """A weighted embedding bag, which is the fastest sparse product that torch has."""

    @staticmethod
    def forward(ctx: Any, left: SparseMatrix, x: Tensor) -> Tensor:
        ctx.left = left
        indices, indptr, data = left.tensors(x.device)
        bag = partial(nn.functional.embedding_bag, mode="sum", include_last_offset=True)
        is_large = x.device.type == "cpu" and left.matrix.nnz > _MANY_ENTRIES
        n_columns = _COLUMNS_IN_CACHE if is_large else x.shape[1]
        products = [
            bag(indices, columns.contiguous(), indptr, per_sample_weights=data)
            for columns in x.detach().split(n_columns, dim=1)
        ]
        return products[0] if len(products) == 1 else torch.cat(products, dim=1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, ctx.left.transposed @ gradients[0]
