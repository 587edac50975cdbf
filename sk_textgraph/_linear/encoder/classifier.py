"""What the ``encoder`` parameter does to a classifier's fit and to its scores."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.task import Learned, Task
from sk_textgraph._explanation.classifier import ExplainableClassifier
from sk_textgraph._explanation.contributions import Blend
from sk_textgraph._linear.encoder.head import Head
from sk_textgraph._linear.encoder.vectors import ENCODER_RULES, Encoder
from sk_textgraph._text.texts import TokenizedTexts

_LEAST_COSINE = 0.999  # between a text's vectors from one model on two devices


class EncoderClassifier(ExplainableClassifier):
    """A subclass gives ``_train_graphs`` and ``_graph_scores``, which know no encoder."""

    _rules: ClassVar[dict[str, rules.Rule]] = {**ExplainableClassifier._rules, **ENCODER_RULES}

    encoder: Any
    memory: Any

    def _train_graphs(self, task: Task) -> Learned:
        raise NotImplementedError

    def _graph_scores(self, texts: TokenizedTexts) -> np.ndarray:
        raise NotImplementedError

    def _unused_params(self) -> dict[str, str]:
        return {"memory": "without an encoder"} if self.encoder is None else {}

    def _train_with_encoder(self, task: Task) -> Learned:
        encoder = self._new_encoder()
        texts = task.train.texts.texts.tolist()
        vectors = encoder(texts if task.unlabeled is None else [*texts, *task.unlabeled.texts])
        learned = self._train_graphs(replace(task, vectors=vectors))
        learned.state["encoder"]["probe"] = encoder.probe
        return learned

    def _scores(self, texts: TokenizedTexts) -> np.ndarray:
        return self._blend(texts).apply(self._graph_scores(texts))

    def _blend(self, texts: TokenizedTexts) -> Blend:
        if self._head is None or not len(texts):
            return super()._blend(texts)
        if not self._cached("encoder", self._fitted_encoder).is_for(self.encoder, self.memory):
            self._cache["encoder"] = self._fitted_encoder()
        vectors = self._cache["encoder"](texts.texts.tolist())
        if vectors.shape[1] != len(self._head.weights):
            raise self._wrong_encoder()
        return self._head.blend(vectors, texts.tokens.lengths == 0)

    @property
    def _head(self) -> Head | None:
        saved = self._state.get("encoder")
        return None if saved is None else Head(**saved)

    @property
    def _graph_gain(self) -> float:
        return 1.0 if self._head is None else self._head.gain

    def _new_encoder(self) -> Encoder:
        return Encoder(self.encoder, self.memory, getattr(self, "device", "auto"))

    def _fitted_encoder(self) -> Encoder:
        if self.encoder is None:
            raise self._wrong_encoder()
        encoder = self._new_encoder()
        then, now = self._state["encoder"]["probe"], encoder.probe
        if (
            then is not None
            and now is not None
            and (then.shape != now.shape or then @ now < _LEAST_COSINE)
        ):
            raise self._wrong_encoder()
        return encoder

    def _wrong_encoder(self) -> ValueError:
        return ValueError(
            f"encoder={self.encoder!r:.80} is not the encoder that this model was fitted with. "
            "Point it at that one with set_params(encoder=...), or fit again."
        )
