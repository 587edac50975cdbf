"""HyperGAT's hypergraph of each text, and its network (Ding et al., 2020)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import regex
import torch
from sklearn.decomposition import LatentDirichletAllocation
from torch import Tensor, nn
from torch_geometric.nn import global_mean_pool
from torch_geometric.utils import scatter, softmax

from sk_textgraph._text.reading import tokenize_texts
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokenizer import normalize
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils.ragged import offsets_of, ranges
from sk_textgraph._utils.sparse import count_entries
from sk_textgraph.baselines._module import BaselineArchitecture, TextNodes, WordNetwork

_SENTENCE_END = regex.compile(r"(?<=\p{Sentence_Terminal})\s+(?=\S)|(?<=。)")
_TOP_WORDS = 10  # of a topic


@dataclass(frozen=True, eq=False)
class Sentences(Tokens):
    opens: np.ndarray  # (n_tokens,) whether each token is the first of a hyperedge

    @classmethod
    def split(cls, texts: TokenizedTexts, vocabulary: Vocabulary, longest: int) -> "Sentences":
        """Cut a sentence into runs of ``longest`` words: a text may have no sentence marks."""
        version = texts.settings.tokenizer_version
        by_text = [_SENTENCE_END.split(normalize(text, False, version)) for text in texts.texts]
        flat = [sentence for sentences in by_text for sentence in sentences]
        tokens = vocabulary.encode(tokenize_texts(flat, texts.settings).tokens)
        offsets = tokens.offsets[offsets_of([len(sentences) for sentences in by_text])]
        return cls(tokens.words, tokens.ids, offsets, tokens.positions % longest == 0)

    def take(self, rows: np.ndarray) -> "Sentences":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        tokens = ranges(self.offsets[rows], lengths)
        return Sentences(self.words, self.ids[tokens], offsets_of(lengths), self.opens[tokens])


def incidence(sentences: Sentences, nodes: TextNodes, topics: np.ndarray | None) -> np.ndarray:
    """Return a column for each node in each hyperedge: the hyperedge, and then the node."""
    edges = np.cumsum(sentences.opens) - 1
    members = nodes.of_tokens
    if topics is not None:
        of_topics, topic, _ = np.nonzero(nodes.words[:, None, None] == topics)
        edges = np.append(edges, len(edges) + nodes.texts[of_topics] * len(topics) + topic)
        members = np.append(members, of_topics)
    n_nodes = max(len(nodes.words), 1)
    edges, members = np.divmod(np.unique(edges * n_nodes + members), n_nodes)
    return np.stack([np.unique(edges, return_inverse=True)[1], members])


def find_topics(tokens: Tokens, n_topics: int, seed: int) -> np.ndarray:
    """Return the likeliest words of each topic that latent Dirichlet allocation finds."""
    counts = count_entries(tokens.rows, tokens.ids, (len(tokens), len(tokens.words)))
    topics = LatentDirichletAllocation(n_topics, random_state=seed).fit(counts).components_
    return np.argsort(-topics, axis=1, kind="stable")[:, :_TOP_WORDS]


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
        h = dropped(_attend(self.value(x), nodes, node_scores[nodes], edges))

        own_scores = x @ (self.to_edges[0] @ self.node_key.weight)
        edge_scores = h @ (self.to_edges[1] @ self.edge_key.weight)
        return _attend(h, edges, own_scores[nodes] + edge_scores[edges], nodes)


def _attend(x: Tensor, senders: Tensor, scores: Tensor, receivers: Tensor) -> Tensor:
    shares = softmax(nn.functional.leaky_relu(scores, _SLOPE), receivers)
    return scatter(shares[:, None] * x.index_select(0, senders), receivers)


class HyperGATNetwork(WordNetwork):
    pretrained_std = WordNetwork.first_bound / 3**0.5  # as learned ones; at 1 it barely learns

    def __init__(self, architecture: BaselineArchitecture, *dropout: Any) -> None:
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

    def encode(self, texts: TokenizedTexts, vocabulary: Vocabulary) -> Sentences:
        return Sentences.split(texts, vocabulary, self.architecture.window)

    def forward(self, sentences: Sentences) -> Tensor:
        nodes = TextNodes.of(sentences)
        members = self.tensor(incidence(sentences, nodes, self.architecture.topics))
        x = self.vectors(nodes.words)
        for depth, layer in enumerate(self.layers):
            x = layer(self.drop_out(nn.functional.elu(x)) if depth else x, members, self.drop_out)
        pooled = global_mean_pool(x, self.tensor(nodes.texts), len(sentences))
        return self.classify(self.norm(pooled))
