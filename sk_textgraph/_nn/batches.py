"""Feeding encoded texts to a network."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch

from sk_textgraph._base.limits import check_memory
from sk_textgraph._nn.devices import gpu_memory
from sk_textgraph._nn.losses import Targets
from sk_textgraph._nn.modes import default_modes
from sk_textgraph._nn.tensors import tensor
from sk_textgraph._nn.trainer import Batch, Epochs
from sk_textgraph._utils.ragged import chunks

# Steps × width in one pass through the network.
_TRAINING_ACTIVATIONS = 2**21
_SCORING_ACTIVATIONS = 2**20
_LONG_TEXT_ALLOWANCE = 8  # times that, since an LSTM reads few walks as slowly as many
_BYTES_PER_ACTIVATION = 8  # in training, at least: the value and its gradient
GAP = 2  # blank rows after each text of a batch


class EncodedTexts(Protocol):
    """Texts from which a network's input can be made, a batch at a time."""

    lengths: np.ndarray  # the steps in each text
    blank: np.ndarray  # whether the graphs know nothing about each text
    n_walks: int  # the most class graphs that a text is walked in
    separable: bool  # whether a class's score needs only its own walk

    def read(self, rows: np.ndarray, wanted: np.ndarray | None = None) -> Any:
        """Make some texts' input. ``wanted`` holds, for each, the only classes that matter."""


class Network(Protocol):
    """Turns the input that ``EncodedTexts.read`` makes into a row of logits for each text."""

    n_classes: int
    width: int  # of a step's vector

    def __call__(self, inputs: Any) -> torch.Tensor: ...


def draw_negatives(y: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw for each text a class other than its own, in proportion to the integers ``shares``."""
    # The shares lie end to end on a line. Draw a point as if the text's own share were cut out,
    # then step over that share.
    ends = np.cumsum(shares)
    points = rng.integers(ends[-1] - shares[y])
    own_starts = ends[y] - shares[y]
    points += np.where(points >= own_starts, shares[y], 0)
    return np.searchsorted(ends, points, side="right")


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Training texts that are read in the same graphs."""

    texts: EncodedTexts
    y: np.ndarray
    weights: np.ndarray
    rates: np.ndarray  # how often each text is drawn an epoch, from 0 to 1


def training_epochs(
    training_sets: list[TrainingSet],
    network: Network,
    *,
    batch_size: int,
    by_length: bool,
    rng: np.random.Generator,
    device: torch.device,
    negatives: str | None = None,
) -> Epochs:
    """Draw the texts, their order and their negative classes anew each epoch.

    ``by_length`` makes batches of like length, for a network that pads them.
    """
    training_sets = [each for each in training_sets if each.rates.any()]
    n_draws = [math.ceil(each.rates.sum()) for each in training_sets]
    n_batches = [math.ceil(n / batch_size) for n in n_draws]
    shares = np.ones(network.n_classes, np.int64)
    if negatives == "frequency":
        counts = sum(np.bincount(each.y, minlength=network.n_classes) for each in training_sets)
        shares = np.maximum(shares, counts)

    def activations(texts: EncodedTexts, rows: np.ndarray) -> np.ndarray:
        n_walks = 2 if negatives and texts.separable else texts.n_walks
        return (texts.lengths[rows] + GAP) * n_walks * network.width

    # A text is never split between passes, so the longest must fit whole.
    for each in training_sets:
        largest = activations(each.texts, np.flatnonzero(each.rates)).max()
        check_memory(
            _BYTES_PER_ACTIVATION * largest,
            f"The longest text, in a network of width {network.width:,},",
            "Lower hidden_size, or shorten that text.",
            gpu_memory(device),
        )

    def parts(training_set: TrainingSet, rows: np.ndarray) -> Iterator[tuple[Any, Targets]]:
        """Split one batch into passes that are small enough for memory."""
        texts = training_set.texts
        y = training_set.y[rows]
        classes = np.stack([y, draw_negatives(y, shares, rng)] if negatives else [y], axis=1)
        # Weighing a text by the inverse of its rate keeps the gradient unbiased.
        weights = training_set.weights[rows] / training_set.rates[rows] / len(rows)
        for part in chunks(activations(texts, rows), _TRAINING_ACTIVATIONS):
            targets = Targets(tensor(classes[part], device), tensor(weights[part], device))
            yield texts.read(rows[part], classes[part] if negatives else None), targets

    def draw() -> Iterator[Batch]:
        batches = []
        for training_set, n_rows, n_splits in zip(training_sets, n_draws, n_batches, strict=True):
            rows = _sample(training_set.rates, n_rows, rng)
            if by_length:
                # The jitter keeps the batches from being the same in every epoch.
                lengths = training_set.texts.lengths[rows] * rng.uniform(0.95, 1.05, n_rows)
                rows = rows[np.argsort(lengths)]
            for batch_rows in np.array_split(rows, n_splits):
                batches.append(Batch(parts(training_set, batch_rows), len(batch_rows)))
        return (batches[i] for i in rng.permutation(len(batches)))

    return Epochs(draw, sum(n_batches))


def _sample(rates: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw ``n`` rows in proportion to their rates, evenly: with equal rates, each row once."""
    # Systematic sampling: the rates lie end to end, and evenly spaced points pick the rows.
    order = rng.permutation(np.flatnonzero(rates))
    ends = np.cumsum(rates[order])
    points = (np.arange(n) + rng.random()) * ends[-1] / n
    return order[np.searchsorted(ends[:-1], points, side="right")]


def scoring_batches(width: int, lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Group texts of like length, a bounded number of steps at a time."""
    order = np.argsort(lengths, kind="stable")
    sizes = (lengths[order] + GAP) * width
    return (order[chunk] for chunk in chunks(sizes, _SCORING_ACTIVATIONS))


@default_modes()
@torch.inference_mode()
def score(network: Network, texts: EncodedTexts) -> np.ndarray:
    """Return every text's logits."""
    logits = np.empty((len(texts.lengths), network.n_classes))
    for rows in scoring_batches(network.width * texts.n_walks, texts.lengths):
        size = (texts.lengths[rows] + GAP).sum() * texts.n_walks * network.width
        n_parts = min(math.ceil(size / _SCORING_ACTIVATIONS / _LONG_TEXT_ALLOWANCE), texts.n_walks)
        if n_parts == 1 or not texts.separable:
            logits[rows] = network(texts.read(rows)).cpu().numpy()
            continue
        # One long text, which is too much in all the classes at once.
        for classes in np.array_split(np.arange(texts.n_walks), n_parts):
            some = network(texts.read(rows, classes[None]))
            logits[rows, classes] = some.cpu().numpy()[0, classes]
    return logits


@default_modes()
@torch.inference_mode()
def score_in(network: Network, texts: EncodedTexts, label: int) -> np.ndarray:
    """Return every text's logit in one class, for texts that are ``separable``."""
    logits = np.empty(len(texts.lengths))
    for rows in scoring_batches(network.width, texts.lengths):
        inputs = texts.read(rows, np.full((len(rows), 1), label))
        logits[rows] = network(inputs)[:, label].numpy()
    return logits
