"""Word vectors, a Bi-LSTM, the mean of its steps, and a linear layer."""

from typing import Any

import torch
from torch import Tensor, nn

from sk_textgraph._nn.lstm import BiLSTM
from sk_textgraph._nn.tensors import Steps, draw_as_torch
from sk_textgraph._text.tokens import Tokens
from sk_textgraph.baselines._module import BaselineArchitecture, WordNetwork


class BiLSTMNetwork(WordNetwork):
    first_bound = 1.0

    def __init__(self, architecture: BaselineArchitecture, *dropout: Any) -> None:
        super().__init__(architecture, *dropout)
        self.lstm = BiLSTM(
            architecture.embedding_size, architecture.hidden_size, architecture.n_layers
        )
        self.classify = nn.Linear(self.lstm.n_out, architecture.n_classes)

    def redraw(self, generator: torch.Generator) -> None:
        super().redraw(generator)
        draw_as_torch(self, generator)

    def forward(self, tokens: Tokens) -> Tensor:
        steps = Steps(tokens.lengths, self.table.device)
        x = self.table.index_select(0, steps.spread(tokens.ids))
        return self.classify(steps.sum(self.lstm(self.drop_out(x), steps)) / steps.sizes)
