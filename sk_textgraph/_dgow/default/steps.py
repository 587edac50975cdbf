"""Step features: what the network is told about each step of a walk in a class's graph.

Two kernels compute them for every fit, prediction and explanation. A feature means the same in
every class. A saved model lists the features that it reads by name, so a name's formula never
changes: a new formula gets a new name.
"""

import math
from collections import namedtuple
from enum import StrEnum, auto
from typing import Any, NamedTuple

import numpy as np

from sk_textgraph._base.networks import GAP
from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._linear.scoring import Scored
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._linear.word_weights import BY_NODE, BY_SUBWORDS, COUNTS, IN_NAME, prefetch_word
from sk_textgraph._utils.compiled import compiled_when_busy, inlined
from sk_textgraph._utils.intrinsics import TILE, prefetch
from sk_textgraph._utils.lookup import (
    KernelMatrix,
    add_row,
    entry,
    one_type,
    prefetch_row,
    search_row,
)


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
    # With shortlists: the step's share of its class's name, and the walk's class on its shortlist.
    NAME_SHARE = auto()
    NAME_COVERAGE = auto()
    VOTES = auto()
    RELATIVE_VOTES = auto()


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

# What a model with shortlists reads besides.
SHORTLIST_GATED = [StepFeature.NAME_SHARE]
SHORTLIST_CONTEXT = [StepFeature.NAME_COVERAGE, StepFeature.VOTES, StepFeature.RELATIVE_VOTES]
_OF_SHORTLISTS = SHORTLIST_GATED + SHORTLIST_CONTEXT

CONTEXT = [each for each in StepFeature if each not in GATED + PROPAGATED + _OF_SHORTLISTS]

N_NODE_FEATURES = len(PROPAGATED)

# The columns that the kernel writes. A column of ones follows the gated features.
_NAMES = [*GATED, "one", *CONTEXT, *PROPAGATED, *_OF_SHORTLISTS]
Columns: Any = namedtuple("Columns", _NAMES)  # type: ignore[misc]
COLUMN: Any = Columns(*range(len(_NAMES)))

# What is gathered for a step in each candidate class: three weights, and five logs.
NODE_WEIGHT, EDGE_WEIGHT, SUBWORD_WEIGHT = range(3)
N_LOGS = 5
ODDS, NODE_LIFT, EDGE_LIFT, NODE_COUNT, EDGE_COUNT = range(N_LOGS)
NODE_TOTAL, EDGE_TOTAL = range(2)  # the same in every class, and so in a row of their own

_AHEAD = 8  # how many tokens early memory is prefetched
_FEW_VOTES = 0.01
_FARTHEST = 1000  # steps, past which no decay changes
# Clipped, since arithmetic on numbers near underflow is very slow.
_DECAYS = np.exp(-np.minimum(np.arange(_FARTHEST + 1)[:, None] / [4, 12, 50, 20], 20))
_DECAYS = _DECAYS.astype(np.float32)
_HALF, _THIRD, _QUARTER = np.float32(1) / np.arange(2, 5, dtype=np.float32)


class StepRows(NamedTuple):
    """Walks laid end to end, a row a step, with ``GAP`` rows of zeros after each.

    Every text's first walk comes first, then every text's second, and so on. More rows of zeros
    follow the last walk, to make a whole number of tiles.
    """

    features: np.ndarray  # the gated ones, a column of ones, and then the context
    ranks: np.ndarray  # (n_rows,) the rank by frequency of each step's word, or -1
    offsets: np.ndarray  # (n_walks + 1,) where each walk's rows start

    @property
    def sizes(self) -> np.ndarray:
        """Each walk's rows, with the blank ones."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def blanks(self) -> np.ndarray:
        return self.offsets[1:, None] - np.arange(1, GAP + 1)

    @property
    def roots(self) -> np.ndarray:
        """The square root of each walk's length, by which the aggregator divides its sum."""
        return np.sqrt(np.maximum(self.sizes - GAP, 1), dtype=np.float32)


