"""What the default network trains on: each fold's texts, in the graphs of the other folds."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.batches import TrainingSet
from sk_textgraph._base.links import log_likelihoods
from sk_textgraph._base.task import Task
from sk_textgraph._dgow.default.graphs import NO_FEATURES, EvidenceGraphs
from sk_textgraph._dgow.default.inputs import DefaultArchitecture, EvidenceTexts
from sk_textgraph._dgow.default.model import DefaultModel
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._linear.training import LinearFit
from sk_textgraph._utils.runtime import share_out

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

    describe = partial(_fold_graphs, fit.features, architecture)
    tasks = [(fold.svm, fold.build_graphs) for fold in fit.folds]
    graphs = share_out(describe, tasks, task.n_jobs if architecture.gnn else 1)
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


def described(
    graphs: ClassGraphs, features: Features, architecture: DefaultArchitecture
) -> EvidenceGraphs:
    """Only a GNN reads the nodes' features."""
    if architecture.gnn is None:
        return EvidenceGraphs(graphs, NO_FEATURES)
    return EvidenceGraphs.describe(graphs, features)


def _fold_graphs(
    features: Features,
    architecture: DefaultArchitecture,
    svm: LinearSVM,
    build: Callable[[], ClassGraphs],
) -> EvidenceGraphs:
    # Only a GNN reads the edges' PMI, so without one the fold's windows are not counted.
    graphs = ClassGraphs(svm, sp.csr_array((0, 0))) if architecture.gnn is None else build()
    return described(graphs, features, architecture)


def _log_likelihoods(task: Task, fit: LinearFit) -> np.ndarray:
    return log_likelihoods(fit.calibration.logits(fit.scores), task.train.y)
