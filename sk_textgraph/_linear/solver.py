"""One-against-rest linear SVMs, by dual coordinate descent.

A few classes share each pass over all the texts. Each of many classes has its own few texts and
its own few columns, and so is solved alone.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._utils.compiled import compiled, inlined
from sk_textgraph._utils.intrinsics import CACHE_LINE, LANES, add_product, prefetch
from sk_textgraph._utils.lookup import KernelMatrix, one_type
from sk_textgraph._utils.sparse import squared, with_data

_TOLERANCE = 0.01  # of a margin
_AHEAD = 24  # how many features early a row of weights is asked for
_FIRST_INTERCEPT = -1  # where a class is one of many, a text with no evidence is not in it
_N_DRAWS = 2**16  # random numbers a pass, which the classes' shuffles take in turn
_FEW_VISITS = 1000  # so many more a pass are affordable however few the texts

Csr = tuple[np.ndarray, np.ndarray, np.ndarray]  # indptr, indices and data
Table = Any  # as ``table`` gives it, or as ``sparse_table`` does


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


def sparse_table(values: sp.csr_array, intercepts: np.ndarray) -> sp.csr_array:
    """Return a row a class, which ends in its intercept. ``values`` has a row a column."""
    last = sp.csr_array(intercepts[None].astype(np.float32))
    return sp.vstack([values, last], "csr").T.tocsr()


def solve(
    design: Design,
    positive: np.ndarray | sp.csr_array,
    costs: np.ndarray,
    variances: Table,
    seed: int | list[int],
    n_passes: int,
    weights: Table | None = None,
    duals: np.ndarray | None = None,
    margins: np.ndarray | sp.csr_array | None = None,
    visits: np.ndarray | None = None,
) -> tuple[Table, np.ndarray]:
    """Fit squared-hinge SVMs by dual coordinate descent (Hsieh et al., 2008).

    SVM ``c`` tells the rows with ``positive[:, c]`` from the rest, by ``margins`` or else by one.
    Its weight for column ``f`` is penalised by ``1 / variances[f, c]``, which is the same as
    scaling that column by the root. Weights and variances are in the form of a ``table``.
    Returns the weights and the dual variables. Both start from a copy of those given, or from zero.
    ``visits`` are the first rows' sample weights, where a usual text has one.

    With a ``sparse_table``, a class has weights only where it has variances. ``positive`` is then
    sparse too: 1 for a class's texts, -1 for its other texts, and nothing for those that it skips.
    ``margins`` has the same entries, and there is a dual variable for each. Unless weights are
    given, the intercepts start from -1.
    """
    rng = np.random.default_rng(seed)
    again = _further_visits(np.ones(0) if visits is None else visits)
    if sp.issparse(variances):
        n_visits = 1 + np.bincount(again, minlength=len(costs))
        return _solve_by_class(
            design, positive, costs, variances, rng, n_passes, weights, duals, margins, n_visits
        )
    order = np.concatenate(
        [rng.permutation(rows) for _ in range(n_passes) for rows in (len(costs), again)]
    )
    fitted = table(len(variances) - 1, variances.shape[1])
    if weights is not None:
        fitted[:] = weights
    duals = np.zeros(positive.shape, np.float32) if duals is None else duals.copy()
    _descend(
        *_kernel_arguments(design),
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


def _solve_by_class(
    design: Design,
    signs: sp.csr_array,
    costs: np.ndarray,
    variances: sp.csr_array,
    rng: np.random.Generator,
    n_passes: int,
    weights: sp.csr_array | None,
    duals: np.ndarray | None,
    margins: sp.csr_array | None,
    n_visits: np.ndarray,
) -> tuple[sp.csr_array, np.ndarray]:
    n_classes, n_features = variances.shape
    if weights is None:
        no_weights = sp.csr_array((n_features - 1, n_classes), dtype=np.float32)
        weights = sparse_table(no_weights, np.full(n_classes, _FIRST_INTERCEPT))
    by_class = signs.T.tocsr()
    wanted = np.ones(signs.nnz) if margins is None else margins.T.tocsr().data
    duals = np.zeros(signs.nnz, np.float32) if duals is None else duals.copy()
    fitted = np.zeros(variances.nnz, np.float32)

    # The most that any class needs. Room that is never written takes no memory.
    word_sizes = np.diff(design.spelling.indptr) + 1.0
    text_sizes = design.words.sign() @ word_sizes + np.diff(design.edges.indptr) + 1
    n_entries, n_steps = (
        int((abs(by_class) @ each).max()) + 1 for each in (text_sizes[design.rows], n_visits)
    )
    room = _Room(
        places=np.full(n_features, -1, np.int32),
        indptr=np.zeros(n_steps, np.int64),
        indices=np.empty(n_entries, np.uint32),
        data=np.empty(n_entries, np.float32),
        curvatures=np.empty(n_steps, np.float32),
        order=np.empty(n_steps, np.int32),
    )
    _descend_by_class(
        *_kernel_arguments(design),
        KernelMatrix.of(by_class),
        one_type(wanted, np.float32),
        0.5 / costs,
        n_visits,
        rng.random(min(n_steps, _N_DRAWS) * n_passes + 1),
        n_passes,
        KernelMatrix.of(variances),
        KernelMatrix.of(weights),
        fitted,
        duals,
        _scratch(design, n_features, 0)[4:],
        room,
    )
    return with_data(variances, fitted), duals


class _Room(NamedTuple):
    """One class's texts, with just its own columns."""

    places: np.ndarray  # each column's place among the class's weights, or -1
    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    curvatures: np.ndarray
    order: np.ndarray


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


