"""What describes a network, its batches and its training, with or without torch."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.target import Target
from sk_textgraph._utils.ragged import chunks, offsets_of, ranges
from sk_textgraph._utils.runtime import check_memory

# Steps × width in one pass through the network.
_TRAINING_ACTIVATIONS = 2**22
SCORING_ACTIVATIONS = 2**20
_BYTES_PER_ACTIVATION = 8  # in training, at least: the value and its gradient
BYTES_PER_WEIGHT = 16  # in training: the weight, its gradient, and Adam's two moments
GAP = 2  # blank rows after each text of a batch
MEND_SIZE = "Lower hidden_size, or the number of layers."

Part = str | Callable[..., Any]  # of a network: a name, or what builds a torch module
History = list[dict[str, Any]]  # a row an epoch
_WARM_UP = 0.2  # the share of the steps in which a one-cycle learning rate rises
_DROPS = (0.2, 0.5, 0.8)  # the shares of the steps after which a step schedule falls tenfold


class EncodedTexts(Protocol):
    """Texts from which a network's input can be made, a batch at a time."""

    lengths: np.ndarray  # the steps in each text
    blank: np.ndarray  # whether the graphs know nothing about each text
    n_walks: int  # the most class graphs that a text is walked in
    separable: bool  # whether a class's score needs only its own walk

    def read(self, rows: np.ndarray, wanted: np.ndarray | None = None) -> Any:
        """Make some texts' input. ``wanted`` holds, for each, the only classes that matter."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Training texts that are read in the same graphs."""

    texts: EncodedTexts
    target: Target
    weights: np.ndarray
    rates: np.ndarray  # how often each text is drawn an epoch, from 0 to 1

    def shares(self, rows: np.ndarray) -> np.ndarray:
        """Return each text's share of a batch's loss."""
        # Weighing a text by the inverse of its rate keeps the gradient unbiased.
        return self.weights[rows] / self.rates[rows] / len(rows)


class Sampler:
    """Draws each epoch's batches: with ``by_length``, of like length, for a network that pads."""

    def __init__(
        self, sets: list[TrainingSet], batch_size: int, by_length: bool, rng: np.random.Generator
    ) -> None:
        self.sets = [each for each in sets if each.rates.any()]
        self.by_length = by_length
        self.rng = rng
        self.n_draws = [math.ceil(each.rates.sum()) for each in self.sets]
        self.n_batches = [math.ceil(n / batch_size) for n in self.n_draws]

    def __len__(self) -> int:
        return sum(self.n_batches)

    def epoch(self) -> list[tuple[TrainingSet, np.ndarray]]:
        """Return each batch's set, and its rows there."""
        batches = []
        for each, n_rows, n_splits in zip(self.sets, self.n_draws, self.n_batches, strict=True):
            rows = _sample(each.rates, n_rows, self.rng)
            if self.by_length:
                # The jitter keeps the batches from being the same in every epoch.
                lengths = each.texts.lengths[rows] * self.rng.uniform(0.95, 1.05, n_rows)
                rows = rows[np.argsort(lengths)]
            batches += [(each, batch) for batch in np.array_split(rows, n_splits)]
        return [batches[i] for i in self.rng.permutation(len(batches))]


