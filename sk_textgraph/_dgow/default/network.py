"""The fitted default network, which corrects the linear logits of each text's best few classes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol, Self

import numpy as np
from scipy.special import log_expit

from sk_textgraph._base.networks import GAP, Shares, shares_of
from sk_textgraph._data.target import Target
from sk_textgraph._dgow.default.inputs import (
    NO_FEATURES,
    DefaultArchitecture,
    EvidenceGraphs,
    EvidenceInput,
    EvidenceTexts,
)
from sk_textgraph._dgow.default.layers import Layers, forward_kernel
from sk_textgraph._dgow.default.steps import OF_EDGES
from sk_textgraph._explanation.contributions import Contributions, of_classes
from sk_textgraph._linear.compression import DEAD_ZONE, NOTHING, Streams
from sk_textgraph._linear.features import nearness
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.label_nodes import LabelNodes
from sk_textgraph._linear.scoring import Scored
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._saved import packing
from sk_textgraph._saved.packing import pack_signed, unpack_signed
from sk_textgraph._utils.compiled import Kernel
from sk_textgraph._utils.lookup import locate_entries, pick
from sk_textgraph._utils.ragged import chunks, ranges

_ROWS_AT_ONCE = 8192  # enough to hide the cost of a call, and few enough to stay in a cache

_MOST_NODES = 100_000  # in the regression
_WORTH_OF_A_FEATURE = 0.003  # how far a change of one on a step moves a score, in SVM margins
_WORTH_OF_A_VECTOR = 0.01  # the same for a distance of one, discounted for a vector's bytes


class Runner(Protocol):
    """What runs a network's layers on the step features: the kernels, or torch."""

    def logits(self, evidence: EvidenceGraphs, scored: Scored) -> np.ndarray: ...

    def deciding_logits(
        self, evidence: EvidenceGraphs, scored: Scored, target: Target
    ) -> np.ndarray: ...

    def shares(self, texts: EvidenceTexts, classes: np.ndarray) -> Shares:
        """Split what the walks add to the logits of ``classes``, which has a column a text."""


@dataclass(frozen=True, eq=False)
class DefaultNetwork:
    weights: dict[str, np.ndarray]  # by the torch module's names
    loss: str
    architecture: DefaultArchitecture
    node_features: np.ndarray
    ranks: np.ndarray  # each word's rank by frequency
    graphs: ClassGraphs  # the linear model's, and saved with that
    is_propagated: bool = False  # whether a GCN has been applied to node_features already
    label_nodes: LabelNodes | None = None  # with shortlists
    device: str = "cpu"

    @property
    def n_walks(self) -> int:
        return self.architecture.n_walks

    @cached_property
    def evidence(self) -> EvidenceGraphs:
        return EvidenceGraphs(
            self.graphs, self.architecture, self.ranks, self.node_features, self.is_propagated
        )

    @cached_property
    def runner(self) -> Runner:
        """The kernels run any network that they have the parts for, whatever ``device`` says."""
        if self.architecture.runs_in_kernels:
            return KernelRunner(self.architecture, self.weights)
        import sk_textgraph._nn  # noqa: F401
        from sk_textgraph._dgow.default.module import TorchRunner

        return TorchRunner(self.architecture, self.weights, self.device)

    def logits(self, scored: Scored) -> np.ndarray:
        walked, _ = self.architecture.walked_part(scored)
        logits = self.runner.logits(self.evidence, walked)
        # Under negative sampling each class has its own sigmoid.
        return log_expit(logits) if self.loss == "negative_sampling" else logits

    def deciding_logits(self, scored: Scored, target: Target) -> np.ndarray:
        walked, _ = self.architecture.walked_part(scored)
        return self.runner.deciding_logits(self.evidence, walked, target)

    def add_contributions(self, linear: Contributions, scored: Scored) -> Contributions:
        classes = scored.listing.columns_at(linear.classes.T).T
        walked, steps = self.architecture.walked_part(scored)
        shares = self.runner.shares(EvidenceTexts.of(self.evidence, walked), classes)
        words, edges = np.zeros((2, *linear.words.shape))
        words[:, steps] = shares.words
        edges[:, steps] = shares.edges
        gain = float(np.exp(self.weights["nodes.log_gain"]))
        linear = linear.rescale(gain, self.weights["nodes.bias"][classes])
        portions = _edge_portions(scored.step_edges, linear.edges.shape[2])
        parts = replace(
            linear,
            words=linear.words + words,
            edges=linear.edges + edges[..., None] * portions,
            bias=linear.bias + shares.constants,
        )
        if self.loss != "negative_sampling":
            return parts
        logits = of_classes(self.runner.logits(self.evidence, walked), classes)
        return replace(parts, logits=logits).through_log_sigmoid()

    def pack(self, words: np.ndarray, tolerance: float) -> tuple[Self, Streams]:
        if self.architecture.n_hops:  # the parameters that would hide compress were changed
            raise ValueError("This model's GNN reads the edges, most of which compressing drops.")
        vectors = self.weights["nodes.words"]
        svm = self.graphs.svm
        shares = svm.nodes.totals[words] / svm.n_texts
        vectors, ranks = kept_vectors(vectors, self.ranks[words], shares, tolerance)
        streams: Streams = {"ranks": packing.pack(len(vectors) - 1 - ranks)}
        if self.architecture.reads_neighbours:
            propagated = self.evidence.propagated
            streams["neighbours"] = pack_neighbours(svm, propagated, words, tolerance)
        bare = replace(
            self,
            weights={**self.weights, "nodes.words": vectors},
            architecture=replace(self.architecture, n_embedded=len(vectors) - 1),
            node_features=NOTHING,
            ranks=NOTHING,
        )
        return bare, streams

    def unpack(self, graphs: ClassGraphs, streams: Streams) -> Self:
        node_features = NO_FEATURES
        if self.architecture.reads_neighbours:
            node_features = unpack_neighbours(graphs.svm, streams["neighbours"])
        ranks = (self.architecture.n_embedded - packing.unpack(streams["ranks"])).astype(np.int32)
        return replace(
            self, graphs=graphs, node_features=node_features, is_propagated=True, ranks=ranks
        )


