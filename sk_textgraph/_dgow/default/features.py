"""Texts as the network reads them: walks in their few best class graphs."""

from dataclasses import dataclass

import numpy as np

from sk_textgraph._dgow.network.inputs import NetworkInput
from sk_textgraph._graph.neighbourhood import Hop, neighbourhood
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.graphs import N_NODE_FEATURES, EvidenceGraphs
from sk_textgraph._utils.lookup import entries, pick
from sk_textgraph._utils.ragged import ranges

N_VALUES = 7
EDGE_VALUES = [1, 5]  # those that describe the edges into a step
N_STEP_FEATURES = N_VALUES + 18


@dataclass(frozen=True, eq=False)
class EvidenceReading(NetworkInput):
    """``steps`` begins with the values that the gated aggregator weighs."""

    steps: np.ndarray  # (n_features, n_walks, n_tokens)
    words: np.ndarray  # (n_tokens,) each word's rank by frequency, or -1
    linear: np.ndarray  # (n_texts, n_classes)


def is_fixed_gcn(gnn: str | None, n_layers: int) -> bool:
    """Whether the GNN's propagation is a constant, which the steps then carry as features."""
    return gnn == "gcn" and n_layers == 1


def n_step_features(gnn: str | None, n_layers: int) -> int:
    return N_STEP_FEATURES + N_NODE_FEATURES * is_fixed_gcn(gnn, n_layers)


class EvidenceWalks:
    """Texts with their linear scores. The steps are described only when a batch needs them."""

    separable = False

    def __init__(
        self,
        graphs: EvidenceGraphs,
        texts: Features,
        n_candidates: int,
        gnn: str | None,
        n_layers: int,
    ) -> None:
        self.graphs, self.texts = graphs, texts
        self.fixed_gcn = is_fixed_gcn(gnn, n_layers)
        self.n_hops = 0 if gnn is None or self.fixed_gcn else n_layers
        self.scales, self.spelled = graphs.linear.scales(texts), graphs.linear.spelled(texts)
        self.linear = graphs.linear.score(texts, self.scales, self.spelled)
        self.lengths = texts.tokens.lengths
        self.blank: np.ndarray = self.scales.max(axis=1) == 0
        self.n_walks = min(n_candidates, len(graphs.class_sizes))

    def read(self, rows: np.ndarray, wanted: np.ndarray | None = None) -> EvidenceReading:
        """Walk the candidates, whatever is wanted: choosing them must not depend on a label."""
        linear, lengths, tokens = self.linear[rows], self.lengths[rows], self.texts.tokens
        candidates = np.argsort(-linear, axis=1, kind="stable")[:, : self.n_walks]
        at, text = ranges(tokens.offsets[rows], lengths), np.repeat(rows, lengths)
        classes = np.repeat(candidates.T.astype(np.int32), lengths, axis=1)
        words = self.texts.word_ids[tokens.ids[at]]
        nodes = self.graphs.find(words, classes)

        of_walk = _describe_walks(linear, candidates, self.graphs.class_sizes)
        columns = [
            *self._evidence(at, text, words, classes, nodes),
            *np.repeat(of_walk, lengths, axis=2),
            *_describe_positions(at - tokens.offsets[text], self.lengths[text]),
            *(np.moveaxis(pick(self.graphs.heard, nodes), 2, 0) if self.fixed_gcn else ()),
        ]
        steps = np.empty((len(columns), *classes.shape), np.float32)
        for row, column in zip(steps, columns, strict=True):
            row[:] = column
        ranks = np.where(words >= 0, self.texts.space.ranks[words], -1)
        return EvidenceReading(candidates, lengths, *self._around(nodes), steps, ranks, linear)

    def _evidence(
        self,
        at: np.ndarray,
        text: np.ndarray,
        words: np.ndarray,
        classes: np.ndarray,
        nodes: np.ndarray,
    ) -> list[np.ndarray]:
        """Describe each step's node and edges. The divisors bring all columns near unit size."""
        model, spellings = self.graphs.linear, self.texts.tokens.ids[at]
        count, total = pick(model.nodes.counts.data, nodes), pick(model.nodes.totals, words)
        edge_weight, edge_count = np.zeros((2, *classes.shape), np.float32)
        edge_total = np.zeros(len(at), np.float32)
        for gap, edges in enumerate(self.texts.step_edges[at].T, start=1):
            edge_weight += entries(model.edges.weights, edges, classes) / gap
            edge_count += entries(model.edges.counts, edges, classes) / gap
            edge_total += pick(model.edges.totals, edges) / gap

        # The aggregator divides by the root of the length, which the text's scales already do.
        scales = self.scales[text].T * (4 * np.sqrt(self.lengths[text], dtype=np.float32))
        weights = [
            entries(model.nodes.weights, words, classes) * scales[0],
            edge_weight * scales[1],
            entries(self.spelled, spellings, classes) * scales[2],
        ]
        sizes = self.graphs.class_sizes.astype(np.float32)
        values = [
            *weights,
            model.log_odds(count, total, classes) * (total > 0) / 2,
            _lift(count, total, sizes[classes], sizes.sum()),
            _lift(edge_count, edge_total, sizes[classes], sizes.sum()),
        ]
        values = [value - value.mean(axis=0) for value in values]
        values.append(_lead(weights[0] + weights[1] + weights[2]))
        # A word's repeats share its damped count.
        damped = entries(self.texts.words, text, spellings)
        share = damped * np.exp(1 - damped)
        return [
            *(value * share for value in values),
            *weights,
            share,
            np.log(count + 1) / 3,
            np.log(total + 1) / 4,
            np.log(edge_count + 1) / 2,
            np.log(edge_total + 1) / 3,
        ]

    def _around(self, nodes: np.ndarray) -> tuple[np.ndarray, list[Hop], np.ndarray]:
        """Return what a learned GNN needs. A word absent from a class points at row -1."""
        if not self.n_hops:
            return np.empty(0), [], np.empty(0)
        walked = np.unique(nodes[nodes >= 0])
        senders, hops = neighbourhood(self.graphs.adjacency, walked, self.n_hops)
        rows = np.where(nodes >= 0, np.searchsorted(walked, nodes), -1)
        return self.graphs.nodes[senders], hops, rows.ravel()


