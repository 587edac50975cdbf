"""What the baselines' estimators share. As dataclasses, they need no constructors."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.classifier import TextClassifier
from sk_textgraph._base.task import Learned, Task
from sk_textgraph._base.word_vectors import WordVectorsClassifier
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from sk_textgraph.baselines._model import BaselineModel
    from sk_textgraph.baselines._module import WordNetwork


@dataclass(kw_only=True, eq=False, repr=False)
class Baseline(WordVectorsClassifier):
    """A subclass gives ``_network_class``, and the parameters whose defaults are its paper's."""

    _namespace: ClassVar[str] = "baselines."
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **TextClassifier._rules,
        **rules.NETWORK_RULES,
        "word_vectors": rules.LOOKUP | rules.NONE,
        "embedding_size": rules.integer(1),
        "dropout": rules.BELOW_ONE,
    }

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

    def _network_class(self) -> "type[WordNetwork]":
        raise NotImplementedError

    def _unused_params(self) -> dict[str, str]:
        unused = {}
        if self.word_vectors is not None:
            unused["embedding_size"] = "with word_vectors"
        if self.validation_fraction is None:
            unused["n_iter_no_change"] = "without validation_fraction"
        return unused

    def _train(self, task: Task) -> Learned:
        from sk_textgraph.baselines._model import train_model

        return train_model(self._network_class(), task, self._params())

    def _load(self) -> "BaselineModel":
        from sk_textgraph.baselines._model import BaselineModel

        return BaselineModel(self._network_class(), self._state)

    def _scores(self, texts: TokenizedTexts) -> np.ndarray:
        return self._loaded().score(texts, self.device)
