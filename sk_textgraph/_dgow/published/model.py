"""The published DGoW-GNN. The texts that train its network are in the graphs that it reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from sk_textgraph._base.batches import BYTES_PER_WEIGHT, TrainingSet, check_longest
from sk_textgraph._base.plain import filled, to_plain
from sk_textgraph._base.task import Learned, Task
from sk_textgraph._dgow.model import DGoWModel
from sk_textgraph._dgow.published import explain
from sk_textgraph._dgow.published.features import OneHotGraphs, OneHotTexts
from sk_textgraph._dgow.published.module import (
    PublishedArchitecture,
    TableNodes,
    draw_first_weights,
)
from sk_textgraph._dgow.published.training import PairLoss, Pairs
from sk_textgraph._dgow.training import train_network, validator
from sk_textgraph._explanation.contributions import Contributions, Ranking
from sk_textgraph._graph.adjacency import neighbourhood
from sk_textgraph._nn import trainer
from sk_textgraph._nn.devices import default_modes
from sk_textgraph._nn.tensors import initialized, set_buffer, weights_of
from sk_textgraph._nn.trainer import Training
from sk_textgraph._nn.walks import DGoWNetwork
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._text.word_vectors import vector_table
from sk_textgraph._utils.runtime import check_memory

# Plain Adam moves a rarely read row for many steps after a gradient, and lazy Adam only once.
_TABLE_RATE = 5


@dataclass(frozen=True, eq=False)
class PublishedModel(DGoWModel):
    architecture: PublishedArchitecture
    words: list[str]
    graphs: OneHotGraphs

    @classmethod
    @default_modes()
    def fit(cls, task: Task, params: dict[str, Any]) -> Learned:
        train = task.train
        training = Training.from_params(params, len(train.y))
        # On long texts the network may need hundreds of steps to start learning.
        training = replace(training, is_averaged=params["average"], ends_first_epoch=True)
        words = task.vocabulary.words
        vectors = None
        if params["word_vectors"] is None:
            training = replace(training, groups=_one_hot_groups(training.learning_rate))
        else:
            vectors = vector_table(params["word_vectors"], words)

        tokens = task.vocabulary.encode(train.tokens)
        depth = params["n_layers"] if params["gnn"] else 0
        window = task.settings["window"]
        graphs = OneHotGraphs.build(tokens, train.y, task.n_classes, window, depth, task.n_jobs)
        pairs = None
        if params["loss"] == "negative_sampling":
            pairs = Pairs.draw(train.y, task.n_classes, params["negatives"], task.rng)
            if vectors is None:
                graphs = graphs.with_absent(tokens, pairs.others)
        _check_memory(graphs.n_nodes, params["hidden_size"], training)

        sizes = {
            "n_classes": task.n_classes,
            "n_nodes": graphs.n_nodes,
            "vector_shape": None if vectors is None else vectors.shape,
        }
        architecture = filled(PublishedArchitecture, params, task.settings, sizes)
        build = partial(_network, architecture)
        network = initialized(build, task.seed(), training.gpu_bytes, draw_first_weights)
        if vectors is not None:
            set_buffer(network, "nodes.table", vectors)
            set_buffer(network, "nodes.words", graphs.node_words)

        def snapshot() -> "PublishedModel":
            """Once the GNN has run for all nodes, prediction needs neither it nor its inputs."""
            return cls(
                weights=_propagated_weights(network, graphs),
                loss=params["loss"],
                log_prior=task.log_prior,
                architecture=replace(architecture, gnn=None, vector_shape=None),
                words=words,
                graphs=replace(graphs, n_layers=0),
            )

        texts = OneHotTexts(graphs, tokens)
        training_set = TrainingSet(texts, train.y, train.weights, rates=np.ones(len(tokens)))
        if pairs is None:
            history = train_network(network, [training_set], snapshot, task, params, training)
        else:
            check_longest(training_set, 1, network.width, training.gpu_bytes)
            epochs = pairs.epochs(
                texts, train.weights, network.width, params["batch_size"], task.rng, training.device
            )
            validate = validator(snapshot, task, training)
            history = trainer.train(network, PairLoss(), epochs, validate, training)
        return Learned({"model": to_plain(snapshot())}, {"history_": history})

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.words)

    def build_network(self) -> DGoWNetwork:
        return _network(self.architecture)

    def encode(self, tokens: Tokens) -> OneHotTexts:
        return OneHotTexts(self.graphs, self.vocabulary.encode(tokens))

    def split(self, tokens: Tokens, texts: OneHotTexts, classes: np.ndarray) -> Contributions:
        steps = np.flatnonzero(tokens.lookup(self.vocabulary.index)[tokens.ids] >= 0)
        return explain.split(self.network("cpu"), texts, steps, classes, self.architecture.window)

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return self.graphs.joins(sources, targets, classes)

    def rank_words(self) -> Iterator[Ranking]:
        return explain.rank_words(self.network("cpu"), self.graphs, self.words)

    def rank_edges(self) -> Iterator[Ranking]:
        return explain.rank_edges(self.network("cpu"), self.graphs, self.words)


def _one_hot_groups(learning_rate: float) -> dict[str, dict[str, Any]]:
    """The vectors start small. A penalty would hold them there, and biases would drown them."""
    return {
        "nodes.table": {"is_lazy": True, "lr": _TABLE_RATE * learning_rate, "weight_decay": 0.0},
        "nodes.gnn.*bias": {"lr": 0.0},
    }


def _network(architecture: PublishedArchitecture) -> DGoWNetwork:
    return DGoWNetwork(TableNodes(architecture), architecture)


@torch.no_grad()
def _propagated_weights(network: DGoWNetwork, graphs: OneHotGraphs) -> dict[str, np.ndarray]:
    """Return the weights of a network with no GNN, whose table holds this one's GNN's output."""
    assert isinstance(network.nodes, TableNodes)
    nodes, hops = neighbourhood(graphs.adjacency, np.arange(graphs.n_nodes), graphs.n_layers)
    weights = {"nodes.table": network.nodes.propagate(nodes, hops).cpu().numpy()}
    for part in "sequence", "aggregator":
        for name, array in weights_of(network.get_submodule(part)).items():
            weights[f"{part}.{name}"] = array
    return weights


def _check_memory(n_nodes: int, width: int, training: Training) -> None:
    """Averaging keeps two more copies of each weight."""
    check_memory(
        (BYTES_PER_WEIGHT + 8 * training.is_averaged) * n_nodes * width,
        f"A table of {n_nodes:,} one-hot nodes of width {width:,}",
        "Use node_features='evidence', lower hidden_size or max_features, or raise min_df.",
        training.gpu_bytes,
    )
