"""The default network in torch, which takes any architecture, device, loss or callback."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._base.networks import History, Shares, TrainingSet
from sk_textgraph._data.target import Target
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._dgow.default.inputs import (
    DefaultArchitecture,
    EvidenceGraphs,
    EvidenceInput,
    EvidenceTexts,
)
from sk_textgraph._dgow.default.steps import N_NODE_FEATURES, OF_EDGES
from sk_textgraph._dgow.options import DGoWOptions
from sk_textgraph._linear.scoring import Scored
from sk_textgraph._nn.attribution import attribute
from sk_textgraph._nn.batches import LOSSES, score, training_epochs
from sk_textgraph._nn.devices import ByDevice, default_modes
from sk_textgraph._nn.gnn import GNN
from sk_textgraph._nn.tensors import (
    Steps,
    initialize_module,
    restore_module,
    set_buffer,
    tensor,
    weights_of,
)
from sk_textgraph._nn.trainer import Training, Validate, train
from sk_textgraph._nn.walks import DGoWNetwork, Nodes

Snapshot = tuple[DefaultArchitecture, dict[str, np.ndarray]]  # a network as it would be saved


class EvidenceNodes(Nodes):
    """Step features in, and a bounded correction of the linear logits out."""

    def __init__(self, architecture: DefaultArchitecture) -> None:
        super().__init__()
        width = architecture.hidden_size
        gated = architecture.gated_features
        self.n_values = len(gated)
        self.edge_values = tuple(i for i, name in enumerate(gated) if name in OF_EDGES)
        self.largest_correction = architecture.largest_correction
        self.project = nn.Linear(len(architecture.step_features), width)
        self.words = nn.Parameter(torch.empty(architecture.n_embedded + 1, width))
        self.project_table = None
        if architecture.vector_shape is not None:
            n_words, n_dimensions = architecture.vector_shape
            self.table = nn.Buffer(torch.empty(n_words + 1, n_dimensions))
            self.project_table = nn.Linear(n_dimensions, width, bias=False)
        gnn = architecture.gnn if architecture.n_hops else None
        self.gnn = GNN(gnn, architecture.n_layers, N_NODE_FEATURES, width, architecture.seed)
        self.log_gain = nn.Parameter(torch.zeros(()))
        self.bias = nn.Parameter(torch.zeros(architecture.n_classes))
        # Training begins at the linear model, and the paper's aggregators do not start at zero.
        self.mix = None if architecture.aggregator == "gated" else nn.Parameter(torch.zeros(()))

    def start(self) -> None:
        self.words.mul_(0.25)

    def embed(self, ranks: Tensor) -> Tensor:
        """Return words' vectors. Those past the end of a table, and -1, get its last row."""
        words = self.words.index_select(0, ranks.clamp(max=len(self.words) - 1) % len(self.words))
        if self.project_table is None:
            return words
        distinct, inverse = ranks.unique(return_inverse=True)
        return words + self.project_table(self.table[distinct]).index_select(0, inverse)

    def forward(self, inputs: EvidenceInput, steps: Steps) -> tuple[Tensor, Tensor]:
        rows = inputs.steps.features[: steps.n_rows]
        features = tensor(np.delete(rows, self.n_values, axis=1), steps.device)  # the ones
        # A text's words are the same in all its walks, so they are embedded once.
        words = self.embed(
            tensor(inputs.steps.ranks[: steps.n_rows // inputs.n_walks], steps.device)
        )
        x = (self.project(features).view(-1, *words.shape) + words).flatten(0, 1)

        def node_features(nodes: np.ndarray) -> Tensor:
            return tensor(inputs.node_features[nodes], steps.device)

        if len(inputs.nodes):
            propagated = self.gnn(node_features, inputs.adjacency, inputs.nodes)
            # A row of zeros comes first, for a word that is absent from the class.
            propagated = nn.functional.pad(propagated, (0, 0, 1, 0))
            x = x + propagated.index_select(0, steps.spread(inputs.step_nodes + 1))
        return x.relu_(), torch.cat([features[:, : self.n_values], steps.mask], dim=1)

    def logits(self, inputs: EvidenceInput, results: Tensor) -> Tensor:
        """Correct the candidates' linear logits. The other classes keep theirs."""
        linear = tensor(inputs.logits, results.device) * self.log_gain.exp() + self.bias
        classes = tensor(inputs.classes, results.device)
        return linear.scatter_add(1, classes, self.bound_results(self.mix_walks(results, 1)))

    def mix_walks(self, results: Tensor, by_walk: int) -> Tensor:
        if self.mix is None:
            return results
        return self.mix * (results - results.mean(by_walk, keepdim=True))

    def bound_results(self, results: Tensor) -> Tensor:
        bound = self.largest_correction * self.log_gain.exp()
        return bound * torch.tanh(results / bound)


def default_network(architecture: DefaultArchitecture) -> DGoWNetwork:
    return DGoWNetwork(EvidenceNodes(architecture), architecture)


class TorchRunner:
    def __init__(
        self, architecture: DefaultArchitecture, weights: dict[str, np.ndarray], device: str
    ) -> None:
        self.module = ByDevice(
            partial(restore_module, partial(default_network, architecture), weights)
        )
        self.device = device

    def logits(self, evidence: EvidenceGraphs, scored: Scored) -> np.ndarray:
        return score(self.module(self.device), EvidenceTexts.of(evidence, scored))

    def deciding_logits(
        self, evidence: EvidenceGraphs, scored: Scored, target: Target
    ) -> np.ndarray:
        return self.logits(evidence, scored)

    def shares(self, texts: EvidenceTexts, classes: np.ndarray) -> Shares:
        return attribute(self.module("cpu"), texts, classes)


@default_modes()
def train_with_skorch(
    architecture: DefaultArchitecture,
    start: dict[str, np.ndarray],
    sets: list[TrainingSet],
    options: DGoWOptions,
    vectors: np.ndarray | None,
    data: TrainingData,
    validator: Callable[[Callable[[], Snapshot]], Validate | None],
    seed: int,
    rng: np.random.Generator,
) -> tuple[Snapshot, History]:
    """Train from the weights in ``start``, and draw any others from ``seed``."""
    if not start:
        architecture = replace(architecture, seed=seed)
    module = initialize_module(partial(default_network, architecture), seed)
    cpu = torch.device("cpu")
    module.load_state_dict(
        {name: tensor(array, cpu) for name, array in start.items()}, strict=False
    )
    if vectors is not None:
        # At unit length, with a last row of zeros for an unknown word.
        table = np.pad(vectors, [(0, 1), (0, 0)]) / np.sqrt(vectors.shape[1], dtype=np.float32)
        set_buffer(module, "nodes.table", table)
    snapshot = partial(_without_vectors, architecture, module)
    if not sets:
        return snapshot(), []
    training = Training.of(options.training, len(data.train))
    epochs = training_epochs(
        sets,
        module,
        batch_size=options.training.batch_size,
        negatives=options.negatives,
        rng=rng,
        device=training.device,
    )
    loss = LOSSES["negative_sampling" if options.negatives else data.target.torch_loss]()
    history = train(module, loss, epochs, validator(snapshot), training)
    return snapshot(), history


@torch.no_grad()
def _without_vectors(architecture: DefaultArchitecture, network: DGoWNetwork) -> Snapshot:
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