class Gathered(NamedTuple):
    """The evidence on the steps of some texts, in each of their candidate classes."""

    texts: np.ndarray
    lengths: np.ndarray
    weights: np.ndarray  # (n_steps, n_walks, 3)
    logs: np.ndarray  # (n_steps, n_walks + 1, N_LOGS)
    shares: np.ndarray  # (n_steps,) of the damped count of each step's word


class _Evidence(NamedTuple):
    edge_weights: KernelMatrix
    edge_counts: KernelMatrix
    edge_totals: np.ndarray
    odds_factors: np.ndarray
    lift_factors: np.ndarray
    n_texts: float
    smoothing: float


class _Context(NamedTuple):
    nodes: KernelMatrix  # node ``i`` is entry ``i``
    propagated: np.ndarray  # a row a node, and no columns if the network does not read them
    decays: np.ndarray
    ranks: np.ndarray  # of each word, and lastly -1 for an unknown one
    class_priors: np.ndarray


class StepFeatureExtractor:
    """The evidence in one set of class graphs, in the types that the kernels take."""

    def __init__(
        self, svm: LinearSVM, propagated: np.ndarray | None, ranks: np.ndarray, names: list[str]
    ) -> None:
        """``names`` are the columns that a network reads, with "one" for the column of ones."""
        self.n_written = len(_NAMES)
        if svm.index is None:
            self.n_written -= len(_OF_SHORTLISTS) + N_NODE_FEATURES * (propagated is None)
        columns = [_NAMES.index(name) for name in names]
        self.columns = None if columns == list(range(self.n_written)) else columns
        self.evidence = _Evidence(
            edge_weights=KernelMatrix.of(svm.edges.weights),
            edge_counts=KernelMatrix.of(svm.edges.counts),
            edge_totals=one_type(svm.edges.totals, np.float32),
            odds_factors=np.exp(svm.odds_offsets, dtype=np.float64),
            lift_factors=1 / (svm.class_sizes + 10.0),
            n_texts=float(svm.n_texts),
            smoothing=float(svm.smoothing),
        )
        self.context = _Context(
            nodes=KernelMatrix.of(svm.nodes.counts),
            propagated=one_type(np.empty((0, 0)) if propagated is None else propagated, np.float32),
            decays=_DECAYS,
            ranks=one_type(np.append(ranks, -1)),
            class_priors=np.log((svm.class_sizes + 1) / svm.n_texts) / 3,
        )

    def gather(self, scored: Scored, texts: np.ndarray) -> Gathered:
        """Look up the evidence that all the walks of some texts share."""
        lengths = scored.offsets[1:].take(texts) - scored.offsets.take(texts)
        n_steps = int(np.add.reduce(lengths))
        n_columns = scored.scores.shape[1]
        n_walks = scored.best.shape[1]
        gathered = Gathered(
            texts=texts,
            lengths=lengths,
            weights=np.empty((n_steps, n_walks, 3), np.float32),
            logs=np.empty((n_steps, n_walks + 1, N_LOGS), np.float32),
            shares=np.empty(n_steps, np.float32),
        )
        _gather(self.evidence, scored, np.zeros((2, n_columns), np.float32), gathered)
        np.log(gathered.logs, out=gathered.logs)  # NumPy takes many logs at once
        return gathered

    def describe(
        self, scored: Scored, gathered: Gathered, wanted: np.ndarray | None = None
    ) -> StepRows:
        """Return the steps of the ``wanted`` walks, which has a row a gathered text, or of all."""
        if wanted is None:  # every walk; counting their rows directly speeds up a single text
            wanted = np.empty((len(gathered.texts), scored.best.shape[1]), bool)
            wanted.fill(True)
            n_walks = wanted.size
            n_rows = len(gathered.shares) * wanted.shape[1] + GAP * n_walks
        else:
            n_walks = int(np.count_nonzero(wanted))
            n_rows = int(np.add.reduce((gathered.lengths + GAP) @ wanted))
        n_rows += -n_rows % TILE
        steps = StepRows(
            features=np.empty((n_rows, self.n_written), np.float32),
            ranks=np.zeros(n_rows, np.int32),
            offsets=np.zeros(n_walks + 1, np.int64),
        )
        steps.features[-TILE:] = 0  # the kernel leaves those that only fill a tile
        _describe(self.context, scored, gathered, wanted, steps)
        if self.columns is None:
            return steps
        # A model that was saved before a feature was added does not read it.
        return steps._replace(features=steps.features.take(self.columns, axis=1))

    @staticmethod
    def load_kernels() -> None:
        _gather.load()
        _describe.load()


