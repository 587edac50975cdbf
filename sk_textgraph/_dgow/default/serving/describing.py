"""The step features in two kernels, which write them as the network reads them.

``features.py`` is the definition, and tests hold this file to it. As in the linear model's kernels,
the interpreter gets the very same results.
"""

import math
from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from sk_textgraph._base.batches import GAP
from sk_textgraph._dgow.default.arrays.network import StepRows
from sk_textgraph._dgow.default.features import CONTEXT, GATED, PROPAGATED
from sk_textgraph._dgow.default.graphs import N_NODE_FEATURES, EvidenceGraphs
from sk_textgraph._dgow.default.inputs import DefaultArchitecture
from sk_textgraph._dgow.default.serving.layers import TILE
from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._linear.serving.rows import Rows, Run, add_row, prefetch_row
from sk_textgraph._linear.serving.scoring import Scored
from sk_textgraph._linear.serving.words import BY_NODE, BY_SUBWORDS, COUNTS, prefetch_word
from sk_textgraph._utils.compiled import compiled_exactly, inlined
from sk_textgraph._utils.intrinsics import prefetch
from sk_textgraph._utils.lookup import one_type, search_row

_NAMES = [*GATED, "one", *CONTEXT, *PROPAGATED]
Columns: Any = namedtuple("Columns", _NAMES)  # type: ignore[misc]
COLUMN: Any = Columns(*range(len(_NAMES)))
# What is gathered for a step in each candidate class. Of the second five, only logs are used.
NODE_WEIGHT, EDGE_WEIGHT, SUBWORD_WEIGHT = range(3)
ODDS, NODE_LIFT, EDGE_LIFT, NODE_COUNT, EDGE_COUNT = range(5)
NODE_TOTAL, EDGE_TOTAL, REPEATS = range(3)  # the same in every class, and so in a row of their own
_AHEAD = 8  # how many tokens early memory is asked for
_FARTHEST = 1000  # steps, past which no decay changes
_DECAYS = np.exp(-np.minimum(np.arange(_FARTHEST + 1)[:, None] / [4, 12, 50, 20], 20))
_DECAYS = _DECAYS.astype(np.float32)
_HALF, _THIRD, _QUARTER = np.float32(1) / np.arange(2, 5, dtype=np.float32)


class Gathered(NamedTuple):
    """The evidence on the steps of some texts, in each of their candidate classes."""

    texts: np.ndarray
    lengths: np.ndarray
    weights: np.ndarray  # (n_steps, n_walks, 3)
    logs: np.ndarray  # (n_steps, n_walks + 1, 5)


class _Evidence(NamedTuple):
    edge_weights: Rows
    edge_counts: Rows
    edge_totals: np.ndarray
    odds_factors: np.ndarray
    lift_factors: np.ndarray
    n_texts: float
    smoothing: float


class _Context(NamedTuple):
    nodes: Rows  # node ``i`` is entry ``i``
    propagated: np.ndarray  # a row a node, and no columns if the network does not read them
    decays: np.ndarray
    vectors: np.ndarray  # each word's row among the learned vectors, and last that of any other
    class_priors: np.ndarray


class Describer:
    """A default model's arrays, in the types that the kernels take."""

    def __init__(
        self, evidence: EvidenceGraphs, ranks: np.ndarray, architecture: DefaultArchitecture
    ) -> None:
        svm = evidence.graphs.svm
        self.n_columns = len(architecture.step_features) + 1
        propagated = evidence.propagated if self.n_columns == len(COLUMN) else np.empty((0, 0))
        last = architecture.n_embedded
        self.evidence = _Evidence(
            edge_weights=Rows.of(svm.edges.weights),
            edge_counts=Rows.of(svm.edges.counts),
            edge_totals=one_type(svm.edges.totals, np.float32),
            odds_factors=np.exp(svm.odds_offsets, dtype=np.float64),
            lift_factors=1 / (svm.class_sizes + 10.0),
            n_texts=float(svm.n_texts),
            smoothing=float(svm.smoothing),
        )
        self.context = _Context(
            nodes=Rows.of(svm.nodes.counts),
            propagated=one_type(propagated, np.float32),
            decays=_DECAYS,
            vectors=one_type(np.append(np.minimum(ranks, last), last)),
            class_priors=np.log((svm.class_sizes + 1) / svm.n_texts) / 3,
        )

    @staticmethod
    def knows(architecture: DefaultArchitecture) -> bool:
        """Whether the kernels write just the features that a network reads."""
        has_context = architecture.context_features in (CONTEXT, CONTEXT + PROPAGATED)
        return architecture.gated_features == GATED and has_context

    def gather(self, scored: Scored, texts: np.ndarray, lengths: np.ndarray, run: Run) -> Gathered:
        n_steps = np.add.reduce(lengths)
        n_classes = scored.scores.shape[1]
        n_walks = scored.best.shape[1]
        gathered = Gathered(
            texts=texts,
            lengths=lengths,
            weights=np.empty((n_steps, n_walks, 3), np.float32),
            logs=np.empty((n_steps, n_walks + 1, 5), np.float32),
        )
        run(_gather)(self.evidence, scored, np.zeros((2, n_classes), np.float32), gathered)
        np.log(gathered.logs, out=gathered.logs)  # NumPy takes many logs at once
        return gathered

    def describe(
        self, scored: Scored, gathered: Gathered, wanted: np.ndarray, run: Run
    ) -> StepRows:
        """Describe the ``wanted`` walks of the gathered texts, text by text."""
        n_rows = np.add.reduce((gathered.lengths + GAP) @ wanted)
        n_rows += -n_rows % TILE
        steps = StepRows(
            features=np.empty((n_rows, self.n_columns), np.float32),
            words=np.zeros(n_rows, np.int32),
            offsets=np.zeros(np.count_nonzero(wanted) + 1, np.int64),
        )
        steps.features[-TILE:] = 0  # the kernel leaves those that only fill a tile
        run(_describe)(self.context, scored, gathered, wanted, steps)
        return steps


