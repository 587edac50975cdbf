"""The default network's nodes: step features in, and a bounded correction of the logits out."""

import torch
from torch import Tensor, nn

from sk_textgraph._dgow.default.features import OF_EDGES
from sk_textgraph._dgow.default.graphs import N_NODE_FEATURES
from sk_textgraph._dgow.default.inputs import DefaultArchitecture, EvidenceInput
from sk_textgraph._nn.gnn import GNN
from sk_textgraph._nn.tensors import Steps, tensor
from sk_textgraph._nn.walks import DGoWNetwork, Nodes


class EvidenceNodes(Nodes):
    """A projection of each step's features, which is the same in every class."""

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
        self.gnn = GNN(gnn, architecture.n_layers, N_NODE_FEATURES, width)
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
        features = steps.spread(inputs.steps.reshape(len(inputs.steps), -1).T)
        # A text's words are the same in all its walks, so they are embedded once.
        words = self.embed(Steps(inputs.lengths, steps.device).spread(inputs.ranks))
        x = (self.project(features).view(-1, *words.shape) + words).flatten(0, 1)
        if inputs.hops and len(inputs.nodes):
            propagated = self.gnn(tensor(inputs.nodes, steps.device), inputs.hops)
            # A row of zeros comes first, for a word that is absent from the class.
            propagated = nn.functional.pad(propagated, (0, 0, 1, 0))
            x = x + propagated.index_select(0, steps.spread(inputs.step_nodes + 1))
        return x.relu_(), torch.cat([features[:, : self.n_values], steps.mask], dim=1)

    def logits(self, inputs: EvidenceInput, results: Tensor) -> Tensor:
        """Correct the candidates' linear logits. The other classes keep theirs."""
        linear = tensor(inputs.logits, results.device) * self.log_gain.exp() + self.bias
        classes = tensor(inputs.classes, results.device)
        return linear.scatter_add(1, classes, self.bounded(self.mixed(results, 1)))

    def mixed(self, results: Tensor, by_walk: int) -> Tensor:
        if self.mix is None:
            return results
        return self.mix * (results - results.mean(by_walk, keepdim=True))

    def bounded(self, results: Tensor) -> Tensor:
        bound = self.largest_correction * self.log_gain.exp()
        return bound * torch.tanh(results / bound)


def default_network(architecture: DefaultArchitecture) -> DGoWNetwork:
    return DGoWNetwork(EvidenceNodes(architecture), architecture)