@compiled_when_busy
def _gather(evidence: _Evidence, scored: Scored, room: np.ndarray, out: Gathered) -> None:
    """Fill ``out``. The caller takes the logs. ``room`` is scratch space, a column a class."""
    edge_totals, odds_factors, lift_factors, n_texts, smoothing = evidence[2:]
    ids, offsets, _, word_weights, step_edges, counts, scales, _, _, best = scored[:10]
    texts, _, weights, logs, shares = out
    by_weight, by_count = room[0], room[1]
    n_walks = best.shape[1]
    step = 0
    for text in texts:
        # The aggregator divides by the root of the length, which the text's scales already do.
        stretch = 4 * math.sqrt(np.float64(offsets[text + 1] - offsets[text]))
        node_scale = scales[text, NODES] * stretch
        edge_scale = scales[text, EDGES] * stretch
        subword_scale = scales[text, SUBWORDS] * stretch
        for token in range(offsets[text], offsets[text + 1]):
            if token + 2 * _AHEAD < len(ids):
                _prefetch_evidence(evidence, scored, token)

            for walk in range(n_walks):
                column = np.uint32(best[text, walk])
                by_weight[column] = by_count[column] = 0
            word = word_weights[np.uint32(ids[token])]
            node_total = np.float64(word[COUNTS, word.shape[1] - 1])
            edge_total = 0.0
            for back in range(step_edges.shape[1]):
                edge = step_edges[token, back]
                if edge >= 0:
                    nearness = 1 / (back + 1)
                    edge_total += nearness * np.float64(edge_totals[edge])
                    _add_edge(evidence, scored, text, edge, nearness, by_weight, by_count)

            node_rarity = n_texts / (node_total + 0.5)
            edge_rarity = n_texts / (edge_total + 0.5)
            for walk in range(n_walks):
                column = np.uint32(best[text, walk])
                c = np.uint32(_class_of(scored, text, walk))
                in_word = np.uint32(walk) if scored.n_classes else column
                count = np.float64(word[COUNTS, in_word])
                edge_count = np.float64(by_count[column])
                odds = (count + smoothing) / (node_total - count + smoothing) * odds_factors[c]
                node_lift = (count * node_rarity + 10) * lift_factors[c]
                edge_lift = (edge_count * edge_rarity + 10) * lift_factors[c]
                weights[step, walk, NODE_WEIGHT] = node_scale * word[BY_NODE, in_word]
                weights[step, walk, EDGE_WEIGHT] = edge_scale * by_weight[column]
                weights[step, walk, SUBWORD_WEIGHT] = subword_scale * word[BY_SUBWORDS, in_word]
                logs[step, walk, ODDS] = odds if node_total > 0 else 1.0
                logs[step, walk, NODE_LIFT] = node_lift if node_total > 0 else 1.0
                logs[step, walk, EDGE_LIFT] = edge_lift if edge_total > 0 else 1.0
                logs[step, walk, NODE_COUNT] = count + 1
                logs[step, walk, EDGE_COUNT] = edge_count + 1
            logs[step, n_walks, NODE_TOTAL] = node_total + 1
            logs[step, n_walks, EDGE_TOTAL] = edge_total + 1
            for unused in range(EDGE_TOTAL + 1, N_LOGS):
                logs[step, n_walks, unused] = 1
            # A word's repeats share its damped count, which is one more than the log of their
            # number. In a table the count is also weighted, and the share grows with that weight.
            damped = np.float64(counts[token])
            shares[step] = 1.0 if damped == 1 else damped * math.exp(1 - damped)
            step += 1


@inlined
def _class_of(scored: Scored, text: int, walk: int) -> int:
    column = scored.best[text, walk]
    return scored.shortlists[text, column] if scored.n_classes else column


