"""A DGoW model's nodes with evidence on them. Importing this module imports torch."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sk_textgraph._base.classifier import Task
from sk_textgraph._base.folds import FEWEST_TEXTS, assign_folds, cross_fit, shares_of_one
from sk_textgraph._base.limits import check_memory
from sk_textgraph._dgow.default.features import EvidenceWalks
from sk_textgraph._dgow.network.module import DGoWNetwork, projected
from sk_textgraph._linear.calibration import USUAL_TRUST, calibrate, log_likelihoods
from sk_textgraph._linear.features import Features, FeatureSpace
from sk_textgraph._linear.graphs import EvidenceGraphs
from sk_textgraph._nn.batches import TrainingSet
from sk_textgraph._nn.tensors import set_buffer
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._text.word_vectors import vector_table

_ENOUGH_TEXTS = 30_000  # for a network this small; further folds would only cost time and memory
_CLEAR_GAIN = 30.0  # nats over the priors, at which held-out scores are plainly better than chance


@dataclass(frozen=True, eq=False)
class EvidenceSource:
    """The default: the network trains on texts that are read in graphs built without them."""

    space: FeatureSpace
    graphs: EvidenceGraphs
    trust: float
    reach: float  # the share of its usual correction that the network may make
    reading: dict[str, Any]  # the arguments of EvidenceWalks
    table: np.ndarray | None = None  # pretrained vectors, by their words' frequency

    @classmethod
    def fit(cls, task: Task, params: dict[str, Any]) -> tuple["EvidenceSource", list[TrainingSet]]:
        train, seed = task.train, task.seed()
        n_tokens, window = len(train.tokens.ids), task.settings["window"]
        check_memory(
            n_tokens * (16 + 4 * (window - 1) * params["use_edges"])
            + 16 * len(train.y) * task.n_classes,
            f"The evidence of {n_tokens:,} tokens in {task.n_classes:,} classes at window {window}",
            "Lower window, or fit on a sample of the texts.",
        )
        kinds = params["use_edges"], params["use_subwords"]
        space = FeatureSpace.learn(train.tokens, task.vocabulary, window, *kinds)
        table = None
        if params["word_vectors"] is not None:
            table = vector_table(params["word_vectors"], task.vocabulary.words)
            table = table[np.argsort(space.ranks)] / np.sqrt(table.shape[1], dtype=np.float32)
        texts = space.encode(train.tokens, task.vocabulary)
        folds = params["cv"] and assign_folds(train.tokens, train.y, params["cv"], task.rng)
        build = partial(EvidenceGraphs.build, texts, train.y, train.weights, seed)
        whole, held_out = cross_fit(build, len(train.y), folds, task.n_jobs, _ENOUGH_TEXTS)
        reading = {name: params[name] for name in ("n_candidates", "gnn", "n_layers")}
        trust, reach, training_sets = _lessons(texts, task, held_out, reading)
        return cls(space, whole, trust, reach, reading, table), training_sets

    @property
    def sizes(self) -> dict[str, int]:
        n_words, n_dimensions = (0, 0) if self.table is None else self.table.shape
        return {"n_words": n_words, "n_dimensions": n_dimensions}

    def describe(self, tokens: Tokens, vocabulary: Vocabulary) -> EvidenceWalks:
        return EvidenceWalks(self.graphs, self.space.encode(tokens, vocabulary), **self.reading)

    def walked(self, tokens: Tokens, vocabulary: Vocabulary) -> np.ndarray:
        return np.arange(len(tokens.ids))

    def start(self, network: DGoWNetwork) -> None:
        """Begin as the calibrated linear model."""
        set_buffer(network, "nodes.trust", self.trust)
        set_buffer(network, "nodes.reach", self.reach)
        if self.table is not None:
            set_buffer(network, "nodes.table", np.pad(self.table, [(0, 1), (0, 0)]))

    def for_scoring(self, network: DGoWNetwork) -> tuple["EvidenceSource", DGoWNetwork]:
        if self.table is None:
            return self, network
        return replace(self, table=None), projected(network)


def _lessons(
    texts: Features,
    task: Task,
    held_out: list[tuple[np.ndarray, EvidenceGraphs]],
    reading: dict[str, Any],
) -> tuple[float, float, list[TrainingSet]]:
    """Calibrate the held-out linear scores, and draw texts as often as those leave to learn."""
    y = task.train.y
    folds = [
        (rows, EvidenceWalks(graphs, texts.take(rows), **reading)) for rows, graphs in held_out
    ]
    scores = np.zeros((len(y), y.max() + 1), np.float32)
    usable = np.zeros(len(y), dtype=bool)
    for rows, walks in folds:
        scores[rows] = walks.linear
        # A text cannot teach anything if its fold took all of its class.
        usable[rows] = ~walks.blank & (walks.graphs.class_sizes[y[rows]] > 0)
    shares = shares_of_one(texts.tokens)
    if round(shares[usable].sum()) < FEWEST_TEXTS:
        return USUAL_TRUST, 1.0, []
    weights = task.train.weights * shares  # copies are held out together, so they are one trial
    trust = calibrate(scores, y, weights * usable)
    fits = log_likelihoods(scores, y, trust)
    # Near chance, held-out scores often point the wrong way, and a network learns to invert them.
    gain = (weights * usable * (fits - task.log_prior[y])).sum()
    reach = float(np.clip(gain / _CLEAR_GAIN, 0.01, 1))
    rates = np.minimum(0.05 + 2 * np.sqrt(-np.expm1(fits)), 1) * usable
    training_sets = [
        TrainingSet(walks, y[rows], weights[rows], rates[rows]) for rows, walks in folds
    ]
    return trust, reach, training_sets
