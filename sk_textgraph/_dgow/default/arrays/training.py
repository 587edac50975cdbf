"""Training the default network as arrays: the torch trainer's steps, with gradients by hand.

For so small a network, torch and skorch take longer to import than the whole fit takes to run, and
most of each step after that is their overhead.
"""

import math
import time
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from sk_textgraph._base import batches
from sk_textgraph._base.batches import Sampler, TrainingSet
from sk_textgraph._base.networks import History, divergence, rate_factor
from sk_textgraph._dgow.default.arrays.network import (
    N_TAPS,
    ArrayNetwork,
    convolved,
    dealt,
    summed,
    windows,
)
from sk_textgraph._dgow.default.inputs import DefaultArchitecture
from sk_textgraph._dgow.default.readers import Batch, readers_of

_FIRST_DECAY, _SECOND_DECAY, _LEAST_SPREAD = 0.9, 0.999, 1e-8  # Adam's, as torch has them


def first_weights(architecture: DefaultArchitecture, seed: int) -> dict[str, np.ndarray]:
    """Draw Glorot matrices. The gates start at zero, so training starts from the linear model."""
    shapes = ArrayNetwork.shapes(architecture)
    batches.check_weights(sum(map(math.prod, shapes.values())))
    rng = np.random.default_rng(seed)
    width = architecture.hidden_size

    def glorot(name: str, fans: int) -> np.ndarray:
        return rng.uniform(-1, 1, shapes[name]) * math.sqrt(6 / fans)

    _, network = _in_one_vector(architecture)
    network.projection[:] = glorot("projection", len(architecture.step_features) + width)
    network.projection[len(architecture.gated_features)] = 0  # the bias
    network.words[:] = glorot("words", len(network.words) + width) / 4
    network.taps[:] = glorot("taps", 2 * N_TAPS * width)
    return network.as_weights()


def train_arrays(
    start: ArrayNetwork,
    sets: list[TrainingSet],
    params: dict[str, Any],
    n_texts: int,
    rng: np.random.Generator,
) -> tuple[ArrayNetwork, History]:
    """Return the trained network, and a row an epoch."""
    from tqdm.auto import tqdm

    architecture = start.architecture
    sampler = Sampler(sets, params["batch_size"], by_length=False, rng=rng)
    for each in sampler.sets:
        batches.check_longest(each, each.texts.n_walks, architecture.hidden_size)
    readers = readers_of(sampler.sets, architecture)
    weights, network = _in_one_vector(architecture, start)
    gradient, by_name = _in_one_vector(architecture)
    # The penalty is a prior, so it counts for less the more texts there are.
    adam = _Adam(weights, weight_decay=params["alpha"] / n_texts)
    rate = float(params["learning_rate"])
    n_steps = len(sampler) * params["max_epochs"]

    def step(training_set: TrainingSet, rows: np.ndarray) -> float:
        texts = training_set.texts
        shares = training_set.shares(rows).astype(np.float32)
        gradient[:] = 0
        loss = 0.0
        width = architecture.hidden_size * texts.n_walks
        for part in batches.training_passes(width, texts.lengths[rows]):
            batch = readers[training_set](rows[part])
            loss += add_gradient(network, batch, training_set.y[rows[part]], shares[part], by_name)
        if not math.isfinite(loss):
            raise divergence(f"the loss is {loss}", len(history) + 1, rate)
        adam.step(gradient, rate * rate_factor(adam.n_steps, n_steps, params["lr_schedule"]))
        bar.update()
        return loss

    history: History = []
    bar = tqdm(total=n_steps, desc="Training", unit="step", disable=not params["verbose"])
    with bar, np.errstate(all="ignore"):  # what overflows is reported as divergence
        for epoch in range(1, params["max_epochs"] + 1):
            started = time.perf_counter()
            drawn = sampler.epoch()
            losses = [step(*each) for each in drawn]
            loss = float(np.average(losses, weights=[len(rows) for _, rows in drawn]))
            row = {
                "epoch": epoch,
                "train_batch_count": len(drawn),
                "train_loss": loss,
                "train_loss_best": all(loss < earlier["train_loss"] for earlier in history),
                "dur": time.perf_counter() - started,
            }
            history.append(row)
            bar.set_postfix(train_loss=loss)
        # No loss follows the last step. A weight's square must be finite for layers to multiply.
        if not np.isfinite(weights @ weights):
            raise divergence("the weights overflow", len(history), rate)
    return network, history


