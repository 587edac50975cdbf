"""The linear model's fit, for a task whose other texts are the ones that a model has seen."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sk_textgraph._base.links import indicator
from sk_textgraph._base.task import Task
from sk_textgraph._data.folds import splits_among
from sk_textgraph._linear.calibration import Calibration, calibrate
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.incremental.growth import Growth, Places
from sk_textgraph._linear.incremental.memory import Memory, WindowMemory
from sk_textgraph._linear.incremental.update import Updater, prior_of
from sk_textgraph._linear.model import LinearModel
from sk_textgraph._linear.training import LinearFit, calibrated

RECENCY = 4  # what a new held-out text counts as: it was read in graphs more like the present ones

_FEW_TEXTS = 20  # of a class: so few more do not call for folds of their own
# In the calibration, the old one counts as a third of the texts seen, or of this many at most.
_MOST_REMEMBERED = 3000
_TEXTS_IN_A_PRIOR = 40  # three times what the calibration's own prior counts as
_SURELY_PRESENT = 5  # a fair batch does not lack a class of which it should have this many texts
_LARGEST_ABSENCE = 0.05  # the share of all the texts that such classes may have


@dataclass(frozen=True, eq=False)
class Past:
    model: Any  # as the estimator loads it
    linear: LinearModel
    memory: Memory
    classes: Places

    def fit_linear(self, task: Task, params: dict[str, Any], enough: float) -> LinearFit:
        train = task.train
        old = self.linear.graphs.svm
        is_table = self.linear.extractor.layout.is_table
        members = indicator(train.y, task.n_classes)
        added = members.sum(axis=0)
        sizes = self.classes.spread(old.class_sizes) + added
        n_texts = old.n_texts + len(train.y)
        prior = prior_of(n_texts, sizes, is_table)

        growth = Growth.of(
            self.linear.extractor, self.memory, train.tokens, task.vocabulary, self.classes, prior
        )
        updater = Updater(
            growth.extractor.transform(train.tokens, spell_all=True),
            members,
            train.weights,
            task.seed(),
            past=growth.svm(old),
            past_windows=growth.windows(self.memory.windows.counts(self.linear.graphs)),
            has_tags=task.has_tags,
        )
        share = max(len(train.y) / n_texts, np.max(added / (sizes + _FEW_TEXTS)))
        splits = splits_among(train.groups, train.y, params["cv"], share, enough, task.rng)
        svm, folds = updater.cross_fit(splits, task.n_jobs)
        windows = updater.windows(svm, np.arange(len(train.y)))
        graphs = ClassGraphs.of(svm, windows)

        # Margins widen as texts are added, so the old scale is first moved as the prior's is.
        trend = prior.logit_scale / prior_of(old.n_texts, old.class_sizes, is_table).logit_scale
        relevance = _relevance(task, added, sizes * len(train.y) / n_texts)
        fit = calibrated(
            replace(task, train=replace(train, weights=train.weights * relevance)),
            updater.features,
            graphs,
            folds,
            partial(self._recalibrate, trend),
        )
        memory = replace(
            self.memory,
            windows=WindowMemory.of(windows, graphs.pmi),
            n_held_out=self.memory.n_held_out + float(fit.weights.sum()),
        )
        return replace(fit, memory=memory)

    def _recalibrate(
        self, trend: float, scores: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> Calibration:
        """Correct the old calibration, as far as a batch of this size can."""
        old = self.linear.calibration
        scales = trend * self.classes.spread(old.scales, new=old.logit_scale)
        # Between classes, a bias only raises those of one text, and is found again.
        start = Calibration(scales, self.classes.spread(old.bias) * (y.ndim == 2))
        remembered = min(self.linear.graphs.svm.n_texts, _MOST_REMEMBERED)
        weights = weights * min(_TEXTS_IN_A_PRIOR / remembered, 1)
        correction = calibrate(start.logits(scores), y, weights, usual=1)
        return Calibration(correction.scales * start.scales, correction.logits(start.bias))


def _relevance(task: Task, added: np.ndarray, fair: np.ndarray) -> np.ndarray:
    """Weigh a batch's texts so that it stands for all the texts, or by zero if it cannot.

    ``added`` is its texts in each class, and ``fair`` is what a fair sample would have had.
    Otherwise the calibration and the network would learn to favour the last batch's classes.
    """
    is_missed = (added == 0) & (fair >= _SURELY_PRESENT)
    if fair[is_missed].sum() > _LARGEST_ABSENCE * fair.sum():
        return np.zeros(len(task.train.y))
    if task.has_tags:
        return np.ones(len(task.train.y))
    return ((fair + _SURELY_PRESENT) / (added + _SURELY_PRESENT))[task.train.y]