def _sample(rates: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw ``n`` rows in proportion to their rates, evenly: with equal rates, each row once."""
    # Systematic sampling: the rates lie end to end, and evenly spaced points pick the rows.
    order = rng.permutation(np.flatnonzero(rates))
    ends = np.cumsum(rates[order])
    points = (np.arange(n) + rng.random()) * ends[-1] / n
    return order[np.searchsorted(ends[:-1], points, side="right")]


def training_passes(width: int, lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Split one batch into passes that are small enough for memory."""
    return chunks((lengths + GAP) * width, _TRAINING_ACTIVATIONS)


def scoring_batches(width: int, lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Group texts of like length, a bounded number of steps at a time."""
    order = np.argsort(lengths, kind="stable")
    sizes = (lengths[order] + GAP) * width
    return (order[chunk] for chunk in chunks(sizes, SCORING_ACTIVATIONS))


def check_weights(n_weights: int, gpu_bytes: int | None = None) -> None:
    what = f"A network of {n_weights:,} weights"
    check_memory(BYTES_PER_WEIGHT * n_weights, what, MEND_SIZE, gpu_bytes)


def check_longest(
    training_set: TrainingSet, n_walks: int, width: int, gpu_bytes: int | None = None
) -> None:
    """A text is never split between passes, so the longest must fit whole."""
    longest = int(training_set.texts.lengths[training_set.rates > 0].max())
    check_memory(
        _BYTES_PER_ACTIVATION * (longest + GAP) * n_walks * width,
        f"The longest text, in a network of width {width:,},",
        "Lower hidden_size, or shorten that text.",
        gpu_bytes,
    )


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The parameters that steer a network's training."""

    device: str
    learning_rate: float
    alpha: float
    lr_schedule: str
    batch_size: int
    max_epochs: int
    n_iter_no_change: int | None
    callbacks: Sequence[Any] | None
    verbose: int
    validation_interval: int | None = None
    stopping: str = "no_gain"

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """Read the parameters that every estimator with a network has."""
        return cls(
            device=estimator.device,
            learning_rate=float(estimator.learning_rate),
            alpha=float(estimator.alpha),
            lr_schedule=estimator.lr_schedule,
            batch_size=estimator.batch_size,
            max_epochs=int(estimator.max_epochs),
            n_iter_no_change=estimator.n_iter_no_change,
            callbacks=estimator.callbacks,
            verbose=estimator.verbose,
        )


def rate_factor(step: int, n_steps: int, schedule: str) -> float:
    """Return what multiplies the learning rate at a step."""
    # Unlike OneCycleLR, this takes the rate at each step's middle, so that even one step learns.
    done = (step + 0.5) / n_steps
    if schedule == "one_cycle":
        return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
    return 0.1 ** sum(done > drop for drop in _DROPS) if schedule == "step" else 1


def divergence(sign: str, epoch: int, learning_rate: float) -> FloatingPointError:
    return FloatingPointError(
        f"Training diverged: {sign} in epoch {epoch}. "
        f"Lower learning_rate, which is {learning_rate}."
    )


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """What both models have. Each adds the sizes of its own node features."""

    n_classes: int
    window: int
    gnn: Part | None
    n_layers: int
    sequence_model: Part | None
    n_sequence_layers: int
    aggregator: Part
    hidden_size: int
    mixed_precision: bool = False
    seed: int = 0  # for what a user's parts draw


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """Texts, each walked in a few class graphs: every text's first walk, then its second, ..."""

    classes: np.ndarray  # (n_texts, n_walks)
    lengths: np.ndarray  # (n_texts,)
    adjacency: sp.csr_array | None  # of all the class graphs, normalised for a GCN
    nodes: np.ndarray  # those that the walks visit
    step_nodes: np.ndarray  # (n_steps,) indices into nodes

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def n_walks(self) -> int:
        return self.classes.shape[1]


class Shares(NamedTuple):
    """Each array has a row for each class, or for each walk."""

    words: np.ndarray  # a column a step
    edges: np.ndarray  # a column a step, for all the edges into it
    constants: np.ndarray  # a column a text, for what belongs to no step


def shares_of(
    split: Callable[[Any], Shares], width: int, texts: EncodedTexts, classes: np.ndarray
) -> Shares:
    """Split what the walks add to the logits of ``classes``, which has a column a text.

    ``split`` gives the shares of each walk in one batch.
    """
    offsets = offsets_of(texts.lengths)
    words = np.zeros((len(classes), offsets[-1]))
    edges = np.zeros_like(words)
    constants = np.zeros(classes.shape)
    n_walks = len(classes) if texts.separable else texts.n_walks
    for rows in scoring_batches(width * n_walks, texts.lengths):
        inputs = texts.read(rows, classes.T[rows])
        by_walk = split(inputs)
        # A class that was not walked matches none of the walks, and gets nothing.
        matches = classes[:, None, rows] == inputs.classes.T
        constants[:, rows] = np.einsum("cwt,wt->ct", matches, by_walk.constants)
        step_matches = np.repeat(matches, inputs.lengths, axis=2)
        steps = ranges(offsets[rows], inputs.lengths)
        words[:, steps] = np.einsum("cws,ws->cs", step_matches, by_walk.words)
        edges[:, steps] = np.einsum("cws,ws->cs", step_matches, by_walk.edges)
    return Shares(words, edges, constants)
