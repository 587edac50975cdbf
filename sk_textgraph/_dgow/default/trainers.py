"""Choosing how the default network trains: as arrays where it can, and otherwise through skorch."""

from dataclasses import replace
from typing import Any

import numpy as np

from sk_textgraph._base.batches import TrainingSet
from sk_textgraph._base.networks import History
from sk_textgraph._base.task import Task
from sk_textgraph._dgow.default.arrays.training import first_weights, train_arrays
from sk_textgraph._dgow.default.model import DefaultModel


def check_device(name: str) -> None:
    """Refuse a device that cannot be had, before any work is done."""
    if name != "cpu":
        from sk_textgraph._nn.devices import resolve_device

        resolve_device(name)


def train_network(
    model: DefaultModel,
    sets: list[TrainingSet],
    task: Task,
    params: dict[str, Any],
    vectors: np.ndarray | None = None,
) -> tuple[DefaultModel, History]:
    """Train from ``model``'s weights, or from new ones if it has none.

    With no sets, a new network stays at zero, and corrects nothing. Both trainers take the same
    steps, so a callback changes the result only by rounding.
    """
    seed = task.seed()
    architecture = model.architecture
    if architecture.runs_as_arrays and not model.weights:
        model = replace(model, weights=first_weights(architecture, seed))
    needs_skorch = params["callbacks"] or task.valid is not None or params["loss"] != "softmax"
    if needs_skorch or params["device"] != "cpu" or not architecture.runs_as_arrays:
        import sk_textgraph._nn  # noqa: F401
        from sk_textgraph._dgow.default.torch_training import train_module

        return train_module(model, sets, task, params, vectors, seed)
    if not sets:
        return model, []
    network, history = train_arrays(model.arrays, sets, params, len(task.train.y), task.rng)
    return replace(model, weights=network.as_weights()), history