@compiled_exactly
def _gather(evidence: _Evidence, scored: Scored, room: np.ndarray, out: Gathered) -> None:
    """Fill ``out``, with what is to have its log taken. ``room`` has a column a class."""
    edge_weights, edge_counts, edge_totals = evidence[:3]
    odds_factors, lift_factors, n_texts, smoothing = evidence[3:]
    ids, offsets, _, word_weights, step_edges, repeats, scales, _, _, best, _ = scored
    texts, _, weights, logs = out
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

            # Whole rows are spread by class, which is quicker than a search for each candidate.
            for walk in range(n_walks):
                c = np.uint32(best[text, walk])
                by_weight[c] = by_count[c] = 0
            word = word_weights[np.uint32(ids[token])]
            node_total = np.float64(word[COUNTS, len(by_count)])
            edge_total = 0.0
            for back in range(step_edges.shape[1]):
                edge = step_edges[token, back]
                if edge >= 0:
                    nearness = 1 / (back + 1)
                    edge_total += nearness * np.float64(edge_totals[edge])
                    add_row(by_weight, nearness, edge_weights, edge)
                    add_row(by_count, nearness, edge_counts, edge)

            node_rarity = n_texts / (node_total + 0.5)
            edge_rarity = n_texts / (edge_total + 0.5)
            for walk in range(n_walks):
                c = np.uint32(best[text, walk])
                count = np.float64(word[COUNTS, c])
                edge_count = np.float64(by_count[c])
                odds = (count + smoothing) / (node_total - count + smoothing) * odds_factors[c]
                node_lift = (count * node_rarity + 10) * lift_factors[c]
                edge_lift = (edge_count * edge_rarity + 10) * lift_factors[c]
                weights[step, walk, NODE_WEIGHT] = node_scale * word[BY_NODE, c]
                weights[step, walk, EDGE_WEIGHT] = edge_scale * by_weight[c]
                weights[step, walk, SUBWORD_WEIGHT] = subword_scale * word[BY_SUBWORDS, c]
                logs[step, walk, ODDS] = odds if node_total > 0 else 1.0
                logs[step, walk, NODE_LIFT] = node_lift if node_total > 0 else 1.0
                logs[step, walk, EDGE_LIFT] = edge_lift if edge_total > 0 else 1.0
                logs[step, walk, NODE_COUNT] = count + 1
                logs[step, walk, EDGE_COUNT] = edge_count + 1
            logs[step, n_walks, NODE_TOTAL] = node_total + 1
            logs[step, n_walks, EDGE_TOTAL] = edge_total + 1
            for unused in range(REPEATS, 5):
                logs[step, n_walks, unused] = repeats[token]
            step += 1


@inlined
def _prefetch_evidence(evidence: _Evidence, scored: Scored, token: int) -> None:
    """Ask for where a later token's rows start, and for the rows of a nearer one."""
    prefetch_word(scored.word_weights, scored.ids[token + _AHEAD])
    for back in range(scored.step_edges.shape[1]):
        edge = scored.step_edges[token + 2 * _AHEAD, back]
        prefetch(evidence.edge_weights.indptr, edge)
        prefetch(evidence.edge_counts.indptr, edge)
        prefetch(evidence.edge_totals, edge)
        prefetch_row(evidence.edge_weights, scored.step_edges[token + _AHEAD, back])
        prefetch_row(evidence.edge_counts, scored.step_edges[token + _AHEAD, back])


@compiled_exactly
def _describe(
    context: _Context, scored: Scored, gathered: Gathered, wanted: np.ndarray, out: StepRows
) -> None:
    nodes, propagated, decays, vectors, class_priors = context
    ids, offsets, word_ids, _, _, repeats, _, scores, _, best, _ = scored
    texts, lengths, weights, logs = gathered
    features, words, walk_offsets = out
    n_walks = best.shape[1]
    one_walk = np.float32(1 / n_walks)
    n_written = first_step = 0
    for i in range(len(texts)):
        text = texts[i]
        length = lengths[i]
        log_length = math.log(np.float64(length + 1)) / 4
        margin = scores[text, best[text, 0]] - scores[text, best[text, 1 if n_walks > 1 else 0]]
        mean_score = 0.0
        for walk in range(n_walks):
            mean_score += scores[text, best[text, walk]] / n_walks

        for walk in range(n_walks):
            if not wanted[i, walk]:
                continue
            first_row = walk_offsets[n_written]
            n_written += 1
            walk_offsets[n_written] = first_row + length + GAP
            for blank in range(first_row + length, first_row + length + GAP):
                for column in range(features.shape[1]):
                    features[blank, column] = 0
            c = best[text, walk]
            score = scores[text, c]
            class_prior = class_priors[c]
            for position in range(length):
                step = np.uint64(first_step + position)
                token = np.uint64(offsets[text] + position)
                word = word_ids[np.uint32(ids[token])]
                words[np.uint64(first_row + position)] = vectors[word]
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
                    weight = _sum(weights[step, other]) if other != walk else rival
                    rival = weight if weight > rival else rival

                # A word's repeats share its damped count.
                share = (np.float32(1) + shared_logs[REPEATS]) / np.float32(repeats[token])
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
                row[COLUMN.weight_lead] = (_sum(own_weights) - rival) * share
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
        first_step += length


@inlined
def _sum(weights: np.ndarray) -> np.float32:
    return weights[NODE_WEIGHT] + weights[EDGE_WEIGHT] + weights[SUBWORD_WEIGHT]