@inlined
def _add_edge(
    evidence: _Evidence,
    scored: Scored,
    text: int,
    edge: int,
    nearness: float,
    by_weight: np.ndarray,
    by_count: np.ndarray,
) -> None:
    """Add an edge's weight and count to the columns of a text's candidates."""
    if not scored.n_classes:
        # With few classes, adding whole rows is quicker than a search for each candidate.
        add_row(by_weight, nearness, evidence.edge_weights, edge)
        add_row(by_count, nearness, evidence.edge_counts, edge)
        return
    for column in scored.best[text]:
        c = scored.shortlists[text, column]
        factor = np.float32(nearness)
        by_weight[column] += factor * entry(evidence.edge_weights, scored.n_classes, edge, c)
        by_count[column] += factor * entry(evidence.edge_counts, scored.n_classes, edge, c)


@inlined
def _prefetch_evidence(evidence: _Evidence, scored: Scored, token: int) -> None:
    """Prefetch the row offsets of a token far ahead, and the rows of a nearer one."""
    prefetch_word(scored.word_weights, scored.ids[token + _AHEAD])
    for back in range(scored.step_edges.shape[1]):
        edge = scored.step_edges[token + 2 * _AHEAD, back]
        prefetch(evidence.edge_weights.indptr, edge)
        prefetch(evidence.edge_counts.indptr, edge)
        prefetch(evidence.edge_totals, edge)
        prefetch_row(evidence.edge_weights, scored.step_edges[token + _AHEAD, back])
        prefetch_row(evidence.edge_counts, scored.step_edges[token + _AHEAD, back])


