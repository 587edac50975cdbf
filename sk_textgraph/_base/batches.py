"""Which texts a network reads together, within the memory that there is. It needs no torch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sk_textgraph._data.target import Target
from sk_textgraph._utils.ragged import chunks
from sk_textgraph._utils.runtime import check_memory

# Steps × width in one pass through the network.
_TRAINING_ACTIVATIONS = 2**22
SCORING_ACTIVATIONS = 2**20
_BYTES_PER_ACTIVATION = 8  # in training, at least: the value and its gradient
BYTES_PER_WEIGHT = 16  # in training: the weight, its gradient, and Adam's two moments
GAP = 2  # blank rows after each text of a batch
MEND_SIZE = "Lower hidden_size, or the number of layers."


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
