"""Training a DGoW model, and scoring with one. Importing this module imports torch."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
import torch
from scipy.special import log_expit

from sk_textgraph._estimators.classifier import Task
from sk_textgraph._graph.one_hot import OneHotGraphs
from sk_textgraph._graph.reading import Described
from sk_textgraph._network.batches import score, training_epochs
from sk_textgraph._network.dgow import Architecture, DGoWNetwork, propagated
from sk_textgraph._network.losses import LOSSES
from sk_textgraph._network.tensors import initialized, restored, weights_of
from sk_textgraph._network.trainer import Training, train
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary


def train_model(
    task: Task, params: dict[str, Any], training: Training
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the state that ``DGoWModel`` reads, and the history."""
    window, depth = task.settings["window"], params["n_layers"] if params["gnn"] else 0
    tokens = task.vocabulary.encode(task.train.tokens)
    graphs = OneHotGraphs.build(tokens, task.train.y, task.n_classes, window, depth)
    known = {**params, "window": window, "n_classes": task.n_classes, "n_nodes": graphs.n_nodes}
    plan = Architecture(**{field.name: known[field.name] for field in fields(Architecture)})
    network = initialized(lambda: DGoWNetwork(plan), int(task.rng.integers(2**31)))

    epochs = training_epochs(
        graphs.describe(task.train.tokens, task.vocabulary),
        task.train.y,
        task.train.weights,
        batch_size=params["batch_size"],
        width=plan.hidden_size,
        negatives=params["negatives"] if params["loss"] == "negative_sampling" else None,
        rng=task.rng,
        device=task.device,
    )
    validate = None
    if (valid := task.valid) is not None:

        def validate() -> tuple[float, float]:
            reader, nodes = propagated(network, graphs)
            texts = nodes.describe(valid.tokens, task.vocabulary)
            return valid.grade(
                _scores(reader.to(task.device), texts, params["loss"], task.log_prior)
            )

    history = train(network, LOSSES[params["loss"]](), epochs, validate, training, task.device)
    network, graphs = propagated(network, graphs)
    state = {
        "loss": params["loss"],
        "architecture": asdict(network.plan),
        "weights": weights_of(network),
        "graphs": vars(graphs),
    }
    return state, history


class DGoWModel:
    """A saved state, ready to score texts."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.vocabulary = Vocabulary(state["words"])
        self.graphs = OneHotGraphs(**state["graphs"])
        self.networks: dict[torch.device, DGoWNetwork] = {}

    def network(self, device: torch.device) -> DGoWNetwork:
        if device not in self.networks:
            plan = Architecture(**self.state["architecture"])
            network = restored(lambda: DGoWNetwork(plan), self.state["weights"])
            self.networks[device] = network.to(device)
        return self.networks[device]

    def score(self, tokens: Tokens, device: torch.device) -> np.ndarray:
        texts = self.graphs.describe(tokens, self.vocabulary)
        return _scores(self.network(device), texts, self.state["loss"], self.state["log_prior"])


def _scores(network: DGoWNetwork, texts: Described, loss: str, log_prior: np.ndarray) -> np.ndarray:
    scores = score(network, texts)
    if loss == "negative_sampling":  # each class has its own sigmoid
        scores = log_expit(scores)
    scores[texts.blank] = log_prior
    return scores
