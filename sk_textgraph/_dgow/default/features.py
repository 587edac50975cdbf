"""Step features: what the network is told about each step of a walk in a class's graph.

Every feature is an array that broadcasts to (n_walks, n_steps), and means the same in every
class. The divisors bring them all near unit size. A saved model lists the features that it reads
by name, so a name's formula never changes: a new formula gets a new name.
"""

from dataclasses import dataclass
from enum import StrEnum, auto

import numpy as np

from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.svm import LinearScores, LinearSVM
from sk_textgraph._utils.lookup import entries, pick


class StepFeature(StrEnum):
    # A step's evidence for its class, relative to its mean over the text's candidate classes.
    RELATIVE_NODE_WEIGHT = auto()
    RELATIVE_EDGE_WEIGHT = auto()
    RELATIVE_SUBWORD_WEIGHT = auto()
    RELATIVE_LOG_ODDS = auto()
    RELATIVE_NODE_LIFT = auto()
    RELATIVE_EDGE_LIFT = auto()
    WEIGHT_LEAD = auto()
    # The step in its own class, and how many training texts stand behind it.
    NODE_WEIGHT = auto()
    EDGE_WEIGHT = auto()
    SUBWORD_WEIGHT = auto()
    COUNT_SHARE = auto()
    NODE_COUNT = auto()
    NODE_TOTAL = auto()
    EDGE_COUNT = auto()
    EDGE_TOTAL = auto()
    # The whole walk.
    SCORE = auto()
    RELATIVE_SCORE = auto()
    MARGIN = auto()
    CLASS_PRIOR = auto()
    # The step's place in its text.
    WITHIN_4_OF_START = auto()
    WITHIN_12_OF_START = auto()
    WITHIN_50_OF_START = auto()
    WITHIN_20_OF_END = auto()
    POSITION = auto()
    LENGTH = auto()
    # The node features, after one propagation over the class's graph.
    PROPAGATED_NODE_WEIGHT = auto()
    PROPAGATED_SUBWORD_WEIGHT = auto()
    PROPAGATED_LOG_ODDS = auto()
    PROPAGATED_COUNT = auto()
    DEGREE = auto()


Columns = dict[StepFeature, np.ndarray]

# The values that the gated aggregator weighs. The other features only set its gates.
GATED = [
    StepFeature.RELATIVE_NODE_WEIGHT,
    StepFeature.RELATIVE_EDGE_WEIGHT,
    StepFeature.RELATIVE_SUBWORD_WEIGHT,
    StepFeature.RELATIVE_LOG_ODDS,
    StepFeature.RELATIVE_NODE_LIFT,
    StepFeature.RELATIVE_EDGE_LIFT,
    StepFeature.WEIGHT_LEAD,
]
# An explanation credits these to the edges into a step, and the other gated ones to its word.
OF_EDGES = [StepFeature.RELATIVE_EDGE_WEIGHT, StepFeature.RELATIVE_EDGE_LIFT]
# In the order of the columns of node_features.
PROPAGATED = [
    StepFeature.PROPAGATED_NODE_WEIGHT,
    StepFeature.PROPAGATED_SUBWORD_WEIGHT,
    StepFeature.PROPAGATED_LOG_ODDS,
    StepFeature.PROPAGATED_COUNT,
    StepFeature.DEGREE,
]
CONTEXT = [feature for feature in StepFeature if feature not in GATED + PROPAGATED]


@dataclass(frozen=True, eq=False)
class Walks:
    """A batch of texts, each walked in the graphs of its candidate classes."""

    rows: np.ndarray  # (n_texts,)
    lengths: np.ndarray  # (n_texts,)
    candidates: np.ndarray  # (n_texts, n_walks) best first
    tokens: np.ndarray  # (n_steps,) each step's index among all the texts' tokens
    words: np.ndarray  # (n_steps,) its word in the vocabulary, or -1
    classes: np.ndarray  # (n_walks, n_steps)
    nodes: np.ndarray  # (n_walks, n_steps) its node in that class's graph, or -1

    def by_step(self, by_text: np.ndarray) -> np.ndarray:
        """Repeat each text's value, along the last axis, for each of its steps."""
        return np.repeat(by_text, self.lengths, axis=-1)


