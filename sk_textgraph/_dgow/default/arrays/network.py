"""The default network as NumPy arrays. It gives what the torch module gives, without torch."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sk_textgraph._base.batches import GAP
from sk_textgraph._base.networks import Shares
from sk_textgraph._dgow.default.features import OF_EDGES
from sk_textgraph._dgow.default.inputs import DefaultArchitecture, EvidenceInput
from sk_textgraph._utils.ragged import offsets_of, ranges

N_TAPS = 2 * GAP + 1
_LARGEST_EXPONENT = 700  # past which math.exp raises; only a diverging fit gets there
_GAP_ROWS = np.arange(1, GAP + 1)


class StepRows(NamedTuple):
    """Walks laid end to end, a row a step, with ``GAP`` rows of zeros after each."""

    features: np.ndarray  # the gated ones, a column of ones, and then the context
    words: np.ndarray  # (n_rows,) each step's row among the learned vectors
    offsets: np.ndarray  # (n_walks + 1,) where each walk's rows start

    @classmethod
    def of(cls, inputs: EvidenceInput, architecture: DefaultArchitecture) -> Self:
        lengths = np.tile(inputs.lengths, inputs.n_walks)
        offsets = offsets_of(lengths + GAP)
        real = ranges(offsets[:-1], lengths)
        columns = inputs.steps.reshape(len(inputs.steps), -1)
        features = np.zeros((offsets[-1], len(columns) + 1), np.float32)
        features[real] = np.insert(columns, len(architecture.gated_features), 1, axis=0).T
        # Rare words and unknown ones share the last vector.
        last = architecture.n_embedded
        ranks = np.where(inputs.ranks < 0, last, np.minimum(inputs.ranks, last))
        words = np.zeros(offsets[-1], np.int32)
        words[real] = np.tile(ranks, inputs.n_walks)
        return cls(features, words, offsets)

    @property
    def sizes(self) -> np.ndarray:
        """Each walk's rows, with the blank ones."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def blanks(self) -> np.ndarray:
        return self.offsets[1:, None] - _GAP_ROWS

    @property
    def roots(self) -> np.ndarray:
        """The root of each walk's length, about which terms of either sign add up to."""
        return np.sqrt(np.maximum(self.sizes - GAP, 1), dtype=np.float32)

    def take(self, walks: np.ndarray) -> "StepRows":
        starts = self.offsets[walks]
        sizes = self.offsets[walks + 1] - starts
        rows = ranges(starts, sizes)
        return StepRows(self.features.take(rows, axis=0), self.words.take(rows), offsets_of(sizes))


