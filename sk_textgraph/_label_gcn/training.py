"""The Label GCN's torch module and its training."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from sk_textgraph._base.model import FitResult
from sk_textgraph._base.networks import TrainingOptions
from sk_textgraph._base.parameters import draw_seed
from sk_textgraph._data.classes import support_for_trusts, trust_in_scores
from sk_textgraph._data.folds import hold_out, shares_of_one
from sk_textgraph._data.training_data import LabeledTexts, TrainingData
from sk_textgraph._graph.nearest import find_connected
from sk_textgraph._label_gcn.features import GraphSettings, LabelGraph, word_edges
from sk_textgraph._label_gcn.keywords import Labels, keyword_edges, keyword_labels
from sk_textgraph._label_gcn.model import LabelGCNModel
from sk_textgraph._linear.fitting.keywords import modest_factor, with_keyword_rows
from sk_textgraph._nn.batches import SoftmaxLoss, Targets
from sk_textgraph._nn.devices import default_modes
from sk_textgraph._nn.gnn import SparseMatrix
from sk_textgraph._nn.tensors import dropout, initialize_module, tensor
from sk_textgraph._nn.trainer import Batch, Epochs, Training, train
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils.runtime import check_memory

_BYTES_PER_UNIT = 24  # what training holds for one unit of one node
_HELD_SHARE = 1 / 3
_MOST_HELD = 500
_FEWEST_EPOCHS = 20  # with fewer, the network halfway is too unlike the finished one
_TRIAL_WEIGHT = 4  # against the prior on the scale, which varies more than an SVM's


class _FirstLayer(NamedTuple):
    table: Tensor  # the weights that the product was computed from
    product: Tensor


class LabelGCN(nn.Module):
    """``Â dropout(ReLU(Â X W₀)) W₁`` over the whole graph, at any depth."""

    def __init__(
        self, graph: LabelGraph, widths: list[int], dropout_rate: float, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.dropout_rate = dropout_rate
        self.rng = rng
        self.use_graph(graph)
        n_features = graph.propagated_features.shape[1]
        shapes = pairwise([n_features, *widths])
        self.weights = nn.ParameterList(torch.empty(shape) for shape in shapes)

    def use_graph(self, graph: LabelGraph) -> None:
        self.adjacency = SparseMatrix(graph.adjacency)
        if graph.propagated_features is graph.adjacency:
            self.propagated_features = self.adjacency
        else:
            self.propagated_features = SparseMatrix(graph.propagated_features)
        self.cached: _FirstLayer | None = None

    def embeddings(self) -> list[Tensor]:
        """Return every node's vector after each layer. The last are the logits."""
        layers = []
        vectors = self._first_layer()
        for matrix in list(self.weights)[1:]:
            hidden = vectors.relu()
            layers.append(hidden)
            if self.training:
                hidden = dropout(hidden, self.dropout_rate, self.rng)
            vectors = self.adjacency @ (hidden @ matrix)
        return [*layers, vectors]

    @torch.no_grad()
    def as_arrays(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return ``embeddings`` and the weights."""
        layers = [layer.detach().cpu().numpy() for layer in self.embeddings()]
        weights = [weight.cpu().numpy() for weight in self.weights]
        return layers, weights

    def _first_layer(self) -> Tensor:
        """Return ``Â X W₀``, which is the costliest product.

        No dropout precedes it, so the next training step can reuse what validation computed.
        """
        table = self.weights[0]
        cached = self.cached
        self.cached = None  # a product can be backpropagated through only once
        if self.training and cached is not None and torch.equal(cached.table, table):
            return cached.product
        # Validation turns gradients off, but the step that reuses the product needs them.
        with torch.enable_grad():
            product = self.propagated_features @ table
        if not self.training:
            self.cached = _FirstLayer(table.detach().clone(), product)
        return product

    def forward(self, nodes: Tensor) -> Tensor:
        logits = self.embeddings()[-1]
        return logits.index_select(0, nodes)


@dataclass(eq=False)
class Probe:
    """Texts whose labels stay out of the graph and the loss at first, to calibrate the network.

    They join in time to be learnt, so calibrating costs neither texts nor a second training.
    """

    network: LabelGCN
    graph: LabelGraph  # with every label
    is_held: np.ndarray
    n_epochs_left: int
    logits: np.ndarray | None = None  # theirs, just before they join

    def begin_epoch(self) -> np.ndarray | float:
        """Return what multiplies each text's weight in this epoch."""
        if self.n_epochs_left == 0:
            self.network.eval()
            layers, _ = self.network.as_arrays()
            self.logits = layers[-1][self.graph.first_text + np.flatnonzero(self.is_held)]
            self.network.use_graph(self.graph)
        self.n_epochs_left -= 1
        return 1.0 if self.n_epochs_left < 0 else ~self.is_held / np.mean(~self.is_held)


def training_epochs(
    graph: LabelGraph,
    y: np.ndarray,
    weights: np.ndarray,
    *,
    label_loss_weight: float,
    batch_size: int | None,
    rng: np.random.Generator,
    device: torch.device,
    probe: Probe | None = None,
    text_rows: np.ndarray | None = None,
) -> Epochs:
    """Return batches of texts. Each also holds every label node, whose target is its own class.

    ``y`` labels the graph's first texts, or those in ``text_rows``.
    """
    n_texts = len(y)
    text_nodes = graph.first_text + (np.arange(n_texts) if text_rows is None else text_rows)
    n_steps = math.ceil(n_texts / (batch_size or n_texts))
    labels = np.arange(graph.n_labels)
    # In the loss, a label node counts as label_loss_weight average texts of its class.
    mean_weights = np.bincount(y, weights) / np.bincount(y)
    label_shares = label_loss_weight * mean_weights[labels] / n_texts

    def draw() -> Iterator[Batch]:
        by_text = weights if probe is None else weights * probe.begin_epoch()
        for rows in np.array_split(rng.permutation(n_texts), n_steps):
            nodes = np.append(text_nodes[rows], graph.n_words + labels)
            classes = np.append(y[rows], labels)[:, None]
            shares = np.append(by_text[rows] / len(rows), label_shares)
            targets = Targets(tensor(classes, device), tensor(shares, device))
            yield Batch([(tensor(nodes, device), targets)], len(rows))

    return Epochs(draw, n_steps)


@dataclass(frozen=True, kw_only=True)
class LabelGCNOptions:
    graph: GraphSettings
    hidden_widths: list[int]
    dropout: float
    label_loss_weight: float
    label_smoothing: float
    training: TrainingOptions


@default_modes()
def fit_label_gcn(
    data: TrainingData, guesses: Labels, options: LabelGCNOptions, rng: np.random.Generator
) -> FitResult:
    """Build the graph, train the network on it, and classify the unlabelled texts.

    ``guesses`` label some of those texts.
    """
    y = data.target.y
    n_classes = data.target.n_classes
    valid = data.valid

    # TextGCN's validation texts are nodes. Otherwise they are attached as new texts will be.
    valid_nodes = [valid.tokens] if valid and options.graph.propagation == "symmetric" else []
    n_valid_nodes = sum(map(len, valid_nodes))
    unlabeled = [data.unlabeled.tokens] if data.unlabeled else []
    tokens = with_keyword_rows(data, data.train.tokens, *valid_nodes, *unlabeled)
    first_unlabeled = len(y) + n_valid_nodes
    n_texts = first_unlabeled + len(data.unlabeled or [])
    labels = Labels(np.arange(len(y)), y, data.train.weights).followed_by(guesses, first_unlabeled)
    if data.keywords is not None:
        labels = labels.followed_by(keyword_labels(data.keywords), n_texts)
        labels = labels._replace(weights=labels.weights / labels.weights.mean())
    training = replace(Training.of(options.training, len(labels.rows)), stops_on_loss=True)
    vocabulary = data.vocabulary
    if len(tokens) > len(y):
        vocabulary = _connected_vocabulary(data, tokens, labels.rows)

    widths = [*options.hidden_widths, n_classes]
    check_memory(
        _BYTES_PER_UNIT * (len(vocabulary) + len(tokens)) * sum(widths),
        f"A Label GCN on {len(vocabulary)} words, {len(tokens)} texts and {n_classes} classes",
        "Lower hidden_size or max_features, or raise min_df.",
        training.gpu_bytes,
    )
    edges = data.keywords and keyword_edges(data.keywords, tokens, vocabulary, n_classes)
    tokens = vocabulary.encode(tokens)
    word_word = word_edges(tokens, options.graph, data.n_jobs)
    by_row = np.zeros(len(tokens), np.int64)
    by_row[labels.rows] = labels.y

    def graph_showing(rows: np.ndarray) -> LabelGraph:
        return LabelGraph.build(word_word, tokens, rows, by_row, n_classes, options.graph, edges)

    graph = graph_showing(labels.rows)
    network = initialize_module(
        lambda: LabelGCN(graph, widths, options.dropout, rng), draw_seed(rng)
    )
    # The symmetric graph is the published model's, which is not calibrated.
    is_calibrated = options.graph.propagation == "directed" and not data.is_guessed
    probe = None
    if is_calibrated and not valid and training.max_epochs >= _FEWEST_EPOCHS:
        is_held = hold_out(data.train.groups, y, min(_HELD_SHARE, _MOST_HELD / len(y)), rng)
        if is_held.any():
            is_held = np.pad(is_held, (0, len(labels.rows) - len(y)))
            probe = Probe(network, graph, is_held, training.max_epochs // 2)
            network.use_graph(graph_showing(labels.rows[~is_held]))

    def snapshot() -> tuple[LabelGCNModel, np.ndarray]:
        """Return the model as it stands, and the logits of the text nodes that have no label."""
        layers, weights = network.as_arrays()
        model = LabelGCNModel(
            vocabulary=vocabulary,
            log_prior=data.log_prior,
            text_edges=graph.text_edges,
            table=weights[0][: graph.n_words],
            matrices=weights[1:],
            word_vectors=[layer[: graph.n_words] for layer in layers],
            label_vectors=[layer[graph.n_words : graph.first_text] for layer in layers],
        )
        return model, layers[-1][graph.first_text :][len(y) : n_texts]

    def validation_logits(texts: TokenizedTexts) -> np.ndarray:
        model, logits = snapshot()
        return logits[:n_valid_nodes] if valid_nodes else model.logits(texts)

    epochs = training_epochs(
        graph,
        labels.y,
        labels.weights,
        label_loss_weight=options.label_loss_weight,
        batch_size=options.training.batch_size,
        rng=rng,
        device=training.device,
        probe=probe,
        text_rows=labels.rows,
    )
    loss = SoftmaxLoss(options.label_smoothing)
    history = train(network, loss, epochs, data.validator(validation_logits), training)

    if probe is not None and probe.logits is not None:
        _calibrate(network, data.train.take(np.flatnonzero(probe.is_held)), probe.logits)
    elif is_calibrated and valid:
        _calibrate(network, valid, validation_logits(valid.texts))
    elif data.is_guessed:
        guessed, _ = snapshot()
        _scale(network, modest_factor(data, lambda rows: guessed.logits(data.train.texts[rows])))
    model, logits = snapshot()
    unlabeled_logits = logits[n_valid_nodes:].astype(np.float64)
    # A text with no known word has no edge, so its logits say nothing.
    is_empty = tokens.lengths[first_unlabeled:n_texts] == 0
    unlabeled_logits[is_empty] = data.log_prior
    return FitResult.of_network(
        data,
        model,
        history_=history,
        label_distributions_=softmax(unlabeled_logits, axis=1),
        transduction_=data.target.names[unlabeled_logits.argmax(axis=1)],
    )


def _calibrate(network: LabelGCN, held_out: LabeledTexts, logits: np.ndarray) -> None:
    """Scale the last layer, so that the network is as sure of such texts as it should be."""
    target = held_out.target
    trials = held_out.weights * shares_of_one(held_out.copies)
    scale = target.calibrate(logits, _TRIAL_WEIGHT * trials, usual=1).logit_scale
    support = support_for_trusts(target, scale * logits, 0.0, trials)
    _scale(network, scale * trust_in_scores(support, target.sizes))


@torch.no_grad()
def _scale(network: LabelGCN, factor: float) -> None:
    network.weights[-1].mul_(factor)


def _connected_vocabulary(data: TrainingData, tokens: Tokens, labelled: np.ndarray) -> Vocabulary:
    """Select words from all the texts, but only those with a path to a labelled text.

    The others would keep their random vectors, and give noise in place of the priors.
    """
    vocabulary = data.with_words_of(tokens).vocabulary
    order = np.append(labelled, np.setdiff1d(np.arange(len(tokens)), labelled))
    _, is_connected = find_connected(vocabulary.encode(tokens).take(order), len(labelled))
    if not is_connected.any():
        return data.vocabulary
    return vocabulary.take(np.flatnonzero(is_connected))
