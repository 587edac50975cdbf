"""The linear fitter for Dask collections, whose texts stay in shards on the workers."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from dask.delayed import Delayed
from tqdm.auto import tqdm

from sk_textgraph._base.parameters import draw_seed
from sk_textgraph._data.folds import Split, splits_among
from sk_textgraph._data.labels import warn_of_spellings
from sk_textgraph._data.target import Target
from sk_textgraph._data.training_data import DataOptions, LabeledTexts, TrainingData, Weights
from sk_textgraph._data.weights import trim_outliers
from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._linear.counts import Counts
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._linear.fitting.dask import partitions, shards
from sk_textgraph._linear.fitting.dask.partitions import Summary
from sk_textgraph._linear.fitting.dask.shards import Shard, Weighing
from sk_textgraph._linear.fitting.dask.solver import Descent, Problem, n_chains_for, plan
from sk_textgraph._linear.fitting.dask.tasks import call, compute, each, persist, tree, wait_for
from sk_textgraph._linear.fitting.dask.vocabulary import (
    choose_features,
    choose_words,
    merge_edges,
    merge_words,
    shard_edges,
    shard_words,
    without_edges,
)
from sk_textgraph._linear.fitting.folds import (
    Fold,
    LinearFit,
    LinearOptions,
    calibrate_folds,
    keep_for_partial_fit,
)
from sk_textgraph._linear.graphs import ClassGraphs, WindowTotals, class_pmi, renumber_nodes
from sk_textgraph._linear.objective import Block, Objective
from sk_textgraph._linear.prior import Prior, prior_for
from sk_textgraph._linear.svm import LinearSVM, assemble
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.hiding import Holders
from sk_textgraph._text.tables.table import Table
from sk_textgraph._text.texts import TextSettings, TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary

_BYTES_IN_A_SHARD = 48_000_000  # of text, at window 2
_TEXTS_IN_THE_SAMPLE = 30_000
_BYTES_IN_THE_SAMPLE = 48_000_000

# Each stage, with about the percentage of a large fit that is done when it starts.
_STARTS = {
    "Reading": 0,
    "Tokenising": 3,
    "Counting edges": 18,
    "Counting by class": 26,
    "Solving": 42,
    "Joining the graphs": 88,
}


class Progress:
    """The progress bar."""

    def __init__(self, verbose: int) -> None:
        form = "{desc}{percentage:3.0f}%|{bar}| {elapsed}"
        self._bar = tqdm(total=100, bar_format=form, disable=not verbose)
        self._length = 0

    def start(self, stage: str) -> None:
        start = self._bar.n = _STARTS[stage]
        self._length = min(each for each in [*_STARTS.values(), 100] if each > start) - start
        self._bar.set_description(stage)

    def advance(self, share: float) -> None:
        """Note that this share of the present stage is done."""
        self._bar.update(share * self._length)

    def finish(self) -> None:
        self._bar.n = 100
        self.close()

    def close(self) -> None:
        self._bar.close()


@dataclass(frozen=True, eq=False)
class ShardedCorpus:
    """Texts on Dask's workers. The calibration and the network learn from a sample of them."""

    is_whole: ClassVar[bool] = False
    shards: list[Delayed]
    sample: Shard
    sample_sizes: list[int]  # in each shard
    settings: TextSettings
    n_texts: int
    vocabulary: Delayed
    holders: Delayed
    spellings: Delayed
    weighing: Weighing
    weights: Weights  # of the sample
    progress: Progress

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        options: DataOptions,
        judge_table: Callable[[Any], Table],
        progress: Progress,
        rng: np.random.Generator,
    ) -> Self:
        """Check the partitions, shuffle them into tokenised shards, and fetch a sample."""
        seed = draw_seed(rng)
        progress.start("Reading")
        rows, summaries, table = _read_partitions(X, y, sample_weight, judge_table, seed)
        whole = partitions.unite(summaries)
        if whole.target is None:
            raise ValueError("X holds no texts, or sample_weight is zero for all of them.")
        whole.target.check_learnable()
        warn_of_spellings(whole.target.names)
        settings = replace(options.settings, table=table)

        progress.start("Tokenising")
        share = min(_TEXTS_IN_THE_SAMPLE / whole.n_texts, _BYTES_IN_THE_SAMPLE / whole.n_bytes, 1)
        n_shards = _n_shards(whole, settings.window)
        rows = partitions.shuffle_into_shards(rows, summaries, whole.target, n_shards, seed)
        parts = persist(each(shards.tokenize_shard, rows, settings=settings, share=share))
        del rows  # so that Dask frees the texts as they are tokenised
        words = each(shard_words, parts, min_df=settings.min_df)
        merged = tree(words, merge_words, max_features=settings.max_features)
        chosen = call(choose_words, merged, n_texts=whole.n_texts, settings=settings)
        vocabulary, holders, spellings = persist([chosen[0], chosen[1], chosen[2]])

        samples: list[Shard] = compute(each(shards.sample_of, parts))
        sizes = [part.n_sampled for part in samples]
        sample = Shard(
            Tokens.join([part.tokens for part in samples]),
            whole.target.with_texts_of([part.target for part in samples]),
            np.concatenate([part.weights for part in samples]),
            sum(sizes),
        )
        weighing, weights = _weigh(parts, sample, options.class_weight, whole.n_texts)
        return cls(
            parts,
            sample,
            sizes,
            settings,
            whole.n_texts,
            vocabulary,
            holders,
            spellings,
            weighing,
            weights,
            progress,
        )

    @property
    def sample_texts(self) -> TokenizedTexts:
        """No text leaves the workers as it was typed."""
        blanks = np.full(self.sample.n_sampled, "", object)
        return TokenizedTexts(blanks, self.sample.tokens, self.settings)

    # The workers have read and weighed the labels already.

    def read_target(self, y: Any, n_texts: int, rows: np.ndarray) -> Target:
        return self.sample.target

    def weigh(
        self, target: Target, sample_weight: np.ndarray, class_weight: Any, copies: np.ndarray
    ) -> Weights:
        return self.weights

    def select_vocabulary(self, train: LabeledTexts, n_texts: int) -> tuple[Vocabulary, Holders]:
        return compute((self.vocabulary, self.holders))

    def fit(
        self, data: TrainingData, options: LinearOptions, rng: np.random.Generator
    ) -> LinearFit:
        prior = options.prior(data, self.n_texts)
        self.progress.start("Counting edges")
        with_edges = self._extractor(data, options.use_subwords, prior)
        extractor = with_edges if options.use_edges else call(without_edges, with_edges)
        splits, folds = self._split(data, options, rng)
        prior_of_size = partial(
            prior_for,
            n_classes=data.target.n_classes,
            kind=prior.kind,
            shortlist_size=prior.shortlist_size,
        )
        *svms, whole = self._solve(prior_of_size, extractor, folds, len(splits), draw_seed(rng))

        self.progress.start("Joining the graphs")
        nodes = persist(call(_nodes, whole))

        def windows(fold: int | None) -> Delayed:
            pairs = zip(self.shards, folds, strict=True)
            count = shards.window_counts
            return tree([call(count, *pair, with_edges, nodes, fold=fold) for pair in pairs])

        all_windows = persist(windows(None))
        joined = persist(call(_join_graphs, nodes, all_windows))
        features = compute(extractor).transform(data.train.tokens, compute(self.spellings))

        def graphs_without(fold: int, svm: LinearSVM) -> ClassGraphs:
            rest = call(operator.sub, all_windows, windows(fold))
            return ClassGraphs(svm, compute(call(_join_graphs, call(_nodes, svms[fold]), rest)[0]))

        held_out = []
        for fold, (_, rows) in enumerate(splits):
            svm = compute(svms[fold])
            held_out.append(Fold.of(features, rows, svm, partial(graphs_without, fold, svm)))
        graphs = ClassGraphs(compute(whole), compute(joined[0]))
        calibrate = partial(data.target.calibrate, usual=prior.logit_scale)
        other_sizes = graphs.svm.class_sizes - data.target.sizes
        fit = calibrate_folds(data, features, graphs, held_out, calibrate, other_sizes)
        fit = keep_for_partial_fit(fit, compute(joined[1]), data, options)
        self.progress.finish()
        return fit

    def _extractor(self, data: TrainingData, use_subwords: bool, prior: Prior) -> Delayed:
        window = data.settings.window + prior.n_far_gaps
        form = {"window": window, "layout": data.settings.layout}
        edges = each(shard_edges, self.shards, self.vocabulary, **form)
        merged = tree(edges, merge_edges, window=window)
        choose = partial(choose_features, use_subwords=use_subwords, prior=prior)
        return persist(call(choose, self.vocabulary, self.spellings, self.holders, merged, **form))

    def _split(
        self, data: TrainingData, options: LinearOptions, rng: np.random.Generator
    ) -> tuple[list[Split], list[Delayed]]:
        """Split the sample, and give each shard's near-copies of it the same folds."""
        # A task, so that it is sent once, and without what it has worked out here.
        index = call(CopyIndex, data.copy_index.signatures, data.copy_index.boilerplate)
        firsts = (np.cumsum(self.sample_sizes) - self.sample_sizes).tolist()
        pairs = zip(self.shards, firsts, strict=True)
        sample_rows = persist(
            [call(shards.find_in_sample, shard, index, first=first) for shard, first in pairs]
        )
        share = sum(compute(each(shards.n_in_sample, sample_rows))) / self.n_texts
        assert options.cv is not None
        splits = splits_among(
            data.train.groups,
            data.target.strata,
            options.cv,
            share,
            options.texts_to_hold_out(data),
            rng,
        )
        of_sample = np.full(len(data.train), -1, np.int16)
        for fold, (_, rows) in enumerate(splits):
            of_sample[rows] = fold
        return splits, persist(each(shards.folds_of, sample_rows, call(np.copy, of_sample)))

    def _solve(
        self,
        prior_of_size: Callable[[int], Prior],
        extractor: Delayed,
        folds: list[Delayed],
        n_folds: int,
        seed: int,
    ) -> list[Delayed]:
        """Return the SVMs without each fold, and lastly those of all the texts."""
        self.progress.start("Counting by class")
        pairs = zip(self.shards, folds, strict=True)
        texts = persist(
            [call(shards.count_shard, *pair, extractor, weighing=self.weighing) for pair in pairs]
        )

        def count(fold: int | None) -> Delayed:
            return tree(each(shards.feature_counts, texts, fold=fold))

        whole = count(None)
        counts = [call(operator.sub, whole, count(fold)) for fold in range(n_folds)] + [whole]
        counts = persist(each(_drop_rare_edges, counts, extractor))
        sizes = compute(each(operator.attrgetter("n_texts"), counts))
        spelled = call(_spell_vocabulary, extractor, self.spellings)
        problems = []
        for fold, each_counts, n_texts in zip([*range(n_folds), None], counts, sizes, strict=True):
            prior = prior_of_size(n_texts)
            objective = call(Objective.of, each_counts, spelled, prior=prior)
            problems.append(Problem.of(fold, prior, objective, n_texts, texts))
        problems = persist(problems)
        blocks = compute(call(Objective.class_blocks, problems[-1].objective))

        self.progress.start("Solving")
        solved = [self._descend(problems, texts, each, seed, len(blocks)) for each in blocks]
        by_problem = zip(counts, problems, zip(*solved, strict=True), strict=True)
        return persist(
            [call(_assemble_blocks, a, b.objective, *weights) for a, b, weights in by_problem]
        )

    def _descend(
        self,
        problems: list[Problem],
        texts: list[Delayed],
        classes: slice,
        seed: int,
        n_blocks: int,
    ) -> list[Delayed]:
        """Return each problem's weights for some classes."""
        descents = [Descent.start(problem, classes, len(texts)) for problem in problems]
        rounds = plan(len(problems), len(texts), problems[-1].prior)
        for number, step in enumerate(rounds):
            if step.goes_on:
                descents[-1] = descents[-1].continue_from(descents[0], problems[0], problems[-1])
            for i in step.problems:
                options = (classes, step.n_passes, [seed, number])
                descents[i] = persist(descents[i].after_round(problems[i], texts, *options))
            wait_for([descents[i].weights for i in step.problems])
            self.progress.advance(1 / len(rounds) / n_blocks)
        pairs = zip(descents, problems, strict=True)
        return persist([descent.block(problem, classes) for descent, problem in pairs])


