"""The training loop of every torch module, built on skorch."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import Callback, EarlyStopping, LRScheduler
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import IterableDataset
from tqdm.auto import tqdm

from sk_textgraph._base.networks import TrainingOptions, divergence, rate_factor
from sk_textgraph._nn.devices import gpu_memory, resolve_device
from sk_textgraph._nn.optimizer import Averaging, LazyAdam

Validate = Callable[[], tuple[float, float]]  # gives the accuracy and the loss


@dataclass(frozen=True)
class Training:
    """The estimator parameters that steer training."""

    device: torch.device
    learning_rate: float
    weight_decay: float
    max_epochs: int
    n_iter_no_change: int | None
    callbacks: Sequence[Any] | None
    verbose: int
    validation_interval: int | None = None
    lr_schedule: str = "constant"
    stopping: str = "no_gain"
    stops_on_loss: bool = False  # and not on accuracy, which can stall for many small steps
    ends_first_epoch: bool = False  # even with no gain
    is_averaged: bool = False
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)  # by a pattern of names

    @classmethod
    def of(cls, options: TrainingOptions, n_texts: int) -> "Training":
        return cls(
            device=resolve_device(options.device),
            learning_rate=options.learning_rate,
            # The penalty is a prior, so it counts for less the more texts there are.
            weight_decay=options.alpha / n_texts,
            max_epochs=options.max_epochs,
            n_iter_no_change=options.n_iter_no_change,
            callbacks=options.callbacks,
            verbose=options.verbose,
            validation_interval=options.validation_interval,
            lr_schedule=options.lr_schedule,
            stopping=options.stopping,
        )

    @property
    def gpu_bytes(self) -> int | None:
        return gpu_memory(self.device)


@dataclass(frozen=True)
class Batch:
    """One step's texts, as pairs of inputs and targets whose losses and gradients add up."""

    parts: Iterable[tuple[Any, Any]]
    size: int

    def __len__(self) -> int:
        return self.size


class Epochs(IterableDataset):
    """``n_steps`` batches, drawn anew each time they are iterated."""

    def __init__(self, draw: Callable[[], Iterator[Batch]], n_steps: int) -> None:
        self.draw = draw
        self.n_steps = n_steps

    def __iter__(self) -> Iterator[Batch]:
        return self.draw()

    def __len__(self) -> int:
        return self.n_steps


def train(
    module: nn.Module,
    criterion: nn.Module,
    epochs: Epochs,
    validate: Validate | None,
    training: Training,
) -> list[dict[str, Any]]:
    """Train ``module`` in place, leave it with its best weights, and return the history."""
    n_steps = len(epochs) * training.max_epochs
    ending = _Ending()
    may_stop_early = validate is not None and training.n_iter_no_change is not None
    with _progress_bar(n_steps, may_stop_early, training.verbose) as bar:
        callbacks: list[Any] = []
        if training.is_averaged:
            callbacks.append(Averaging(is_watched=bool(training.callbacks)))
        if training.lr_schedule != "constant":
            callbacks.append((training.lr_schedule, _scheduler(training.lr_schedule, n_steps)))
        if validate is not None:
            rule = StopOnDecline if training.stopping == "decline" else KeepBest
            callbacks.append(rule(validate, training, len(epochs), ending))
        callbacks += [_Progress(bar), *copy.deepcopy(list(training.callbacks or []))]
        net = _Net(
            module,
            criterion,
            optimizer=LazyAdam,
            optimizer__weight_decay=float(training.weight_decay),
            optimizer__fused=True,
            optimizer__param_groups=list(training.groups.items()),
            lr=float(training.learning_rate),
            max_epochs=training.max_epochs,
            # The batches are ready made, and a DataLoader would draw from the global generator.
            iterator_train=ending.until_requested,
            train_split=None,
            callbacks=[*callbacks, ending],
            callbacks__print_log=None,
            device=training.device,
            verbose=0,
        )
        net.fit(epochs)
    if ending.was_interrupted(net):
        raise KeyboardInterrupt
    # No loss is computed after the last step, so check the weights themselves. The norm also
    # catches weights that are finite but whose products overflow.
    if not all(torch.isfinite(weight.detach().norm()) for weight in module.parameters()):
        raise net.divergence("the weights overflow")
    module.eval()
    return [
        {key: value for key, value in row.items() if isinstance(value, Real) or key == "checks"}
        for row in net.history
    ]


def _progress_bar(n_steps: int, may_stop_early: bool, verbose: int) -> tqdm:
    bound = "at most " if may_stop_early else ""
    layout = "{l_bar}{bar}| {n}/{total} steps [{elapsed}, " + bound + "{remaining} left{postfix}]"
    # A check can take as long as the steps between two, so the rate is that of the whole fit.
    return tqdm(total=n_steps, desc="Training", bar_format=layout, smoothing=0, disable=not verbose)


def _scheduler(schedule: str, n_steps: int) -> LRScheduler:
    factor = partial(rate_factor, n_steps=n_steps, schedule=schedule)
    return LRScheduler(LambdaLR, lr_lambda=factor, step_every="batch", event_name=None)