class KernelRunner:
    def __init__(self, architecture: DefaultArchitecture, weights: dict[str, np.ndarray]) -> None:
        self.layers, _ = Layers.zeros(architecture)
        self.layers.load(weights)

    def logits(self, evidence: EvidenceGraphs, scored: Scored) -> np.ndarray:
        logits = np.ascontiguousarray(self.layers.rescale(scored.logits))
        for some in chunks(scored.lengths + GAP, _ROWS_AT_ONCE // scored.best.shape[1]):
            gathered = evidence.steps.gather(scored, some)
            describe = partial(evidence.steps.describe, scored, gathered)
            classes = scored.best.take(some, axis=0).T
            # A long text is a chunk by itself. Its walks take turns, or they would fill gigabytes.
            is_long = len(gathered.shares) > _ROWS_AT_ONCE
            turns = np.eye(len(classes), dtype=bool)[:, None] if is_long else [None]
            corrections = [self.layers.forward(describe(each)).corrections for each in turns]
            # For one text, a flat index is quicker than a row and a column.
            cells = (classes + some * logits.shape[1]).ravel()
            logits.ravel()[cells] += np.concatenate(corrections) if is_long else corrections[0]
        return logits

    def deciding_logits(
        self, evidence: EvidenceGraphs, scored: Scored, target: Target
    ) -> np.ndarray:
        """A correction is bounded, so a walk is taken only if it could change the decision."""
        if not Kernel.is_interpreting() and not forward_kernel.is_loaded:
            return self.logits(evidence, scored)  # so that a service loads every kernel at once
        logits = self.layers.rescale(scored.logits)
        best = scored.best
        # How far each candidate's logit may yet move. The factor covers rounding.
        slack = np.full(best.shape, 1.001 * self.layers.bound)
        undecided = np.flatnonzero(target.are_undecided(logits, best, slack).any(axis=1))
        # Once the best candidate's own correction is known, most rivals are out of reach.
        is_first = np.arange(best.shape[1]) == 0
        for some in chunks(scored.lengths[undecided] + GAP, _ROWS_AT_ONCE):
            texts = undecided[some]
            gathered = evidence.steps.gather(scored, texts)
            for is_turn in is_first, ~is_first:
                wanted = target.are_undecided(logits[texts], best[texts], slack[texts]) & is_turn
                walks, rows = wanted.T.nonzero()
                if len(rows):
                    steps = evidence.steps.describe(scored, gathered, wanted)
                    walked = texts[rows]
                    logits[walked, best[walked, walks]] += self.layers.forward(steps).corrections
                    slack[walked, walks] = 0
        return logits

    def shares(self, texts: EvidenceTexts, classes: np.ndarray) -> Shares:
        return shares_of(self._split, self.layers.width, texts, classes)

    def _split(self, inputs: EvidenceInput) -> Shares:
        """Share each walk's correction among its steps."""
        steps = inputs.steps
        kept = self.layers.forward(steps)
        # A bound is not linear, so every share of a walk shrinks as their sum does.
        factors = np.ones_like(kept.results)
        np.divide(kept.corrections, kept.results, out=factors, where=kept.results != 0)
        terms = (
            self.layers.terms(steps, kept) * np.repeat(factors / steps.roots, steps.sizes)[:, None]
        )
        terms = np.delete(terms, steps.blanks.ravel(), axis=0)
        gated = self.layers.architecture.gated_features
        edges = terms[:, [i for i, name in enumerate(gated) if name in OF_EDGES]].sum(axis=1)
        words = terms.sum(axis=1) - edges
        shape = (inputs.n_walks, len(terms) // inputs.n_walks)
        return Shares(words.reshape(shape), edges.reshape(shape), np.zeros(inputs.classes.T.shape))


def _edge_portions(step_edges: np.ndarray, n_gaps: int) -> np.ndarray:
    """Return how each step's edges share what the network makes of them.

    It sees the known ones as one sum, in which the nearer count for more.
    """
    is_counted = np.zeros((len(step_edges), n_gaps), bool)
    is_counted[:, : step_edges.shape[1]] = step_edges >= 0
    is_counted[:, 0] |= ~is_counted.any(axis=1)
    portions = nearness(np.arange(n_gaps)) * is_counted
    return portions / portions.sum(axis=1, keepdims=True)


def pack_neighbours(
    svm: LinearSVM, propagated: np.ndarray, words: np.ndarray, tolerance: float
) -> Streams:
    """Keep the propagated features of these words' nodes, since the edges will be gone.

    A regression on each node's own evidence comes near. What it misses is rounded as a weight is.
    """
    counts = svm.nodes.counts
    nodes = ranges(counts.indptr[words], np.diff(counts.indptr)[words])
    terms = _own_terms(svm, nodes)
    sample = slice(None, None, -(-len(nodes) // _MOST_NODES) or 1)
    weighted = terms[sample].T * counts.data[nodes[sample]]  # as often as texts visit a node
    gram = weighted @ terms[sample] + np.eye(len(weighted))  # the ridge steadies a tiny graph
    coefficients = np.linalg.solve(gram, weighted @ propagated[nodes[sample]])
    step = tolerance * math.sqrt(svm.n_texts) / _WORTH_OF_A_FEATURE
    misses = (propagated[nodes] - terms @ coefficients) * np.sqrt(counts.data[nodes, None]) / step
    codes = np.rint(misses) * (np.abs(misses) > DEAD_ZONE)
    return {"coefficients": coefficients, "step": step, "misses": pack_signed(codes.T)}


def unpack_neighbours(svm: LinearSVM, streams: Streams) -> np.ndarray:
    counts = svm.nodes.counts
    estimates = _own_terms(svm, np.arange(counts.nnz)) @ streams["coefficients"]
    codes = unpack_signed(streams["misses"]).reshape(estimates.T.shape)
    return (estimates + (codes * streams["step"] / np.sqrt(counts.data)).T).astype(np.float32)


def kept_vectors(
    vectors: np.ndarray, ranks: np.ndarray, shares: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the learned vectors that are worth keeping, and each word's rank among them.

    The words have these ranks now, and are in these shares of the texts.
    """
    last = len(vectors) - 1  # which all the other words share
    ranks = np.minimum(ranks, last)
    distances = np.linalg.norm(vectors[ranks] - vectors[last], axis=1)
    ranks[_WORTH_OF_A_VECTOR * distances * np.sqrt(shares) < tolerance] = last
    used, new_ranks = np.unique(np.append(ranks, last), return_inverse=True)
    return vectors[used].astype(np.float16), new_ranks[:-1]


def _own_terms(svm: LinearSVM, nodes: np.ndarray) -> np.ndarray:
    counts = svm.nodes.counts
    weights = svm.nodes.weights
    words = np.searchsorted(counts.indptr, nodes, side="right") - 1
    classes = counts.indices[nodes]
    own = counts.data[nodes].astype(np.float64)
    evidence = [
        pick(weights.data, locate_entries(weights, words, classes)),
        svm.log_odds(own, pick(svm.nodes.totals, words), classes),
        np.log1p(own),
        np.ones(len(nodes)),
    ]
    # The more texts hold a word, the more neighbours it has, and the less its own evidence counts.
    return np.column_stack([each * own**power for each in evidence for power in (-0.5, 0, 0.5)])
