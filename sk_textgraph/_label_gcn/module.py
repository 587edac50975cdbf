"""The Label GCN's network and its batches."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._label_gcn.features import LabelGraph
from sk_textgraph._nn.batches import Targets
from sk_textgraph._nn.gnn import SparseMatrix
from sk_textgraph._nn.tensors import dropout, tensor
from sk_textgraph._nn.trainer import Batch, Epochs


class _FirstLayer(NamedTuple):
    table: Tensor  # the weights that the product was computed from
    product: Tensor


class LabelGCN(nn.Module):
    """``Â dropout(ReLU(Â X W₀)) W₁`` over the whole graph, at any depth."""

    def __init__(
        self, graph: LabelGraph, widths: list[int], dropout_rate: float, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.dropout_rate = dropout_rate
        self.rng = rng
        self.adjacency = SparseMatrix(graph.adjacency)
        if graph.propagated_features is graph.adjacency:
            self.propagated_features = self.adjacency
        else:
            self.propagated_features = SparseMatrix(graph.propagated_features)
        n_features = graph.propagated_features.shape[1]
        shapes = pairwise([n_features, *widths])
        self.weights = nn.ParameterList(torch.empty(shape) for shape in shapes)
        self.cached: _FirstLayer | None = None

    def embeddings(self) -> list[Tensor]:
        """Return every node's vector after each layer. The last are the logits."""
        layers = []
        vectors = self._first_layer()
        for matrix in list(self.weights)[1:]:
            hidden = vectors.relu()
            layers.append(hidden)
            if self.training:
                hidden = dropout(hidden, self.dropout_rate, self.rng)
            vectors = self.adjacency @ (hidden @ matrix)
        return [*layers, vectors]

    @torch.no_grad()
    def as_arrays(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return ``embeddings`` and the weights."""
        layers = [layer.detach().cpu().numpy() for layer in self.embeddings()]
        weights = [weight.cpu().numpy() for weight in self.weights]
        return layers, weights

    def _first_layer(self) -> Tensor:
        """Return ``Â X W₀``, which is the costliest product.

        No dropout precedes it, so the next training step can reuse what validation computed.
        """
        table = self.weights[0]
        cached = self.cached
        self.cached = None  # a product can be backpropagated through only once
        if self.training and cached is not None and torch.equal(cached.table, table):
            return cached.product
        # Validation turns gradients off, but the step that reuses the product needs them.
        with torch.enable_grad():
            product = self.propagated_features @ table
        if not self.training:
            self.cached = _FirstLayer(table.detach().clone(), product)
        return product

    def forward(self, nodes: Tensor) -> Tensor:
        logits = self.embeddings()[-1]
        return logits.index_select(0, nodes)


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
    """Return batches of texts. Each also holds every label node, whose target is its own class."""
    n_texts = len(y)
    n_steps = math.ceil(n_texts / (batch_size or n_texts))
    labels = np.arange(graph.n_labels)
    # In the loss, a label node counts as label_loss_weight average texts of its class.
    mean_weights = np.bincount(y, weights) / np.bincount(y)
    label_shares = label_loss_weight * mean_weights[labels] / n_texts

    def draw() -> Iterator[Batch]:
        for rows in np.array_split(rng.permutation(n_texts), n_steps):
            nodes = np.append(graph.first_text + rows, graph.n_words + labels)
            classes = np.append(y[rows], labels)[:, None]
            shares = np.append(weights[rows] / len(rows), label_shares)
            targets = Targets(tensor(classes, device), tensor(shares, device))
            yield Batch([(tensor(nodes, device), targets)], len(rows))

    return Epochs(draw, n_steps)