def _read_partitions(
    X: Any, y: Any, sample_weight: Any, judge_table: Callable[[Any], Table], seed: int
) -> tuple[list[Delayed], list[Summary], Table | None]:
    # In one go, so that the collections are computed once, and stay in step even if at random.
    raw = persist(partitions.zip_partitions(X, y=y, sample_weight=sample_weight))
    table = None
    if len(getattr(X, "columns", ())) > 1:
        table = partitions.learn_table([frame for frame, *_ in raw], judge_table, seed)
    rows = persist(
        [call(partitions.read, *each, number=i, table=table) for i, each in enumerate(raw)]
    )
    del raw
    return rows, compute(each(partitions.summary_of, rows)), table


def _n_shards(whole: Summary, window: int) -> int:
    """It depends on the corpus alone, so that the model does not depend on the cluster."""
    n_shards = math.ceil(whole.n_bytes * window / 2 / _BYTES_IN_A_SHARD)
    return min(n_shards + -n_shards % n_chains_for(n_shards), whole.n_texts)


def _cap(weights: np.ndarray, trimmed: np.ndarray) -> float:
    """Return the largest weight that any text may have, judging by the sample's."""
    largest = trimmed.max()
    if largest < 0.999 * weights.max():
        return largest
    # Weights too rare for the sample may be this large, and at worst halve the effective size.
    return largest * np.linalg.norm(trimmed / largest)


