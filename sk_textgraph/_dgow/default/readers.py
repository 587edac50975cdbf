"""The quickest way to a training set's batches, for the network that trains as arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sk_textgraph._base.batches import GAP, TrainingSet
from sk_textgraph._dgow.default.arrays.network import StepRows
from sk_textgraph._dgow.default.inputs import DefaultArchitecture, EvidenceTexts
from sk_textgraph._dgow.default.serving.describing import Describer
from sk_textgraph._linear.serving.predictor import as_compiled
from sk_textgraph._linear.serving.scoring import LinearScorer
from sk_textgraph._linear.serving.words import MOST_WORD_WEIGHTS

_BYTES_KEPT = 2**27  # of step features, which otherwise are described again in every epoch


class Batch(NamedTuple):
    steps: StepRows  # every text's first walk, then its second, ...
    classes: np.ndarray  # (n_texts, n_walks)
    logits: np.ndarray  # (n_texts, n_classes) of the linear model

    def take(self, rows: np.ndarray) -> "Batch":
        n_texts, n_walks = self.classes.shape
        walks = rows + n_texts * np.arange(n_walks)[:, None]
        steps = self.steps.take(walks.ravel())
        return Batch(steps, self.classes.take(rows, axis=0), self.logits.take(rows, axis=0))


Reader = Callable[[np.ndarray], Batch]  # from rows of a training set


def readers_of(
    sets: list[TrainingSet], architecture: DefaultArchitecture
) -> dict[TrainingSet, Reader]:
    """A few short texts are described once and kept, which needs no kernel to be compiled."""
    n_rows = sum((each.texts.lengths + GAP).sum() * each.texts.n_walks for each in sets)
    is_kept = 4 * n_rows * (len(architecture.step_features) + 2) <= _BYTES_KEPT

    def reader(texts: Any) -> Reader:
        if is_kept:
            return _read(texts, np.arange(len(texts.lengths))).take
        return _compiled_reader(texts) or partial(_read, texts)

    return {each: reader(each.texts) for each in sets}


def _read(texts: EvidenceTexts, rows: np.ndarray) -> Batch:
    inputs = texts.read(rows)
    return Batch(StepRows.of(inputs, texts.architecture), inputs.classes, inputs.logits)


def _compiled_reader(texts: EvidenceTexts) -> Reader | None:
    """Return ``_read`` by prediction's kernels, if they can describe these texts."""
    architecture, extractor = texts.architecture, texts.features.extractor
    if extractor.layout.is_table or not Describer.knows(architecture):
        return None
    tokens = texts.features.tokens.select(np.unique(texts.features.tokens.ids))
    if len(tokens.words) * architecture.n_classes > MOST_WORD_WEIGHTS:
        return None
    describer = Describer(texts.evidence, texts.ranks, architecture)
    no_priors = np.zeros(architecture.n_classes)
    scorer = LinearScorer(extractor, texts.evidence.graphs.svm, texts.calibration, no_priors, True)
    logits = texts.calibration.logits(texts.linear.scores)
    classes = texts.candidates(logits)
    scored = scorer.score(tokens, texts.n_walks, as_compiled)
    scored.best[:] = classes  # rounding could break a tie the other way

    def read(rows: np.ndarray) -> Batch:
        gathered = describer.gather(scored, rows, texts.lengths[rows], as_compiled)
        wanted = np.ones((len(rows), texts.n_walks), bool)
        steps = describer.describe(scored, gathered, wanted, as_compiled)
        by_walk = np.arange(wanted.size).reshape(wanted.shape).T.ravel()
        return Batch(steps.take(by_walk), classes[rows], logits[rows])

    return read
