"""What describes a network and its training, with or without torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from sk_textgraph._base.batches import EncodedTexts, scoring_batches
from sk_textgraph._graph.adjacency import Hop
from sk_textgraph._utils.ragged import offsets_of, ranges

History = list[dict[str, Any]]  # a row an epoch

_WARM_UP = 0.2  # the share of the steps in which a one-cycle learning rate rises
_DROPS = (0.2, 0.5, 0.8)  # the shares of the steps after which a step schedule falls tenfold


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
    gnn: str | None
    n_layers: int
    sequence_model: str | None
    n_sequence_layers: int
    aggregator: str
    hidden_size: int
    mixed_precision: bool = False


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """Texts, each walked in a few class graphs: every text's first walk, then its second, ..."""

    classes: np.ndarray  # (n_texts, n_walks)
    lengths: np.ndarray  # (n_texts,)
    nodes: np.ndarray  # the GNN's input
    hops: list[Hop]
    step_nodes: np.ndarray  # (n_steps,) rows of the GNN's output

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
