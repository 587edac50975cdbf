"""Training the published DGoW-GNN. Its training texts are in the graphs that it reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._base.model import FitResult
from sk_textgraph._base.networks import (
    BYTES_PER_WEIGHT,
    EncodedTexts,
    Part,
    TrainingSet,
    check_longest,
    training_passes,
)
from sk_textgraph._base.parameters import draw_seed
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._dgow.options import DGoWOptions
from sk_textgraph._dgow.published.features import OneHotGraphs, OneHotTexts
from sk_textgraph._dgow.published.model import (
    PublishedArchitecture,
    PublishedModel,
    TableNodes,
    draw_first_weights,
    published_network,
)
from sk_textgraph._nn.batches import (
    SoftmaxLoss,
    Targets,
    class_shares,
    draw_negatives,
    training_epochs,
)
from sk_textgraph._nn.devices import default_modes
from sk_textgraph._nn.tensors import initialize_module, set_buffer, tensor, weights_of
from sk_textgraph._nn.trainer import Batch, Epochs, Training, train
from sk_textgraph._nn.walks import DGoWNetwork
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import vector_table
from sk_textgraph._utils.runtime import check_memory

# Plain Adam moves a rarely read row for many steps after a gradient, and lazy Adam only once.
_TABLE_RATE = 5
# All of a user's GNN trains, its biases too. At the full rate, validation accuracy peaks lower.
_OWN_GNN_RATE = 0.1
_NODES_AT_ONCE = 2**15  # when the GNN runs for all of them


@default_modes()
def fit_published(data: TrainingData, options: DGoWOptions, rng: np.random.Generator) -> FitResult:
    labelled = data.train
    y = data.target.y
    n_classes = data.target.n_classes
    settings = data.settings
    # The authors count words before they set the validation texts aside. No label is read.
    counted = Tokens.join([part.tokens for part in (labelled, data.valid) if part is not None])
    vocabulary = data.with_words_of(counted, options.min_count).vocabulary

    training = Training.of(options.training, len(y))
    # On long texts the network may need hundreds of steps to start learning.
    training = replace(training, is_averaged=options.average, ends_first_epoch=True)
    vectors = None
    if options.word_vectors is None:
        training = replace(training, groups=_one_hot_groups(training.learning_rate, options.gnn))
    else:
        vectors = vector_table(options.word_vectors, vocabulary.spellings(counted.words))

    tokens = vocabulary.encode(labelled.tokens)
    graphs = OneHotGraphs.build(tokens, y, n_classes, settings.window, data.n_jobs)
    pairs = None
    if options.negatives:
        pairs = Pairs.draw(y, n_classes, options.negatives, rng)
        if vectors is None:
            graphs = graphs.with_absent(tokens, pairs.others)
    _check_memory(graphs.n_nodes, options.hidden_size, training)
    vector_shape = None if vectors is None else vectors.shape
    seed = draw_seed(rng)
    architecture = options.architecture(
        PublishedArchitecture, data, n_nodes=graphs.n_nodes, vector_shape=vector_shape, seed=seed
    )
    build = partial(published_network, architecture)
    network = initialize_module(build, seed, training.gpu_bytes, draw_first_weights)
    # A callback may clip or read the gradients, which torch cannot do with sparse ones.
    is_lazy = training.groups.get("nodes.table", {}).get("is_lazy", False)
    cast(TableNodes, network.nodes).has_sparse_gradient = is_lazy and not training.callbacks
    if vectors is not None:
        set_buffer(network, "nodes.table", vectors)
        set_buffer(network, "nodes.words", graphs.node_words)

    def snapshot() -> PublishedModel:
        """Once the GNN has run for all nodes, prediction needs neither it nor its inputs."""
        return PublishedModel(
            weights=_propagated_weights(network, graphs),
            loss=options.loss,
            log_prior=data.log_prior,
            architecture=replace(architecture, is_propagated=True),
            vocabulary=vocabulary,
            graphs=graphs,
            device=options.training.device,
        )

    texts = OneHotTexts(graphs, tokens)
    training_set = TrainingSet(texts, data.target, labelled.weights, rates=np.ones(len(tokens)))
    batch_size = options.training.batch_size
    loss: nn.Module
    if pairs is None:
        loss = SoftmaxLoss()
        epochs = training_epochs(
            [training_set], network, batch_size=batch_size, rng=rng, device=training.device
        )
    else:
        check_longest(training_set, 1, network.width, training.gpu_bytes)
        loss = PairLoss()
        epochs = pairs.epochs(
            texts, labelled.weights, network.width, batch_size, rng, training.device
        )
    validate = data.validator(lambda texts: snapshot().logits(texts))
    history = train(network, loss, epochs, validate, training)
    return FitResult.of_network(data, snapshot(), history_=history)


def _one_hot_groups(learning_rate: float, gnn: Part | None = "gcn") -> dict[str, dict[str, Any]]:
    """The vectors start small. A penalty would hold them there, and biases would drown them."""
    table = {"is_lazy": True, "lr": _TABLE_RATE * learning_rate, "weight_decay": 0.0}
    if callable(gnn):
        return {"nodes.table": table, "nodes.gnn.*": {"lr": _OWN_GNN_RATE * learning_rate}}
    return {"nodes.table": table, "nodes.gnn.*bias": {"lr": 0.0}}


@torch.no_grad()
def _propagated_weights(network: DGoWNetwork, graphs: OneHotGraphs) -> dict[str, np.ndarray]:
    """Return the weights, with the GNN's output for every node in place of the table."""
    nodes = cast(TableNodes, network.nodes)
    table = np.empty((graphs.n_nodes, network.width), np.float32)
    # No edge joins two classes, so a run of nodes has few neighbours outside it.
    n_runs = -(-graphs.n_nodes // _NODES_AT_ONCE) if nodes.gnn.is_local else 1
    for run in np.array_split(np.arange(graphs.n_nodes), n_runs):
        table[run] = nodes.propagate(graphs.adjacency, run).cpu().numpy()
    weights = {"nodes.table": table}
    for part in "nodes.gnn", "sequence", "aggregator":
        for name, array in weights_of(network.get_submodule(part)).items():
            weights[f"{part}.{name}"] = array
    return weights


def _check_memory(n_nodes: int, width: int, training: Training) -> None:
    """Averaging keeps one more copy of each weight."""
    check_memory(
        (BYTES_PER_WEIGHT + 4 * training.is_averaged) * n_nodes * width,
        f"A table of {n_nodes:,} one-hot nodes of width {width:,}",
        "Use node_features='evidence', lower hidden_size or max_features, or raise min_df.",
        training.gpu_bytes,
    )


@dataclass(frozen=True, eq=False)
class Pairs:
    """The authors' negative sampling: each text with its own class, and with one other for good."""

    y: np.ndarray
    others: np.ndarray

    @classmethod
    def draw(
        cls, y: np.ndarray, n_classes: int, negatives: str, rng: np.random.Generator
    ) -> "Pairs":
        return cls(y, draw_negatives(y, class_shares(y, n_classes, negatives), rng))

    def shuffled(self, n_batches: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return an epoch's batches. Text ``i`` is in pairs ``i`` and ``n_texts + i``."""
        return np.array_split(rng.permutation(2 * len(self.y)), n_batches)

    def epochs(
        self,
        texts: EncodedTexts,
        weights: np.ndarray,
        width: int,
        batch_size: int,
        rng: np.random.Generator,
        device: torch.device,
    ) -> Epochs:
        """A batch has two pairs for each of ``batch_size`` texts."""
        n_batches = -(-len(self.y) // batch_size)

        def parts(pairs: np.ndarray) -> Iterator[tuple[object, Targets]]:
            is_other, rows = np.divmod(pairs, len(self.y))
            classes = np.where(is_other, self.others[rows], self.y[rows])
            answers = np.column_stack([classes, 1 - is_other])
            shares = weights[rows] / len(pairs)
            for part in training_passes(width, texts.lengths[rows]):
                targets = Targets(tensor(answers[part], device), tensor(shares[part], device))
                yield texts.read(rows[part], classes[part, None]), targets

        def draw() -> Iterator[Batch]:
            return (Batch(parts(pairs), len(pairs)) for pairs in self.shuffled(n_batches, rng))

        return Epochs(draw, n_batches)


class PairLoss(nn.Module):
    """Binary cross-entropy. A target is a class, and whether it is the text's own."""

    def forward(self, logits: Tensor, targets: Targets) -> Tensor:
        classes, is_own = targets.classes.split(1, dim=1)
        return nn.functional.binary_cross_entropy_with_logits(
            logits.gather(1, classes), is_own.float(), targets.weights[:, None], reduction="sum"
        )
