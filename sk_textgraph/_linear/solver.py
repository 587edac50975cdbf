"""One-against-rest linear SVMs that share each pass over the texts."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.prior import PLENTIFUL, Prior
from sk_textgraph._linear.simd import LANES, add_product
from sk_textgraph._utils.compiled import compiled
from sk_textgraph._utils.sparse import squared

_TOLERANCE = 0.01  # of a margin

Csr = tuple[np.ndarray, np.ndarray, np.ndarray]  # indptr, indices and data


class Design(NamedTuple):
    """The texts' features are ``direct + words @ spelling``. The product is never stored."""

    direct: sp.csr_array
    words: sp.csr_array
    spelling: sp.csr_array

    def mean_squares(self) -> np.ndarray:
        """Each feature's mean square, as if no two words of a text shared a subword."""
        of_subwords = squared(self.words).sum(axis=0) @ squared(self.spelling)
        return (squared(self.direct).sum(axis=0) + of_subwords) / self.direct.shape[0]


def solve(
    design: Design,
    positive: np.ndarray,
    costs: np.ndarray,
    variances: np.ndarray,
    seed: int,
    prior: Prior = PLENTIFUL,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit squared-hinge SVMs by dual coordinate descent (Hsieh et al., 2008).

    SVM ``c`` tells the texts with ``positive[:, c]`` from the rest. Its weight for feature ``f``
    is penalised by ``1 / variances[f, c]``, which is the same as scaling that feature by the root.
    Returns the weights, of the shape of ``variances``, and the intercepts.
    """
    n_features, n_classes = variances.shape
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(costs)) for _ in range(prior.n_passes)])
    # The intercept is one more feature, and the classes are padded to whole vectors.
    padded = np.zeros((n_features + 1, n_classes + -n_classes % LANES), np.float32)
    padded[:-1, :n_classes] = variances
    padded[-1] = prior.intercept_variance
    weights = np.zeros_like(padded)
    matrices = [
        (m.indptr.astype(np.int64), m.indices.astype(np.uint32), m.data.astype(np.float32))
        for m in design
    ]
    # In the dual, the squared hinge adds this to the diagonal in place of an upper bound.
    diagonal = 0.5 / costs
    _descend(*matrices, np.ascontiguousarray(positive, bool), diagonal, order, padded, weights)
    return weights[:-1, :n_classes], weights[-1, :n_classes].copy()


@compiled
def _descend(
    direct: Csr,
    words: Csr,
    spelling: Csr,
    positive: np.ndarray,
    diagonal: np.ndarray,
    order: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
) -> None:
    n_texts, n_classes = positive.shape
    n_features, width = weights.shape
    duals = np.zeros((n_texts, width), np.float32)
    curvatures = np.zeros((n_texts, width), np.float32)
    scores = np.zeros(width, np.float32)
    changes = np.zeros(width, np.float32)
    ones = np.ones(width, np.float32)
    sums = np.zeros(n_features, np.float32)
    features = np.zeros(n_features, np.uint32)
    values = np.zeros(n_features, np.float32)
    for visit, text in enumerate(order):
        size = _gather(direct, words, spelling, text, sums, features, values) + 1
        features[size - 1] = n_features - 1  # the intercept
        values[size - 1] = 1

        # A text's curvature is its squared length, which the first pass adds up on its way.
        scores[:] = 0
        for i in range(size):
            row = features[i] * width
            value = values[i]
            for c in range(0, width, LANES):
                add_product(scores, c, value, weights, row + c, ones, c)
                if visit < n_texts:
                    at = text * width + c
                    add_product(curvatures, at, value * value, variances, row + c, ones, c)

        # A Newton step on each of the text's dual variables, none of which may fall below zero.
        for c in range(n_classes):
            sign = 1.0 if positive[text, c] else -1.0
            gradient = sign * scores[c] - 1 + diagonal[text] * duals[text, c]
            step = max(-gradient / (curvatures[text, c] + diagonal[text]), -duals[text, c])
            step *= abs(gradient) > _TOLERANCE
            duals[text, c] += step
            changes[c] = sign * step

        # The weights are the sum of the texts' features, each times its signed dual variable.
        if changes.any():
            for i in range(size):
                row = features[i] * width
                value = values[i]
                for c in range(0, width, LANES):
                    add_product(weights, row + c, value, variances, row + c, changes, c)


@compiled
def _gather(
    direct: Csr,
    words: Csr,
    spelling: Csr,
    text: int,
    sums: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
) -> int:
    """Write a text's distinct features and their values, and return how many there are."""
    direct_indptr, direct_indices, direct_data = direct
    word_indptr, word_indices, word_data = words
    subword_indptr, subword_indices, subword_data = spelling
    size = 0
    for at in range(word_indptr[text], word_indptr[text + 1]):
        word = word_indices[at]
        for subword in range(subword_indptr[word], subword_indptr[word + 1]):
            feature = subword_indices[subword]
            # Always written, and kept only if it is new: a branch here would be mispredicted.
            features[size] = feature
            size += int(sums[feature] == 0)
            sums[feature] += word_data[at] * subword_data[subword]
    for i in range(size):
        values[i] = sums[features[i]]
        sums[features[i]] = 0
    for at in range(direct_indptr[text], direct_indptr[text + 1]):
        features[size] = direct_indices[at]
        values[size] = direct_data[at]
        size += 1
    return size
