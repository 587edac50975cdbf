"""Training the default network on each fold's texts, read in the graphs of the other folds."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.networks import History, TrainingSet
from sk_textgraph._base.parameters import draw_seed
from sk_textgraph._data.classes import trust_in_scores
from sk_textgraph._data.keywords import tokenize_class_names
from sk_textgraph._data.shortlists import Logits, Shortlists
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._dgow.default.inputs import DefaultArchitecture, EvidenceGraphs, EvidenceTexts
from sk_textgraph._dgow.default.layers import forward_kernel
from sk_textgraph._dgow.default.network import DefaultNetwork
from sk_textgraph._dgow.default.numpy_training import first_weights, train_with_numpy
from sk_textgraph._dgow.default.steps import (
    CONTEXT,
    GATED,
    PROPAGATED,
    SHORTLIST_CONTEXT,
    SHORTLIST_GATED,
    StepFeatureExtractor,
)
from sk_textgraph._dgow.options import DGoWOptions
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.fitting.folds import LinearFit
from sk_textgraph._linear.fitting.incremental import RECENCY, EarlierFit, changed_parameter
from sk_textgraph._linear.fitting.result import TrainedNetwork
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.label_nodes import LabelNodes
from sk_textgraph._linear.model import EvidenceModel
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._text.vocabulary import Vocabulary, vector_table
from sk_textgraph._utils.runtime import share_out

N_TO_HOLD_OUT = 30_000  # for a network this small; further folds would only cost time and memory
# The commonest words get a learned vector each: at least the function words and negations, and
# then those that are seen often enough to learn from.
_FEWEST_EMBEDDED, _MOST_EMBEDDED = 300, 2000
_OFTEN = 5
_LONGEST_UNKNOWN_RUN = 3  # steps; a name or a code is seldom longer
_TABLE_RATE = 3 / 8  # of learning_rate; at the whole of it, tables' held-out log loss is higher
# In SVM margins. The network trains on held-out texts alone, so it can only guess about texts
# that the graphs know well. Bounded, it cannot overturn a linear lead of twice this.
_LARGEST_CORRECTION = 0.75
_CLEAR_GAIN = 30.0  # nats over the priors, at which held-out scores are plainly better than chance
_MOST_REMEMBERED = 30_000  # texts, that an earlier network counts as beside a batch
# In tokens. A longer text is one example at the cost of thousands, in every epoch, and its walks
# take gigabytes. The linear model still learns from it.
_LONGEST_TO_TRAIN_ON = 100_000
_FIXED_PARTS = (
    "gnn",
    "n_layers",
    "sequence_model",
    "n_sequence_layers",
    "aggregator",
    "hidden_size",
)


def train_network(
    data: TrainingData,
    linear: LinearFit,
    options: DGoWOptions,
    rng: np.random.Generator,
    earlier: EarlierFit | None = None,
) -> TrainedNetwork:
    """Train a new network, or go on with that of the ``earlier`` fit if it has learnt anything."""
    if data.settings.table is not None:
        rate = _TABLE_RATE * options.training.learning_rate
        options = replace(options, training=replace(options.training, learning_rate=rate))
    has_shortlists = isinstance(linear.listing, Shortlists)
    # A network that has read every class is of no use once the classes have become many.
    if earlier is not None and not (
        earlier.state.n_held_out and earlier.has_shortlists == has_shortlists
    ):
        earlier = None
    counts = data.vocabulary.encode(data.train.tokens).counts
    by_frequency = np.argsort(-counts, kind="stable")
    ranks = np.argsort(by_frequency).astype(np.int32)
    vectors = None
    if options.word_vectors is not None:
        spellings = data.vocabulary.spellings(linear.features.tokens.words)
        vectors = vector_table(options.word_vectors, spellings)[by_frequency]
    architecture = _architecture(data, linear, options, counts, vectors)
    if earlier is not None:
        ranks = _extend_ranks(earlier, data.vocabulary)
        architecture = _keep_architecture(earlier, architecture)
        if options.loss != cast(DefaultNetwork, earlier.model.network).loss:
            raise changed_parameter("loss")

    label_nodes = None
    if has_shortlists:
        names = tokenize_class_names(options.class_keywords, data.target.names, data.settings)
        label_nodes = LabelNodes.of(names)

    evidence = EvidenceGraphs.build(linear.model.graphs, linear.features, architecture, ranks)
    network = DefaultNetwork(
        weights={},
        loss=options.loss,
        architecture=architecture,
        node_features=evidence.node_features,
        ranks=ranks,
        graphs=evidence.graphs,
        is_propagated=evidence.is_propagated,
        label_nodes=label_nodes,
        device=options.training.device,
    )
    sets = _training_sets(data, linear, network) if linear.weights.any() else []
    if earlier is None:
        network, history = _train(network, sets, data, linear, options, vectors, rng)
        network = _shrink_biases(network, linear)
    else:
        network, history = _resume(earlier, network, sets, data, linear, options, rng)
    return TrainedNetwork(network, partial(_held_out_logits, linear, network, sets), history)


def _architecture(
    data: TrainingData,
    linear: LinearFit,
    options: DGoWOptions,
    word_counts: np.ndarray,
    vectors: np.ndarray | None,
) -> DefaultArchitecture:
    # One GCN layer on constant node features is a constant, which the steps carry as features.
    is_constant = options.gnn == "gcn" and options.n_layers == 1
    context = CONTEXT + PROPAGATED if is_constant else CONTEXT
    gated = GATED
    n_candidates = options.n_candidates
    if isinstance(linear.listing, Shortlists):
        gated, context = gated + SHORTLIST_GATED, context + SHORTLIST_CONTEXT
        n_candidates *= 2  # so that it can reorder a text's best five
    # Near chance, held-out scores often point the wrong way, and a network learns to invert them.
    logits, listing = linear.held_out_logits()
    target = data.target.among(listing)
    priors = np.broadcast_to(listing.priors(data.log_prior), logits.shape)
    gains = target.log_likelihoods(logits) - target.log_likelihoods(priors)
    shrinkage = np.clip((linear.weights * gains).sum() / _CLEAR_GAIN, 0.01, 1)
    architecture = options.architecture(
        DefaultArchitecture,
        data,
        gated_features=[feature.value for feature in gated],
        context_features=[feature.value for feature in context],
        n_candidates=n_candidates,
        largest_correction=float(_LARGEST_CORRECTION * shrinkage * linear.calibration.logit_scale),
        n_embedded=int(np.clip((word_counts >= _OFTEN).sum(), _FEWEST_EMBEDDED, _MOST_EMBEDDED)),
        longest_unknown_run=_LONGEST_UNKNOWN_RUN,
        vector_shape=None if vectors is None else vectors.shape,
    )
    return replace(architecture, n_classes=target.n_classes)


def _training_sets(
    data: TrainingData, linear: LinearFit, network: DefaultNetwork
) -> list[TrainingSet]:
    architecture = network.architecture
    # Training calls them thousands of times, however few the texts are.
    StepFeatureExtractor.load_kernels()
    forward_kernel.load()
    # A text that the linear model is sure of has little to teach, so it is drawn less often.
    target = data.target.among(linear.listing)
    doubt = -np.expm1(target.log_likelihoods(linear.held_out_logits().values))
    rates = np.minimum(0.05 + 2 * np.sqrt(doubt), 1) * (linear.weights > 0)
    rates[data.train.tokens.lengths > _LONGEST_TO_TRAIN_ON] = 0
    if not rates.any():
        return []
    build = partial(_fold_graphs, linear.features, architecture, network.ranks)
    tasks = [(fold.svm, fold.build_graphs) for fold in linear.folds]
    graphs = share_out(build, tasks, data.n_jobs if architecture.gnn else 1)
    sets = []
    for fold, evidence in zip(linear.folds, graphs, strict=True):
        texts = EvidenceTexts.of_fold(evidence, fold, linear.calibration, network.label_nodes)
        rows = fold.rows
        sets.append(TrainingSet(texts, target.take(rows), linear.weights[rows], rates[rows]))
    return sets


def _fold_graphs(
    features: Features,
    architecture: DefaultArchitecture,
    ranks: np.ndarray,
    svm: LinearSVM,
    build: Callable[[], ClassGraphs],
) -> EvidenceGraphs:
    # Only a GNN reads the edges' PMI, so without one the fold's windows are not counted.
    graphs = ClassGraphs(svm, sp.csr_array((0, 0))) if architecture.gnn is None else build()
    return EvidenceGraphs.build(graphs, features, architecture, ranks)


def _train(
    network: DefaultNetwork,
    sets: list[TrainingSet],
    data: TrainingData,
    linear: LinearFit,
    options: DGoWOptions,
    vectors: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[DefaultNetwork, History]:
    """Train from the network's weights, or from new ones if it has none.

    With no sets, a new network stays at zero, and corrects nothing. Both trainers take the same
    steps, so a callback changes the result only by rounding.
    """
    seed = draw_seed(rng)
    architecture = network.architecture
    training = options.training
    weights = network.weights
    if architecture.runs_in_kernels and not weights:
        weights = first_weights(architecture, seed)

    needs_skorch = training.callbacks or data.valid or options.negatives or training.device != "cpu"
    if architecture.runs_in_kernels and not needs_skorch:
        history: History = []
        if sets:
            weights, history = train_with_numpy(
                architecture, weights, sets, training, len(data.train), rng
            )
        return replace(network, weights=weights), history

    import sk_textgraph._nn  # noqa: F401
    from sk_textgraph._dgow.default.module import Snapshot, train_with_skorch

    def as_network(snapshot: Snapshot) -> DefaultNetwork:
        return replace(network, architecture=snapshot[0], weights=snapshot[1])

    def validator(snapshot: Callable[[], Snapshot]) -> Callable[[], tuple[float, float]] | None:
        return data.validator(
            lambda texts: EvidenceModel(linear.model, as_network(snapshot())).chunked_logits(texts)
        )

    trained, history = train_with_skorch(
        architecture, weights, sets, options, vectors, data, validator, seed, rng
    )
    return as_network(trained), history


def _shrink_biases(network: DefaultNetwork, linear: LinearFit) -> DefaultNetwork:
    """The biases shrink as the scores did, or beside weak scores they would decide every text."""
    trust = trust_in_scores(linear.support, linear.model.graphs.svm.class_sizes)
    bias = trust * network.weights["nodes.bias"]
    return replace(network, weights={**network.weights, "nodes.bias": bias})


def _held_out_logits(
    linear: LinearFit, network: DefaultNetwork, sets: list[TrainingSet], n_folds: int
) -> Logits:
    """Return the folds' logits, with the trained network's corrections to the first ones."""
    logits = linear.held_out_logits()
    for fold, training_set in zip(linear.folds, sets[:n_folds], strict=False):
        texts = cast(EvidenceTexts, training_set.texts)
        for run in texts.runs:
            scored, _ = texts.score(run)
            logits.values[fold.rows[run]] = network.runner.logits(texts.evidence, scored)
    return logits


def _extend_ranks(earlier: EarlierFit, vocabulary: Vocabulary) -> np.ndarray:
    """The old words keep their ranks, and so their vectors. The new ones come after them."""
    old_ranks = cast(DefaultNetwork, earlier.model.network).ranks
    ranks = np.full(len(vocabulary), -1, np.int32)
    ranks[vocabulary.ids_of(earlier.model.vocabulary)] = old_ranks
    ranks[ranks < 0] = np.arange(len(old_ranks), len(ranks))
    return ranks


def _keep_architecture(earlier: EarlierFit, wanted: DefaultArchitecture) -> DefaultArchitecture:
    old = cast(DefaultNetwork, earlier.model.network).architecture
    for name in _FIXED_PARTS:
        if getattr(old, name) != getattr(wanted, name):
            raise changed_parameter(name)
    # A small batch is no evidence that the scores are near chance, so it does not lower the bound.
    bound = max(old.largest_correction, wanted.largest_correction)
    return replace(
        old, n_classes=wanted.n_classes, n_candidates=wanted.n_candidates, largest_correction=bound
    )


def _resume(
    earlier: EarlierFit,
    network: DefaultNetwork,
    sets: list[TrainingSet],
    data: TrainingData,
    linear: LinearFit,
    options: DGoWOptions,
    rng: np.random.Generator,
) -> tuple[DefaultNetwork, History]:
    """Train on from the old weights, and keep as much of the change as the batch's size earns."""
    start = dict(cast(DefaultNetwork, earlier.model.network).weights)
    if not earlier.has_shortlists:  # whose columns stay the same
        start["nodes.bias"] = earlier.class_map(data.target).expand(start["nodes.bias"])
    network = replace(network, weights=start)
    if not sets:
        return network, []
    n_new = sum(each.weights.sum() for each in sets)
    n_old = min(earlier.state.n_held_out, _MOST_REMEMBERED)
    # The penalty is a prior, which the old texts have outweighed too.
    training = replace(options.training, alpha=options.training.alpha * n_new / (n_new + n_old))
    trained, history = _train(
        network, sets, data, linear, replace(options, training=training), None, rng
    )
    trained = _shrink_biases(trained, linear)
    share = np.float32(RECENCY * n_new / (RECENCY * n_new + n_old))
    weights = {
        name: np.asarray(old + share * (trained.weights[name] - old)) for name, old in start.items()
    }
    return replace(trained, weights=weights), history
