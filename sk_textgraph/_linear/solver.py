"""One-against-rest linear SVMs that share each pass over the texts."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._utils.compiled import compiled, inlined
from sk_textgraph._utils.intrinsics import CACHE_LINE, LANES, add_product, prefetch
from sk_textgraph._utils.lookup import one_type
from sk_textgraph._utils.sparse import squared

_TOLERANCE = 0.01  # of a margin
_AHEAD = 24  # how many features early a row of weights is asked for
_FEW_VISITS = 1000  # so many more a pass are affordable however few the texts

Csr = tuple[np.ndarray, np.ndarray, np.ndarray]  # indptr, indices and data


class Design(NamedTuple):
    """Some texts' features, as the solver's columns. They are never stored in that form.

    A text's nodes are its ``words``, and its subwords are ``words @ spelling``.
    """

    words: sp.csr_array  # (n_texts, n_words)
    edges: sp.csr_array  # (n_texts, n_edges)
    spelling: sp.csr_array  # (n_words, n_columns)
    node_columns: np.ndarray  # (n_words,) or -1 for one that is not used
    edge_columns: np.ndarray  # (n_edges,) likewise
    scales: np.ndarray  # (n_texts, 3) what multiplies each kind of feature
    rows: np.ndarray  # the texts to fit to

    def squares(self) -> np.ndarray:
        """Each column's sum of squares, as if no two words of a text shared a subword."""
        factors = np.zeros_like(self.scales)
        factors[self.rows] = self.scales[self.rows] ** 2
        of_words = factors[:, [NODES, SUBWORDS]].T @ squared(self.words)
        of_edges = factors[:, EDGES] @ squared(self.edges)
        sums = of_words[1] @ squared(self.spelling)
        for columns, values in (self.node_columns, of_words[0]), (self.edge_columns, of_edges):
            sums[columns[columns >= 0]] = values[columns >= 0]
        return sums


def table(n_columns: int, n_classes: int) -> np.ndarray:
    """Return zeros, with a last row for the intercept and the classes padded to whole vectors."""
    shape = (n_columns + 1, n_classes + -n_classes % LANES)
    size = shape[0] * shape[1]
    # A vector that lies across two cache lines takes twice as long to fetch.
    spare = np.zeros(size + CACHE_LINE, np.float32)
    start = -spare.ctypes.data // spare.itemsize % CACHE_LINE
    return spare[start : start + size].reshape(shape)


