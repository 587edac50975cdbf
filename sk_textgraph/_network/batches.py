"""Feeding described texts to the DGoW network."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from sk_textgraph._graph.reading import Described, Reading
from sk_textgraph._network.dgow import DGoWNetwork
from sk_textgraph._network.losses import Targets
from sk_textgraph._network.steps import GAP
from sk_textgraph._network.tensors import tensor
from sk_textgraph._network.trainer import Batch, Epochs
from sk_textgraph._text.ragged import chunks

# Steps × width in one pass through the network.
_TRAINING_ACTIVATIONS = 3 * 2**20
_SCORING_ACTIVATIONS = 2**20


def draw_negatives(y: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw for each text a class other than its own, in proportion to the integers ``shares``."""
    ends = np.cumsum(shares)
    drawn = rng.integers(ends[-1] - shares[y])
    drawn += np.where(drawn >= ends[y] - shares[y], shares[y], 0)
    return np.searchsorted(ends, drawn, side="right")


def training_epochs(
    texts: Described,
    y: np.ndarray,
    weights: np.ndarray,
    *,
    batch_size: int,
    width: int,
    negatives: str | None,
    rng: np.random.Generator,
    device: torch.device,
) -> Epochs:
    """Shuffle the texts, and draw their negative classes, anew each epoch."""
    n_steps = math.ceil(len(y) / batch_size)
    shares = np.bincount(y) if negatives == "frequency" else np.ones(y.max() + 1, np.int64)

    def parts(rows: np.ndarray, classes: np.ndarray) -> Iterator[tuple[Reading, Targets]]:
        sizes = (texts.lengths[rows] + GAP) * (2 if negatives else texts.n_walks) * width
        for chunk in chunks(sizes, _TRAINING_ACTIVATIONS):
            part = rows[chunk]
            share = weights[part] / len(rows)
            targets = Targets(tensor(classes[part], device), tensor(share, device))
            yield texts.read(part, classes[part] if negatives else None), targets

    def draw() -> Iterator[Batch]:
        classes = np.stack([y, draw_negatives(y, shares, rng)] if negatives else [y], axis=1)
        # Texts of like length share a batch, which spares an LSTM its padding.
        order = np.argsort((texts.lengths + 1) * rng.uniform(0.95, 1.05, len(y)))
        batches = np.array_split(order, n_steps)
        for step in rng.permutation(n_steps):
            yield Batch(parts(batches[step], classes), len(batches[step]))

    return Epochs(draw, n_steps)


@torch.no_grad()
def score(network: DGoWNetwork, texts: Described) -> np.ndarray:
    """Return every text's logits, a bounded number of steps at a time."""
    logits = np.empty((len(texts.lengths), network.plan.n_classes))
    order = np.argsort(texts.lengths, kind="stable")
    sizes = (texts.lengths[order] + GAP) * texts.n_walks * network.plan.hidden_size
    for chunk in chunks(sizes, _SCORING_ACTIVATIONS):
        logits[order[chunk]] = network(texts.read(order[chunk])).cpu().numpy()
    return logits
