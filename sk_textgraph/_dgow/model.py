"""Training a DGoW model, and scoring with one. Importing this module imports torch."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_expit

from sk_textgraph._base.classifier import Examples, Learned, Task
from sk_textgraph._base.plain import filled, from_plain, to_plain
from sk_textgraph._dgow.default.model import EvidenceSource
from sk_textgraph._dgow.network.module import Architecture, DGoWNetwork
from sk_textgraph._dgow.published.model import OneHotSource
from sk_textgraph._dgow.vectors import VectorSource
from sk_textgraph._nn.batches import EncodedTexts, score, training_epochs
from sk_textgraph._nn.devices import ByDevice
from sk_textgraph._nn.losses import LOSSES
from sk_textgraph._nn.tensors import initialized, restored, weights_of
from sk_textgraph._nn.trainer import Training, train
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._text.vocabulary import Vocabulary

SOURCES: dict[str, type[EvidenceSource | OneHotSource]] = {
    "evidence": EvidenceSource,
    "one_hot": OneHotSource,
    "vectors": VectorSource,
}


def train_model(task: Task, params: dict[str, Any]) -> Learned:
    training = Training.from_params(params, len(task.train.y))
    source, training_sets = SOURCES[params["node_features"]].fit(task, params)
    plan = filled(Architecture, params, task.settings, source.sizes, {"n_classes": task.n_classes})
    network = initialized(lambda: DGoWNetwork(plan), task.seed())
    source.start(network)

    def grade(valid: Examples) -> tuple[float, float]:
        graphs, reader = source.for_scoring(network)
        texts = graphs.describe(valid.tokens, task.vocabulary)
        logits = score(reader.to(training.device), texts)
        return valid.grade(_scores(logits, texts, params["loss"], task.log_prior))

    history = []
    if training_sets:
        epochs = training_epochs(
            training_sets,
            network,
            batch_size=params["batch_size"],
            by_length=plan.sequence_model == "bilstm",
            negatives=params["negatives"] if params["loss"] == "negative_sampling" else None,
            rng=task.rng,
            device=training.device,
        )
        validate = None if task.valid is None else partial(grade, task.valid)
        history = train(network, LOSSES[params["loss"]](), epochs, validate, training)
    graphs, reader = source.for_scoring(network)
    state = {
        "loss": params["loss"],
        "architecture": to_plain(reader.plan),
        "weights": weights_of(reader),
        "source": to_plain(graphs),
    }
    return Learned(state, {"history_": history})


class DGoWModel:
    """A saved state, ready to score texts."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.vocabulary = Vocabulary(state["words"])
        self.plan = from_plain(Architecture, state["architecture"])
        self.source = from_plain(SOURCES[self.plan.node_features], state["source"])
        self.network = ByDevice(
            partial(restored, partial(DGoWNetwork, self.plan), state["weights"])
        )

    def score(self, walks: TokenizedTexts, device: str) -> np.ndarray:
        texts = self.source.describe(walks.tokens, self.vocabulary)
        return self.scores_from(score(self.network(device), texts), texts)

    def scores_from(self, logits: np.ndarray, texts: EncodedTexts) -> np.ndarray:
        return _scores(logits, texts, self.state["loss"], self.state["log_prior"])


def _scores(
    logits: np.ndarray, texts: EncodedTexts, loss: str, log_prior: np.ndarray
) -> np.ndarray:
    if loss == "negative_sampling":  # each class has its own sigmoid
        logits = log_expit(logits)
    return np.where(texts.blank[:, None], log_prior, logits)
