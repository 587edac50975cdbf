"""Sparse products, and graph layers that compute only the nodes that a batch needs."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch_geometric.nn import (
    GATConv,
    GATv2Conv,
    GCNConv,
    GINConv,
    GraphConv,
    ResGatedGraphConv,
    SAGEConv,
    TransformerConv,
)

from sk_textgraph._base.networks import Part
from sk_textgraph._graph.adjacency import Hop, gcn_normalize, neighbourhood
from sk_textgraph._nn.parts import Builder, OwnPart, build_part
from sk_textgraph._nn.tensors import tensor

# A large product reads each row of x many times, so x is split into blocks that fit the CPU cache.
_MANY_ENTRIES = 2_000_000
_MANY_READS = 20  # of a row, on average; with fewer, copying the blocks costs more than it saves
_COLUMNS_IN_CACHE = 64

_LOCAL_LAYERS = (GATConv, GATv2Conv, GraphConv, ResGatedGraphConv, SAGEConv, TransformerConv)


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
        is_large = x.is_cpu and left.matrix.nnz > max(_MANY_ENTRIES, _MANY_READS * len(x))
        n_columns = _COLUMNS_IN_CACHE if is_large else x.shape[1]
        products = [
            bag(indices, columns.contiguous(), indptr, per_sample_weights=data)
            for columns in x.detach().split(n_columns, dim=1)
        ]
        return products[0] if len(products) == 1 else torch.cat(products, dim=1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, ctx.left.transposed @ gradients[0]


class GraphHop:
    """What a layer gets as ``hop``: the edges from the rows of its input to those of its output."""

    def __init__(
        self, hop: Hop, adjacency: sp.csr_array, senders: np.ndarray, device: torch.device
    ) -> None:
        self.matrix = hop.matrix
        self.own = hop.own
        self.adjacency = adjacency  # of the whole graph, in which the input's rows are ``senders``
        self.senders = senders
        self.device = device

    def __matmul__(self, x: Tensor) -> Tensor:
        """Return ``Â x``, with the GCN's self-loops and normalisation."""
        return SparseMatrix(self.matrix) @ x

    def receivers(self, x: Tensor) -> Tensor:
        """Return the input's row for each row of the output."""
        return x.index_select(0, tensor(self.own, x.device))

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        edges = self.matrix.tocoo()
        ends = np.stack([edges.col, self.own[edges.row]])
        is_edge = ends[0] != ends[1]
        return ends[:, is_edge], edges.data[is_edge]

    def edge_index(self) -> Tensor:
        """Return each edge's sender and receiver as rows of the input, without the self-loops."""
        return tensor(self._edges[0], self.device)

    def edge_weight(self) -> Tensor:
        """Return the weights from before the normalisation, which left 1 / degree on each loop."""
        ends, weights = self._edges
        loops = self.adjacency.diagonal()[self.senders]
        return tensor(weights / np.sqrt(loops[ends].prod(axis=0)), self.device)


class GCNLayer(nn.Module):
    """``Â X W + b`` (Kipf and Welling, 2017). An embedding of one-hot nodes is ``X W`` already."""

    def __init__(self, n_in: int, n_out: int, is_embedded: bool = False) -> None:
        super().__init__()
        self.linear = nn.Identity() if is_embedded else nn.Linear(n_in, n_out, bias=False)
        self.bias = nn.Parameter(torch.zeros(n_out))

    def forward(self, x: Tensor, hop: GraphHop) -> Tensor:
        return self.linear(hop @ x).add_(self.bias)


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

    def forward(self, x: Tensor, hop: GraphHop) -> Tensor:
        edges = hop.matrix.tocoo()
        index = np.stack([edges.col, edges.row])
        if not self.attends:  # these layers add a node's own vector themselves
            index = index[:, edges.col != hop.own[edges.row]]
        return self.conv((x, hop.receivers(x)), tensor(index, x.device))


GNN_LAYERS: dict[str, Builder] = {
    "gcn": GCNLayer,
    **{kind: partial(PyGLayer, kind) for kind in ("gat", "gatv2", "sage", "gin")},
}


