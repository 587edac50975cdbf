"""Feeding encoded texts to a torch network, and the losses on its logits."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._base.networks import (
    GAP,
    SCORING_ACTIVATIONS,
    EncodedTexts,
    Sampler,
    TrainingSet,
    check_longest,
    scoring_batches,
    training_passes,
)
from sk_textgraph._nn.devices import default_modes, gpu_memory
from sk_textgraph._nn.tensors import tensor
from sk_textgraph._nn.trainer import Batch, Epochs

_LONG_TEXT_ALLOWANCE = 8  # times a pass's activations: an LSTM reads few walks as slowly as many


class Targets(NamedTuple):
    # (n_texts, 1 or 2): the true class, then the negative one if there is one.
    # For a pair, its class and whether that is the true one.
    # With tags, (n_texts, 1, n_classes) indicators.
    classes: Tensor
    weights: Tensor  # (n_texts,) each text's share of the batch's loss


class SoftmaxLoss(nn.Module):
    def __init__(self, smoothing: float = 0.0) -> None:
        super().__init__()
        self.smoothing = smoothing

    def forward(self, logits: Tensor, targets: Targets) -> Tensor:
        losses = nn.functional.cross_entropy(
            logits, targets.classes[:, 0], reduction="none", label_smoothing=self.smoothing
        )
        return (losses * targets.weights).sum()


class TagLoss(nn.Module):
    """Binary cross-entropy on every tag."""

    def forward(self, logits: Tensor, targets: Targets) -> Tensor:
        losses = nn.functional.binary_cross_entropy_with_logits(
            logits, targets.classes[:, 0].to(logits.dtype), reduction="none"
        )
        return (losses.sum(1) * targets.weights).sum()


class NegativeSamplingLoss(nn.Module):
    """Binary cross-entropy on each text's own class and on one other."""

    def forward(self, logits: Tensor, targets: Targets) -> Tensor:
        own, other = logits.gather(1, targets.classes).unbind(1)
        losses = (nn.functional.softplus(-own) + nn.functional.softplus(other)) / 2
        return (losses * targets.weights).sum()


LOSSES = {"softmax": SoftmaxLoss, "sigmoid": TagLoss, "negative_sampling": NegativeSamplingLoss}


class Network(Protocol):
    """Turns the input that ``EncodedTexts.read`` makes into a row of logits for each text."""

    n_classes: int
    width: int  # of a step's vector

    def __call__(self, inputs: Any) -> torch.Tensor: ...


def class_shares(y: np.ndarray, n_classes: int, negatives: str) -> np.ndarray:
    """Return how often each class is to be drawn as a negative."""
    counts = np.bincount(y, minlength=n_classes) * (negatives == "frequency")
    return np.maximum(counts, 1)


def draw_negatives(y: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw for each text a class other than its own, in proportion to the integers ``shares``."""
    # The shares lie end to end on a line. Draw a point as if the text's own share were cut out,
    # then step over that share.
    ends = np.cumsum(shares)
    points = rng.integers(ends[-1] - shares[y])
    own_starts = ends[y] - shares[y]
    points += np.where(points >= own_starts, shares[y], 0)
    return np.searchsorted(ends, points, side="right")


def training_epochs(
    training_sets: list[TrainingSet],
    network: Network,
    *,
    batch_size: int,
    rng: np.random.Generator,
    device: torch.device,
    by_length: bool = False,
    negatives: str | None = None,
) -> Epochs:
    """Draw the texts, their order and their negative classes anew each epoch."""
    sampler = Sampler(training_sets, batch_size, by_length, rng)
    if negatives:
        y = np.concatenate([each.target.y for each in sampler.sets])
        shares = class_shares(y, network.n_classes, negatives)
    for each in sampler.sets:
        check_longest(each, each.texts.n_walks, network.width, gpu_memory(device))

    def parts(training_set: TrainingSet, rows: np.ndarray) -> Iterator[tuple[Any, Targets]]:
        texts = training_set.texts
        y = training_set.target.y[rows]
        classes = np.stack([y, draw_negatives(y, shares, rng)] if negatives else [y], axis=1)
        weights = training_set.shares(rows)
        for part in training_passes(texts.n_walks * network.width, texts.lengths[rows]):
            targets = Targets(tensor(classes[part], device), tensor(weights[part], device))
            yield texts.read(rows[part], classes[part] if negatives else None), targets

    def draw() -> Iterator[Batch]:
        return (Batch(parts(each, rows), len(rows)) for each, rows in sampler.epoch())

    return Epochs(draw, len(sampler))


@default_modes()
@torch.inference_mode()
def score(network: Network, texts: EncodedTexts) -> np.ndarray:
    """Return every text's logits."""
    logits = np.empty((len(texts.lengths), network.n_classes))
    for rows in scoring_batches(network.width * texts.n_walks, texts.lengths):
        size = (texts.lengths[rows] + GAP).sum() * texts.n_walks * network.width
        n_parts = min(math.ceil(size / SCORING_ACTIVATIONS / _LONG_TEXT_ALLOWANCE), texts.n_walks)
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


def logits_of(network: Network, texts: EncodedTexts, log_prior: np.ndarray) -> np.ndarray:
    """Return the network's logits, or the log priors for a blank text."""
    return np.where(texts.blank[:, None], log_prior, score(network, texts))
