"""One-against-rest linear SVMs that share each pass over the texts."""

from typing import Any

import numba
import numpy as np
import scipy.sparse as sp
from llvmlite import ir
from numba.extending import intrinsic

from sk_textgraph._utils.compiled import compiled

_N_PASSES = 5
_TOLERANCE = 0.01  # of a margin
_LANES = 8  # classes in one vector instruction
_INTERCEPT_VARIANCE = 0.1  # any larger, and the intercept's jitter slows convergence

Csr = tuple[np.ndarray, np.ndarray, np.ndarray]


def solve(
    direct: sp.csr_array,
    words: sp.csr_array,
    spelling: sp.csr_array,
    y: np.ndarray,
    costs: np.ndarray,
    variances: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit squared-hinge SVMs by dual coordinate descent (Hsieh et al., 2008).

    A text's features are ``direct + words @ spelling``; the product is never stored. Column
    ``c`` of the result tells texts with ``y == c`` from the rest. Its weight for feature ``f`` is
    penalised by ``1 / variances[f, c]``, which is the same as scaling that feature by the root.
    Returns the weights, of the shape of ``variances``, and the intercepts.
    """
    rng, (n_features, n_classes) = np.random.default_rng(seed), variances.shape
    order = np.concatenate([rng.permutation(len(y)) for _ in range(_N_PASSES)])
    # The intercept is one more feature, and the classes are padded to whole vectors.
    padded = np.zeros((n_features + 1, n_classes + -n_classes % _LANES), np.float32)
    padded[:-1, :n_classes], padded[-1] = variances, _INTERCEPT_VARIANCE
    weights = np.zeros_like(padded)
    matrices = [
        (m.indptr.astype(np.int64), m.indices.astype(np.uint32), m.data.astype(np.float32))
        for m in (direct, words, spelling)
    ]
    _descend(*matrices, y.astype(np.int64), 0.5 / costs, n_classes, order, padded, weights)
    return weights[:-1, :n_classes], weights[-1, :n_classes].copy()


@compiled
def _descend(
    direct: Csr,
    words: Csr,
    spelling: Csr,
    y: np.ndarray,
    slack: np.ndarray,
    n_classes: int,
    order: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
) -> None:
    n_features, width = weights.shape
    duals, curvatures = np.zeros((len(y), width), np.float32), np.zeros((len(y), width), np.float32)
    scores, changes = np.zeros(width, np.float32), np.zeros(width, np.float32)
    ones, dense = np.ones(width, np.float32), np.zeros(n_features, np.float32)
    features, values = np.zeros(n_features, np.uint32), np.zeros(n_features, np.float32)
    for visit, text in enumerate(order):
        size = _gather(direct, words, spelling, text, dense, features, values) + 1
        features[size - 1], values[size - 1] = n_features - 1, 1
        scores[:] = 0
        for i in range(size):
            row, value = features[i] * width, values[i]
            for c in range(0, width, _LANES):
                _add_product(scores, c, value, weights, row + c, ones, c)
                if visit < len(y):
                    _add_product(
                        curvatures, text * width + c, value * value, variances, row + c, ones, c
                    )
        for c in range(n_classes):
            sign = 1.0 if y[text] == c else -1.0
            gradient = sign * scores[c] - 1 + slack[text] * duals[text, c]
            step = max(-gradient / (curvatures[text, c] + slack[text]), -duals[text, c])
            step *= abs(gradient) > _TOLERANCE
            duals[text, c] += step
            changes[c] = sign * step
        if changes.any():
            for i in range(size):
                row, value = features[i] * width, values[i]
                for c in range(0, width, _LANES):
                    _add_product(weights, row + c, value, variances, row + c, changes, c)


@compiled
def _gather(
    direct: Csr,
    words: Csr,
    spelling: Csr,
    text: int,
    dense: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
) -> int:
    """Write a text's distinct features and their values, and return how many there are."""
    size = 0
    for at in range(words[0][text], words[0][text + 1]):
        word = words[1][at]
        for piece in range(spelling[0][word], spelling[0][word + 1]):
            feature = spelling[1][piece]
            features[size] = feature
            size += dense[feature] == 0
            dense[feature] += words[2][at] * spelling[2][piece]
    for i in range(size):
        values[i] = dense[features[i]]
        dense[features[i]] = 0
    for at in range(direct[0][text], direct[0][text + 1]):
        features[size], values[size] = direct[1][at], direct[2][at]
        size += 1
    return size


@intrinsic
def _add_product(typer: Any, out: Any, i: Any, scale: Any, a: Any, j: Any, b: Any, k: Any) -> Any:
    """``out.flat[i:i + 8] += scale * a.flat[j:j + 8] * b.flat[k:k + 8]``, on float32 arrays.

    LLVM leaves a loop over a few dozen classes scalar, which is several times slower.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), _LANES)

        def address(n: int) -> Any:
            data = context.make_array(signature.args[n])(context, builder, args[n]).data
            return builder.bitcast(builder.gep(data, [args[n + 1]]), vector.as_pointer())

        total, left, right = (builder.load(address(n), align=4) for n in (0, 3, 5))
        factor = ir.Constant(vector, None)
        for lane in range(_LANES):
            factor = builder.insert_element(factor, args[2], ir.IntType(32)(lane))
        product = builder.fmul(factor, builder.fmul(left, right))
        builder.store(builder.fadd(total, product), address(0), align=4)

    return numba.void(out, numba.int64, numba.float32, a, numba.int64, b, numba.int64), generate
