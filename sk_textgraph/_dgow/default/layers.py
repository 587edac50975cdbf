"""The default network's layers without torch: the forward pass in a kernel, the backward in NumPy.

The kernel's sums run in one order, so a walk's result is the same in any batch. Tests hold both
passes to the torch module.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sk_textgraph._base.networks import GAP, check_weights
from sk_textgraph._dgow.default.inputs import DefaultArchitecture
from sk_textgraph._dgow.default.steps import StepRows
from sk_textgraph._utils.compiled import compiled_when_busy
from sk_textgraph._utils.intrinsics import TILE, dense_layer

N_TAPS = 2 * GAP + 1
_LARGEST_EXPONENT = 700  # past which math.exp raises; only a diverging fit gets there
_PROJECTION, _PROJECTION_BIAS = "nodes.project.weight", "nodes.project.bias"


class Activations(NamedTuple):
    """A forward pass. Only one with ``keep=True`` leaves the arrays of layers before the last."""

    results: np.ndarray  # (n_walks,) before they are bounded
    corrections: np.ndarray  # (n_walks,) what each adds to its class's logit
    vectors: np.ndarray  # (n_rows,) each step's row among the learned vectors
    states: (
        np.ndarray
    )  # each convolution's input, then the gates', flat and with GAP blank rows round
    outputs: np.ndarray  # each convolution's output, then the gates', flat


@dataclass(frozen=True, eq=False)
class Layers:
    """The weights, laid out so that each layer is one product on the right of the steps.

    Zeros bring each layer's width to whole tiles. They get no gradient, and so stay zero.
    """

    architecture: DefaultArchitecture
    projection: np.ndarray  # (n_features + 1, width); the column of ones meets the bias
    words: np.ndarray  # (n_embedded + 1, width)
    taps: np.ndarray  # (n_layers, N_TAPS * width, width)
    tap_bias: np.ndarray  # (n_layers, 1, width)
    gates: np.ndarray  # (width, n_gates)
    gate_bias: np.ndarray  # (1, n_gates)
    log_gain: np.ndarray  # ()
    class_bias: np.ndarray

    @staticmethod
    def shapes(architecture: DefaultArchitecture) -> dict[str, tuple[int, ...]]:
        width = _whole_tiles(architecture.hidden_size)
        n_layers = architecture.n_sequence_layers if architecture.sequence_model else 0
        n_gates = _whole_tiles(len(architecture.gated_features) + 1)
        return {
            "projection": (len(architecture.step_features) + 1, width),
            "words": (architecture.n_embedded + 1, width),
            "taps": (n_layers, N_TAPS * width, width),
            "tap_bias": (n_layers, 1, width),
            "gates": (width, n_gates),
            "gate_bias": (1, n_gates),
            "log_gain": (),
            "class_bias": (architecture.n_classes,),
        }

    @classmethod
    def zeros(cls, architecture: DefaultArchitecture) -> tuple[Self, np.ndarray]:
        """Return layers whose arrays are all views of one vector, and that vector."""
        shapes = cls.shapes(architecture)
        sizes = [math.prod(shape) for shape in shapes.values()]
        check_weights(sum(sizes))
        vector = np.zeros(sum(sizes), np.float32)
        parts = zip(shapes.items(), np.split(vector, np.cumsum(sizes)[:-1]), strict=True)
        return cls(
            architecture, **{name: part.reshape(shape) for (name, shape), part in parts}
        ), vector

    def load(self, weights: dict[str, np.ndarray]) -> None:
        """Copy in weights that have the names and the shapes of the torch module's."""
        n_gated = len(self.architecture.gated_features)
        with_bias = np.insert(weights[_PROJECTION], n_gated, weights[_PROJECTION_BIAS], axis=1)
        self.projection[:, : self.architecture.hidden_size] = with_bias.T
        for name, view in self._views().items():
            view[...] = weights[name]

    def as_weights(self) -> dict[str, np.ndarray]:
        """Undo ``load``."""
        n_gated = len(self.architecture.gated_features)
        projection = self.projection[:, : self.architecture.hidden_size]
        views = {
            _PROJECTION: np.delete(projection, n_gated, axis=0).T,
            _PROJECTION_BIAS: projection[n_gated],
            **self._views(),
        }
        return {name: view.copy() for name, view in views.items()}

    def _views(self) -> dict[str, np.ndarray]:
        """Return the weights after the projection, as the torch module has them."""
        width = self.architecture.hidden_size
        views = {
            "nodes.words": self.words[:, :width],
            "nodes.log_gain": self.log_gain,
            "nodes.bias": self.class_bias,
            "aggregator.gates.weight": self.gates[:width, : self.n_values].T,
            "aggregator.gates.bias": self.gate_bias[0, : self.n_values],
        }
        for depth, taps in enumerate(self.taps):
            by_tap = taps.reshape(N_TAPS, self.width, self.width)
            views[f"sequence.layers.{depth}.weight"] = by_tap[:, :width, :width].T
            views[f"sequence.layers.{depth}.bias"] = self.tap_bias[depth, 0, :width]
        return views

    @property
    def width(self) -> int:
        return self.words.shape[1]

    @property
    def n_values(self) -> int:
        """The step features that are gated, with the column of ones."""
        return len(self.architecture.gated_features) + 1

    @property
    def gain(self) -> float:
        return math.exp(min(float(self.log_gain), _LARGEST_EXPONENT))

    @property
    def bound(self) -> float:
        """The most that a walk can add to a logit, or take from it."""
        return self.architecture.largest_correction * self.gain

    def rescale(self, linear_logits: np.ndarray) -> np.ndarray:
        """Return linear logits with the network's gain and bias."""
        return self.gain * linear_logits + self.class_bias

    def forward(self, steps: StepRows, keep: bool = False) -> Activations:
        """With ``keep``, no layer overwrites what the one before it wrote."""
        n_rows = len(steps.ranks)
        n_walks = len(steps.offsets) - 1
        n_kept = len(self.taps) + 1 if keep else 1
        out = Activations(
            results=np.empty(n_walks),
            corrections=np.empty(n_walks),
            vectors=np.empty(n_rows, np.int32),
            states=np.empty((n_kept, (n_rows + 2 * GAP) * self.width), np.float32),
            outputs=np.empty((n_kept, n_rows * max(self.gates.shape)), np.float32),
        )
        weights = self.projection, self.words, self.taps, self.tap_bias, self.gates, self.gate_bias
        inputs = steps.features.ravel(), steps.ranks, steps.offsets, np.zeros(n_rows, np.int32)
        forward_kernel(*weights, self.n_values, self.bound, *inputs, *out)
        return out

    def terms(self, steps: StepRows, kept: Activations) -> np.ndarray:
        """Return each row's gated features times their gates. A walk's result is their sum."""
        n_rows = steps.offsets[-1]
        gates = kept.outputs[-1, : n_rows * self.gates.shape[1]].reshape(n_rows, -1)
        return gates[:, : self.n_values] * steps.features[:n_rows, : self.n_values]

    def backward(
        self, steps: StepRows, kept: Activations, d_results: np.ndarray, n_walks: int, out: "Layers"
    ) -> None:
        """Add to ``out`` the gradient that comes through the walks' results.

        ``d_x`` is the gradient of ``x``, and stays zero on blank rows. Each text has ``n_walks``.
        """
        n_rows = steps.offsets[-1]
        n_values = self.n_values
        width = self.width
        features = steps.features[:n_rows]
        states = kept.states[:, GAP * width : (GAP + n_rows) * width].reshape(-1, n_rows, width)
        ones = np.ones(n_rows, np.float32)  # a product with it is the quickest sum over rows

        d_gates = (d_results / steps.roots).repeat(steps.sizes * n_values).reshape(n_rows, n_values)
        d_gates *= features[:, :n_values]
        out.gates[:, :n_values] += states[-1].T @ d_gates
        out.gate_bias[:, :n_values] += ones @ d_gates
        d_x = d_gates @ self.gates[:, :n_values].T

        for depth in reversed(range(len(self.taps))):
            context = kept.outputs[depth, : n_rows * width].reshape(n_rows, width)
            d_context = d_x * (context > 0)
            out.tap_bias[depth] += ones @ d_context
            # A row is read by the rows around it, through the taps in reverse order.
            around = _im2col(d_context)
            d_taps = np.add.reduce(around.transpose(0, 2, 1) @ _interleave(states[depth]))
            out.taps[depth] += _reverse_taps(d_taps)
            d_inputs = np.empty((N_TAPS * around.shape[1], width), np.float32)
            np.matmul(around, _reverse_taps(self.taps[depth]), out=_interleave(d_inputs))
            d_x += d_inputs[:n_rows]
            d_x[steps.blanks] = 0

        d_x *= states[0] > 0
        out.projection[:] += features.T @ d_x
        # A text's words are the same in all its walks, so those are added up first.
        by_token = np.add.reduce(d_x.reshape(n_walks, -1))
        vectors = kept.vectors[: len(by_token) // width]
        cells = np.arange(out.words.size).reshape(-1, width).take(vectors, axis=0)
        out.words[:] += np.bincount(cells.ravel(), by_token, out.words.size).reshape(-1, width)


@compiled_when_busy
def forward_kernel(
    projection: np.ndarray,
    words: np.ndarray,
    taps: np.ndarray,
    tap_bias: np.ndarray,
    gates: np.ndarray,
    gate_bias: np.ndarray,
    n_values: int,
    bound: float,
    features: np.ndarray,
    ranks: np.ndarray,
    offsets: np.ndarray,
    zeros: np.ndarray,
    results: np.ndarray,
    corrections: np.ndarray,
    vectors: np.ndarray,
    states: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Fill the last five arrays. ``zeros`` picks a bias's one row for every step."""
    n_features, width = projection.shape
    margin = GAP * width
    # Rare words and unknown ones share the last vector.
    last = len(words) - 1
    for row in range(len(ranks)):
        vectors[row] = ranks[row] if 0 <= ranks[row] < last else last
    state = states[0]
    output = outputs[0]
    for i in range(margin):
        state[i] = state[-1 - i] = 0
    dense_layer(state[margin:], features, n_features, projection, words, vectors, np.float32(0))

    for depth in range(len(taps)):
        for walk in range(len(results)):  # so that no walk reads another
            for i in range(offsets[walk + 1] * width, offsets[walk + 1] * width + margin):
                state[i] = 0
        dense_layer(output, state, width, taps[depth], tap_bias[depth], zeros, np.float32(0))
        context = output
        if len(states) > 1:
            earlier = state
            state = states[depth + 1]
            output = outputs[depth + 1]
            for i in range(len(state)):
                state[i] = earlier[i]
        x = state[margin:-margin]
        for i in range(len(x)):
            x[i] += context[i]

    dense_layer(output, state[margin:], width, gates, gate_bias, zeros, np.float32(-np.inf))
    for walk in range(len(results)):
        length = offsets[walk + 1] - offsets[walk] - GAP
        total = 0.0
        for row in range(offsets[walk], offsets[walk] + length):
            term = np.float32(0)
            for i in range(n_values):
                gate = output[np.uint64(row * gates.shape[1] + i)]
                term += gate * features[np.uint64(row * n_features + i)]
            total += np.float64(term)
        results[walk] = total / math.sqrt(np.float64(length)) if length else 0.0
        corrections[walk] = bound * math.tanh(results[walk] / bound)


def _whole_tiles(size: int) -> int:
    return size + -size % TILE


def _im2col(x: np.ndarray) -> np.ndarray:
    """Return a strided view of each row with its ``GAP`` neighbours on each side.

    The rows are in the order of ``_interleave``. The windows of one of its groups do not overlap,
    so BLAS can multiply them without a copy.
    """
    n_rows, width = x.shape
    n_in_group = -(-n_rows // N_TAPS)
    padded = np.zeros(((n_in_group + 1) * N_TAPS, width), x.dtype)
    padded[GAP : GAP + n_rows] = x
    row, number = padded.strides
    shape = (N_TAPS, n_in_group, N_TAPS * width)
    return np.ndarray(shape, x.dtype, padded, strides=(row, N_TAPS * row, number))


def _interleave(x: np.ndarray) -> np.ndarray:
    """Return ``N_TAPS`` groups of rows, padded with zeros. Group ``k`` is ``x[k::N_TAPS]``."""
    if len(x) % N_TAPS:
        x = np.concatenate([x, np.zeros((-len(x) % N_TAPS, x.shape[1]), x.dtype)])
    return x.reshape(-1, N_TAPS, x.shape[1]).transpose(1, 0, 2)


def _reverse_taps(taps: np.ndarray) -> np.ndarray:
    """Return a convolution's transpose: its taps in reverse order, and each one transposed."""
    width = taps.shape[1]
    return taps.reshape(N_TAPS, width, width)[::-1].transpose(0, 2, 1).reshape(-1, width)