@dataclass(frozen=True, eq=False)
class ArrayNetwork:
    """The weights, laid out so that each layer is one product on the right of the steps."""

    architecture: DefaultArchitecture
    projection: np.ndarray  # (n_features + 1, width); the column of ones meets the bias
    words: np.ndarray  # (n_embedded + 1, width)
    taps: np.ndarray  # (n_layers, N_TAPS * width, width)
    tap_bias: np.ndarray  # (n_layers, width)
    gates: np.ndarray  # (width, n_gated + 1)
    gate_bias: np.ndarray
    log_gain: np.ndarray  # ()
    class_bias: np.ndarray

    @staticmethod
    def shapes(architecture: DefaultArchitecture) -> dict[str, tuple[int, ...]]:
        width = architecture.hidden_size
        n_layers = architecture.n_sequence_layers if architecture.sequence_model else 0
        n_values = len(architecture.gated_features) + 1
        return {
            "projection": (len(architecture.step_features) + 1, width),
            "words": (architecture.n_embedded + 1, width),
            "taps": (n_layers, N_TAPS * width, width),
            "tap_bias": (n_layers, width),
            "gates": (width, n_values),
            "gate_bias": (n_values,),
            "log_gain": (),
            "class_bias": (architecture.n_classes,),
        }

    @classmethod
    def from_weights(
        cls, architecture: DefaultArchitecture, weights: dict[str, np.ndarray]
    ) -> Self:
        """Read the weights by the names, and in the shapes, that the torch module has."""
        shapes = cls.shapes(architecture)
        layers = [f"sequence.layers.{depth}" for depth in range(shapes["taps"][0])]
        projection = weights["nodes.project.weight"].T
        n_gated = len(architecture.gated_features)
        arrays = {
            "projection": np.insert(projection, n_gated, weights["nodes.project.bias"], axis=0),
            "words": weights["nodes.words"],
            "taps": [weights[f"{layer}.weight"].T for layer in layers],
            "tap_bias": [weights[f"{layer}.bias"] for layer in layers],
            "gates": weights["aggregator.gates.weight"].T,
            "gate_bias": weights["aggregator.gates.bias"],
            "log_gain": weights["nodes.log_gain"],
            "class_bias": weights["nodes.bias"],
        }
        return cls(
            architecture,
            **{
                name: np.ascontiguousarray(array, np.float32).reshape(shapes[name])
                for name, array in arrays.items()
            },
        )

    def as_weights(self) -> dict[str, np.ndarray]:
        """Undo ``from_weights``."""
        n_gated = len(self.architecture.gated_features)
        width = self.architecture.hidden_size
        weights = {
            "nodes.project.weight": np.delete(self.projection, n_gated, axis=0).T,
            "nodes.project.bias": self.projection[n_gated],
            "nodes.words": self.words,
            "nodes.log_gain": self.log_gain,
            "nodes.bias": self.class_bias,
            "aggregator.gates.weight": self.gates.T,
            "aggregator.gates.bias": self.gate_bias,
        }
        for depth, taps in enumerate(self.taps):
            weights[f"sequence.layers.{depth}.weight"] = taps.reshape(N_TAPS, width, width).T
            weights[f"sequence.layers.{depth}.bias"] = self.tap_bias[depth]
        return {name: array.copy() for name, array in weights.items()}

    @property
    def gain(self) -> float:
        return math.exp(min(float(self.log_gain), _LARGEST_EXPONENT))

    @property
    def bound(self) -> float:
        """The most that a walk can add to a logit, or take from it."""
        return self.architecture.largest_correction * self.gain

    def logits(self, inputs: EvidenceInput) -> np.ndarray:
        """Correct the candidates' linear logits. The other classes keep theirs."""
        steps = StepRows.of(inputs, self.architecture)
        corrections = self.corrections(steps).reshape(inputs.n_walks, -1)
        logits = self.rescale(inputs.logits.copy())
        logits[np.arange(len(inputs)), inputs.classes.T] += corrections
        return logits

    def rescale(self, logits: np.ndarray) -> np.ndarray:
        """Give linear logits the network's gain and bias, in place."""
        logits *= self.gain
        logits += self.class_bias
        return logits

    def corrections(self, steps: StepRows) -> np.ndarray:
        """Return what each walk adds to its class's logit."""
        return self.bounded(summed(self.terms(steps), steps))

    def bounded(self, results: np.ndarray) -> np.ndarray:
        bound = self.bound
        return bound * np.tanh(results / bound)

    def terms(self, steps: StepRows, trace: list[np.ndarray] | None = None) -> np.ndarray:
        """Return each step's values times their gates. ``trace`` gets what gradients need."""
        x = steps.features @ self.projection
        x += self.words.take(steps.words, axis=0)
        x = _rectified(x)
        blanks = steps.blanks
        for taps, bias in zip(self.taps, self.tap_bias, strict=True):
            x[blanks] = 0  # so that no walk reads another
            context = _rectified(_plus(convolved(windows(x), taps)[: len(x)], bias))
            if trace is not None:
                trace += x, context
            x = x + context
        if trace is not None:
            trace.append(x)
        terms = _plus(x @ self.gates, self.gate_bias)
        terms *= steps.features[:, : len(self.gate_bias)]
        return terms

    def split(self, inputs: EvidenceInput) -> Shares:
        """Share each walk's correction among its steps."""
        steps = StepRows.of(inputs, self.architecture)
        terms = self.terms(steps)
        results = summed(terms, steps)
        # A bound is not linear, so every share of a walk shrinks as their sum does.
        factors = np.ones_like(results)
        np.divide(self.bounded(results), results, out=factors, where=results != 0)
        terms *= np.repeat(factors / steps.roots, steps.sizes)[:, None]
        terms = np.delete(terms, steps.blanks.ravel(), axis=0)
        edges = terms[:, self._edge_values].sum(axis=1)
        words = terms.sum(axis=1) - edges
        shape = (inputs.n_walks, len(terms) // inputs.n_walks)
        return Shares(words.reshape(shape), edges.reshape(shape), np.zeros(inputs.classes.T.shape))

    @cached_property
    def _edge_values(self) -> list[int]:
        return [i for i, name in enumerate(self.architecture.gated_features) if name in OF_EDGES]


def summed(terms: np.ndarray, steps: StepRows) -> np.ndarray:
    """Return each walk's result, before it is bounded."""
    return np.add.reduceat(terms.ravel(), steps.offsets[:-1] * terms.shape[1]) / steps.roots


def windows(x: np.ndarray) -> np.ndarray:
    """View each row beside the ``GAP`` rows on either side, dealt as ``dealt`` deals rows.

    The windows of one hand do not overlap, so BLAS can multiply them without a copy.
    """
    n_rows, width = x.shape
    n_rounds = -(-n_rows // N_TAPS)
    padded = np.zeros(((n_rounds + 1) * N_TAPS, width), x.dtype)
    padded[GAP : GAP + n_rows] = x
    row, number = padded.strides
    shape = (N_TAPS, n_rounds, N_TAPS * width)
    return np.ndarray(shape, x.dtype, padded, strides=(row, N_TAPS * row, number))


def dealt(x: np.ndarray) -> np.ndarray:
    """Deal the rows in turn into ``N_TAPS`` hands, with rows of zeros to end the last round."""
    if len(x) % N_TAPS:
        x = np.concatenate([x, np.zeros((-len(x) % N_TAPS, x.shape[1]), x.dtype)])
    return x.reshape(-1, N_TAPS, x.shape[1]).transpose(1, 0, 2)


def convolved(windows: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Return a row for each window, in the order in which they were dealt."""
    rows = np.empty((N_TAPS * windows.shape[1], taps.shape[1]), taps.dtype)
    np.matmul(windows, taps, out=dealt(rows))
    return rows


# NumPy is several times quicker between arrays of one shape than when it broadcasts a short row.
def _plus(x: np.ndarray, row: np.ndarray) -> np.ndarray:
    x += row[None].repeat(len(x), axis=0)
    return x


def _rectified(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, np.zeros(x.shape, x.dtype), out=x)
