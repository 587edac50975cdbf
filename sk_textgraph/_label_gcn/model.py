"""A fitted Label GCN, which scores and explains texts without torch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.model import Model
from sk_textgraph._explanation.contributions import (
    ChooseClasses,
    Contributions,
    Ranking,
    of_classes,
)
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
        return self._propagate(*self._attach(self.vocabulary.encode(tokens)))

    def _attach(self, tokens: Tokens) -> tuple[sp.csr_array, np.ndarray]:
        edges, self_loops = self.text_edges.attach(tokens)
        return edges.astype(np.float32), self_loops.astype(np.float32)[:, None]

    def _propagate(self, edges: sp.csr_array, self_loops: np.ndarray) -> list[np.ndarray]:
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

    def contributions(self, texts: TokenizedTexts, choose: ChooseClasses) -> Contributions:
        """Edges between words act through the words' vectors, so only words have shares."""
        tokens = self.vocabulary.encode(texts.tokens)
        edges, self_loops = self._attach(tokens)
        *hidden_layers, outputs = self._propagate(edges, self_loops)
        blank = np.count_nonzero(outputs, axis=1) == 0
        logits = np.where(blank[:, None], self.log_prior, outputs.astype(np.float64))
        classes = choose(logits)
        shares = np.array([self._split(edges, self_loops, hidden_layers, row) for row in classes])

        # A word's repeats in a text share its one edge. The keys sort as the matrix's entries do.
        keys = tokens.rows.astype(np.int64) * edges.shape[1] + tokens.ids
        _, entries, n_repeats = np.unique(keys, return_inverse=True, return_counts=True)
        return Contributions(
            classes=classes,
            logits=of_classes(logits, classes),
            blank=blank,
            steps=np.flatnonzero(self.vocabulary.find(texts.tokens.words)[texts.tokens.ids] >= 0),
            rows=tokens.rows,
            positions=tokens.positions,
            words=(shares / n_repeats)[:, entries],
            edges=np.zeros((len(classes), len(entries), 0)),
            bias=np.zeros(classes.shape),
        )

    def _split(
        self,
        edges: sp.csr_array,
        self_loops: np.ndarray,
        hidden_layers: list[np.ndarray],
        classes: np.ndarray,
    ) -> np.ndarray:
        """Return what each of ``edges`` adds to the logit of its text's one of ``classes``.

        No layer has a bias. So with each ReLU held open or shut, as the text has it, a logit is
        linear in the text's edges, and each edge's weight times its slope is its exact share.
        """
        rows = np.repeat(np.arange(len(classes)), np.diff(edges.indptr))
        words = edges.indices
        *earlier_messages, last_messages = self.table, *self._messages
        slopes = last_messages[words, classes[rows]]
        gradients = sp.eye_array(len(self.log_prior), dtype=np.float32, format="csr")[classes]
        layers = zip(earlier_messages, hidden_layers, self.matrices, strict=True)
        for messages, hidden, matrix in reversed(list(layers)):
            gradients = self_loops * (gradients @ matrix.T) * (hidden > 0)
            slopes += np.einsum("ij,ij->i", messages[words], gradients[rows])
        return edges.data * slopes

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """No class has a graph of its own."""
        return np.zeros(classes.shape, dtype=bool)

    def rank_words(self) -> Iterator[Ranking]:
        """Score each word as a text of its own. A weight is a logit less the classes' mean."""
        ids = np.arange(len(self.vocabulary))
        alone = Tokens(self.vocabulary.words, ids, np.arange(len(ids) + 1))
        logits = self._propagate(*self._attach(alone))[-1]
        for weights in (logits - logits.mean(axis=1, keepdims=True)).T:
            yield Ranking(ids[weights > 0, None], weights[weights > 0])