def _lift(count: np.ndarray, total: np.ndarray, size: np.ndarray, n_texts: float) -> np.ndarray:
    """How much likelier a class's texts are than any text to pass this way, as a smoothed log."""
    anywhere = (total + 0.5) / n_texts
    return np.log((count / anywhere + 10) / (size + 10)) * (total > 0) / 2


def _lead(values: np.ndarray) -> np.ndarray:
    """Each row's lead over the best of the other rows."""
    best, second = np.full((2, values.shape[1]), -np.inf, np.float32)
    for row in values:
        best, second = np.maximum(best, row), np.maximum(second, np.minimum(best, row))
    return values - np.where(values == best, second, best)


def _describe_walks(linear: np.ndarray, candidates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    scores = np.take_along_axis(linear, candidates, axis=1).T
    priors = np.log((sizes[candidates.T] + 1) / sizes.sum()) / 3
    columns = np.broadcast_arrays(
        scores, scores - scores.mean(axis=0), scores[0] - scores[1], priors
    )
    return np.array(columns, np.float32)


def _describe_positions(position: np.ndarray, length: np.ndarray) -> list[np.ndarray]:
    position, length = position.astype(np.float32), length.astype(np.float32)
    # Clipped, since arithmetic on numbers near underflow is very slow.
    nearness = (position / 4, position / 12, position / 50, (length - position) / 20)
    return [
        *(np.exp(-np.minimum(x, 20)) for x in nearness),
        position / length,
        np.log1p(length) / 4,
    ]