def _kernel_arguments(design: Design) -> tuple[Csr | np.ndarray, ...]:
    """Return a design as the first arguments of either kernel."""
    return (
        *(_parts(matrix) for matrix in (design.words, design.edges, design.spelling)),
        one_type(design.node_columns, np.int32),
        one_type(design.edge_columns, np.int32),
        one_type(design.scales, np.float32),
        one_type(design.rows, np.int64),
    )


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
                add_product(scores, c, value, weights, start + c, ones, c)
                if visit < n_texts:
                    prefetch(variances, later + c)
                    at = text * width + c
                    add_product(curvatures, at, value * value, variances, start + c, ones, c)

        has_moved = False
        for c in range(n_classes):
            sign = 1.0 if positive[text, c] else -1.0
            margin = margins[text, c] if len(margins) else 1.0
            excess = sign * scores[c] - margin
            step = _newton_step(excess, duals[text, c], curvatures[text, c], diagonal[text])
            duals[text, c] += step
            changes[c] = sign * step
            has_moved |= step != 0

        # The weights are the sum of the texts' features, each times its signed dual variable.
        if has_moved:
            for i in range(size):
                start = features[i] * width
                later = features[i + _AHEAD] * width
                value = values[i]
                for c in range(0, width, LANES):
                    prefetch(variances, later + c)
                    add_product(weights, start + c, value, variances, start + c, changes, c)


@compiled
def _descend_by_class(
    words: Csr,
    edges: Csr,
    spelling: Csr,
    node_columns: np.ndarray,
    edge_columns: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray,
    signs: KernelMatrix,
    margins: np.ndarray,
    diagonal: np.ndarray,
    n_visits: np.ndarray,
    draws: np.ndarray,
    n_passes: int,
    variances: KernelMatrix,
    start: KernelMatrix,
    weights: np.ndarray,
    duals: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    room: _Room,
) -> None:
    sums, features, values = scratch
    places, indptr, indices, data, curvatures, order = room
    n_drawn = 0
    for c in range(len(signs.indptr) - 1):
        for at in range(variances.indptr[c], variances.indptr[c + 1]):
            places[variances.indices[at]] = at
        for at in range(start.indptr[c], start.indptr[c + 1]):
            if places[start.indices[at]] >= 0:
                weights[places[start.indices[at]]] = start.data[at]

        # Copy the class's texts once, with only the features that it has weights for.
        first = signs.indptr[c]
        n_steps = n_entries = 0
        for pair in range(signs.indptr[c + 1] - first):
            text = signs.indices[first + pair]
            row = rows[text]
            size = _spell(words, spelling, row, scales[row, SUBWORDS], features, values)
            size = _merge(size, sums, features, values)
            size = _add(words, node_columns, row, scales[row, NODES], size, features, values)
            size = _add(edges, edge_columns, row, scales[row, EDGES], size, features, values)
            features[size] = len(places) - 1  # the intercept
            values[size] = 1
            for i in range(size + 1):
                place = places[features[i]]
                indices[np.uint64(n_entries)] = place
                data[np.uint64(n_entries)] = values[i]
                n_entries += 1 if place >= 0 else 0
            indptr[pair + 1] = n_entries
            curvature = np.float32(0)
            for i in range(np.uint64(indptr[pair]), np.uint64(n_entries)):
                curvature += data[i] * data[i] * variances.data[indices[i]]
            curvatures[pair] = curvature
            for _ in range(n_visits[text]):
                order[n_steps] = pair
                n_steps += 1

        for _ in range(n_passes):
            for visit in range(n_steps):
                # A step of the Fisher-Yates shuffle.
                n_drawn = (n_drawn + 1) % len(draws)
                chosen = visit + int(draws[n_drawn] * (n_steps - visit))
                order[visit], order[chosen] = order[chosen], order[visit]
                pair = order[visit]
                begin, end = np.uint64(indptr[pair]), np.uint64(indptr[pair + 1])
                score = np.float32(0)
                for i in range(begin, end):
                    score += data[i] * weights[indices[i]]
                at = first + pair
                excess = signs.data[at] * score - margins[at]
                step = _newton_step(
                    excess, duals[at], curvatures[pair], diagonal[signs.indices[at]]
                )
                if step != 0:
                    duals[at] += step
                    change = np.float32(signs.data[at] * step)
                    for i in range(begin, end):
                        weights[indices[i]] += change * data[i] * variances.data[indices[i]]

        for at in range(variances.indptr[c], variances.indptr[c + 1]):
            places[variances.indices[at]] = -1


@inlined
def _newton_step(excess: float, dual: float, curvature: float, diagonal: float) -> float:
    """Return the step of a dual variable, which may not fall below zero.

    ``excess`` is how far its text is beyond its margin.
    """
    gradient = excess + diagonal * dual
    step = -gradient / (curvature + diagonal)
    if step < -dual:
        step = -dual
    return 0.0 if -_TOLERANCE <= gradient <= _TOLERANCE else step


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
