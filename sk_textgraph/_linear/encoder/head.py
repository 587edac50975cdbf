"""A logistic regression on an encoder's vectors, and its mix with the graphs' logits."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sk_textgraph._base.links import indicator, log_likelihoods, probabilities
from sk_textgraph._base.task import Task
from sk_textgraph._explanation.contributions import Blend
from sk_textgraph._linear.calibration import fit_mix
from sk_textgraph._linear.training import LinearFit

_VARIANCE = 15.0  # of a weight's prior, for vectors that are centred and of length one on average
_MOST_GUESSED = 0.3  # the guessed labels' weight together, beside that of the given ones
_BIAS_FEATURE = 0.3
# The shares of the graphs' logits and of the regression's, until held-out texts say otherwise.
_USUAL_MIX = np.array([0.15, 1.0])
_MIX_SPREAD = np.array([0.2, 0.3])


@dataclass(frozen=True, eq=False)
class Head:
    gain: float  # multiplies the graphs' logits
    weights: np.ndarray  # (width, n_classes)
    bias: np.ndarray
    probe: np.ndarray | None = None  # the encoder's, as it was in the fit

    def blend(self, vectors: np.ndarray, is_empty: np.ndarray) -> Blend:
        """An empty text keeps the priors that the graphs give it."""
        logits = (vectors @ self.weights + self.bias) * ~is_empty[:, None]
        return Blend(np.where(is_empty, 1, self.gain).astype(np.float32)[:, None], logits)


def fit_head(task: Task, fit: LinearFit, held_out: np.ndarray) -> tuple[Head, Blend]:
    """Return the head, and its blend for the training texts from fits without their folds.

    ``held_out`` are those texts' cross-fitted logits from the graphs.
    """
    assert task.vectors is not None
    centre = task.vectors.mean(axis=0)
    spread = max(np.sqrt(task.vectors.var(axis=0).sum()), 1e-6)
    inputs = np.pad(
        (task.vectors - centre) / spread, [(0, 0), (0, 1)], constant_values=_BIAS_FEATURE
    )

    whole, *of_folds = (
        regress(inputs[rows], y[rows], weights[rows], task.n_classes)
        for rows, y, weights in _training_sets(task, fit)
    )
    scores = np.zeros(held_out.shape, np.float32)
    for fold, table in zip(fit.folds, of_folds, strict=True):
        scores[fold.rows] = inputs[fold.rows] @ table
    mix = fit_mix((held_out, scores), task.train.y, fit.weights, _USUAL_MIX, _MIX_SPREAD)
    gain, share = mix.tolist()

    weights = share * whole[:-1] / spread
    head = Head(gain, weights, share * _BIAS_FEATURE * whole[-1] - centre @ weights)
    return head, Blend(np.full((len(scores), 1), gain), share * scores)


def regress(inputs: np.ndarray, y: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """Fit a logistic regression, for classes or for tags. A class may have no text."""
    targets = indicator(y, n_classes).toarray()
    row_weights = weights.astype(np.float32)[:, None]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ flat.reshape(-1, n_classes).astype(np.float32)
        errors = (probabilities(logits, are_tags=y.ndim == 2) - targets) * row_weights
        loss = (flat**2).sum() / 2 / _VARIANCE - (weights * log_likelihoods(logits, y)).sum()
        return loss, flat / _VARIANCE + (inputs.T @ errors).ravel()

    start = np.zeros(inputs.shape[1] * n_classes)
    found = minimize(
        cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 60, "ftol": 1e-4}
    )
    return found.x.reshape(-1, n_classes).astype(np.float32)


def _training_sets(task: Task, fit: LinearFit) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The rows, labels and weights of the whole fit and then of each fold's."""
    train = task.train
    everything = np.arange(len(train.y))
    guessed = fit.self_training
    if guessed is None or not guessed.weight:
        others = [np.setdiff1d(everything, fold.rows) for fold in fit.folds]
        return [(rows, train.y, train.weights) for rows in [everything, *others]]
    sets = []
    for rows, y, weights in [guessed.guesses, *guessed.fold_guesses]:
        n_labelled = len(train.y)
        # A regression has few weights, and many guesses would drown the labels.
        share = min(guessed.weight, _MOST_GUESSED * n_labelled / weights[n_labelled:].sum())
        sets.append((rows, y, np.append(weights[:n_labelled], share * weights[n_labelled:])))
    return sets
