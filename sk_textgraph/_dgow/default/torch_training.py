"""Training the default network through skorch, which takes any architecture, device or callback."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from sk_textgraph._base.batches import TrainingSet
from sk_textgraph._base.networks import History
from sk_textgraph._base.task import Task
from sk_textgraph._dgow.default.inputs import DefaultArchitecture
from sk_textgraph._dgow.default.model import DefaultModel
from sk_textgraph._dgow.default.module import EvidenceNodes, default_network
from sk_textgraph._dgow.training import train_network
from sk_textgraph._nn.devices import default_modes
from sk_textgraph._nn.tensors import initialized, set_buffer, tensor, weights_of
from sk_textgraph._nn.trainer import Training
from sk_textgraph._nn.walks import DGoWNetwork


@default_modes()
def train_module(
    model: DefaultModel,
    sets: list[TrainingSet],
    task: Task,
    params: dict[str, Any],
    vectors: np.ndarray | None,
    seed: int,
) -> tuple[DefaultModel, History]:
    """Start from the weights that ``model`` has, and draw any others."""
    network = initialized(partial(default_network, model.architecture), seed)
    cpu = torch.device("cpu")
    given = {name: tensor(array, cpu) for name, array in model.weights.items()}
    network.load_state_dict(given, strict=False)
    if vectors is not None:
        # At unit length, with a last row of zeros for an unknown word.
        table = np.pad(vectors, [(0, 1), (0, 0)]) / np.sqrt(vectors.shape[1], dtype=np.float32)
        set_buffer(network, "nodes.table", table)

    def snapshot() -> DefaultModel:
        architecture, weights = _without_vectors(model.architecture, network)
        return replace(model, architecture=architecture, weights=weights)

    training = Training.from_params(params, len(task.train.y))
    history = train_network(network, sets, snapshot, task, params, training) if sets else []
    return snapshot(), history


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
