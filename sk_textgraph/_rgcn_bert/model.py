"""Training an RGCN-BERT model, and scoring with one. Importing this module imports torch."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sk_textgraph._base.classifier import Examples, Learned, Task
from sk_textgraph._base.folds import assign_folds, cross_fit, shares_of_one, splits_of
from sk_textgraph._base.limits import check_memory
from sk_textgraph._base.plain import filled, from_plain, to_plain
from sk_textgraph._linear.calibration import calibrate
from sk_textgraph._linear.features import FeatureExtractor
from sk_textgraph._nn.batches import TrainingSet, score, training_epochs
from sk_textgraph._nn.devices import ByDevice
from sk_textgraph._nn.losses import SoftmaxLoss
from sk_textgraph._nn.modes import default_modes
from sk_textgraph._nn.tensors import initialized, restored, weights_of
from sk_textgraph._nn.trainer import Training, train
from sk_textgraph._rgcn_bert import pretrained
from sk_textgraph._rgcn_bert.encoder import Encoder
from sk_textgraph._rgcn_bert.features import AlignedTexts, MixedWalks
from sk_textgraph._rgcn_bert.mixed_graph import MixedGraph
from sk_textgraph._rgcn_bert.module import Architecture, Head, RGCNBertNetwork
from sk_textgraph._rgcn_bert.wordpieces import Pieces, align, as_read
from sk_textgraph._text.texts import spans_of
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Source:
    """What new texts are read in."""

    graph: MixedGraph | None
    space: FeatureExtractor | None
    n_layers: int

    def describe(self, texts: AlignedTexts, vocabulary: Vocabulary) -> MixedWalks:
        features = self.space.transform(texts.tokens) if self.space else None
        return MixedWalks(texts, np.arange(len(texts.tokens)), self.graph, features, self.n_layers)


@default_modes()
def train_model(task: Task, params: dict[str, Any]) -> Learned:
    training = Training.from_params(params, len(task.train.y))
    encoder, fine_tune = pretrained.fetch(params["encoder"], params["verbose"]), params["fine_tune"]
    if fine_tune:
        check_memory(
            16 * sum(weight.numel() for weight in encoder.parameters()),
            "Fine-tuning this encoder",
            "Use fine_tune=False, or an encoder of lower width.",
            training.gpu_bytes,
        )
    encoder.requires_grad_(fine_tune).to(training.device)

    def prepare(examples: Examples) -> AlignedTexts:
        texts = _aligned(examples.walks, task.vocabulary, encoder, params["max_length"])
        return texts if fine_tune else _encoded(texts, encoder, params["verbose"])

    source, training_sets, trust = _cross_fitted(task, params, prepare(task.train))
    n_features = task.n_classes if source.space else len(task.vocabulary)
    sizes = {
        "n_classes": task.n_classes,
        "encoder_size": encoder.width,
        "n_node_features": n_features if source.graph else 0,
    }
    plan = filled(Architecture, params, sizes, {"trust": trust})
    head = initialized(lambda: Head(plan, params["dropout"], task.rng), task.seed())
    network = RGCNBertNetwork(encoder, head)
    epochs = training_epochs(
        training_sets,
        network,
        batch_size=params["batch_size"],
        by_length=fine_tune,
        rng=task.rng,
        device=training.device,
    )
    valid = task.valid
    held = source.describe(prepare(valid), task.vocabulary) if valid else None

    def validate() -> tuple[float, float]:
        assert valid is not None
        assert held is not None
        return valid.grade(_scores(network, held, task.log_prior))

    training = replace(training, pretrained={"encoder.*": params["encoder_learning_rate"]})
    history = train(network, SoftmaxLoss(), epochs, validate if valid else None, training)
    state = {
        "architecture": to_plain(plan),
        "weights": weights_of(head),
        "encoder": pretrained.to_state(encoder),
        "max_length": params["max_length"],
        "source": to_plain(source),
    }
    return Learned(state, {"history_": history})


class RGCNBertModel:
    """A saved state, ready to score texts."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.vocabulary = Vocabulary(state["words"])
        self.source = from_plain(Source, state["source"])
        self.network = ByDevice(self._build)

    def _build(self) -> RGCNBertNetwork:
        plan = from_plain(Architecture, self.state["architecture"])
        head = restored(lambda: Head(plan), self.state["weights"])
        return RGCNBertNetwork(pretrained.from_state(self.state["encoder"]), head)

    def score(self, walks: TokenizedTexts, device: str) -> np.ndarray:
        network = self.network(device)
        texts = _aligned(walks, self.vocabulary, network.encoder, self.state["max_length"])
        described = self.source.describe(texts, self.vocabulary)
        return _scores(network, described, self.state["log_prior"])


def _scores(network: RGCNBertNetwork, texts: MixedWalks, log_prior: np.ndarray) -> np.ndarray:
    return np.where(texts.blank[:, None], log_prior, score(network, texts))


def _aligned(
    walks: TokenizedTexts, vocabulary: Vocabulary, encoder: Encoder, max_length: int | None
) -> AlignedTexts:
    tokens = walks.tokens
    texts = [as_read(text, walks.settings["tokenizer_version"]) for text in walks.texts]
    pieces = Pieces.split(encoder.tokenizer, texts, max_length)
    nodes = tokens.lookup(vocabulary.index)[tokens.ids]
    return AlignedTexts(tokens, nodes, pieces, align(spans_of(walks, texts), pieces))


def _encoded(texts: AlignedTexts, encoder: Encoder, verbose: int) -> AlignedTexts:
    pieces = texts.pieces
    check_memory(
        2 * len(pieces.ids) * encoder.width,
        f"Keeping a frozen encoder's vectors for {len(pieces.ids):,} pieces",
        "Lower max_length, or fit on a sample of the texts.",
    )
    return replace(texts, vectors=encoder.read_once(pieces, verbose))


def _cross_fitted(
    task: Task, params: dict[str, Any], texts: AlignedTexts
) -> tuple[Source, list[TrainingSet], float]:
    """Give each training text a graph that was built without its fold, and so without its label."""
    tokens, y, weights = task.train.tokens, task.train.y, task.train.weights
    window, depth = task.settings["window"], params["n_layers"]
    space = features = whole = None
    held_out: list[tuple[np.ndarray, Any]] = []
    if params["use_graph"]:
        if params["node_features"] == "evidence":
            space = FeatureExtractor.learn(tokens, task.vocabulary, window)
            features = space.transform(tokens)
        nodes = task.vocabulary.encode(tokens)
        build = partial(MixedGraph.build, nodes, features, y, weights, window, task.seed())
        splits = splits_of(assign_folds(tokens, y, params["cv"], task.rng))
        whole, graphs = cross_fit(build, len(y), splits, task.n_jobs)
        held_out = [(rows, graph) for (_, rows), graph in zip(splits, graphs, strict=True)]
    # Copies of one text make one fold, which leaves nothing to build its graph from.
    folded = [
        MixedWalks(texts, rows, graph, features, depth)
        for rows, graph in held_out or [(np.arange(len(y)), None)]
    ]
    scores, usable = np.zeros((len(y), task.n_classes), np.float32), np.zeros(len(y), dtype=bool)
    for walks in folded:
        if walks.linear is not None:
            scores[walks.rows] = walks.linear
            usable[walks.rows] = np.isin(y[walks.rows], np.delete(y, walks.rows))
    trust = calibrate(scores, y, weights * shares_of_one(tokens) * usable).logit_scale
    training_sets = [
        TrainingSet(each, y[each.rows], weights[each.rows], 1.0 * ~each.blank) for each in folded
    ]
    return Source(whole, space, depth), training_sets, trust
