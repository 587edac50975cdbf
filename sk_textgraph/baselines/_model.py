"""Training a baseline's network, and scoring with one. Importing this module imports torch."""

from functools import partial
from typing import Any

import numpy as np

from sk_textgraph._base.batches import TrainingSet
from sk_textgraph._base.plain import filled, from_plain, to_plain
from sk_textgraph._base.task import Learned, Task
from sk_textgraph._nn.batches import SoftmaxLoss, logits_of, training_epochs
from sk_textgraph._nn.devices import ByDevice, default_modes
from sk_textgraph._nn.tensors import initialized, restored, set_buffer, weights_of
from sk_textgraph._nn.trainer import Training, train
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._text.word_vectors import vector_table
from sk_textgraph.baselines._module import Architecture, WordNetwork


class PlainTexts:
    """Texts that are read once for all the classes, in no graph but their own."""

    n_walks = 1
    separable = False

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.lengths = tokens.lengths
        self.blank = self.lengths == 0

    def read(self, rows: np.ndarray, wanted: np.ndarray | None = None) -> Tokens:
        return self.tokens.take(rows)


@default_modes()
def train_model(kind: type[WordNetwork], task: Task, params: dict[str, Any]) -> Learned:
    training = Training.from_params(params, len(task.train.y))
    sizes = {"n_classes": task.n_classes, "n_words": len(task.vocabulary), "is_pretrained": False}
    vectors = None
    if params["word_vectors"] is not None:
        vectors = vector_table(params["word_vectors"], task.vocabulary.words)
        sizes.update(embedding_size=vectors.shape[1], is_pretrained=True)
    architecture = filled(Architecture, params, task.settings, sizes, kind.learn(task, params))
    build = partial(kind, architecture, params["dropout"], task.rng)
    network = initialized(build, task.seed(), training.gpu_bytes, kind.redraw)
    if vectors is not None:
        set_buffer(network, "table", kind.pretrained_std * vectors)

    texts = PlainTexts(network.encode(task.train.texts, task.vocabulary))
    rates = np.where(texts.blank, 0.0, 1.0)
    epochs = training_epochs(
        [TrainingSet(texts, task.train.y, task.train.weights, rates)],
        network,
        batch_size=params["batch_size"],
        rng=task.rng,
        device=training.device,
    )
    validate = task.validator(
        lambda valid: _logits(network, valid, task.vocabulary, task.log_prior)
    )
    history = train(network, SoftmaxLoss(), epochs, validate, training)
    state = {"architecture": to_plain(architecture), "weights": weights_of(network)}
    return Learned(state, {"history_": history})


class BaselineModel:
    """A saved state, ready to score texts."""

    def __init__(self, kind: type[WordNetwork], state: dict[str, Any]) -> None:
        self.vocabulary = Vocabulary(state["words"])
        self.log_prior = state["log_prior"]
        build = partial(kind, from_plain(Architecture, state["architecture"]))
        self.network = ByDevice(partial(restored, build, state["weights"]))

    def score(self, texts: TokenizedTexts, device: str) -> np.ndarray:
        return _logits(self.network(device), texts, self.vocabulary, self.log_prior)


def _logits(
    network: WordNetwork, texts: TokenizedTexts, vocabulary: Vocabulary, log_prior: np.ndarray
) -> np.ndarray:
    return logits_of(network, PlainTexts(network.encode(texts, vocabulary)), log_prior)
