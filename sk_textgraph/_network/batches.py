"""Feeding described texts to the DGoW network."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from sk_textgraph._graph.reading import Described, Reading
from sk_textgraph._network.dgow import Architecture, DGoWNetwork
from sk_textgraph._network.losses import Targets
from sk_textgraph._network.steps import GAP
from sk_textgraph._network.tensors import tensor
from sk_textgraph._network.trainer import Batch, Epochs
from sk_textgraph._text.ragged import chunks

# Steps × width in one pass through the network.
_TRAINING_ACTIVATIONS = 2**21
_SCORING_ACTIVATIONS = 2**20
_LONG_TEXT_ALLOWANCE = 8  # times that, since an LSTM reads few walks as slowly as many


def draw_negatives(y: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw for each text a class other than its own, in proportion to the integers ``shares``."""
    ends = np.cumsum(shares)
    drawn = rng.integers(ends[-1] - shares[y])
    drawn += np.where(drawn >= ends[y] - shares[y], shares[y], 0)
    return np.searchsorted(ends, drawn, side="right")


@dataclass(frozen=True, eq=False)
class Lesson:
    """Training texts that are read in the same graphs."""

    texts: Described
    y: np.ndarray
    weights: np.ndarray
    rates: np.ndarray  # how often each text is drawn an epoch, from 0 to 1


def training_epochs(
    lessons: list[Lesson],
    plan: Architecture,
    *,
    batch_size: int,
    negatives: str | None,
    rng: np.random.Generator,
    device: torch.device,
) -> Epochs:
    """Draw the texts, their order and their negative classes anew each epoch."""
    lessons = [lesson for lesson in lessons if lesson.rates.any()]
    n_draws = [math.ceil(lesson.rates.sum()) for lesson in lessons]
    n_batches = [math.ceil(n / batch_size) for n in n_draws]
    shares = np.ones(plan.n_classes, np.int64)
    if negatives == "frequency":
        counts = sum(np.bincount(lesson.y, minlength=plan.n_classes) for lesson in lessons)
        shares = np.maximum(shares, counts)

    def parts(lesson: Lesson, rows: np.ndarray) -> Iterator[tuple[Reading, Targets]]:
        texts, y = lesson.texts, lesson.y[rows]
        classes = np.stack([y, draw_negatives(y, shares, rng)] if negatives else [y], axis=1)
        # Weighing a text by the inverse of its rate keeps the gradient unbiased.
        weights = lesson.weights[rows] / lesson.rates[rows] / len(rows)
        sizes = (texts.lengths[rows] + GAP) * (2 if negatives else texts.n_walks) * plan.hidden_size
        for part in chunks(sizes, _TRAINING_ACTIVATIONS):
            targets = Targets(tensor(classes[part], device), tensor(weights[part], device))
            yield texts.read(rows[part], classes[part] if negatives else None), targets

    def draw() -> Iterator[Batch]:
        batches = []
        for lesson, n, n_parts in zip(lessons, n_draws, n_batches, strict=True):
            rows = _sample(lesson.rates, n, rng)
            if plan.sequence_model == "bilstm":  # batches of like length spare it padding
                rows = rows[np.argsort(lesson.texts.lengths[rows] * rng.uniform(0.95, 1.05, n))]
            batches += [Batch(parts(lesson, x), len(x)) for x in np.array_split(rows, n_parts)]
        return (batches[i] for i in rng.permutation(len(batches)))

    return Epochs(draw, sum(n_batches))


def _sample(rates: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw ``n`` rows in proportion to their rates, evenly: with equal rates, each row once."""
    order = rng.permutation(np.flatnonzero(rates))
    ends = np.cumsum(rates[order])
    return order[np.searchsorted(ends[:-1], (np.arange(n) + rng.random()) * ends[-1] / n, "right")]


def scoring_batches(
    network: DGoWNetwork, lengths: np.ndarray, n_walks: int
) -> Iterator[np.ndarray]:
    """Group texts of like length, a bounded number of steps at a time."""
    order = np.argsort(lengths, kind="stable")
    sizes = (lengths[order] + GAP) * n_walks * network.plan.hidden_size
    return (order[chunk] for chunk in chunks(sizes, _SCORING_ACTIVATIONS))


@torch.inference_mode()
def score(network: DGoWNetwork, texts: Described) -> np.ndarray:
    """Return every text's logits."""
    logits = np.empty((len(texts.lengths), network.plan.n_classes))
    for rows in scoring_batches(network, texts.lengths, texts.n_walks):
        size = (texts.lengths[rows] + GAP).sum() * texts.n_walks * network.plan.hidden_size
        n_parts = min(math.ceil(size / _SCORING_ACTIVATIONS / _LONG_TEXT_ALLOWANCE), texts.n_walks)
        if n_parts == 1 or not texts.separable:
            logits[rows] = network(texts.read(rows)).cpu().numpy()
            continue
        # One long text, which is too much in all the classes at once.
        for classes in np.array_split(np.arange(texts.n_walks), n_parts):
            logits[rows, classes] = (
                network(texts.read(rows, classes[None])).cpu().numpy()[0, classes]
            )
    return logits
