"""The default model's ``fit``: the linear model first, and then the network on its folds."""

from functools import partial
from typing import Any

import numpy as np

from sk_textgraph._base.plain import filled
from sk_textgraph._base.task import Learned, Task
from sk_textgraph._dgow.default import features as step
from sk_textgraph._dgow.default.inputs import DefaultArchitecture
from sk_textgraph._dgow.default.model import DefaultModel
from sk_textgraph._dgow.default.resuming import kept_architecture, kept_ranks, resume, trained_past
from sk_textgraph._dgow.default.trainers import check_device, train_network
from sk_textgraph._dgow.default.training import (
    described,
    held_out_logits,
    largest_correction,
    training_sets,
)
from sk_textgraph._linear.learned import learned_from
from sk_textgraph._linear.training import LinearFit, fit_linear
from sk_textgraph._text.tables.table import layout_of
from sk_textgraph._text.word_vectors import vector_table

_ENOUGH_TEXTS = 30_000  # for a network this small; further folds would only cost time and memory
_COMMON_WORDS = 300  # function words and negations, which get a learned vector each
_TABLE_RATE = 3 / 8  # of learning_rate; at the whole of it, tables' held-out log loss is higher


def fit_default(task: Task, params: dict[str, Any]) -> Learned:
    check_device(params["device"])
    if layout_of(task.settings).is_table:
        params = {**params, "learning_rate": _TABLE_RATE * params["learning_rate"]}
    by_frequency = np.argsort(-task.vocabulary.encode(task.train.tokens).counts, kind="stable")
    ranks = np.argsort(by_frequency).astype(np.int32)
    vectors = None
    if params["word_vectors"] is not None:
        vectors = vector_table(params["word_vectors"], task.vocabulary.words)[by_frequency]

    fit = fit_linear(task, params, _ENOUGH_TEXTS)
    architecture = _architecture(task, params, fit, vectors)
    if past := trained_past(task):
        ranks = kept_ranks(past, task)
        architecture = kept_architecture(past, architecture)
    untrained = DefaultModel(
        weights={},
        loss=params["loss"],
        log_prior=task.log_prior,
        architecture=architecture,
        linear=fit.model,
        node_features=described(fit.model.graphs, fit.features, architecture).node_features,
        ranks=ranks,
    )
    sets = training_sets(task, fit, ranks, architecture) if fit.weights.any() else []
    if past:
        model, history = resume(past, untrained.propagated(), sets, task, params)
    else:
        model, history = train_network(untrained.propagated(), sets, task, params, vectors)
    held_out = partial(held_out_logits, fit, model, sets)
    return learned_from(task, fit, model, held_out, history_=history)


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