def describe_evidence(
    walks: Walks, svm: LinearSVM, features: Features, linear: LinearScores
) -> Columns:
    """Describe each step's node, its subwords and the edges into it."""
    classes = walks.classes
    spellings = features.tokens.ids[walks.tokens]
    rows = walks.by_step(walks.rows)
    node_count = pick(svm.nodes.counts.data, walks.nodes)
    node_total = pick(svm.nodes.totals, walks.words)
    edge_weight = np.zeros(classes.shape, np.float32)
    edge_count = np.zeros(classes.shape, np.float32)
    edge_total = np.zeros(len(rows), np.float32)
    for gap, edges in enumerate(features.step_edges[walks.tokens].T, start=1):
        edge_weight += entries(svm.edges.weights, edges, classes) / gap
        edge_count += entries(svm.edges.counts, edges, classes) / gap
        edge_total += pick(svm.edges.totals, edges) / gap

    # The aggregator divides by the root of the length, which the text's scales already do.
    scales = linear.scales[rows].T * walks.by_step(4 * np.sqrt(walks.lengths, dtype=np.float32))
    node_weight = entries(svm.nodes.weights, walks.words, classes) * scales[NODES]
    subword_weight = entries(linear.spelled, spellings, classes) * scales[SUBWORDS]
    edge_weight *= scales[EDGES]
    log_odds = svm.log_odds(node_count, node_total, classes) * (node_total > 0) / 2
    node_lift = svm.log_lift(node_count, node_total, classes) * (node_total > 0) / 2
    edge_lift = svm.log_lift(edge_count, edge_total, classes) * (edge_total > 0) / 2

    # A word's repeats share its damped count, which is one more than the log of their number.
    # In a table the count is also weighted, and the share grows with that weight.
    damped = entries(features.words, rows, spellings)
    share = damped * np.exp(1 - damped)

    def relative(values: np.ndarray) -> np.ndarray:
        return (values - values.mean(axis=0)) * share

    return {
        StepFeature.RELATIVE_NODE_WEIGHT: relative(node_weight),
        StepFeature.RELATIVE_EDGE_WEIGHT: relative(edge_weight),
        StepFeature.RELATIVE_SUBWORD_WEIGHT: relative(subword_weight),
        StepFeature.RELATIVE_LOG_ODDS: relative(log_odds),
        StepFeature.RELATIVE_NODE_LIFT: relative(node_lift),
        StepFeature.RELATIVE_EDGE_LIFT: relative(edge_lift),
        StepFeature.WEIGHT_LEAD: _lead(node_weight + edge_weight + subword_weight) * share,
        StepFeature.NODE_WEIGHT: node_weight,
        StepFeature.EDGE_WEIGHT: edge_weight,
        StepFeature.SUBWORD_WEIGHT: subword_weight,
        StepFeature.COUNT_SHARE: share,
        StepFeature.NODE_COUNT: np.log(node_count + 1) / 3,
        StepFeature.NODE_TOTAL: np.log(node_total + 1) / 4,
        StepFeature.EDGE_COUNT: np.log(edge_count + 1) / 2,
        StepFeature.EDGE_TOTAL: np.log(edge_total + 1) / 3,
    }


def describe_walks(walks: Walks, svm: LinearSVM, linear: LinearScores) -> Columns:
    """Tell each step how its whole walk stands."""
    scores = linear.scores[walks.rows, walks.candidates.T]
    priors = (svm.class_sizes[walks.candidates.T] + 1) / svm.n_texts
    return {
        StepFeature.SCORE: walks.by_step(scores),
        StepFeature.RELATIVE_SCORE: walks.by_step(scores - scores.mean(axis=0)),
        StepFeature.MARGIN: walks.by_step(scores[0] - scores[:2][-1]),
        StepFeature.CLASS_PRIOR: walks.by_step(np.log(priors, dtype=np.float32) / 3),
    }


def describe_positions(walks: Walks, features: Features) -> Columns:
    starts = walks.by_step(features.tokens.offsets[walks.rows])
    position = (walks.tokens - starts).astype(np.float32)
    length = walks.by_step(walks.lengths.astype(np.float32))
    return {
        StepFeature.WITHIN_4_OF_START: _decay(position / 4),
        StepFeature.WITHIN_12_OF_START: _decay(position / 12),
        StepFeature.WITHIN_50_OF_START: _decay(position / 50),
        StepFeature.WITHIN_20_OF_END: _decay((length - position) / 20),
        StepFeature.POSITION: position / length,
        StepFeature.LENGTH: np.log1p(length) / 4,
    }


def describe_neighbours(walks: Walks, propagated: np.ndarray) -> Columns:
    columns = np.moveaxis(pick(propagated, walks.nodes), 2, 0)
    return dict(zip(PROPAGATED, columns, strict=True))


def _lead(values: np.ndarray) -> np.ndarray:
    """Each row's lead over the best of the other rows."""
    if len(values) == 1:  # a model of one tag
        return values
    best = np.full(values.shape[1], -np.inf, np.float32)
    second = best
    for row in values:
        second = np.maximum(second, np.minimum(best, row))
        best = np.maximum(best, row)
    return values - np.where(values == best, second, best)


def _decay(distance: np.ndarray) -> np.ndarray:
    # Clipped, since arithmetic on numbers near underflow is very slow.
    return np.exp(-np.minimum(distance, 20))