class OwnLayer(OwnPart):
    parameter = "gnn"
    contract = (
        "be called as gnn(n_in, n_out), and give a module whose forward takes x of shape "
        "(n_nodes, n_in) and edge_index, with edge_weight or edge_attr if it wants them, and "
        "returns (n_nodes, n_out)"
    )

    @property
    def is_plain_gcn(self) -> bool:
        """Whether the module computes ``Â X W + b``, for which a sparse product is far quicker."""
        conv = self.module
        if type(conv) is not GCNConv:
            return False
        is_normalised = bool(conv.normalize and conv.add_self_loops)
        return is_normalised and not conv.improved and conv.aggr == "add"

    @property
    def is_local(self) -> bool:
        """Whether a node's output is known to depend only on the edges into it."""
        return "hop" in self.wanted or self.is_plain_gcn or type(self.module) in _LOCAL_LAYERS

    def try_out(self, *widths: int) -> None:
        n_in, self.n_out = widths
        if any(getattr(part, "cached", None) is True for part in self.module.modules()):
            raise self.error(
                "has cached=True, and would ignore all but the first graph that it saw"
            )
        path = gcn_normalize(sp.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(7, 7)).tocsr())
        senders, (hop,) = neighbourhood(path, np.arange(3 if self.is_local else 7), 1)
        x = torch.randn(len(senders), n_in, dtype=torch.float32)
        self(x, GraphHop(hop, path, senders, x.device))

    def forward(self, x: Tensor, hop: GraphHop) -> Tensor:
        conv: Any = self.module
        n_receivers = len(hop.own)
        if self.is_plain_gcn:
            output = self.checked(conv.lin(hop @ x), (n_receivers, self.n_out))
            return output if conv.bias is None else output.add_(conv.bias)
        if "hop" in self.wanted:
            return self.checked(self.call(x, {"hop": lambda: hop}), (n_receivers, self.n_out))
        offered = {"edge_index": hop.edge_index, "edge_weight": hop.edge_weight}
        # One of PyG's layers that was built with no width for edges has no weights to read them.
        if all(getattr(conv, name, 1) for name in ("edge_dim", "in_edge_channels")):
            offered["edge_attr"] = lambda: hop.edge_weight()[:, None]
        return hop.receivers(self.checked(self.call(x, offered), (len(x), self.n_out)))


class GNN(nn.Module):
    """A stack of layers with ReLU between them. ``n_in=None`` marks embedded one-hot nodes."""

    def __init__(
        self, kind: Part | None, n_layers: int, n_in: int | None, width: int, seed: int = 0
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        for depth in range(n_layers if kind is not None else 0):
            widths = (width if depth else n_in or width), width
            offered = {"is_embedded": n_in is None and depth == 0, "edge_dim": 1}
            if isinstance(kind, str):
                self.layers.append(build_part(GNN_LAYERS[kind], widths, offered))
            elif kind is not None:
                self.layers.append(OwnLayer(kind, widths, offered, seed, depth))
        self.relu = nn.ReLU(inplace=kind == "gcn")  # another layer may need its output again

    @property
    def is_local(self) -> bool:
        """Whether a neighbourhood is enough. A user's layer may read degrees, or go many hops."""
        return all(layer.is_local for layer in self.layers if isinstance(layer, OwnLayer))

    def forward(
        self, features: Callable[[np.ndarray], Tensor], adjacency: sp.csr_array, nodes: np.ndarray
    ) -> Tensor:
        """Return the vectors of ``nodes``. ``features`` gives the input rows of any nodes."""
        receivers = nodes if self.is_local else np.arange(adjacency.shape[0])
        senders, hops = neighbourhood(adjacency, receivers, len(self.layers))
        x = features(senders)
        for depth, (layer, hop) in enumerate(zip(self.layers, hops, strict=True)):
            x = layer(self.relu(x) if depth else x, GraphHop(hop, adjacency, senders, x.device))
            senders = senders[hop.own]
        return x if self.is_local else x.index_select(0, tensor(nodes, x.device))
