"""Graph layers that compute only the nodes a batch needs."""

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GATv2Conv, GINConv, SAGEConv

from sk_textgraph._graph.neighbourhood import Hop
from sk_textgraph._nn.sparse import SparseMatrix
from sk_textgraph._nn.tensors import tensor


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
    """One of PyG's layers. They see which edges exist, and not their weights."""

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
