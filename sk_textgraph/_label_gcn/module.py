"""The Label GCN's network and its batches."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._label_gcn.features import LabelGraph
from sk_textgraph._nn.losses import Targets
from sk_textgraph._nn.sparse import SparseMatrix
from sk_textgraph._nn.tensors import dropout, tensor
from sk_textgraph._nn.trainer import Batch, Epochs


class LabelGCN(nn.Module):
    """``Â dropout(ReLU(Â X W₀)) W₁`` over the whole graph, at any depth."""

    def __init__(
        self, graph: LabelGraph, widths: list[int], rate: float, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.rate, self.rng = rate, rng
        self.adjacency = SparseMatrix(graph.adjacency)
        self.first = self.adjacency if graph.first is graph.adjacency else SparseMatrix(graph.first)
        shapes = pairwise([graph.first.shape[1], *widths])
        self.weights = nn.ParameterList(torch.empty(shape) for shape in shapes)
        self.kept: tuple[Tensor, Tensor] | None = None

    def embeddings(self) -> list[Tensor]:
        """Return every node's vector after each layer. The last are the logits."""
        layers = [self._first_layer()]
        for matrix in list(self.weights)[1:]:
            layers[-1] = layers[-1].relu()
            h = dropout(layers[-1], self.rate, self.rng) if self.training else layers[-1]
            layers.append(self.adjacency @ (h @ matrix))
        return layers

    @torch.no_grad()
    def as_arrays(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return ``embeddings`` and the weights."""
        layers = [layer.detach().cpu().numpy() for layer in self.embeddings()]
        return layers, [weight.cpu().numpy() for weight in self.weights]

    def _first_layer(self) -> Tensor:
        """The costliest product. No dropout precedes it, so a validation's serves the next step."""
        table, kept, self.kept = self.weights[0], self.kept, None
        if self.training and kept is not None and torch.equal(kept[0], table):
            return kept[1]
        with torch.enable_grad():
            product = self.first @ table
        if not self.training:
            self.kept = table.detach().clone(), product
        return product

    def forward(self, nodes: Tensor) -> Tensor:
        return self.embeddings()[-1].index_select(0, nodes)


def training_epochs(
    graph: LabelGraph,
    y: np.ndarray,
    weights: np.ndarray,
    *,
    label_loss_weight: float,
    batch_size: int | None,
    rng: np.random.Generator,
    device: torch.device,
) -> Epochs:
    """Every step's loss has the label nodes, and is divided by the number of texts."""
    n_steps, labels = math.ceil(len(y) / (batch_size or len(y))), np.arange(graph.n_labels)
    usual = np.bincount(y, weights) / np.bincount(y)  # a label weighs as its class's texts do
    label_shares = label_loss_weight * usual[labels] / len(y)

    def draw() -> Iterator[Batch]:
        for rows in np.array_split(rng.permutation(len(y)), n_steps):
            nodes = np.append(graph.first_text + rows, graph.n_words + labels)
            classes = np.append(y[rows], labels)[:, None]
            shares = np.append(weights[rows] / len(rows), label_shares)
            targets = Targets(tensor(classes, device), tensor(shares, device))
            yield Batch([(tensor(nodes, device), targets)], len(rows))

    return Epochs(draw, n_steps)
