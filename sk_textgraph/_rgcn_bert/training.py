"""Training an RGCN-BERT model. Importing this module imports torch."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sk_textgraph._base.model import FitResult
from sk_textgraph._base.networks import BYTES_PER_WEIGHT, TrainingOptions, TrainingSet
from sk_textgraph._base.parameters import draw_seed
from sk_textgraph._data.folds import assign_folds, cross_fit, splits_of
from sk_textgraph._data.training_data import LabeledTexts, TrainingData
from sk_textgraph._linear.features import FeatureExtractor
from sk_textgraph._linear.prior import PLENTIFUL
from sk_textgraph._nn.batches import SoftmaxLoss, logits_of, training_epochs
from sk_textgraph._nn.devices import default_modes
from sk_textgraph._nn.tensors import initialize_module, weights_of
from sk_textgraph._nn.trainer import Training, train
from sk_textgraph._rgcn_bert import pretrained
from sk_textgraph._rgcn_bert.encoder import Encoder
from sk_textgraph._rgcn_bert.features import AlignedTexts, TextsInGraph
from sk_textgraph._rgcn_bert.graph import MixedGraph
from sk_textgraph._rgcn_bert.model import GraphStage, RGCNBertModel, align_texts
from sk_textgraph._rgcn_bert.module import Constants, Head, HeadArchitecture, RGCNBertNetwork
from sk_textgraph._utils.runtime import check_memory

_BYTES_PER_FROZEN_UNIT = 2  # half precision


@dataclass(frozen=True, kw_only=True)
class RGCNBertOptions:
    encoder: Any
    encoder_revision: str | None
    fine_tune: bool
    encoder_learning_rate: float
    max_length: int | None
    use_graph: bool
    node_features: str
    cv: int
    n_layers: int
    n_bases: int
    hidden_size: int
    dropout: float
    mixed_precision: bool
    training: TrainingOptions


@default_modes()
def fit_rgcn_bert(
    data: TrainingData, options: RGCNBertOptions, rng: np.random.Generator
) -> FitResult:
    """Load the encoder, cross-fit the graphs, and train the network on them."""
    training = Training.of(options.training, len(data.train))
    gentle = {"lr": options.encoder_learning_rate, "weight_decay": 0.0}
    training = replace(training, groups={"encoder.*": gentle})
    encoder = _trainable_encoder(options, training)

    def align(labelled: LabeledTexts) -> AlignedTexts:
        texts = align_texts(labelled.texts, data.vocabulary, encoder, options.max_length)
        return texts if options.fine_tune else _with_vectors(texts, encoder, training.verbose)

    stage, folds = _cross_fit_graphs(data, options, align(data.train), rng)

    n_node_features = 0
    if stage.graph:
        n_node_features = data.target.n_classes if stage.extractor else len(data.vocabulary)
    architecture = HeadArchitecture(
        n_classes=data.target.n_classes,
        encoder_size=encoder.width,
        n_node_features=n_node_features,
        hidden_size=options.hidden_size,
        n_layers=options.n_layers,
        n_bases=options.n_bases,
        logit_scale=_logit_scale(data, folds),
        constants=Constants(),
    )
    head = initialize_module(lambda: Head(architecture, options.dropout, rng), draw_seed(rng))
    network = RGCNBertNetwork(encoder, head)

    epochs = training_epochs(
        [_training_set(data.train, fold) for fold in folds],
        network,
        batch_size=options.training.batch_size,
        by_length=options.fine_tune,  # only the encoder pads its batches
        rng=rng,
        device=training.device,
    )
    validate = None
    if data.valid:
        encoded = stage.attach(align(data.valid))
        validate = data.validator(lambda _: logits_of(network, encoded, data.log_prior))
    history = train(network, SoftmaxLoss(), epochs, validate, training)

    model = RGCNBertModel(
        vocabulary=data.vocabulary,
        log_prior=data.log_prior,
        architecture=architecture,
        weights=weights_of(head),
        encoder=pretrained.to_state(encoder),
        max_length=options.max_length,
        stage=stage,
        device=options.training.device,
        mixed_precision=options.mixed_precision,
    )
    return FitResult.of_network(data, model, history_=history)


def _trainable_encoder(options: RGCNBertOptions, training: Training) -> Encoder:
    """Load the encoder onto the training device, frozen unless it is to be fine-tuned."""
    encoder = pretrained.fetch(options.encoder, options.encoder_revision, training.verbose)
    if options.fine_tune:
        check_memory(
            BYTES_PER_WEIGHT * sum(weight.numel() for weight in encoder.parameters()),
            "Fine-tuning this encoder",
            "Use fine_tune=False, or an encoder of lower width.",
            training.gpu_bytes,
        )
    return encoder.requires_grad_(options.fine_tune).to(training.device)


def _with_vectors(texts: AlignedTexts, encoder: Encoder, verbose: int) -> AlignedTexts:
    """Run a frozen encoder once, since it would give the same vectors in every epoch."""
    n_subwords = len(texts.subwords.ids)
    check_memory(
        _BYTES_PER_FROZEN_UNIT * n_subwords * encoder.width,
        f"Keeping a frozen encoder's vectors for {n_subwords:,} subwords",
        "Lower max_length, or fit on a sample of the texts.",
    )
    return replace(texts, vectors=encoder.encode_corpus(texts.subwords, verbose))


def _cross_fit_graphs(
    data: TrainingData, options: RGCNBertOptions, texts: AlignedTexts, rng: np.random.Generator
) -> tuple[GraphStage, list[TextsInGraph]]:
    """Give each fold of the training texts a graph that was built without it, or its labels."""
    tokens = data.train.tokens
    y = data.target.y
    n_layers = options.n_layers
    without_graph = TextsInGraph(texts, np.arange(len(y)), None, None, n_layers)
    if not options.use_graph:
        return GraphStage(None, None, n_layers), [without_graph]

    window = data.settings.window
    extractor = None
    features = None
    if options.node_features == "evidence":
        extractor = FeatureExtractor.learn(tokens, data.vocabulary, window)
        features = extractor.transform(tokens)
    nodes = data.vocabulary.encode(tokens)
    build = partial(
        MixedGraph.build, nodes, features, y, data.train.weights, window, draw_seed(rng)
    )
    splits = splits_of(assign_folds(data.train.groups, y, options.cv, rng))
    whole_graph, fold_graphs = cross_fit(build, len(y), splits, data.n_jobs)
    folds = [
        TextsInGraph(texts, held_out, graph, features, n_layers)
        for (_, held_out), graph in zip(splits, fold_graphs, strict=True)
    ]
    # Copies of one text make one fold, which leaves nothing to build its graph from.
    return GraphStage(whole_graph, extractor, n_layers), folds or [without_graph]


def _logit_scale(data: TrainingData, folds: list[TextsInGraph]) -> float:
    """Calibrate the linear scores on the texts that each fold's SVM was not fitted to."""
    y = data.target.y
    scores = np.zeros((len(y), data.target.n_classes), np.float32)
    is_usable = np.zeros(len(y), dtype=bool)
    for fold in folds:
        if fold.linear_scores is not None:
            scores[fold.rows] = fold.linear_scores
            # An SVM that never saw a text's class is bound to be wrong about that text.
            is_usable[fold.rows] = np.isin(y[fold.rows], np.delete(y, fold.rows))
    # Copies of a text are one observation, so they share one text's weight.
    weights = data.train.weights * data.train.trials * is_usable
    return data.target.calibrate(scores, weights, PLENTIFUL.logit_scale).logit_scale


def _training_set(train: LabeledTexts, fold: TextsInGraph) -> TrainingSet:
    # Each text is drawn once an epoch, except an empty one, which has nothing to learn from.
    rates = np.where(fold.blank, 0.0, 1.0)
    return TrainingSet(fold, train.target.take(fold.rows), train.weights[fold.rows], rates)
