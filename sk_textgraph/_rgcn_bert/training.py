"""Training an RGCN-BERT model. Importing this module imports torch."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sk_textgraph._base.batches import BYTES_PER_WEIGHT, TrainingSet
from sk_textgraph._base.plain import filled, to_plain
from sk_textgraph._base.task import Examples, Learned, Task
from sk_textgraph._data.folds import assign_folds, cross_fit, shares_of_one, splits_of
from sk_textgraph._linear.calibration import calibrate
from sk_textgraph._linear.features import FeatureExtractor
from sk_textgraph._nn.batches import SoftmaxLoss, logits_of, training_epochs
from sk_textgraph._nn.devices import default_modes
from sk_textgraph._nn.tensors import initialized, weights_of
from sk_textgraph._nn.trainer import Training, train
from sk_textgraph._rgcn_bert import pretrained
from sk_textgraph._rgcn_bert.encoder import Encoder
from sk_textgraph._rgcn_bert.features import AlignedTexts, TextsInGraph
from sk_textgraph._rgcn_bert.graph import MixedGraph
from sk_textgraph._rgcn_bert.model import GraphStage, align_texts
from sk_textgraph._rgcn_bert.module import Architecture, Constants, Head, RGCNBertNetwork
from sk_textgraph._utils.runtime import check_memory

_BYTES_PER_FROZEN_UNIT = 2  # half precision


@default_modes()
def train_model(task: Task, params: dict[str, Any]) -> Learned:
    """Load the encoder, cross-fit the graphs, and train the network on them."""
    training = Training.from_params(params, len(task.train.y))
    gentle = {"lr": float(params["encoder_learning_rate"]), "weight_decay": 0.0}
    training = replace(training, groups={"encoder.*": gentle})
    encoder = _trainable_encoder(params, training)

    def prepare(examples: Examples) -> AlignedTexts:
        texts = align_texts(examples.texts, task.vocabulary, encoder, params["max_length"])
        return texts if params["fine_tune"] else _with_vectors(texts, encoder, params["verbose"])

    stage, folds = _cross_fit_graphs(task, params, prepare(task.train))
    n_node_features = 0
    if stage.graph:
        n_node_features = task.n_classes if stage.extractor else len(task.vocabulary)
    derived = {
        "n_classes": task.n_classes,
        "encoder_size": encoder.width,
        "n_node_features": n_node_features,
        "logit_scale": _logit_scale(task, folds),
        "constants": Constants(),
    }
    architecture = filled(Architecture, params, derived)
    head = initialized(lambda: Head(architecture, params["dropout"], task.rng), task.seed())
    network = RGCNBertNetwork(encoder, head)
    epochs = training_epochs(
        [_training_set(task.train, fold) for fold in folds],
        network,
        batch_size=params["batch_size"],
        by_length=params["fine_tune"],  # only the encoder pads its batches
        rng=task.rng,
        device=training.device,
    )
    validate = None
    if task.valid:
        encoded = stage.attach(prepare(task.valid))
        validate = task.validator(lambda _: logits_of(network, encoded, task.log_prior))
    history = train(network, SoftmaxLoss(), epochs, validate, training)
    state = {
        "architecture": to_plain(architecture),
        "weights": weights_of(head),
        "encoder": pretrained.to_state(encoder),
        "max_length": params["max_length"],
        "graph_stage": to_plain(stage),
    }
    return Learned(state, {"history_": history})


def _trainable_encoder(params: dict[str, Any], training: Training) -> Encoder:
    """Load the encoder onto the training device, frozen unless it is to be fine-tuned."""
    encoder = pretrained.fetch(params["encoder"], params["encoder_revision"], params["verbose"])
    if params["fine_tune"]:
        check_memory(
            BYTES_PER_WEIGHT * sum(weight.numel() for weight in encoder.parameters()),
            "Fine-tuning this encoder",
            "Use fine_tune=False, or an encoder of lower width.",
            training.gpu_bytes,
        )
    return encoder.requires_grad_(params["fine_tune"]).to(training.device)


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
    task: Task, params: dict[str, Any], texts: AlignedTexts
) -> tuple[GraphStage, list[TextsInGraph]]:
    """Give each fold of the training texts a graph that was built without it, or its labels."""
    tokens = task.train.tokens
    y = task.train.y
    n_layers = params["n_layers"]
    without_graph = TextsInGraph(texts, np.arange(len(y)), None, None, n_layers)
    if not params["use_graph"]:
        return GraphStage(None, None, n_layers), [without_graph]

    window = task.settings["window"]
    extractor = None
    features = None
    if params["node_features"] == "evidence":
        extractor = FeatureExtractor.learn(tokens, task.vocabulary, window)
        features = extractor.transform(tokens)
    nodes = task.vocabulary.encode(tokens)
    build = partial(MixedGraph.build, nodes, features, y, task.train.weights, window, task.seed())
    splits = splits_of(assign_folds(task.train.groups, y, params["cv"], task.rng))
    whole_graph, fold_graphs = cross_fit(build, len(y), splits, task.n_jobs)
    folds = [
        TextsInGraph(texts, held_out, graph, features, n_layers)
        for (_, held_out), graph in zip(splits, fold_graphs, strict=True)
    ]
    # Copies of one text make one fold, which leaves nothing to build its graph from.
    return GraphStage(whole_graph, extractor, n_layers), folds or [without_graph]


def _logit_scale(task: Task, folds: list[TextsInGraph]) -> float:
    """Calibrate the linear scores on the texts that each fold's SVM was not fitted to."""
    y = task.train.y
    scores = np.zeros((len(y), task.n_classes), np.float32)
    is_usable = np.zeros(len(y), dtype=bool)
    for fold in folds:
        if fold.linear_scores is not None:
            scores[fold.rows] = fold.linear_scores
            # An SVM that never saw a text's class is bound to be wrong about that text.
            is_usable[fold.rows] = np.isin(y[fold.rows], np.delete(y, fold.rows))
    # Copies of a text are one observation, so they share one text's weight.
    weights = task.train.weights * shares_of_one(task.train.copies) * is_usable
    return calibrate(scores, y, weights).logit_scale


def _training_set(examples: Examples, fold: TextsInGraph) -> TrainingSet:
    # Each text is drawn once an epoch, except an empty one, which has nothing to learn from.
    rates = np.where(fold.blank, 0.0, 1.0)
    return TrainingSet(fold, examples.y[fold.rows], examples.weights[fold.rows], rates)
