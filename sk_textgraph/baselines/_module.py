"""What the baselines' networks share: word vectors, dropout, and each text's nodes."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._nn.tensors import dropout, tensor
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class BaselineArchitecture:
    """All that is needed to build a network again."""

    n_classes: int
    n_words: int
    embedding_size: int
    is_pretrained: bool
    hidden_size: int
    n_layers: int
    window: int
    topics: np.ndarray | None = None  # (n_topics, n_top_words) ids in the vocabulary


class WordNetwork(nn.Module):
    """Turns a batch from ``encode``, which has a ``take`` as ``Tokens`` has, into logits."""

    first_bound: ClassVar[float] = 0.1  # of the words' vectors, if they are learned
    pretrained_std: ClassVar[float] = 1.0

    table: Tensor

    def __init__(
        self,
        architecture: BaselineArchitecture,
        rate: float = 0,
        rng: np.random.Generator | None = None,
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.n_classes = architecture.n_classes
        self.width = max(architecture.embedding_size, architecture.hidden_size)
        self.rate = rate
        self.rng = rng
        table = torch.empty(architecture.n_words, architecture.embedding_size)
        self.table = nn.Buffer(table) if architecture.is_pretrained else nn.Parameter(table)

    def encode(self, texts: TokenizedTexts, vocabulary: Vocabulary) -> Tokens:
        return vocabulary.encode(texts.tokens)

    def redraw(self, generator: torch.Generator) -> None:
        """Draw the first weights that are not to be Glorot matrices or zero vectors."""
        self.table.uniform_(-self.first_bound, self.first_bound, generator=generator)

    def vectors(self, words: np.ndarray) -> Tensor:
        return self.table.index_select(0, self.tensor(words))

    def tensor(self, array: np.ndarray) -> Tensor:
        return tensor(array, self.table.device)

    def drop_out(self, x: Tensor) -> Tensor:
        return dropout(x, self.rate, self.rng) if self.training and self.rng else x


class TextNodes(NamedTuple):
    """A node for each distinct word of each text, in order of text."""

    texts: np.ndarray  # (n_nodes,)
    words: np.ndarray  # (n_nodes,)
    of_tokens: np.ndarray  # (n_tokens,)

    @classmethod
    def of(cls, tokens: Tokens) -> "TextNodes":
        n_words = len(tokens.words)
        keys = tokens.rows.astype(np.int64) * n_words + tokens.ids
        distinct, of_tokens = np.unique(keys, return_inverse=True)
        return cls(*np.divmod(distinct, n_words), of_tokens)