def _weigh(
    parts: list[Delayed], sample: Shard, class_weight: Any, n_texts: int
) -> tuple[Weighing, Weights]:
    """Return what gives all the texts' weights a mean of one, and the sample's weights."""
    target = sample.target

    def add_up(weighing: Weighing) -> tuple[np.ndarray, float]:
        sums = compute(tree(each(shards.masses, parts, weighing=weighing)))
        return sums[:-1], sums[-1]

    cap = _cap(
        sample.weights, trim_outliers(sample.weights, target, np.arange(len(sample.weights)))
    )
    masses, total = add_up(Weighing(cap, np.ones(target.n_classes)))
    unit = float(cap * (total / n_texts))
    factors = target.class_factors(class_weight, masses)
    if class_weight is not None:
        masses, total = add_up(Weighing(cap, factors))
    weighing = Weighing(cap, factors, n_texts / total)
    return weighing, Weights(
        weighing(sample), target.log_prior(weighing.scale * masses, n_texts), unit
    )


def _drop_rare_edges(counts: Counts, extractor: FeatureExtractor) -> Counts:
    return counts.without_edges_below(extractor.least_edge_count)


def _spell_vocabulary(extractor: FeatureExtractor, spellings: list[str]) -> Features:
    """Return the features of no texts, which spell the whole vocabulary."""
    return extractor.transform(Tokens([], np.empty(0, np.int32), np.zeros(1, int)), spellings)


def _assemble_blocks(counts: Counts, objective: Objective, *blocks: Block) -> LinearSVM:
    return assemble(counts, objective, list(blocks))


def _nodes(svm: LinearSVM) -> Any:
    return svm.nodes.counts


def _join_graphs(nodes: Any, counts: WindowCounts) -> tuple[Any, WindowTotals]:
    counts = renumber_nodes(counts, nodes)
    pmi = class_pmi(counts)
    return pmi, WindowTotals.of(counts, pmi)
