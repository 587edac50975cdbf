"""TextING's graph of each text, and its network (Zhang et al., 2020)."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch_geometric.nn import global_max_pool, global_mean_pool

from sk_textgraph._nn.gnn import SparseMatrix
from sk_textgraph._text.tokens import Tokens
from sk_textgraph.baselines._module import BaselineArchitecture, TextNodes, WordNetwork


def text_graphs(tokens: Tokens, nodes: TextNodes, window: int) -> sp.csr_array:
    """Join the words that share a window, with no weights or loops, and normalise symmetrically."""
    later, back = np.nonzero(tokens.positions[:, None] >= np.arange(1, window))
    ends = nodes.of_tokens[[later, later - back - 1]]
    ends = ends[:, ends[0] != ends[1]]
    shape = (len(nodes.words),) * 2
    joined = sp.csr_array((np.ones(ends.shape[1], np.float32), tuple(ends)), shape)
    joined = (joined + joined.T).tocsr()
    degrees = np.diff(joined.indptr)
    joined.data[:] = (np.repeat(degrees, degrees) * degrees[joined.indices].astype(float)) ** -0.5
    return joined


class GatedStep(nn.Module):
    """A GRU whose reset gate acts before the product, which ``nn.GRUCell``'s does not."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates = nn.Linear(2 * width, 2 * width)
        self.propose = nn.Linear(2 * width, width)

    def forward(self, message: Tensor, h: Tensor) -> Tensor:
        update, reset = self.gates(torch.cat([message, h], dim=1)).sigmoid().chunk(2, dim=1)
        proposal = self.propose(torch.cat([message, reset * h], dim=1)).tanh()
        return torch.lerp(h, proposal, update)


class TextINGNetwork(WordNetwork):
    first_bound = 0.01

    def __init__(self, architecture: BaselineArchitecture, *dropout: Any) -> None:
        super().__init__(architecture, *dropout)
        width = architecture.hidden_size
        self.project = nn.Linear(architecture.embedding_size, width)
        self.step = GatedStep(width)
        self.attend = nn.Linear(width, 1)
        self.describe = nn.Linear(width, width)
        self.classify = nn.Linear(width, architecture.n_classes)

    def forward(self, tokens: Tokens) -> Tensor:
        nodes = TextNodes.of(tokens)
        adjacency = text_graphs(tokens, nodes, self.architecture.window)
        adjacency.data = self.drop_out(torch.from_numpy(adjacency.data)).numpy()
        propagate = SparseMatrix(adjacency)

        h = self.project(self.drop_out(self.vectors(nodes.words))).tanh()
        for _ in range(self.architecture.n_layers):
            h = self.step(propagate @ h, h)

        h = self.attend(h).sigmoid() * self.describe(h).tanh()
        texts = self.tensor(nodes.texts)
        pooled = global_mean_pool(h, texts, len(tokens)) + global_max_pool(h, texts, len(tokens))
        return self.classify(self.drop_out(pooled))
