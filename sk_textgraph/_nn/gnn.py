"""Sparse products, and graph layers that compute only the nodes that a batch needs."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GATv2Conv, GINConv, SAGEConv

from sk_textgraph._graph.adjacency import Hop
from sk_textgraph._nn.tensors import tensor

# A large product reads each row of x many times, so x is split into blocks that fit the CPU cache.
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
    """A sparse-dense product through ``embedding_bag``, which is torch's fastest way."""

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


class GCNLayer(nn.Module):
    """``Â X W + b`` (Kipf and Welling, 2017), for an adjacency that is already normalised.

    With ``n_in=None`` the input is an embedding of one-hot nodes, which is ``X W`` already.
    """

    def __init__(self, n_in: int | None, n_out: int) -> None:
        super().__init__()
        self.linear = nn.Identity() if n_in is None else nn.Linear(n_in, n_out, bias=False)
        self.bias = nn.Parameter(torch.zeros(n_out))

    def forward(self, x: Tensor, hop: Hop) -> Tensor:
        return self.linear(SparseMatrix(hop.matrix) @ x) + self.bias


class PyGLayer(nn.Module):
    """A GAT, GATv2, GraphSAGE or GIN layer from PyG. It ignores edge weights."""

    def __init__(self, kind: str, n_in: int, n_out: int) -> None:
        super().__init__()
        self.attends = kind in ("gat", "gatv2")
        if self.attends:
            conv = GATConv if kind == "gat" else GATv2Conv
            self.conv = conv(n_in, n_out, add_self_loops=False)
        elif kind == "sage":
            self.conv = SAGEConv(n_in, n_out)
        else:
            mlp = nn.Sequential(nn.Linear(n_in, n_out), nn.ReLU(), nn.Linear(n_out, n_out))
            self.conv = GINConv(mlp, train_eps=True)

    def forward(self, x: Tensor, hop: Hop) -> Tensor:
        edges = hop.matrix.tocoo()
        index = np.stack([edges.col, edges.row])
        if not self.attends:  # these layers add a node's own vector themselves
            index = index[:, edges.col != hop.own[edges.row]]
        receivers = x.index_select(0, tensor(hop.own, x.device))
        return self.conv((x, receivers), tensor(index, x.device))


class GNN(nn.Module):
    """A stack of layers with ReLU between them. ``n_in=None`` marks embedded one-hot nodes."""

    def __init__(self, kind: str | None, n_layers: int, n_in: int | None, width: int) -> None:
        super().__init__()
        sizes = [n_in, *[width] * (n_layers - 1)]
        self.layers = nn.ModuleList(
            GCNLayer(size, width) if kind == "gcn" else PyGLayer(kind, size or width, width)
            for size in sizes
            if kind is not None
        )

    def forward(self, x: Tensor, hops: list[Hop]) -> Tensor:
        for depth, (layer, hop) in enumerate(zip(self.layers, hops, strict=True)):
            x = layer(x.relu() if depth else x, hop)
        return x
