"""What the default network trains on: each fold's texts, in the graphs of the other folds."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sk_textgraph._base.batches import TrainingSet
from sk_textgraph._base.links import log_likelihoods
from sk_textgraph._base.task import Task
from sk_textgraph._dgow.default.graphs import EvidenceGraphs
from sk_textgraph._dgow.default.inputs import DefaultArchitecture, EvidenceTexts
from sk_textgraph._dgow.default.model import DefaultModel
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.training import LinearFit
from sk_textgraph._utils.jobs import share_out

# In SVM margins. The network trains on held-out texts alone, so it can only guess about texts
# that the graphs know well. Bounded, it cannot overturn a linear lead of twice this.
_LARGEST_CORRECTION = 0.75
_CLEAR_GAIN = 30.0  # nats over the priors, at which held-out scores are plainly better than chance


def largest_correction(task: Task, fit: LinearFit) -> float:
    """Return the most that the network may add to a logit."""
    # Near chance, held-out scores often point the wrong way, and a network learns to invert them.
    priors = np.broadcast_to(task.log_prior, fit.scores.shape)
    gains = _log_likelihoods(task, fit) - log_likelihoods(priors, task.train.y)
    shrinkage = np.clip((fit.weights * gains).sum() / _CLEAR_GAIN, 0.01, 1)
    return float(_LARGEST_CORRECTION * shrinkage * fit.calibration.logit_scale)


def training_sets(
    task: Task, fit: LinearFit, ranks: np.ndarray, architecture: DefaultArchitecture
) -> list[TrainingSet]:
    # A text that the linear model is sure of has little to teach, so it is drawn less often.
    doubt = -np.expm1(_log_likelihoods(task, fit))
    rates = np.minimum(0.05 + 2 * np.sqrt(doubt), 1) * (fit.weights > 0)

    describe = partial(_fold_graphs, fit.features)
    graphs = share_out(describe, [(fold.build_graphs,) for fold in fit.folds], task.n_jobs)
    sets = []
    for fold, evidence in zip(fit.folds, graphs, strict=True):
        texts = EvidenceTexts(
            fold.features, fold.linear, fit.calibration, evidence, ranks, architecture
        )
        rows = fold.rows
        sets.append(TrainingSet(texts, task.train.y[rows], fit.weights[rows], rates[rows]))
    return sets


def held_out_logits(fit: LinearFit, model: DefaultModel, sets: list[TrainingSet]) -> np.ndarray:
    """Return the folds' logits, as the trained network corrects them."""
    logits = fit.calibration.logits(fit.scores)
    for fold, training_set in zip(fit.folds, sets, strict=False):  # untrained, it has no sets
        logits[fold.rows] = model.logits(training_set.texts)
    return logits


def _fold_graphs(features: Features, build: Callable[[], ClassGraphs]) -> EvidenceGraphs:
    return EvidenceGraphs.describe(build(), features)


def _log_likelihoods(task: Task, fit: LinearFit) -> np.ndarray:
    return log_likelihoods(fit.calibration.logits(fit.scores), task.train.y)
