"""FastGAE (Salha et al., 2021): a graph autoencoder that decodes a sample of the nodes."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from sk_textgraph._graph.adjacency import gcn_normalize
from sk_textgraph._nn.devices import default_modes
from sk_textgraph._nn.gnn import SparseMatrix
from sk_textgraph._nn.tensors import initialize_module, tensor
from sk_textgraph._nn.trainer import Batch, Epochs, Training, train


class Encoder(nn.Module):
    """A two-layer GCN on one-hot nodes, over weights that are divided by the largest."""

    def __init__(self, adjacency: sp.csr_array, width: int) -> None:
        super().__init__()
        self.adjacency = SparseMatrix(gcn_normalize(adjacency / adjacency.max()))
        # A linear layer on one-hot nodes is a table with a row for each node.
        self.table = nn.Parameter(torch.empty(adjacency.shape[0], width))
        self.bias = nn.Parameter(torch.empty(width))
        self.linear = nn.Linear(width, width)

    def forward(self, nodes: np.ndarray) -> Tensor:
        hidden = (self.adjacency @ self.table + self.bias).relu_()
        # The second layer is needed only for the sampled nodes.
        return self.linear(SparseMatrix(self.adjacency.matrix[nodes]) @ hidden)


class ReconstructionLoss(nn.Module):
    """Binary cross-entropy on inner products, with edges and non-edges weighted equally."""

    def forward(self, vectors: Tensor, is_edge: Tensor) -> Tensor:
        # Edges are rare, so with equal weights the best guess would be that there are none.
        n_edges = is_edge.sum()
        n_others = (1 - is_edge).sum()
        weights = torch.where(is_edge > 0, 1 / n_edges, 1 / n_others) / 2
        logits = vectors @ vectors.T
        return nn.functional.binary_cross_entropy_with_logits(
            logits, is_edge, weights, reduction="sum"
        )


@default_modes()
def encode(
    adjacency: sp.csr_array,
    width: int,
    n_samples: int,
    training: Training,
    rng: np.random.Generator,
) -> np.ndarray:
    """Train with one step in each epoch, and return every node's vector."""
    degrees = np.diff(adjacency.indptr)
    size = min(n_samples, int(np.count_nonzero(degrees)))

    def draw() -> Iterator[Batch]:
        # Drawing by degree makes it likelier that the sample has edges to reconstruct.
        nodes = rng.choice(len(degrees), size, replace=False, p=degrees / degrees.sum())
        # Each node counts as joined to itself, as in the GCN's own adjacency.
        is_edge = (adjacency[nodes][:, nodes].toarray() > 0) + np.eye(size)
        yield Batch([(nodes, tensor(is_edge, training.device))], size)

    encoder = initialize_module(lambda: Encoder(adjacency, width), int(rng.integers(2**31)))
    train(encoder, ReconstructionLoss(), Epochs(draw, 1), None, training)
    with torch.no_grad():
        return encoder(np.arange(len(degrees))).cpu().numpy()
