"""Carrying the network over from one batch to the next."""

from dataclasses import replace
from typing import Any

import numpy as np

from sk_textgraph._base.batches import TrainingSet
from sk_textgraph._base.networks import History
from sk_textgraph._base.task import Task
from sk_textgraph._dgow.default.inputs import DefaultArchitecture
from sk_textgraph._dgow.default.model import DefaultModel
from sk_textgraph._dgow.default.trainers import train_network
from sk_textgraph._linear.incremental.past import RECENCY, Past

_MOST_REMEMBERED = 30_000  # texts


def trained_past(task: Task) -> Past | None:
    """Return the past, if the task has one whose network has learned anything."""
    past = task.rest
    return past if isinstance(past, Past) and past.memory.n_held_out else None


def kept_ranks(past: Past, task: Task) -> np.ndarray:
    """The old words keep their ranks, and so their vectors. The new ones come after them."""
    old: DefaultModel = past.model
    ranks = np.full(len(task.vocabulary), -1, np.int32)
    ranks[task.vocabulary.ids(old.vocabulary.words)] = old.ranks
    ranks[ranks < 0] = np.arange(len(old.ranks), len(ranks))
    return ranks


def kept_architecture(past: Past, wanted: DefaultArchitecture) -> DefaultArchitecture:
    old: DefaultArchitecture = past.model.architecture
    for name in (
        "gnn",
        "n_layers",
        "sequence_model",
        "n_sequence_layers",
        "aggregator",
        "hidden_size",
    ):
        if getattr(old, name) != getattr(wanted, name):
            raise ValueError(
                f"{name} has changed since this model was fitted, and partial_fit cannot follow "
                "that. Set it back, or refit with fit."
            )
    # A small batch is no evidence that the scores are near chance, so it does not lower the bound.
    bound = max(old.largest_correction, wanted.largest_correction)
    return replace(
        old, n_classes=wanted.n_classes, n_candidates=wanted.n_candidates, largest_correction=bound
    )


def resume(
    past: Past, model: DefaultModel, sets: list[TrainingSet], task: Task, params: dict[str, Any]
) -> tuple[DefaultModel, History]:
    """Train on from the old weights, and keep as much of the change as the batch's size earns."""
    start = dict(past.model.weights)
    start["nodes.bias"] = past.classes.spread(start["nodes.bias"])
    model = replace(model, weights=start)
    if not sets:
        return model, []
    n_new = sum(each.weights.sum() for each in sets)
    n_old = min(past.memory.n_held_out, _MOST_REMEMBERED)
    # The penalty is a prior, which the old texts have outweighed too.
    params = {**params, "alpha": params["alpha"] * n_new / (n_new + n_old)}
    trained, history = train_network(model, sets, task, params)
    share = np.float32(RECENCY * n_new / (RECENCY * n_new + n_old))
    weights = {
        name: np.asarray(old + share * (trained.weights[name] - old)) for name, old in start.items()
    }
    return replace(trained, weights=weights), history