def solve(
    design: Design,
    positive: np.ndarray,
    costs: np.ndarray,
    variances: np.ndarray,
    seed: int | list[int],
    n_passes: int,
    weights: np.ndarray | None = None,
    duals: np.ndarray | None = None,
    margins: np.ndarray | None = None,
    visits: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit squared-hinge SVMs by dual coordinate descent (Hsieh et al., 2008).

    SVM ``c`` tells the rows with ``positive[:, c]`` from the rest, by ``margins`` or else by one.
    Its weight for column ``f`` is penalised by ``1 / variances[f, c]``, which is the same as
    scaling that column by the root. Weights and variances are in the form of a ``table``.
    Returns the weights and the dual variables. Both start from a copy of those given, or from zero.
    ``visits`` are the first rows' sample weights, where a usual text has one.
    """
    rng = np.random.default_rng(seed)
    again = _further_visits(np.ones(0) if visits is None else visits)
    order = np.concatenate(
        [rng.permutation(rows) for _ in range(n_passes) for rows in (len(costs), again)]
    )
    fitted = table(len(variances) - 1, variances.shape[1])
    if weights is not None:
        fitted[:] = weights
    duals = np.zeros(positive.shape, np.float32) if duals is None else duals.copy()
    _descend(
        *(_parts(matrix) for matrix in (design.words, design.edges, design.spelling)),
        one_type(design.node_columns, np.int32),
        one_type(design.edge_columns, np.int32),
        one_type(design.scales, np.float32),
        one_type(design.rows, np.int64),
        one_type(positive, bool),
        one_type(np.empty((0, 0)) if margins is None else margins, np.float32),
        # In the dual, the squared hinge adds this to the diagonal in place of an upper bound.
        0.5 / costs,
        order,
        one_type(variances, np.float32),
        fitted,
        duals,
        _scratch(design, *fitted.shape),
    )
    return fitted, duals


def _further_visits(weights: np.ndarray) -> np.ndarray:
    """Return the heavy rows, each as often as its copies would come if it were repeated.

    Heavy rows that contradict each other converge slowly, and the last one visited would win.
    """
    further = np.maximum(weights - 1, 0)
    affordable = max(len(weights), _FEW_VISITS)
    further *= affordable / max(further.sum(), affordable)
    return np.repeat(np.arange(len(weights)), further.astype(np.int64))


def _scratch(design: Design, n_features: int, width: int) -> tuple[np.ndarray, ...]:
    """The kernel's working arrays. It compiles sooner for not making them itself."""
    curvatures = np.zeros((len(design.rows), width), np.float32)
    scores, changes, ones = np.ones((3, width), np.float32)
    sums = np.zeros(n_features, np.float32)
    n_words, n_edges, n_subwords = (np.diff(matrix.indptr).max(initial=0) for matrix in design[:3])
    room = int(n_words) * (1 + int(n_subwords)) + int(n_edges) + 1 + _AHEAD
    features = np.zeros(room, np.uint32)
    values = np.zeros(room, np.float32)
    return curvatures, scores, 0 * changes, ones, sums, features, values


def _parts(matrix: sp.csr_array) -> Csr:
    # An unsigned index spares numba its check for a negative one.
    indices = one_type(matrix.indices, np.int32).view(np.uint32)
    return one_type(matrix.indptr, np.int64), indices, one_type(matrix.data, np.float32)


@compiled
def _descend(
    words: Csr,
    edges: Csr,
    spelling: Csr,
    node_columns: np.ndarray,
    edge_columns: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray,
    positive: np.ndarray,
    margins: np.ndarray,
    diagonal: np.ndarray,
    order: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    duals: np.ndarray,
    scratch: tuple[np.ndarray, ...],
) -> None:
    n_texts, n_classes = positive.shape
    n_features, width = weights.shape
    curvatures, scores, changes, ones, sums, features, values = scratch
    for visit in range(len(order)):
        text = order[visit]
        row = rows[text]
        size = _spell(words, spelling, row, scales[row, SUBWORDS], features, values)
        if visit < n_texts:  # only the curvature minds a subword that comes twice
            size = _merge(size, sums, features, values)
        size = _add(words, node_columns, row, scales[row, NODES], size, features, values)
        size = _add(edges, edge_columns, row, scales[row, EDGES], size, features, values)
        features[size] = n_features - 1  # the intercept
        values[size] = 1
        size += 1

        # A text's curvature is its squared length, which the first pass adds up on its way.
        for c in range(width):
            scores[c] = 0
        for i in range(size):
            start = features[i] * width
            later = features[i + _AHEAD] * width
            value = values[i]
            for c in range(0, width, LANES):
                prefetch(weights, later + c)
                prefetch(variances, later + c)
                add_product(scores, c, value, weights, start + c, ones, c)
                if visit < n_texts:
                    at = text * width + c
                    add_product(curvatures, at, value * value, variances, start + c, ones, c)

        # A Newton step on each of the text's dual variables, none of which may fall below zero.
        has_moved = False
        for c in range(n_classes):
            sign = 1.0 if positive[text, c] else -1.0
            margin = margins[text, c] if len(margins) else 1.0
            gradient = sign * scores[c] - margin + diagonal[text] * duals[text, c]
            step = -gradient / (curvatures[text, c] + diagonal[text])
            if step < -duals[text, c]:
                step = -duals[text, c]
            if -_TOLERANCE <= gradient <= _TOLERANCE:
                step = 0.0
            duals[text, c] += step
            changes[c] = sign * step
            has_moved |= step != 0

        # The weights are the sum of the texts' features, each times its signed dual variable.
        if has_moved:
            for i in range(size):
                start = features[i] * width
                value = values[i]
                for c in range(0, width, LANES):
                    add_product(weights, start + c, value, variances, start + c, changes, c)


@inlined
def _spell(
    words: Csr, spelling: Csr, row: int, scale: float, features: np.ndarray, values: np.ndarray
) -> int:
    """Write the subwords of each of a text's words, and return how many there are."""
    word_indptr, word_indices, word_data = words
    subword_indptr, subword_indices, subword_data = spelling
    for at in range(word_indptr[row], word_indptr[row + 1]):
        prefetch(subword_indices, subword_indptr[word_indices[at]])
        prefetch(subword_data, subword_indptr[word_indices[at]])
    size = 0
    for at in range(word_indptr[row], word_indptr[row + 1]):
        word = word_indices[at]
        count = word_data[at] * scale
        for subword in range(subword_indptr[word], subword_indptr[word + 1]):
            features[np.uint64(size)] = subword_indices[np.uint64(subword)]
            values[np.uint64(size)] = count * subword_data[np.uint64(subword)]
            size += 1
    return size


@inlined
def _merge(size: int, sums: np.ndarray, features: np.ndarray, values: np.ndarray) -> int:
    """Add up the values of each of the first ``size`` features, and return how many remain."""
    n_distinct = 0
    for i in range(size):
        feature = features[i]
        # Always written, and kept only if it is new: a branch here would be mispredicted.
        features[np.uint64(n_distinct)] = feature
        n_distinct += 1 if sums[feature] == 0 else 0
        sums[feature] += values[i]
    for i in range(n_distinct):
        values[i] = sums[features[i]]
        sums[features[i]] = 0
    return n_distinct


@inlined
def _add(
    counts: Csr,
    columns: np.ndarray,
    row: int,
    scale: float,
    size: int,
    features: np.ndarray,
    values: np.ndarray,
) -> int:
    """Write a text's nodes or edges after the first ``size`` features, and return the new size."""
    indptr, indices, data = counts
    for at in range(indptr[row], indptr[row + 1]):
        column = columns[indices[at]]
        features[size] = column if column >= 0 else 0
        values[size] = data[at] * scale
        size += 1 if column >= 0 else 0
    return size
