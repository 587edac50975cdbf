"""Fitting the SVMs to a batch, with the old texts' counts in place of the old texts.

Replay samples stand in for the old texts. Each holds a node or an edge of its class's graph as
often as the class's texts did. Without them, a batch of one class would teach every SVM that all
texts are of that class.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.classes import indicator
from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS, Counts
from sk_textgraph._linear.features import FeatureExtractor, Features, count_edges, shared_subwords
from sk_textgraph._linear.fitting.folds import SVMTrainer
from sk_textgraph._linear.fitting.laplace import Laplace
from sk_textgraph._linear.graphs import renumber_nodes
from sk_textgraph._linear.model import IncrementalState, SubwordCounts
from sk_textgraph._linear.objective import Block, Columns, Objective
from sk_textgraph._linear.prior import Prior, TextKind, prior_for
from sk_textgraph._linear.solver import Design, solve
from sk_textgraph._linear.svm import Evidence, LinearSVM, assemble, counts_of
from sk_textgraph._text.hiding import hidden_holders
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils.lookup import compact, find
from sk_textgraph._utils.sparse import count_entries, move_entries, with_data

_SAMPLES = 2  # for each of the batch's texts
_MORE_SAMPLES = 3  # for each text that a class is short of
_MOST_TEXTS_STOOD_FOR = 10
# Replay samples are easier than real texts, so their target is their old margin and not 1. For a
# class that the batch lacks it is this much more, or its new rivals would still wear it down.
_GAIN = 0.3
_FEW_TEXTS = 2  # a class is short of so few by chance


@dataclass(frozen=True, eq=False)
class IndexMap:
    """The new index of each old feature or class, among ``size`` in all."""

    of_old: np.ndarray
    size: int

    def expand(self, values: np.ndarray, new: float = 0) -> np.ndarray:
        """Return the old values at their new indices, and ``new`` at the others."""
        result = np.full(self.size, new, values.dtype)
        result[self.of_old] = values
        return result


@dataclass(frozen=True, eq=False)
class Growth:
    """Room in a fitted model for new words, edges, subwords and classes."""

    extractor: FeatureExtractor
    features: list[IndexMap]  # for each kind
    classes: IndexMap

    @classmethod
    def of(
        cls,
        old: FeatureExtractor,
        state: IncrementalState,
        tokens: Tokens,
        vocabulary: Vocabulary,
        classes: IndexMap,
        prior: Prior,
    ) -> "Growth":
        """``vocabulary`` has the old words, and those of ``tokens`` that are to be nodes."""
        n_words = len(vocabulary)
        words = vocabulary.ids_of(old.vocabulary)
        with_start = np.append(words, n_words)
        sources, targets = old.edge_ends().T
        old_edges = move_entries(old.edges, with_start, words, (n_words + 1, n_words))
        window = old.window if state.params["use_edges"] else 1
        edges = old_edges + count_edges(tokens, vocabulary, window, old.layout).astype(bool)

        rule = replace(old.subword_rule, power=prior.subword_power)
        keys = old.subword_keys
        if state.params["use_subwords"]:
            spellings = vocabulary.spellings(tokens.words)
            holders = hidden_holders(vocabulary, tokens)
            shared, _ = shared_subwords(spellings, holders, rule, old.layout, prior)
            _, in_batch = rule.hashes(old.layout.spellings(tokens.words))
            keys = _union(keys, shared[np.isin(shared, in_batch)])

        maps = [
            IndexMap(words, n_words),
            IndexMap(find(edges, with_start[sources], words[targets]), edges.nnz),
            IndexMap(np.searchsorted(keys, old.subword_keys), len(keys)),
        ]
        extractor = replace(
            old,
            vocabulary=vocabulary,
            edges=edges,
            subword_keys=keys,
            subword_rule=rule,
            least_edge_count=1,
        )
        return cls(extractor, maps, classes)

    def svm(self, old: LinearSVM) -> LinearSVM:
        """Return an SVM that knows nothing of what is new, and finds no text in a new class."""
        return replace(
            old,
            nodes=self._evidence(old.nodes, self.features[NODES]),
            edges=self._evidence(old.edges, self.features[EDGES]),
            subword_weights=self._by_class(old.subword_weights, self.features[SUBWORDS]),
            subword_idf=self.features[SUBWORDS].expand(old.subword_idf),
            intercepts=self.classes.expand(old.intercepts, new=-1),
            odds_offsets=self.classes.expand(old.odds_offsets),
            class_sizes=self.classes.expand(old.class_sizes),
            index=None,
        )

    def counts(self, svm: LinearSVM, features: Features, hidden: SubwordCounts | None) -> Counts:
        """Return the counts of the old texts, from the SVM that ``svm`` gave."""
        counts = counts_of(svm, features.node_spelling)
        if hidden is not None:
            subwords = self.features[SUBWORDS]
            by_class = counts.by_class[SUBWORDS].maximum(self._by_class(hidden.by_class, subwords))
            counts.by_class[SUBWORDS] = compact(by_class)
            counts.totals[SUBWORDS] = np.maximum(
                counts.totals[SUBWORDS], subwords.expand(hidden.totals)
            )
        return counts

    def windows(self, old: WindowCounts) -> WindowCounts:
        return replace(
            old,
            graph=self.classes.of_old[old.graph],
            word=self.features[NODES].of_old[old.word],
            windows=self.classes.expand(old.windows),
        )

    def _evidence(self, old: Evidence, features: IndexMap) -> Evidence:
        return Evidence(
            counts=self._by_class(old.counts, features),
            totals=features.expand(old.totals),
            weights=self._by_class(old.weights, features),
            idf=features.expand(old.idf),
        )

    def _by_class(self, old: sp.csr_array, features: IndexMap) -> sp.csr_array:
        return move_entries(
            old, features.of_old, self.classes.of_old, (features.size, self.classes.size)
        )


def _union(keys: np.ndarray, more: np.ndarray) -> np.ndarray:
    both = np.sort(np.concatenate([keys, more]))
    return both[np.diff(both, prepend=-1) > 0]


@dataclass(frozen=True, eq=False)
class Replay:
    """Samples that stand in for the old texts."""

    features: Features  # only its counts are of use
    classes: np.ndarray  # that each was drawn from
    gains: np.ndarray  # what each adds to its old margins
    weights: np.ndarray

    @classmethod
    def draw(
        cls, earlier: LinearSVM, features: Features, batch: sp.csr_array, rng: np.random.Generator
    ) -> "Replay":
        """``features`` spell the whole vocabulary, and ``batch`` has the new texts' labels."""
        fair = batch.shape[0] * earlier.class_sizes / earlier.n_texts
        shortfalls = np.maximum(fair - batch.sum(axis=0), 0)
        wanted = _SAMPLES * fair + _MORE_SAMPLES * shortfalls
        # Rounded at random, so that a batch of a few texts is not outnumbered.
        numbers = (wanted + rng.random(len(wanted))).astype(int)
        classes = np.repeat(np.arange(len(numbers)), numbers)

        nodes = _draw_features(earlier.nodes.counts, earlier.class_sizes, numbers, rng)
        columns = np.flatnonzero(features.word_ids >= 0)[nodes.indices]
        shape = (len(classes), len(features.word_ids))
        words = compact(sp.csr_array((nodes.data, columns, nodes.indptr), shape))
        edges = _draw_features(earlier.edges.counts, earlier.class_sizes, numbers, rng)
        stood_for = earlier.class_sizes[classes] / numbers[classes]
        return cls(
            features=replace(features, words=words, edges=edges),
            classes=classes,
            gains=(_GAIN * shortfalls / (fair + _FEW_TEXTS)).astype(np.float32)[classes],
            weights=np.minimum(stood_for, _MOST_TEXTS_STOOD_FOR),
        )

    def targets(
        self, samples: np.ndarray, classes: np.ndarray, scores: np.ndarray, is_exclusive: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return whether samples are in classes, and their margins there, given the old scores."""
        is_own = self.classes[samples] == classes
        # What other tags a sample has is not known, so the old SVMs have the last word.
        is_positive = is_own if is_exclusive else is_own | (scores > 0)
        margins = np.minimum(np.where(is_positive, scores, -scores) + self.gains[samples], 1)
        return is_positive, margins


def _draw_features(
    counts: sp.csr_array, sizes: np.ndarray, numbers: np.ndarray, rng: np.random.Generator
) -> sp.csr_array:
    """Draw the features of ``numbers[c]`` texts of each class ``c``, a row a text."""
    classes = np.flatnonzero(numbers)
    by_class = counts[:, classes].T.tocsr()
    firsts = np.cumsum(numbers) - numbers
    texts = [np.empty(0, int)]
    features = [np.empty(0, int)]
    for c, (start, stop) in zip(classes, pairwise(by_class.indptr), strict=True):
        # Systematic sampling: the expected counts lie end to end, and whole numbers pick from them.
        ends = np.cumsum(by_class.data[start:stop], dtype=float) * numbers[c] / sizes[c]
        times = np.diff((ends + rng.random()).astype(int), prepend=0)
        features.append(np.repeat(by_class.indices[start:stop], times))
        texts.append(firsts[c] + rng.integers(numbers[c], size=times.sum()))
    shape = (int(numbers.sum()), counts.shape[0])
    return compact(count_entries(np.concatenate(texts), np.concatenate(features), shape).sign())


@dataclass(frozen=True, eq=False, kw_only=True)
class BatchTrainer(SVMTrainer):
    """Every fit starts from the earlier SVMs, with the columns of ``features`` and ``members``."""

    earlier: LinearSVM
    earlier_counts: Counts
    earlier_windows: WindowCounts
    earlier_cost_factor: float
    is_exclusive: bool

    def svm(self, rows: np.ndarray) -> LinearSVM:
        if not len(rows):
            return self.earlier
        earlier_counts = self.earlier_counts
        counts = earlier_counts + Counts.of(self.features, self.members, rows)
        # A hidden word has no spelling, so the subwords that it vouched for are taken on trust.
        has_hidden = len(self.features.extractor.vocabulary.digests) > 0
        trusted = (self.earlier.subword_idf > 0) & has_hidden
        objective = Objective.of(counts, self.features, self._prior(counts), trusted)
        columns = objective.columns

        rng = np.random.default_rng([self.seed, self.earlier.n_texts])
        replay = Replay.draw(self.earlier, self.features, self.members[rows], rng)
        features = replace(
            self.features,
            words=sp.vstack([self.features.words[rows], replay.features.words], "csr"),
            edges=sp.vstack([self.features.edges[rows], replay.features.edges], "csr"),
        )
        prior = objective.prior
        costs = prior.cost * np.append(self.weights[rows], replay.weights)
        design = columns.design(features, np.arange(len(costs)))
        if prior.shortlist_size:
            positive, margins = self._sparse_targets(rows, replay, columns, features, design)
        else:
            positive, margins = self._dense_targets(rows, replay)
        laplace = Laplace.of(
            objective, counts, self.earlier, earlier_counts, self._prior(earlier_counts)
        )

        def weigh(classes: slice) -> Block:
            tables = laplace.sparse_tables if prior.shortlist_size else laplace.dense_tables
            variances, start = tables(classes)
            fitted, _ = solve(
                design,
                positive[:, classes],
                costs,
                variances,
                self.seed,
                prior.n_passes,
                start,
                margins=margins[:, classes],
                visits=self.weights[rows],
            )
            return objective.block(fitted, classes)

        return assemble(counts, objective, [weigh(classes) for classes in objective.class_blocks()])

    def _dense_targets(self, rows: np.ndarray, replay: Replay) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and the margins of the batch's rows, and then of the samples."""
        scores = self.earlier.score(replay.features).scores
        samples, classes = np.arange(len(scores))[:, None], np.arange(scores.shape[1])
        is_positive, margins = replay.targets(samples, classes, scores, self.is_exclusive)
        of_batch = self.members[rows].toarray()
        ones = np.ones(of_batch.shape, np.float32)
        return np.vstack([of_batch, is_positive]), np.vstack([ones, margins])

    def _sparse_targets(
        self, rows: np.ndarray, replay: Replay, columns: Columns, features: Features, design: Design
    ) -> tuple[sp.csr_array, sp.csr_array]:
        """As ``_dense_targets``, for just each row's own classes and its shortlist."""
        own = indicator(replay.classes, self.members.shape[1])
        members = sp.vstack([self.members[rows], own], "csr")
        signs = compact(columns.labels(features, design, members).matrix)
        of_samples = signs[len(rows) :]
        scores = self.earlier.score_entries(replay.features, of_samples)
        samples, classes = of_samples.nonzero()
        is_positive, margins = replay.targets(samples, classes, scores, self.is_exclusive)
        n_of_batch = signs.indptr[len(rows)]
        signs.data[n_of_batch:] = np.where(is_positive, 1, -1)
        return signs, with_data(signs, np.append(np.ones(n_of_batch, np.float32), margins))

    def windows(self, svm: LinearSVM, rows: np.ndarray) -> WindowCounts:
        if not len(rows):
            return renumber_nodes(self.earlier_windows, svm.nodes.counts)
        return renumber_nodes(self.earlier_windows, svm.nodes.counts) + super().windows(svm, rows)

    def _prior(self, counts: Counts) -> Prior:
        kind = self.features.extractor.text_kind
        prior = prior_for_sizes(counts.n_texts, counts.class_sizes, kind, self.shortlist_size)
        return prior._replace(cost=self.earlier_cost_factor * prior.cost)


def prior_for_sizes(
    n_texts: int, class_sizes: np.ndarray, kind: TextKind, shortlist_size: int
) -> Prior:
    """A class that has no text yet does not make the others scarcer."""
    return prior_for(n_texts, max(int(np.count_nonzero(class_sizes)), 1), kind, shortlist_size)
