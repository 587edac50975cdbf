"""The options that ``DGoWClassifier`` gives to either of its models."""

from dataclasses import dataclass
from typing import Any, TypeVar

from sk_textgraph._base.networks import Architecture, Part, TrainingOptions
from sk_textgraph._data.training_data import TrainingData

A = TypeVar("A", bound=Architecture)


@dataclass(frozen=True, kw_only=True)
class DGoWOptions:
    """The parameters of a DGoW network, default or published."""

    gnn: Part | None
    n_layers: int
    sequence_model: Part | None
    n_sequence_layers: int
    aggregator: Part
    hidden_size: int
    mixed_precision: bool
    word_vectors: Any
    negatives: str | None  # how negative sampling draws them, or None for the softmax loss
    training: TrainingOptions
    n_candidates: int  # of the default network
    class_keywords: Any  # likewise
    average: bool  # of the published one
    min_count: int  # likewise

    @property
    def loss(self) -> str:
        return "softmax" if self.negatives is None else "negative_sampling"

    def architecture(self, kind: type[A], data: TrainingData, **sizes: Any) -> A:
        """Return an architecture with these parts, and with the ``sizes`` that its kind adds."""
        return kind(
            n_classes=data.target.n_classes,
            window=data.settings.window,
            gnn=self.gnn,
            n_layers=self.n_layers,
            sequence_model=self.sequence_model,
            n_sequence_layers=self.n_sequence_layers,
            aggregator=self.aggregator,
            hidden_size=self.hidden_size,
            mixed_precision=self.mixed_precision,
            **sizes,
        )
