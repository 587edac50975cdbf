"""FastGAE (Salha et al., 2021): a graph autoencoder that decodes a sample of the nodes."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from sk_textgraph._graph.pmi import gcn_normalize
from sk_textgraph._nn.modes import default_modes
from sk_textgraph._nn.sparse import SparseMatrix
from sk_textgraph._nn.tensors import initialized, tensor
from sk_textgraph._nn.trainer import Batch, Epochs, Training, train


class Encoder(nn.Module):
    """A two-layer GCN on one-hot nodes, over weights that are divided by the largest."""

    def __init__(self, adjacency: sp.csr_array, width: int) -> None:
        super().__init__()
        self.adjacency = SparseMatrix(gcn_normalize(adjacency / adjacency.max()))
        self.table = nn.Parameter(torch.empty(adjacency.shape[0], width))
        self.bias = nn.Parameter(torch.empty(width))
        self.linear = nn.Linear(width, width)

    def forward(self, nodes: np.ndarray) -> Tensor:
        hidden = (self.adjacency @ self.table + self.bias).relu_()
        return self.linear(SparseMatrix(self.adjacency.matrix[nodes]) @ hidden)


class ReconstructionLoss(nn.Module):
    """Cross-entropy on inner products, in which the edges weigh as much as the other pairs."""

    def forward(self, vectors: Tensor, joined: Tensor) -> Tensor:
        shares = torch.where(joined > 0, 1 / joined.sum(), 1 / (1 - joined).sum()) / 2
        return nn.functional.binary_cross_entropy_with_logits(
            vectors @ vectors.T, joined, shares, reduction="sum"
        )


@default_modes()
def encode(
    adjacency: sp.csr_array,
    width: int,
    n_samples: int,
    training: Training,
    rng: np.random.Generator,
) -> np.ndarray:
    """Train for a step an epoch, and return every node's vector."""
    degrees = np.diff(adjacency.indptr)
    size = min(n_samples, int(np.count_nonzero(degrees)))

    def draw() -> Iterator[Batch]:
        nodes = rng.choice(len(degrees), size, replace=False, p=degrees / degrees.sum())
        joined = (adjacency[nodes][:, nodes].toarray() > 0) + np.eye(size)
        yield Batch([(nodes, tensor(joined, training.device))], size)

    encoder = initialized(lambda: Encoder(adjacency, width), int(rng.integers(2**31)))
    train(encoder, ReconstructionLoss(), Epochs(draw, 1), None, training)
    with torch.no_grad():
        return encoder(np.arange(len(degrees))).cpu().numpy()
