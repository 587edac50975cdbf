"""The linear model's fit, for a task whose other texts are in shards on the workers."""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from sk_textgraph._base.task import Task
from sk_textgraph._data.folds import Split, splits_among
from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._linear.calibration import calibrate
from sk_textgraph._linear.counts import Counts
from sk_textgraph._linear.cross_fitting import Fold
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._linear.graphs import ClassGraphs, class_pmi, renumbered
from sk_textgraph._linear.incremental.memory import WindowMemory
from sk_textgraph._linear.objective import Block, Objective, class_blocks
from sk_textgraph._linear.prior import Prior, prior_for
from sk_textgraph._linear.sharded import budget, shards
from sk_textgraph._linear.sharded.progress import Progress
from sk_textgraph._linear.sharded.rounds import Descent, Problem, plan
from sk_textgraph._linear.sharded.shards import Weighing
from sk_textgraph._linear.sharded.tasks import call, each, fetched, kept, tree, wait_for
from sk_textgraph._linear.svm import LinearSVM, assemble
from sk_textgraph._linear.training import LinearFit, calibrated, with_memory
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.tables.table import layout_of
from sk_textgraph._text.tokens import Tokens


@dataclass(frozen=True, eq=False)
class Corpus:
    shards: list[Delayed]
    sample_sizes: list[int]  # in each shard
    n_texts: int
    vocabulary: Delayed
    weighing: Weighing
    progress: Progress

    def fit_linear(self, task: Task, params: dict[str, Any], enough: float) -> LinearFit:
        prior = _prior(self.n_texts, task)
        self.progress.start("Counting edges")
        with_edges = self._extractor(task, params["use_subwords"], prior)
        extractor = with_edges if params["use_edges"] else call(budget.without_edges, with_edges)
        splits, folds = self._split(task, params["cv"], enough)

        *svms, whole = self._solve(task, extractor, folds, len(splits))

        self.progress.start("Joining the graphs")
        nodes = kept(call(_nodes, whole))

        def windows(fold: int | None) -> Delayed:
            pairs = zip(self.shards, folds, strict=True)
            count = shards.window_counts
            return tree([call(count, *pair, with_edges, nodes, fold=fold) for pair in pairs])

        all_windows = kept(windows(None))
        joined = kept(call(_joined, nodes, all_windows))
        features = fetched(extractor).transform(task.train.tokens, spell_all=True)

        def graphs_without(fold: int, svm: LinearSVM) -> ClassGraphs:
            rest = call(operator.sub, all_windows, windows(fold))
            return ClassGraphs(svm, fetched(call(_joined, call(_nodes, svms[fold]), rest)[0]))

        held_out = []
        for fold, (_, rows) in enumerate(splits):
            svm = fetched(svms[fold])
            held_out.append(Fold.of(features, rows, svm, partial(graphs_without, fold, svm)))
        graphs = ClassGraphs(fetched(whole), fetched(joined[0]))
        fit = calibrated(
            task, features, graphs, held_out, partial(calibrate, usual=prior.logit_scale)
        )
        fit = with_memory(fit, fetched(joined[1]), task, params)
        self.progress.finish()
        return fit

    def _extractor(self, task: Task, use_subwords: bool, prior: Prior) -> Delayed:
        window = task.settings["window"]
        form = {"window": window, "layout": layout_of(task.settings)}
        edges = each(budget.shard_edges, self.shards, self.vocabulary, **form)
        merged = tree(edges, budget.merge_edges, window=window)
        choose = partial(budget.choose_features, use_subwords=use_subwords, prior=prior)
        return kept(call(choose, self.vocabulary, merged, **form))

    def _split(self, task: Task, cv: int, enough: float) -> tuple[list[Split], list[Delayed]]:
        """Split the sample, and give each shard's near-copies of it the same folds."""
        # A task, so that it is sent once, and without what it has worked out here.
        index = call(CopyIndex, task.copy_index.signatures, task.copy_index.boilerplate)
        firsts = (np.cumsum(self.sample_sizes) - self.sample_sizes).tolist()
        pairs = zip(self.shards, firsts, strict=True)
        twins = kept([call(shards.twins, shard, index, first=first) for shard, first in pairs])
        share = sum(fetched(each(shards.n_twins, twins))) / self.n_texts
        splits = splits_among(task.train.groups, task.train.y, cv, share, enough, task.rng)
        of_sample = np.full(len(task.train.y), -1, np.int16)
        for fold, (_, rows) in enumerate(splits):
            of_sample[rows] = fold
        return splits, kept(each(shards.folds_of, twins, call(np.copy, of_sample)))

    def _solve(
        self, task: Task, extractor: Delayed, folds: list[Delayed], n_folds: int
    ) -> list[Delayed]:
        """Return the SVMs without each fold, and lastly those of all the texts."""
        self.progress.start("Counting by class")
        pairs = zip(self.shards, folds, strict=True)
        texts = kept(
            [call(shards.counted, *pair, extractor, weighing=self.weighing) for pair in pairs]
        )

        def count(fold: int | None) -> Delayed:
            return tree(each(shards.feature_counts, texts, fold=fold))

        whole = count(None)
        counts = [call(operator.sub, whole, count(fold)) for fold in range(n_folds)] + [whole]
        counts = kept(each(_pruned, counts, extractor))
        sizes = fetched(each(operator.attrgetter("n_texts"), counts))
        spelled = call(_spelled, extractor)
        problems = []
        for fold, each_counts, n_texts in zip([*range(n_folds), None], counts, sizes, strict=True):
            prior = _prior(n_texts, task)
            objective = call(Objective.of, each_counts, spelled, prior=prior)
            problems.append(Problem.of(fold, prior, objective, n_texts, texts))
        problems = kept(problems)
        n_columns = max(fetched([call(len, problem.mean_squares) for problem in problems]))

        self.progress.start("Solving")
        blocks = class_blocks(n_columns, task.n_classes)
        seed = task.seed()
        solved = [self._descend(problems, texts, each, seed, len(blocks)) for each in blocks]
        by_problem = zip(counts, problems, zip(*solved, strict=True), strict=True)
        return kept([call(_assembled, a, b.objective, *weights) for a, b, weights in by_problem])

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
        rounds = plan(len(problems), len(texts), problems[-1].prior.n_passes)
        for number, step in enumerate(rounds):
            if step.goes_on:
                descents[-1] = descents[-1].continued(descents[0], problems[0], problems[-1])
            for i in step.problems:
                options = (classes, step.n_passes, [seed, number])
                descents[i] = kept(descents[i].after_round(problems[i], texts, *options))
            wait_for([descents[i].weights for i in step.problems])
            self.progress.advance(1 / len(rounds) / n_blocks)
        pairs = zip(descents, problems, strict=True)
        return kept([descent.block(problem, classes) for descent, problem in pairs])


def _prior(n_texts: int, task: Task) -> Prior:
    return prior_for(n_texts, task.n_classes, layout_of(task.settings).is_table)


def _pruned(counts: Counts, extractor: FeatureExtractor) -> Counts:
    return counts.without_edges_below(extractor.least_edge_count)


def _spelled(extractor: FeatureExtractor) -> Features:
    """Return the features of no texts, which spell the whole vocabulary."""
    return extractor.transform(Tokens([], np.empty(0, np.int32), np.zeros(1, int)), spell_all=True)


def _assembled(counts: Counts, objective: Objective, *blocks: Block) -> LinearSVM:
    return assemble(counts, objective, list(blocks))


def _nodes(svm: LinearSVM) -> Any:
    return svm.nodes.counts


def _joined(nodes: Any, counts: WindowCounts) -> tuple[Any, WindowMemory]:
    counts = renumbered(counts, nodes)
    pmi = class_pmi(counts)
    return pmi, WindowMemory.of(counts, pmi)
