"""Training the default network without torch, in the steps that the skorch trainer would take.

For so small a network, torch and skorch take longer to import than the whole fit takes to run, and
most of each step after that is their overhead.
"""

import math
import time

import numpy as np

from sk_textgraph._base.networks import (
    History,
    Sampler,
    TrainingOptions,
    TrainingSet,
    check_longest,
    divergence,
    rate_factor,
    training_passes,
)
from sk_textgraph._data.target import Target
from sk_textgraph._dgow.default.inputs import DefaultArchitecture, EvidenceInput
from sk_textgraph._dgow.default.layers import N_TAPS, Layers

_FIRST_DECAY, _SECOND_DECAY, _LEAST_SPREAD = 0.9, 0.999, 1e-8  # Adam's, as torch has them


def first_weights(architecture: DefaultArchitecture, seed: int) -> dict[str, np.ndarray]:
    """Draw Glorot matrices. The gates start at zero, so training starts from the linear model."""
    layers, _ = Layers.zeros(architecture)
    rng = np.random.default_rng(seed)
    width = architecture.hidden_size

    def draw(view: np.ndarray, fans: int) -> None:
        view[:] = rng.uniform(-1, 1, view.shape) * math.sqrt(6 / fans)

    draw(layers.projection[:, :width], len(architecture.step_features) + width)
    layers.projection[len(architecture.gated_features)] = 0  # the bias
    draw(layers.words[:, :width], len(layers.words) + width)
    layers.words[:] /= 4
    by_tap = layers.taps.reshape(-1, N_TAPS, layers.width, layers.width)
    draw(by_tap[..., :width, :width], 2 * N_TAPS * width)
    return layers.as_weights()


def train_with_numpy(
    architecture: DefaultArchitecture,
    start: dict[str, np.ndarray],
    sets: list[TrainingSet],
    options: TrainingOptions,
    n_texts: int,
    rng: np.random.Generator,
) -> tuple[dict[str, np.ndarray], History]:
    """Return the trained weights, and a row an epoch."""
    from tqdm.auto import tqdm

    sampler = Sampler(sets, options.batch_size, by_length=False, rng=rng)
    for each in sampler.sets:
        check_longest(each, architecture.n_walks, architecture.hidden_size)
    layers, weights = Layers.zeros(architecture)
    layers.load(start)
    gradient_by_layer, gradient = Layers.zeros(architecture)
    # The penalty is a prior, so it counts for less the more texts there are.
    adam = _Adam(weights, weight_decay=options.alpha / n_texts)
    rate = options.learning_rate
    n_steps = len(sampler) * options.max_epochs

    def step(training_set: TrainingSet, rows: np.ndarray) -> float:
        texts = training_set.texts
        shares = training_set.shares(rows).astype(np.float32)
        gradient[:] = 0
        loss = 0.0
        for part in training_passes(architecture.hidden_size * texts.n_walks, texts.lengths[rows]):
            target = training_set.target.take(rows[part])
            inputs = texts.read(rows[part])
            loss += add_gradient(layers, inputs, target, shares[part], gradient_by_layer)
        if not math.isfinite(loss):
            raise divergence(f"the loss is {loss}", len(history) + 1, rate)
        adam.step(gradient, rate * rate_factor(adam.n_steps, n_steps, options.lr_schedule))
        bar.update()
        return loss

    history: History = []
    bar = tqdm(total=n_steps, desc="Training", unit="step", disable=not options.verbose)
    with bar, np.errstate(all="ignore"):  # what overflows is reported as divergence
        for epoch in range(1, options.max_epochs + 1):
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
    return layers.as_weights(), history


def add_gradient(
    layers: Layers, inputs: EvidenceInput, target: Target, shares: np.ndarray, out: Layers
) -> float:
    """Return the batch's loss, and add its gradient to ``out``. ``d_x`` is that of ``x``."""
    kept = layers.forward(inputs.steps, keep=True)
    corrections = kept.corrections.astype(np.float32)
    walked = np.arange(len(inputs)), inputs.classes.T
    logits = layers.rescale(inputs.logits)
    logits[walked] += corrections.reshape(-1, len(inputs))
    loss, d_logits = target.loss_and_gradient(logits, shares)

    d_corrections = d_logits[walked].ravel()
    d_results = d_corrections * (1 - np.square(corrections / np.float32(layers.bound)))
    out.class_bias[:] += d_logits.sum(axis=0)
    # The gain multiplies the linear logits, and the bound too.
    out.log_gain[...] += np.vdot(d_logits, inputs.logits) * layers.gain
    out.log_gain[...] += d_corrections @ corrections - d_results @ kept.results
    layers.backward(inputs.steps, kept, d_results, inputs.n_walks, out)
    return loss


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
