"""A logistic regression on an encoder's vectors, and its mix with the graphs' logits."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from sk_textgraph._data.target import Target, fit_mix
from sk_textgraph._linear.encoder import Encoder
from sk_textgraph._text.texts import TokenizedTexts

_VARIANCE = 15.0  # of a weight's prior, for vectors that are centred and of length one on average
_BIAS_FEATURE = 0.3
# The shares of the graphs' logits and of the regression's, until held-out texts say otherwise.
_USUAL_MIX = np.array([0.15, 1.0])
_MIX_SPREAD = np.array([0.2, 0.3])
_LEAST_COSINE = 0.999  # between a text's vectors from one model on two devices


class Blend(NamedTuple):
    """How an encoder changes some texts' logits."""

    gains: np.ndarray  # (n_texts, 1) multiplies the graphs' logits
    logits: np.ndarray  # (n_texts, n_classes) the encoder's own

    def apply(self, logits: np.ndarray) -> np.ndarray:
        return self.gains * logits + self.logits


@dataclass(frozen=True, eq=False)
class EncoderHead:
    gain: float  # multiplies the graphs' logits
    weights: np.ndarray  # (width, n_classes)
    bias: np.ndarray
    probe: np.ndarray | None  # the encoder's, as it was in the fit
    encoder: Encoder | None = None  # which is made from the parameters, and is not saved

    def blend(self, texts: TokenizedTexts) -> Blend:
        vectors = np.empty((0, len(self.weights)))
        if len(texts):
            vectors = self._checked_encoder(texts.texts.tolist())
        if vectors.shape[1] != len(self.weights):
            raise self._wrong_encoder()
        return self.blend_vectors(vectors, texts.tokens.lengths == 0)

    def blend_vectors(self, vectors: np.ndarray, is_empty: np.ndarray) -> Blend:
        """An empty text keeps the priors that the graphs give it."""
        logits = (vectors @ self.weights + self.bias) * ~is_empty[:, None]
        return Blend(np.where(is_empty, 1, self.gain).astype(np.float32)[:, None], logits)

    @cached_property
    def _checked_encoder(self) -> Encoder:
        if self.encoder is None:
            raise self._wrong_encoder()
        then, now = self.probe, self.encoder.probe
        if then is None or now is None or (then.shape == now.shape and then @ now >= _LEAST_COSINE):
            return self.encoder
        raise self._wrong_encoder()

    def _wrong_encoder(self) -> ValueError:
        source = None if self.encoder is None else self.encoder.source
        return ValueError(
            f"encoder={source!r:.80} is not the encoder that this model was fitted with. "
            "Point it at that one with set_params(encoder=...), or fit again."
        )


class WeightedRows(NamedTuple):
    """Some of the texts, labelled or guessed, with their labels and their weights in the loss."""

    rows: np.ndarray
    target: Target
    weights: np.ndarray


def fit_head(
    encoder: Encoder,
    vectors: np.ndarray,
    training_sets: list[WeightedRows],
    folds: list[np.ndarray],
    graph_logits: np.ndarray,
    held_out: WeightedRows,
) -> tuple[EncoderHead, Blend]:
    """Return the head, and its blend for the labelled texts from fits without their folds.

    ``training_sets`` are the whole fit's and then each fold's. ``graph_logits`` are the graphs'
    cross-fitted logits for the texts in ``held_out``, which decide the mix.
    """
    centre = vectors.mean(axis=0)
    spread = max(np.sqrt(vectors.var(axis=0).sum()), 1e-6)
    inputs = np.pad((vectors - centre) / spread, [(0, 0), (0, 1)], constant_values=_BIAS_FEATURE)
    whole, *of_folds = (
        regress(inputs[each.rows], each.target, each.weights) for each in training_sets
    )
    logits = np.zeros(graph_logits.shape, np.float32)
    for rows, table in zip(folds, of_folds, strict=True):
        logits[rows] = inputs[rows] @ table
    mix = fit_mix(
        (graph_logits, logits), held_out.target, held_out.weights, _USUAL_MIX, _MIX_SPREAD
    )
    gain, share = mix.tolist()
    weights = share * whole[:-1] / spread
    bias = share * _BIAS_FEATURE * whole[-1] - centre @ weights
    head = EncoderHead(gain, weights, bias, encoder.probe, encoder)
    return head, Blend(np.full((len(logits), 1), gain), share * logits)


def regress(inputs: np.ndarray, target: Target, weights: np.ndarray) -> np.ndarray:
    """Return the weights of a logistic regression. A class may have no text."""
    members = target.members.toarray()
    row_weights = weights.astype(np.float32)[:, None]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ flat.reshape(-1, target.n_classes).astype(np.float32)
        errors = (target.probabilities(logits) - members) * row_weights
        loss = (flat**2).sum() / 2 / _VARIANCE - (weights * target.log_likelihoods(logits)).sum()
        return loss, flat / _VARIANCE + (inputs.T @ errors).ravel()

    start = np.zeros(inputs.shape[1] * target.n_classes)
    options = {"maxiter": 60, "ftol": 1e-4}
    found = minimize(cost, start, jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(-1, target.n_classes).astype(np.float32)
