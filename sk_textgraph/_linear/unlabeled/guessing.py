"""Guessing the unlabelled texts' classes, from the SVM's scores and the graph of texts."""

import numpy as np
from scipy.special import softmax

from sk_textgraph._graph.nearest import propagate
from sk_textgraph._linear.unlabeled.text_graph import TextGraph

_NEIGHBORS_SHARE = 0.6
_N_STEPS = 3
_SHRINKAGE = 1.5  # of the covariance, in mean variances
_PRIOR_POWER = 0.6  # below one, so that a class that is guessed often does not swallow the others


def guess(
    graph: TextGraph, scores: np.ndarray, rows: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return every text's probabilities. Only the texts in ``rows`` have labels, which are ``y``.

    ``scores`` are every text's margins, from an SVM of those rows. Every class must be in ``y``.
    """
    known = np.eye(scores.shape[1], dtype=np.float32)[y]
    n_a_class = len(y) / scores.shape[1]

    def spread(by_vectors: np.ndarray, svm_share: float, sharpness: float) -> np.ndarray:
        seeds = softmax(sharpness * (svm_share * scores + (1 - svm_share) * by_vectors), axis=1)
        seeds[rows] = known
        totals = propagate(graph.links, seeds, _NEIGHBORS_SHARE, _N_STEPS)
        return totals / totals.sum(axis=1, keepdims=True)

    # The fewer the labels, the more the vectors count beside the SVM.
    members = known * weights[:, None].astype(np.float32)
    by_labels = discriminant(graph.vectors[rows], members, graph.vectors)
    first = spread(by_labels, n_a_class / (n_a_class + 20), sharpness=6)

    # Then all the texts place the classes, and the guesses together count as much as the labels.
    sharper = (
        first**2 / (first**2).sum(axis=1, keepdims=True) * np.float32(members.sum() / len(first))
    )
    sharper[rows] = members
    by_guesses = discriminant(graph.vectors, sharper, graph.vectors)
    return spread(by_guesses, n_a_class / (n_a_class + 10), sharpness=10)


def discriminant(vectors: np.ndarray, members: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Score ``queries`` by linear discriminant analysis, on about the scale of SVM margins.

    ``members`` is the weight of each of ``vectors`` in each class.
    """
    sizes = members.sum(axis=0)
    weights = members.sum(axis=1, keepdims=True)
    means = members.T @ vectors / sizes[:, None]
    residuals = vectors - members @ means / weights
    covariance = residuals.T @ (residuals * weights) / sizes.sum()
    covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-6) * np.eye(
        len(covariance), dtype="f4"
    )

    centre = means.mean(axis=0)
    directions = np.linalg.solve(covariance, (means - centre).T)
    distances = ((means - centre).T * directions).sum(axis=0)  # squared, from the centre
    scores = queries @ directions - centre @ directions - distances / 2
    return 2 * scores / max(distances.mean(), 1e-6) + _PRIOR_POWER * np.log(sizes)
