"""The default model's ``fit``: the linear model first, and then the network on its folds."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from sk_textgraph._base.plain import filled, to_plain
from sk_textgraph._base.task import Learned, Task
from sk_textgraph._dgow.default import features as step
from sk_textgraph._dgow.default.graphs import EvidenceGraphs
from sk_textgraph._dgow.default.inputs import DefaultArchitecture
from sk_textgraph._dgow.default.model import DefaultModel
from sk_textgraph._dgow.default.module import EvidenceNodes, default_network
from sk_textgraph._dgow.default.training import largest_correction, tag_thresholds, training_sets
from sk_textgraph._dgow.network.module import DGoWNetwork
from sk_textgraph._dgow.training import train_network
from sk_textgraph._linear.held_out import cross_fitted_logits
from sk_textgraph._linear.training import LinearFit, fit_linear
from sk_textgraph._nn.modes import default_modes
from sk_textgraph._nn.tensors import initialized, set_buffer, tensor, weights_of
from sk_textgraph._nn.trainer import Training
from sk_textgraph._text.tables.table import layout_of
from sk_textgraph._text.word_vectors import vector_table

_ENOUGH_TEXTS = 30_000  # for a network this small; further folds would only cost time and memory
_COMMON_WORDS = 300  # function words and negations, which get a learned vector each
_TABLE_RATE = 3 / 8  # of learning_rate; at the whole of it, tables' held-out log loss is higher


@default_modes()
def fit_default(task: Task, params: dict[str, Any]) -> Learned:
    training = Training.from_params(params, len(task.train.y))
    if layout_of(task.settings).is_table:
        training = replace(training, learning_rate=_TABLE_RATE * training.learning_rate)
    by_frequency = np.argsort(-task.vocabulary.encode(task.train.tokens).counts, kind="stable")
    ranks = np.argsort(by_frequency).astype(np.int32)
    vectors = None
    if params["word_vectors"] is not None:
        vectors = vector_table(params["word_vectors"], task.vocabulary.words)[by_frequency]

    fit = fit_linear(task, params, _ENOUGH_TEXTS)
    evidence = EvidenceGraphs.describe(fit.model.graphs, fit.features)
    architecture = _architecture(task, params, fit, vectors)
    network = initialized(partial(default_network, architecture), task.seed())
    if vectors is not None:
        # At unit length, with a last row of zeros for an unknown word.
        table = np.pad(vectors, [(0, 1), (0, 0)]) / np.sqrt(vectors.shape[1], dtype=np.float32)
        set_buffer(network, "nodes.table", table)

    def snapshot() -> DefaultModel:
        saved_architecture, weights = _without_vectors(architecture, network)
        return DefaultModel(
            weights=weights,
            loss=params["loss"],
            log_prior=task.log_prior,
            architecture=saved_architecture,
            linear=fit.model,
            node_features=evidence.node_features,
            ranks=ranks,
        )

    history = []
    sets = []
    if fit.weights.any():  # otherwise the network stays at zero, and corrects nothing
        sets = training_sets(task, fit, ranks, architecture)
        history = train_network(network, sets, snapshot, task, params, training)
    return Learned(
        state={"model": to_plain(snapshot())},
        attributes={"history_": history},
        thresholds=tag_thresholds(task, fit, network, sets) if task.has_tags else None,
        cross_fit=partial(cross_fitted_logits, task, fit),
    )


def _architecture(
    task: Task, params: dict[str, Any], fit: LinearFit, vectors: np.ndarray | None
) -> DefaultArchitecture:
    # One GCN layer on constant node features is a constant, which the steps carry as features.
    is_constant = params["gnn"] == "gcn" and params["n_layers"] == 1
    context = step.CONTEXT + step.PROPAGATED if is_constant else step.CONTEXT
    own = {
        "n_classes": task.n_classes,
        "gated_features": [feature.value for feature in step.GATED],
        "context_features": [feature.value for feature in context],
        "largest_correction": largest_correction(task, fit),
        "n_embedded": _COMMON_WORDS,
        "vector_shape": None if vectors is None else vectors.shape,
    }
    return filled(DefaultArchitecture, params, task.settings, own)


@torch.no_grad()
def _without_vectors(
    architecture: DefaultArchitecture, network: DGoWNetwork
) -> tuple[DefaultArchitecture, dict[str, np.ndarray]]:
    """Add each word's pretrained vector to its learned one, so that prediction needs no table."""
    weights = weights_of(network)
    if architecture.vector_shape is None:
        return architecture, weights
    assert isinstance(network.nodes, EvidenceNodes)
    n_words = architecture.vector_shape[0]
    ranks = tensor(np.append(np.arange(n_words), -1), network.nodes.words.device)
    weights["nodes.words"] = network.nodes.embed(ranks).cpu().numpy()
    del weights["nodes.table"], weights["nodes.project_table.weight"]
    return replace(architecture, n_embedded=n_words, vector_shape=None), weights
