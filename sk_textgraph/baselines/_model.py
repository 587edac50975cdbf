"""Training a baseline's network, and scoring with one. Importing this module imports torch."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from sk_textgraph._base.model import FitResult, Model
from sk_textgraph._base.networks import TrainingOptions, TrainingSet
from sk_textgraph._base.parameters import draw_seed
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._nn.batches import SoftmaxLoss, logits_of, training_epochs
from sk_textgraph._nn.devices import ByDevice, default_modes
from sk_textgraph._nn.tensors import initialize_module, restore_module, set_buffer, weights_of
from sk_textgraph._nn.trainer import Training, train
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary, vector_table
from sk_textgraph.baselines._hypergat.module import find_topics
from sk_textgraph.baselines._module import BaselineArchitecture, WordNetwork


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


@dataclass(frozen=True, kw_only=True)
class BaselineOptions:
    word_vectors: Any
    embedding_size: int
    hidden_size: int
    n_layers: int
    dropout: float
    n_topics: int | None  # HyperGAT's
    training: TrainingOptions


@default_modes()
def fit_baseline(
    kind: type[WordNetwork], data: TrainingData, options: BaselineOptions, rng: np.random.Generator
) -> FitResult:
    training = Training.of(options.training, len(data.train))
    vocabulary = data.vocabulary
    vectors = None
    if options.word_vectors is not None:
        vectors = vector_table(options.word_vectors, vocabulary.spellings(data.train.tokens.words))
    topics = None
    if options.n_topics is not None:
        topics = find_topics(vocabulary.encode(data.train.tokens), options.n_topics, draw_seed(rng))
    architecture = BaselineArchitecture(
        n_classes=data.target.n_classes,
        n_words=len(vocabulary),
        embedding_size=options.embedding_size if vectors is None else vectors.shape[1],
        is_pretrained=vectors is not None,
        hidden_size=options.hidden_size,
        n_layers=options.n_layers,
        window=data.settings.window,
        topics=topics,
    )
    build = partial(kind, architecture, options.dropout, rng)
    network = initialize_module(build, draw_seed(rng), training.gpu_bytes, kind.redraw)
    if vectors is not None:
        set_buffer(network, "table", kind.pretrained_std * vectors)

    texts = PlainTexts(network.encode(data.train.texts, vocabulary))
    rates = np.where(texts.blank, 0.0, 1.0)
    epochs = training_epochs(
        [TrainingSet(texts, data.target, data.train.weights, rates)],
        network,
        batch_size=options.training.batch_size,
        rng=rng,
        device=training.device,
    )
    validate = data.validator(lambda valid: _logits(network, valid, vocabulary, data.log_prior))
    history = train(network, SoftmaxLoss(), epochs, validate, training)
    weights = weights_of(network)
    model = BaselineModel(
        vocabulary, data.log_prior, architecture, weights, kind, options.training.device
    )
    return FitResult.of_network(data, model, history_=history)


@dataclass(frozen=True, eq=False)
class BaselineModel(Model):
    vocabulary: Vocabulary
    log_prior: np.ndarray
    architecture: BaselineArchitecture
    weights: dict[str, np.ndarray]
    kind: type[WordNetwork]
    device: str

    @cached_property
    def network(self) -> ByDevice[WordNetwork]:
        return ByDevice(
            partial(restore_module, partial(self.kind, self.architecture), self.weights)
        )

    def logits(self, texts: TokenizedTexts) -> np.ndarray:
        return _logits(self.network(self.device), texts, self.vocabulary, self.log_prior)


def _logits(
    network: WordNetwork, texts: TokenizedTexts, vocabulary: Vocabulary, log_prior: np.ndarray
) -> np.ndarray:
    return logits_of(network, PlainTexts(network.encode(texts, vocabulary)), log_prior)