@compiled_when_busy
def _describe(
    context: _Context, scored: Scored, gathered: Gathered, wanted: np.ndarray, out: StepRows
) -> None:
    """Write each step feature. The divisors bring them all near unit size."""
    nodes, propagated, decays, word_ranks, class_priors = context
    ids, offsets, word_ids, word_weights, _, _, _, scores, _, best = scored[:10]
    texts, lengths, weights, logs, shares = gathered
    features, ranks, walk_offsets = out
    n_walks = best.shape[1]
    one_walk = np.float32(1 / n_walks)
    n_written = 0
    for walk in range(n_walks):
        next_step = 0
        for i in range(len(texts)):
            length = lengths[i]
            first_step = next_step
            next_step += length
            if not wanted[i, walk]:
                continue
            text = texts[i]
            log_length = math.log(np.float64(length + 1)) / 4
            margin = scores[text, best[text, 0]] - scores[text, best[text, 1 if n_walks > 1 else 0]]
            mean_score = 0.0
            for other in range(n_walks):
                mean_score += scores[text, best[text, other]] / n_walks
            first_row = walk_offsets[n_written]
            n_written += 1
            walk_offsets[n_written] = first_row + length + GAP
            for blank in range(first_row + length, first_row + length + GAP):
                for column in range(features.shape[1]):
                    features[blank, column] = 0
            c = _class_of(scored, text, walk)
            score = scores[text, best[text, walk]]
            class_prior = class_priors[c]
            for position in range(length):
                step = np.uint64(first_step + position)
                token = np.uint64(offsets[text] + position)
                word = word_ids[np.uint32(ids[token])]
                ranks[np.uint64(first_row + position)] = word_ranks[word]
                row = features[np.uint64(first_row + position)]
                own_weights = weights[step, walk]
                own_logs = logs[step, walk]
                shared_logs = logs[step, n_walks]

                # The sums over the walks, and the best of the others, which one tag does not have.
                by_node = by_edge = by_subwords = odds = node_lift = edge_lift = np.float32(0)
                rival = np.float32(-np.inf if n_walks > 1 else 0)
                for other in range(n_walks):
                    by_node += weights[step, other, NODE_WEIGHT]
                    by_edge += weights[step, other, EDGE_WEIGHT]
                    by_subwords += weights[step, other, SUBWORD_WEIGHT]
                    odds += logs[step, other, ODDS]
                    node_lift += logs[step, other, NODE_LIFT]
                    edge_lift += logs[step, other, EDGE_LIFT]
                    weight = _total_weight(weights[step, other]) if other != walk else rival
                    rival = weight if weight > rival else rival

                share = shares[step]
                by_node = own_weights[NODE_WEIGHT] - by_node * one_walk
                by_edge = own_weights[EDGE_WEIGHT] - by_edge * one_walk
                by_subwords = own_weights[SUBWORD_WEIGHT] - by_subwords * one_walk
                odds = own_logs[ODDS] - odds * one_walk
                node_lift = own_logs[NODE_LIFT] - node_lift * one_walk
                edge_lift = own_logs[EDGE_LIFT] - edge_lift * one_walk
                row[COLUMN.relative_node_weight] = by_node * share
                row[COLUMN.relative_edge_weight] = by_edge * share
                row[COLUMN.relative_subword_weight] = by_subwords * share
                row[COLUMN.relative_log_odds] = odds * share * _HALF
                row[COLUMN.relative_node_lift] = node_lift * share * _HALF
                row[COLUMN.relative_edge_lift] = edge_lift * share * _HALF
                row[COLUMN.weight_lead] = (_total_weight(own_weights) - rival) * share
                row[COLUMN.one] = 1
                row[COLUMN.node_weight] = own_weights[NODE_WEIGHT]
                row[COLUMN.edge_weight] = own_weights[EDGE_WEIGHT]
                row[COLUMN.subword_weight] = own_weights[SUBWORD_WEIGHT]
                row[COLUMN.count_share] = share
                row[COLUMN.node_count] = own_logs[NODE_COUNT] * _THIRD
                row[COLUMN.node_total] = shared_logs[NODE_TOTAL] * _QUARTER
                row[COLUMN.edge_count] = own_logs[EDGE_COUNT] * _HALF
                row[COLUMN.edge_total] = shared_logs[EDGE_TOTAL] * _THIRD
                row[COLUMN.score] = score
                row[COLUMN.relative_score] = score - mean_score
                row[COLUMN.margin] = margin
                row[COLUMN.class_prior] = class_prior
                from_start = position if position < _FARTHEST else _FARTHEST
                from_end = length - position if length - position < _FARTHEST else _FARTHEST
                row[COLUMN.within_4_of_start] = decays[from_start, 0]
                row[COLUMN.within_12_of_start] = decays[from_start, 1]
                row[COLUMN.within_50_of_start] = decays[from_start, 2]
                row[COLUMN.within_20_of_end] = decays[from_end, 3]
                row[COLUMN.position] = position / length
                row[COLUMN.length] = log_length
                if propagated.shape[1]:
                    node = search_row(nodes.indptr, nodes.indices, len(class_priors), word, c)
                    for kind in range(N_NODE_FEATURES):
                        value = propagated[node, kind] * np.float32(node >= 0)
                        row[COLUMN.propagated_node_weight + kind] = value
                if scored.n_classes:
                    in_name = word_weights[np.uint32(ids[token]), IN_NAME, walk]
                    row[COLUMN.name_share] = in_name * share * np.float32(math.sqrt(length))
            if scored.n_classes:
                _describe_label(scored, text, walk, features[first_row : first_row + length])


@inlined
def _describe_label(scored: Scored, text: int, walk: int, rows: np.ndarray) -> None:
    """Write what a whole walk has of its class's name, and of its shortlist's votes."""
    coverage = 0.0
    for row in range(len(rows)):
        coverage += np.float64(rows[row, COLUMN.name_share]) / math.sqrt(np.float64(len(rows)))
    votes = math.log(np.float64(scored.votes[text, scored.best[text, walk]]) + _FEW_VOTES)
    most = math.log(np.float64(scored.votes[text, 0]) + _FEW_VOTES)
    for row in range(len(rows)):
        rows[row, COLUMN.name_coverage] = coverage if coverage < 1 else 1.0
        rows[row, COLUMN.votes] = votes / 2
        rows[row, COLUMN.relative_votes] = votes - most


@inlined
def _total_weight(weights: np.ndarray) -> np.float32:
    return weights[NODE_WEIGHT] + weights[EDGE_WEIGHT] + weights[SUBWORD_WEIGHT]
