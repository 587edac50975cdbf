"""HyperGAT's network (Ding et al., 2020)."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import global_mean_pool
from torch_geometric.utils import scatter, softmax

from sk_textgraph._base.task import Task
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph.baselines._hypergat.features import Sentences, find_topics, incidence
from sk_textgraph.baselines._module import Architecture, WordNetwork
from sk_textgraph.baselines._nodes import TextNodes

_SLOPE = 0.2


class DualAttention(nn.Module):
    """Each hyperedge attends to its nodes, and then each node to its hyperedges."""

    def __init__(self, n_in: int, n_out: int, transforms: bool) -> None:
        super().__init__()
        self.value = nn.Linear(n_in, n_out, bias=False) if transforms else nn.Identity()
        self.node_key = nn.Linear(n_in, n_out, bias=False)
        self.edge_key = nn.Linear(n_out, n_out, bias=False)
        self.context = nn.Parameter(torch.empty(1, n_out))
        # Each has a row for each half of the pair that it scores.
        self.to_nodes = nn.Parameter(torch.empty(2, n_out))
        self.to_edges = nn.Parameter(torch.empty(2, n_out))

    def forward(self, x: Tensor, incidence: Tensor, dropped: Callable[[Tensor], Tensor]) -> Tensor:
        edges, nodes = incidence
        # A key is only ever multiplied by a vector, so the vector goes through its layer instead.
        node_scores = self.context @ self.to_nodes[0] + x @ (
            self.to_nodes[1] @ self.node_key.weight
        )
        h = dropped(_attended(self.value(x), nodes, node_scores[nodes], edges))

        own_scores = x @ (self.to_edges[0] @ self.node_key.weight)
        edge_scores = h @ (self.to_edges[1] @ self.edge_key.weight)
        return _attended(h, edges, own_scores[nodes] + edge_scores[edges], nodes)


def _attended(x: Tensor, senders: Tensor, scores: Tensor, receivers: Tensor) -> Tensor:
    shares = softmax(nn.functional.leaky_relu(scores, _SLOPE), receivers)
    return scatter(shares[:, None] * x.index_select(0, senders), receivers)


class HyperGATNetwork(WordNetwork):
    pretrained_std = WordNetwork.first_bound / 3**0.5  # as learned ones; at 1 it barely learns

    def __init__(self, architecture: Architecture, *dropout: Any) -> None:
        super().__init__(architecture, *dropout)
        sizes = [*[architecture.embedding_size] * architecture.n_layers, architecture.hidden_size]
        self.layers = nn.ModuleList(
            DualAttention(n_in, n_out, transforms=depth == architecture.n_layers)
            for depth, (n_in, n_out) in enumerate(pairwise(sizes), start=1)
        )
        self.norm = nn.LayerNorm(architecture.hidden_size, eps=1e-6)
        self.classify = nn.Linear(architecture.hidden_size, architecture.n_classes)

    def start(self) -> None:
        self.norm.weight.fill_(1)

    @classmethod
    def learn(cls, task: Task, params: dict[str, Any]) -> dict[str, Any]:
        if params["n_topics"] is None:
            return {}
        tokens = task.vocabulary.encode(task.train.tokens)
        return {"topics": find_topics(tokens, params["n_topics"], task.seed())}

    def encode(self, texts: TokenizedTexts, vocabulary: Vocabulary) -> Sentences:
        return Sentences.split(texts, vocabulary, self.architecture.window)

    def forward(self, sentences: Sentences) -> Tensor:
        nodes = TextNodes.of(sentences)
        members = self.tensor(incidence(sentences, nodes, self.architecture.topics))
        x = self.vectors(nodes.words)
        for depth, layer in enumerate(self.layers):
            x = layer(self.dropped(nn.functional.elu(x)) if depth else x, members, self.dropped)
        pooled = global_mean_pool(x, self.tensor(nodes.texts), len(sentences))
        return self.classify(self.norm(pooled))
