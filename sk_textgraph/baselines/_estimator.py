"""What the baselines' estimators share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.classifier import BaseTextClassifier
from sk_textgraph._base.mixins import WordVectorsMixin
from sk_textgraph._base.model import FitResult, Model
from sk_textgraph._base.networks import TrainingOptions
from sk_textgraph._base.parameters import Need
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._saved.format import from_plain
from sk_textgraph._text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from torch import nn

    from sk_textgraph.baselines._module import WordNetwork


@dataclass(kw_only=True, eq=False, repr=False)
class Baseline(WordVectorsMixin):
    """A subclass gives ``_network_class``, and the parameters whose defaults are its paper's."""

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **BaseTextClassifier._rules,
        **rules.NETWORK_RULES,
        "word_vectors": rules.LOOKUP | rules.NONE,
        "embedding_size": rules.integer(1),
        "dropout": rules.BELOW_ONE,
    }
    _needs: ClassVar[Sequence[Need]] = [
        Need("embedding_size", "word_vectors=None", lambda model: model.word_vectors is None),
    ]
    _prediction_params = ("device",)
    if TYPE_CHECKING:  # a subclass that has one of these makes it a parameter
        hidden_size: int
        dropout: float
        n_topics: int | None
    else:
        n_topics = None

    word_vectors: Any = None
    embedding_size: int = 300
    n_layers: int = 2
    learning_rate: float = 0.001
    alpha: float = 0.0
    lr_schedule: str = "constant"
    max_epochs: int = 10
    validation_fraction: float | None = 0.1
    n_iter_no_change: int | None = 4
    class_weight: dict[Any, float] | str | None = None
    tokenizer: Tokenizer | None = None
    lowercase: bool = True
    stop_words: Collection[str] | str | None = None
    min_df: float = 1
    max_features: int | None = None
    callbacks: Sequence[Any] | None = None
    device: str = "auto"
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    @property
    def module_(self) -> "nn.Module":
        """The fitted torch module that predicts."""
        model: Any = self._fitted().model
        return model.network(model.device)

    def _network_class(self) -> "type[WordNetwork]":
        raise NotImplementedError

    def _fit_model(self, data: TrainingData, rng: np.random.Generator) -> FitResult:
        from sk_textgraph.baselines._model import BaselineOptions, fit_baseline

        options = BaselineOptions(
            word_vectors=self.word_vectors,
            embedding_size=int(self.embedding_size),
            hidden_size=int(self.hidden_size),
            n_layers=int(self.n_layers),
            dropout=self.dropout,
            n_topics=self.n_topics,
            training=TrainingOptions.of(self),
        )
        return fit_baseline(self._network_class(), data, options, rng)

    def _load_model(self, saved: dict[str, Any]) -> Model:
        from sk_textgraph.baselines._model import BaselineModel

        return from_plain(BaselineModel, saved, kind=self._network_class(), device=self.device)
