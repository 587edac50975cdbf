"""What the default model and the published one share: a network, and the way to its scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.special import expit, log_expit

from sk_textgraph._base.batches import EncodedTexts
from sk_textgraph._base.classifier import Predictor
from sk_textgraph._explanation.contributions import (
    Contributions,
    Question,
    Ranking,
    of_classes,
)
from sk_textgraph._linear.model import LinearModel
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from sk_textgraph._nn.devices import ByDevice
    from sk_textgraph._nn.walks import DGoWNetwork


@dataclass(frozen=True, eq=False)
class DGoWModel(ABC):
    """A fitted model. Its fields are what is saved."""

    gains_from_gpu: ClassVar[bool] = True

    weights: dict[str, np.ndarray]
    loss: str
    log_prior: np.ndarray

    @property
    @abstractmethod
    def vocabulary(self) -> Vocabulary: ...

    @property
    def linear_model(self) -> LinearModel:
        raise ValueError("Only a model fitted with node_features='evidence' has this method.")

    @abstractmethod
    def build_network(self) -> "DGoWNetwork":
        """Return a network that ``weights`` fit."""

    @abstractmethod
    def encode(self, tokens: Tokens) -> EncodedTexts: ...

    @abstractmethod
    def split(self, tokens: Tokens, texts: Any, classes: np.ndarray) -> Contributions:
        """Split the logits of ``classes`` among the steps of the ``texts`` from ``encode``."""

    @abstractmethod
    def joins(
        self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray
    ) -> np.ndarray: ...

    @abstractmethod
    def rank_words(self) -> Iterator[Ranking]: ...

    @abstractmethod
    def rank_edges(self) -> Iterator[Ranking]: ...

    @classmethod
    def device_for(cls, name: str) -> str:
        return "cpu" if name == "auto" and not cls.gains_from_gpu else name

    @cached_property
    def network(self) -> "ByDevice[DGoWNetwork]":
        from sk_textgraph._nn.devices import ByDevice
        from sk_textgraph._nn.tensors import restored

        return ByDevice(lambda: restored(self.build_network, self.weights))

    def logits(self, texts: Any, device: str = "cpu") -> np.ndarray:
        """Run the network on texts from ``encode``."""
        from sk_textgraph._nn.batches import score

        return score(self.network(device), texts)

    def scores(self, tokens: Tokens, device: str) -> np.ndarray:
        """Return scores whose softmax is each text's probabilities."""
        texts = self.encode(tokens)
        return self._scores(self.logits(texts, self.device_for(device)), texts.blank)

    def predictor(self, device: str) -> Predictor | None:
        """Return a quicker way to ``scores``, if there is one."""
        return None

    def check_packable(self) -> None:
        raise ValueError("Only a model fitted with node_features='evidence' can be compressed.")

    def contributions(
        self, tokenized: TokenizedTexts, question: Question
    ) -> tuple[np.ndarray, Contributions]:
        tokens = tokenized.tokens
        texts = self.encode(tokens)
        logits = self.logits(texts)
        scores = self._scores(logits, texts.blank)
        classes = question.classes(scores)
        parts = self.split(tokens, texts, classes)
        if self.loss == "negative_sampling":
            parts = _through_sigmoid(parts, of_classes(logits, classes), tokens.rows[parts.steps])
        return scores, parts

    def _scores(self, logits: np.ndarray, blank: np.ndarray) -> np.ndarray:
        if self.loss == "negative_sampling":  # each class has its own sigmoid
            logits = log_expit(logits)
        return np.where(blank[:, None], self.log_prior, logits)


def _through_sigmoid(parts: Contributions, logits: np.ndarray, rows: np.ndarray) -> Contributions:
    """Turn shares of logits into shares of their log-sigmoids, in proportion."""
    rise = log_expit(logits) - log_expit(parts.bias)
    run = logits - parts.bias
    tangents = expit(-parts.bias)
    slopes = np.divide(rise, run, out=tangents, where=np.abs(run) > 1e-9)[:, rows]
    return replace(
        parts,
        words=parts.words * slopes,
        edges=parts.edges * slopes[..., None],
        bias=log_expit(parts.bias),
    )
