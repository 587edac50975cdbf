"""The words and edges that count most towards each class. Importing this imports torch."""

from collections.abc import Iterator

import numpy as np

from sk_textgraph._dgow.default.model import EvidenceSource
from sk_textgraph._dgow.model import DGoWModel
from sk_textgraph._dgow.published.features import OneHotWalks
from sk_textgraph._dgow.published.model import OneHotSource
from sk_textgraph._linear.explain import word_weights
from sk_textgraph._nn.batches import score_in
from sk_textgraph._text.tokens import Tokens

_SEEDS = 200  # one-hot edges are tried only between this many of a class's best words

Ranking = tuple[np.ndarray, np.ndarray]  # the words of some walks, a row each, and their weights


def strongest(model: DGoWModel, length: int, n: int) -> list[list[tuple[list[str], float]]]:
    """Return each class's ``n`` best walks of one word or of two, with their weights."""
    source, words = model.source, model.vocabulary.words
    rankings = (
        _by_evidence(model, source, length)
        if isinstance(source, EvidenceSource)
        else _by_walking(model, source, length)
    )
    return [
        [([words[i] for i in walks[at]], float(weights[at])) for at in _best(weights, n)]
        for walks, weights in rankings
    ]


def _by_evidence(model: DGoWModel, source: EvidenceSource, length: int) -> Iterator[Ranking]:
    if length == 1:
        weights = word_weights(source.graphs, source.space, model.vocabulary)
        walks = np.arange(len(model.vocabulary))[:, None]
    else:
        walks = source.space.edge_ends()
        inside = np.flatnonzero(walks[:, 0] < len(model.vocabulary))  # not from a text's start
        weights, walks = source.graphs.linear.edges.weights[inside], walks[inside]
    by_class = weights.T.tocsr()
    for entries in map(slice, by_class.indptr, by_class.indptr[1:]):
        ids, values = by_class.indices[entries], by_class.data[entries]
        yield walks[ids[values > 0]], values[values > 0]


def _by_walking(model: DGoWModel, source: OneHotSource, length: int) -> Iterator[Ranking]:
    """One-hot nodes have no weights, so each is scored as a text of its own."""
    graphs = source.graphs
    for label in range(graphs.n_classes):
        nodes = np.flatnonzero(graphs.keys // graphs.n_words == label)
        walks = (graphs.keys[nodes] % graphs.n_words)[:, None]
        logits = _logits(model, source, walks, label)
        if length == 2:
            seeds = _best(logits, _SEEDS)
            ends = np.transpose(graphs.adjacency[nodes[seeds]][:, nodes[seeds]].nonzero())
            walks = walks[seeds, 0][ends[ends[:, 0] < ends[:, 1]]]
            logits = _logits(model, source, walks, label)
        yield walks, logits


def _logits(model: DGoWModel, source: OneHotSource, walks: np.ndarray, label: int) -> np.ndarray:
    tokens = Tokens(
        model.vocabulary.words, walks.ravel(), np.arange(len(walks) + 1) * walks.shape[1]
    )
    return score_in(model.network("cpu"), OneHotWalks(source.graphs, tokens), label)


def _best(weights: np.ndarray, n: int) -> np.ndarray:
    return np.argsort(-weights, kind="stable")[:n]
