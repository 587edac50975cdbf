"""RGCN-BERT: each word's node vector joined to its encoder vector, under a classifier."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch_geometric.utils import softmax

from sk_textgraph._nn.sparse import SparseMatrix
from sk_textgraph._nn.tensors import dropout, tensor
from sk_textgraph._rgcn_bert.encoder import Encoder
from sk_textgraph._rgcn_bert.features import GraphReading, MixedReading
from sk_textgraph._rgcn_bert.relational import RelationalLayer
from sk_textgraph._utils.ragged import offsets_of, ranges

_REACHES = np.array([4.0, 16.0, 64.0])  # in words; attention learns how much an opening counts
_HEAD_SHARE, _LINEAR_SHARE = 0.5, 0.7  # under one each, since they repeat each other
_TEXT_SCALE, _NODE_SCALE = 0.25, 4.0  # they let one learning rate suit every part


@dataclass(frozen=True)
class Architecture:
    """All that is needed to build the head again."""

    n_classes: int
    encoder_size: int
    n_node_features: int  # zero without a graph
    hidden_size: int
    n_layers: int
    n_bases: int
    trust: float  # the linear walk scores' first scale as logits


class Nodes(nn.Module):
    """A projection of each word's features, then the relational layers."""

    def __init__(self, plan: Architecture) -> None:
        super().__init__()
        self.project = nn.Parameter(torch.empty(plan.n_node_features, plan.hidden_size))
        self.layers = nn.ModuleList(
            RelationalLayer(plan.hidden_size, plan.n_classes, plan.n_bases)
            for _ in range(plan.n_layers)
        )

    def forward(self, graph: GraphReading) -> Tensor:
        """Return each token's node vector. An unknown word's is zero."""
        x = _NODE_SCALE * (SparseMatrix(graph.features) @ self.project)
        for depth, (layer, hop) in enumerate(zip(self.layers, graph.hops, strict=True)):
            x = layer(x.relu() if depth else x, hop)
        x = nn.functional.pad(x, (0, 0, 1, 0))
        return x.index_select(0, tensor(graph.step_nodes + 1, x.device))


class Head(nn.Module):
    """Classifies the mean of the pieces together with an attentive mean of the joined words."""

    def __init__(self, plan: Architecture, rate: float = 0, rng: np.random.Generator | None = None):
        super().__init__()
        self.plan, self.rate, self.rng = plan, rate, rng
        self.nodes = Nodes(plan) if plan.n_node_features else None
        # A layer over a concatenation is a sum of layers over its parts. The nodes' is their last.
        self.pieces = nn.Linear(plan.encoder_size, plan.hidden_size, bias=False)
        self.word_bias = nn.Parameter(torch.zeros(plan.hidden_size))
        self.attend = nn.Linear(plan.hidden_size + len(_REACHES), 1, bias=False)
        self.classify = nn.Linear(plan.encoder_size + plan.hidden_size, plan.n_classes)
        self.log_gain = nn.Parameter(torch.zeros(()))

    def start(self) -> None:
        self.classify.weight.zero_()

    def forward(self, vectors: Tensor, reading: MixedReading) -> Tensor:
        text = SparseMatrix(_means(reading.n_pieces)) @ vectors
        text = nn.functional.layer_norm(text, text.shape[1:]) * _TEXT_SCALE
        joined = torch.cat([text, self._pool_words(vectors, reading)], dim=1)
        if self.training and self.rng:
            joined = dropout(joined, self.rate, self.rng)
        logits = self.classify(joined)
        if reading.graph is None or reading.graph.linear is None:
            return logits
        linear = tensor(reading.graph.linear, vectors.device)
        both = _HEAD_SHARE * logits + _LINEAR_SHARE * self.plan.trust * self.log_gain.exp() * linear
        if not (self.training and self.rng):
            return both
        # Or the head would learn nothing from texts that the linear score already gets right.
        alone = self.rng.random((len(logits), 1)) < 0.5
        return torch.where(tensor(alone, vectors.device) > 0, logits, both)

    def _pool_words(self, vectors: Tensor, reading: MixedReading) -> Tensor:
        lengths, device = reading.n_tokens, vectors.device
        words = SparseMatrix(reading.alignment) @ self.pieces(vectors) + self.word_bias
        if self.nodes and reading.graph:
            words = words + self.nodes(reading.graph)
        words = words.relu()
        nearness = 4 * _REACHES / (_REACHES + ranges(0 * lengths, lengths)[:, None])
        texts = tensor(np.repeat(np.arange(len(lengths)), lengths), device)
        interest = self.attend(torch.cat([words, tensor(nearness, device)], dim=1))
        shares = softmax(interest, texts, num_nodes=len(lengths))
        return words.new_zeros(len(lengths), words.shape[1]).index_add(0, texts, shares * words)


class RGCNBertNetwork(nn.Module):
    def __init__(self, encoder: Encoder, head: Head) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head
        self.n_classes, self.width = head.plan.n_classes, encoder.width

    def forward(self, reading: MixedReading) -> Tensor:
        if reading.vectors is None:
            vectors = self.encoder(reading.ids, reading.n_pieces, mixed=self.training)
        else:
            vectors = torch.from_numpy(reading.vectors).to(self.head.log_gain)
        return self.head(vectors, reading)


def _means(lengths: np.ndarray) -> sp.csr_array:
    """The matrix that averages runs of these lengths."""
    shares = np.repeat(1 / np.maximum(lengths, 1), lengths)
    parts = shares, np.arange(len(shares)), offsets_of(lengths)
    return sp.csr_array(parts, (len(lengths), len(shares)))
