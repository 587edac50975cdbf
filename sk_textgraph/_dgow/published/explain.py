"""Accounting for the published model, whose nodes have vectors and no weights."""

from collections.abc import Iterator

import numpy as np

from sk_textgraph._dgow.published.features import OneHotGraphs, OneHotTexts
from sk_textgraph._explanation.contributions import Contributions, Ranking
from sk_textgraph._nn.attribution import attribute
from sk_textgraph._nn.batches import score_in
from sk_textgraph._nn.walks import DGoWNetwork
from sk_textgraph._text.tokens import Tokens

_BEST_WORDS = 200  # edges are tried only between this many of a class's best words


def split(
    network: DGoWNetwork, texts: OneHotTexts, steps: np.ndarray, classes: np.ndarray, window: int
) -> Contributions:
    """Edges act through the GNN, on the words' vectors, so they have no share of their own."""
    shares = attribute(network, texts, classes)
    return Contributions(
        classes=classes,
        blank=texts.blank,
        steps=steps,
        positions=texts.tokens.positions,
        words=shares.words,
        edges=np.zeros((*shares.words.shape, window - 1)),
        bias=shares.constants,
    )


def rank_words(network: DGoWNetwork, graphs: OneHotGraphs, words: list[str]) -> Iterator[Ranking]:
    """Score each of a class's words as a text of its own."""
    node_words = graphs.node_words
    for label in range(graphs.n_classes):
        terms = node_words[graphs.nodes_of(label), None]
        yield Ranking(terms, _logits(network, graphs, words, terms, label))


def rank_edges(network: DGoWNetwork, graphs: OneHotGraphs, words: list[str]) -> Iterator[Ranking]:
    """Score the edges between a class's best words as texts of two words."""
    for label, (terms, logits) in enumerate(rank_words(network, graphs, words)):
        best = np.argsort(-logits, kind="stable")[:_BEST_WORDS]
        nodes = graphs.nodes_of(label)[best]
        ends = np.transpose(graphs.adjacency[nodes][:, nodes].nonzero())
        pairs = terms[best, 0][ends[ends[:, 0] < ends[:, 1]]]
        yield Ranking(pairs, _logits(network, graphs, words, pairs, label))


def _logits(
    network: DGoWNetwork, graphs: OneHotGraphs, words: list[str], terms: np.ndarray, label: int
) -> np.ndarray:
    tokens = Tokens(words, terms.ravel(), np.arange(len(terms) + 1) * terms.shape[1])
    return score_in(network, OneHotTexts(graphs, tokens), label)
