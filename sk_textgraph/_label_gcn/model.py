"""A fitted Label GCN, which scores texts without torch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sk_textgraph._base.model import Model
from sk_textgraph._label_gcn.features import TextEdges
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class LabelGCNModel(Model):
    """Messages pass from words to a new text, and not back."""

    vocabulary: Vocabulary
    log_prior: np.ndarray
    text_edges: TextEdges
    table: np.ndarray  # the words' rows of the first layer's weights
    matrices: list[np.ndarray]  # the later layers' weights
    word_vectors: list[np.ndarray]  # after each layer
    label_vectors: list[np.ndarray]

    @cached_property
    def _messages(self) -> list[np.ndarray]:
        """What the words send in each layer after the first, which is the same for every text."""
        hidden_layers = zip(self.word_vectors[:-1], self.matrices, strict=True)
        return [vectors @ matrix for vectors, matrix in hidden_layers]

    def embed(self, tokens: Tokens) -> list[np.ndarray]:
        """Return the texts' vectors after each layer."""
        edges, self_loops = self.text_edges.attach(self.vocabulary.encode(tokens))
        edges = edges.astype(np.float32)
        self_loops = self_loops.astype(np.float32)[:, None]
        layers = []
        # A new text has no learned vector, so its first layer comes from its words alone.
        vectors = edges @ self.table
        for messages, matrix in zip(self._messages, self.matrices, strict=True):
            hidden = np.maximum(vectors, 0)
            layers.append(hidden)
            vectors = edges @ messages + self_loops * (hidden @ matrix)
        return [*layers, vectors]

    def logits(self, texts: TokenizedTexts) -> np.ndarray:
        """Return the last layer, or the log priors for a text with no known word."""
        logits = self.embed(texts.tokens)[-1].astype(np.float64)
        is_empty = ~logits.any(axis=1)
        logits[is_empty] = self.log_prior
        return logits