class _Net(NeuralNet):
    def train_step_single(self, batch: Batch, **fit_params: Any) -> dict[str, Tensor]:
        """Add up the gradients of a batch's parts, so that memory holds one part at a time."""
        self.module_.train()
        total = torch.zeros((), device=self.device)
        for inputs, targets in batch.parts:
            loss = self.criterion_(self.module_(inputs), targets)
            loss.backward()
            total += loss.detach()
        if not torch.isfinite(total):
            raise self.divergence(f"the loss is {total.item()}")
        return {"loss": total}

    def divergence(self, sign: str) -> FloatingPointError:
        return divergence(sign, len(self.history), self.lr)


class _Ending(Callback):
    """Ends training on request, even within an epoch, and distinguishes that from Ctrl-C.

    skorch stops early on a KeyboardInterrupt, which it swallows. So after Ctrl-C it would return
    a half-trained net, and a search would carry on. This must be the last callback.
    """

    def __init__(self) -> None:
        self.is_requested = False
        self.is_reached = False

    def until_requested(self, epochs: Epochs, **loader_params: Any) -> Epochs:
        def draw() -> Iterator[Batch]:
            for batch in epochs:
                yield batch
                if self.is_requested:
                    return

        return Epochs(draw, len(epochs))

    def on_epoch_end(self, net: _Net, **kwargs: Any) -> None:
        if self.is_requested or len(net.history) >= net.max_epochs:
            self.is_reached = True
            raise KeyboardInterrupt

    def was_interrupted(self, net: _Net) -> bool:
        stoppers = [each for _, each in net.callbacks_ if isinstance(each, EarlyStopping)]
        return not self.is_reached and all(each.misses_ < each.patience for each in stoppers)


class _Progress(Callback):
    def __init__(self, bar: tqdm) -> None:
        self.bar = bar
        self.scores: dict[str, float] = {}

    def on_batch_end(self, net: _Net, **kwargs: Any) -> None:
        self._show_scores(net)  # a long epoch has many checks
        self.bar.update()

    def on_epoch_end(self, net: _Net, **kwargs: Any) -> None:
        self._show_scores(net)

    def _show_scores(self, net: _Net) -> None:
        row = net.history[-1]
        self.scores |= {key: row[key] for key in ("train_loss", "valid_acc") if key in row}
        self.bar.set_postfix(self.scores, refresh=False)


class Validation(Callback):
    """Validate at intervals, and end training when ``is_over`` says so."""

    def __init__(
        self, validate: Validate, training: Training, steps_per_epoch: int, ending: _Ending
    ) -> None:
        self.validate = validate
        self.ending = ending
        self.interval = min(training.validation_interval or steps_per_epoch, steps_per_epoch)
        self.last_step = steps_per_epoch * training.max_epochs
        self.patience = training.n_iter_no_change or math.inf
        self.stops_on_loss = training.stops_on_loss
        self.fewest_steps = steps_per_epoch if training.ends_first_epoch else 0
        self.step = 0
        self.checks: list[tuple[float, float]] = []  # each one's accuracy and loss

    def is_over(self, module: nn.Module) -> bool:
        raise NotImplementedError

    def on_epoch_begin(self, net: _Net, **kwargs: Any) -> None:
        net.history.record("checks", [])

    def on_batch_end(self, net: _Net, **kwargs: Any) -> None:
        self.step += 1
        if self.step % self.interval and self.step < self.last_step:
            return
        net.module_.eval()
        accuracy, loss = self.validate()
        scores = {"valid_acc": accuracy, "valid_loss": loss}
        net.history[-1].update(scores)
        net.history[-1]["checks"].append({"step": self.step, **scores})
        self.checks.append((accuracy, loss))
        self.ending.is_requested = self.is_over(net.module_)


class KeepBest(Validation):
    """Stop after ``patience`` checks without a gain, and restore the most accurate weights."""

    weights: dict[str, Tensor] | None = None

    def is_over(self, module: nn.Module) -> bool:
        accuracies, losses = np.transpose(self.checks)
        best = np.lexsort((losses, -accuracies))[0]  # the loss breaks ties
        last = len(self.checks) - 1
        if best == last:
            self.weights = None  # frees the old copy first
            self.weights = copy.deepcopy(module.state_dict())
        n_misses = last - (losses.argmin() if self.stops_on_loss else best)
        return n_misses >= self.patience and self.step >= self.fewest_steps

    def on_train_end(self, net: _Net, **kwargs: Any) -> None:
        if self.weights is not None:
            net.module_.load_state_dict(self.weights)


class StopOnDecline(Validation):
    """Stop at a check less accurate than each of the last ``patience``, and keep its weights."""

    def is_over(self, module: nn.Module) -> bool:
        *earlier, latest = (accuracy for accuracy, _ in self.checks)
        return len(earlier) >= self.patience and latest < min(earlier[-int(self.patience) :])
