"""The relational graph convolution."""

import torch
from torch import Tensor, nn

from sk_textgraph._nn.sparse import SparseMatrix
from sk_textgraph._nn.tensors import tensor
from sk_textgraph._rgcn_bert.typed_graph import TypedHop


class RelationalLayer(nn.Module):
    """``x_i W + Σ_r mean_{j ∈ N_r(i)} x_j W_r + b`` (Schlichtkrull et al., 2018).

    Each ``W_r`` is a mixture of a few shared bases. The messages are mixed before they are
    multiplied, so no ``W_r`` is formed, and a relation costs nothing where it has no edge.
    """

    def __init__(self, width: int, n_relations: int, n_bases: int) -> None:
        super().__init__()
        self.root = nn.Linear(width, width)
        self.mixtures = nn.Parameter(torch.empty(n_relations, n_bases))
        self.bases = nn.Parameter(torch.empty(n_bases * width, width))

    def start(self) -> None:
        """Begin with no messages: a sum over many relations would drown a word's own vector."""
        self.mixtures.zero_()

    def forward(self, x: Tensor, typed: TypedHop) -> Tensor:
        """Turn the senders' vectors into the receivers'."""
        own = x.index_select(0, tensor(typed.hop.own, x.device))
        # There is a row for each receiver and each relation in which it has neighbours.
        neighbour_means = SparseMatrix(typed.hop.matrix) @ x
        mixtures = self.mixtures.index_select(0, tensor(typed.relations, x.device))
        # Each basis gets its share of the mean. The shares lie side by side, as the bases are
        # stacked, so one product applies every basis and adds up the results.
        messages = (mixtures[:, :, None] * neighbour_means[:, None, :]).flatten(1)
        propagated = x.new_zeros(len(own), len(self.bases))
        propagated = propagated.index_add(0, tensor(typed.receivers, x.device), messages)
        return self.root(own) + propagated @ self.bases