def add_gradient(
    network: ArrayNetwork, batch: Batch, y: np.ndarray, shares: np.ndarray, out: ArrayNetwork
) -> float:
    """Return the batch's loss, and add its gradient to ``out``. ``d_x`` is that of ``x``."""
    steps = batch.steps
    trace: list[np.ndarray] = []
    results = summed(network.terms(steps, trace), steps)
    corrections = network.bounded(results)
    walked = np.arange(len(y)), batch.classes.T
    logits = network.rescale(batch.logits.copy())
    logits[walked] += corrections.reshape(-1, len(y))
    loss, d_logits = _tag_loss(logits, y, shares) if y.ndim == 2 else _loss(logits, y, shares)

    d_corrections = d_logits[walked].ravel()
    d_results = d_corrections * (1 - np.square(corrections / np.float32(network.bound)))
    out.class_bias[:] += d_logits.sum(axis=0)
    # The gain multiplies the linear logits, and the bound too.
    out.log_gain[...] += np.vdot(d_logits, batch.logits) * network.gain
    out.log_gain[...] += d_corrections @ corrections - d_results @ results
    _add_through_layers(network, batch, trace, d_results, out)
    return loss


def _add_through_layers(
    network: ArrayNetwork,
    batch: Batch,
    trace: list[np.ndarray],
    d_results: np.ndarray,
    out: ArrayNetwork,
) -> None:
    """Go back through ``ArrayNetwork.terms``. The gradient stays zero on the blank rows."""
    steps = batch.steps
    n_rows = len(steps.words)
    n_values = len(network.gate_bias)
    width = network.architecture.hidden_size
    ones = np.ones(n_rows, np.float32)  # a product with it is the quickest sum over rows
    d_gates = (d_results / steps.roots).repeat(steps.sizes * n_values).reshape(n_rows, n_values)
    d_gates *= steps.features[:, :n_values]
    x = trace.pop()
    out.gates[:] += x.T @ d_gates
    out.gate_bias[:] += ones @ d_gates
    d_x = d_gates @ network.gates.T

    for depth in reversed(range(len(network.taps))):
        d_context = d_x * (trace.pop() > 0)
        x = trace.pop()
        out.tap_bias[depth] += ones @ d_context
        # A row is read by the rows around it, through the taps in reverse order.
        around = windows(d_context)
        d_taps = np.add.reduce(around.transpose(0, 2, 1) @ dealt(x)).reshape(N_TAPS, width, width)
        out.taps[depth] += d_taps[::-1].transpose(0, 2, 1).reshape(-1, width)
        taps = network.taps[depth].reshape(N_TAPS, width, width)
        d_x += convolved(around, taps[::-1].transpose(0, 2, 1).reshape(-1, width))[:n_rows]
        d_x[steps.blanks] = 0

    d_x *= x > 0
    out.projection[:] += steps.features.T @ d_x
    # A text's words are the same in all its walks, so those are added up first.
    by_token = np.add.reduce(d_x.reshape(batch.classes.shape[1], -1))
    words = steps.words[: len(by_token) // width]
    places = np.arange(out.words.size).reshape(-1, width).take(words, axis=0)
    out.words[:] += np.bincount(places.ravel(), by_token, out.words.size).reshape(-1, width)


def _loss(logits: np.ndarray, y: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the cross-entropy, and its gradient."""
    own = np.arange(len(y)), y
    logits = logits - logits.max(axis=1, keepdims=True)
    errors = np.exp(logits)
    totals = errors.sum(axis=1)
    errors *= (shares / totals)[:, None]
    errors[own] -= shares
    return float(shares @ (np.log(totals) - logits[own])), errors


def _tag_loss(logits: np.ndarray, y: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray]:
    losses = -log_expit(np.where(y, logits, -logits)).sum(axis=1)
    return float(shares @ losses), (expit(logits) - y) * shares[:, None]


class _Adam:
    """Adam (Kingma and Ba, 2015) on one vector, in place. A step uses up its gradient."""

    def __init__(self, weights: np.ndarray, weight_decay: float) -> None:
        self.weights = weights
        self.weight_decay = float(weight_decay)
        self.total = np.zeros_like(weights)
        self.total_square = np.zeros_like(weights)
        self.n_steps = 0

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self.n_steps += 1
        gradient += self.weight_decay * self.weights
        # Both means are kept as decaying sums, and their factors go into the step's.
        self.total *= _FIRST_DECAY
        self.total += gradient
        self.total_square *= _SECOND_DECAY
        self.total_square += np.square(gradient, out=gradient)
        to_mean = (1 - _FIRST_DECAY) / (1 - _FIRST_DECAY**self.n_steps)
        to_spread = math.sqrt((1 - _SECOND_DECAY) / (1 - _SECOND_DECAY**self.n_steps))
        spread = np.sqrt(self.total_square) + _LEAST_SPREAD / to_spread
        self.weights -= rate * to_mean / to_spread * self.total / spread


def _in_one_vector(
    architecture: DefaultArchitecture, start: ArrayNetwork | None = None
) -> tuple[np.ndarray, ArrayNetwork]:
    """Return a vector, and a network whose arrays are views of it: zeros, or ``start``'s."""
    shapes = ArrayNetwork.shapes(architecture)
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    vector = np.zeros(ends[-1], np.float32)
    if start is not None:
        vector = np.concatenate([getattr(start, name).ravel() for name in shapes])
    parts = zip(shapes.items(), np.split(vector, ends[:-1]), strict=True)
    views = {name: part.reshape(shape) for (name, shape), part in parts}
    return vector, ArrayNetwork(architecture, **views)
