"""The kinds of node features that a DGoW model is built on. Importing this imports torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from sk_textgraph._estimators.classifier import Task
from sk_textgraph._estimators.limits import check_memory
from sk_textgraph._graph.evidence.features import Features, FeatureSpace
from sk_textgraph._graph.evidence.graphs import EvidenceGraphs, cross_fit
from sk_textgraph._graph.evidence.walks import EvidenceWalks
from sk_textgraph._graph.folds import FEWEST_TEXTS, assign_folds, shares_of_one
from sk_textgraph._graph.one_hot import OneHotGraphs, OneHotWalks
from sk_textgraph._graph.sorting import distinct
from sk_textgraph._network.batches import Lesson
from sk_textgraph._network.dgow import DGoWNetwork, propagated
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary

_USUAL_TRUST = 3.0  # logits per unit of SVM margin, where the data do not say otherwise
_ENOUGH_TEXTS = 30_000  # for a network this small; further folds would only cost time and memory
_CLEAR_GAIN = 30.0  # nats over the priors, at which held-out scores are plainly better than chance


@dataclass(frozen=True, eq=False)
class OneHotSource:
    """The published model's: the texts that train the network are in the graphs that it reads."""

    graphs: OneHotGraphs

    @classmethod
    def fit(cls, task: Task, params: dict[str, Any]) -> tuple["OneHotSource", list[Lesson]]:
        train, depth = task.train, params["n_layers"] if params["gnn"] else 0
        tokens, width = task.vocabulary.encode(train.tokens), params["hidden_size"]
        n_words = len(task.vocabulary)
        n_nodes = len(distinct(train.y[tokens.rows] * n_words + tokens.ids)[0]) + n_words
        check_memory(
            16 * n_nodes * width,  # the weights, their gradient, and Adam's two moments
            f"A table of {n_nodes:,} one-hot nodes of width {width:,}",
            "Use node_features='evidence', lower hidden_size or max_features, or raise min_df.",
            task.device,
        )
        window = task.settings["window"]
        graphs = OneHotGraphs.build(tokens, train.y, task.n_classes, window, depth, task.n_jobs)
        lesson = Lesson(OneHotWalks(graphs, tokens), train.y, train.weights, np.ones(len(tokens)))
        return cls(graphs), [lesson]

    @property
    def n_nodes(self) -> int:
        return self.graphs.n_nodes

    def describe(self, tokens: Tokens, vocabulary: Vocabulary) -> OneHotWalks:
        return OneHotWalks(self.graphs, vocabulary.encode(tokens))

    def walked(self, tokens: Tokens, vocabulary: Vocabulary) -> np.ndarray:
        """Return the tokens that are steps."""
        return np.flatnonzero(tokens.lookup(vocabulary.index)[tokens.ids] >= 0)

    def start(self, network: DGoWNetwork) -> None:
        """Nothing is known before training."""

    def for_scoring(self, network: DGoWNetwork) -> tuple["OneHotSource", DGoWNetwork]:
        reader, graphs = propagated(network, self.graphs)
        return OneHotSource(graphs), reader


@dataclass(frozen=True, eq=False)
class EvidenceSource:
    """The default: the network trains on texts that are read in graphs built without them."""

    space: FeatureSpace
    graphs: EvidenceGraphs
    trust: float
    reach: float  # the share of its usual correction that the network may make
    reading: dict[str, Any]  # the arguments of EvidenceWalks

    n_nodes = 0  # none has parameters of its own

    @classmethod
    def fit(cls, task: Task, params: dict[str, Any]) -> tuple["EvidenceSource", list[Lesson]]:
        train, seed = task.train, int(task.rng.integers(2**31))
        n_tokens, window = len(train.tokens.ids), task.settings["window"]
        check_memory(
            n_tokens * (16 + 4 * (window - 1) * params["use_edges"])
            + 16 * len(train.y) * task.n_classes,
            f"The evidence of {n_tokens:,} tokens in {task.n_classes:,} classes at window {window}",
            "Lower window, or fit on a sample of the texts.",
        )
        kinds = params["use_edges"], params["use_subwords"]
        space = FeatureSpace.learn(train.tokens, task.vocabulary, window, *kinds)
        texts = space.encode(train.tokens, task.vocabulary)
        folds = params["cv"] and assign_folds(train.tokens, train.y, params["cv"], task.rng)
        whole, held_out = cross_fit(
            texts, train.y, train.weights, task.n_classes, folds, seed, task.n_jobs, _ENOUGH_TEXTS
        )
        reading = {name: params[name] for name in ("n_candidates", "gnn", "n_layers")}
        trust, reach, lessons = _lessons(texts, task, held_out, reading)
        return cls(space, whole, trust, reach, reading), lessons

    def describe(self, tokens: Tokens, vocabulary: Vocabulary) -> EvidenceWalks:
        return EvidenceWalks(self.graphs, self.space.encode(tokens, vocabulary), **self.reading)

    def walked(self, tokens: Tokens, vocabulary: Vocabulary) -> np.ndarray:
        return np.arange(len(tokens.ids))

    def start(self, network: DGoWNetwork) -> None:
        """Begin as the calibrated linear model."""
        network.get_buffer("nodes.trust").fill_(self.trust)
        network.get_buffer("nodes.reach").fill_(self.reach)

    def for_scoring(self, network: DGoWNetwork) -> tuple["EvidenceSource", DGoWNetwork]:
        return self, network


SOURCES: dict[str, type[EvidenceSource | OneHotSource]] = {
    "evidence": EvidenceSource,
    "one_hot": OneHotSource,
}


def _lessons(
    texts: Features,
    task: Task,
    held_out: list[tuple[np.ndarray, EvidenceGraphs]],
    reading: dict[str, Any],
) -> tuple[float, float, list[Lesson]]:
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
        return _USUAL_TRUST, 1.0, []
    weights = task.train.weights * shares  # copies are held out together, so they are one trial

    def log_likelihoods(trust: float) -> np.ndarray:
        return log_softmax(np.float32(trust) * scores, axis=1)[np.arange(len(y)), y].astype(float)

    def cost(log_ratio: float) -> float:
        fit = (weights * usable * log_likelihoods(_USUAL_TRUST * np.exp(log_ratio))).sum()
        return 2 * log_ratio**2 - fit

    best = minimize_scalar(cost, bounds=(-4, 2), method="bounded", options={"xatol": 0.01})
    trust = float(_USUAL_TRUST * np.exp(best.x))
    fits = log_likelihoods(trust)
    # Near chance, held-out scores often point the wrong way, and a network learns to invert them.
    gain = (weights * usable * (fits - task.log_prior[y])).sum()
    reach = float(np.clip(gain / _CLEAR_GAIN, 0.01, 1))
    rates = np.minimum(0.05 + 2 * np.sqrt(-np.expm1(fits)), 1) * usable
    lessons = [Lesson(walks, y[rows], weights[rows], rates[rows]) for rows, walks in folds]
    return trust, reach, lessons
