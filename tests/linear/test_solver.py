"""The solver, against liblinear on the same problem written out in full."""

from functools import cache

import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.svm import LinearSVC

from sk_textgraph._linear import solver
from sk_textgraph._linear.prior import PLENTIFUL

N_CLASSES = 11  # more than one vector of lanes, and not a whole number of them


def random_matrix(shape, seed):
    return sp.random_array(shape, density=0.3, rng=seed, format="csr")


# Five nodes, seven edges and seven subwords are columns. Some words and edges are not.
DESIGN = solver.Design(
    words=random_matrix((70, 9), 1),
    edges=random_matrix((70, 8), 0),
    spelling=sp.hstack([sp.csr_array((9, 12)), random_matrix((9, 7), 2)], "csr"),
    node_columns=np.array([0, -1, 1, 2, -1, -1, 3, 4, -1]),
    edge_columns=np.array([5, 6, 7, -1, 8, 9, 10, 11]),
    scales=np.random.default_rng(2).uniform(0.5, 1, (70, 3)),
    rows=np.random.default_rng(3).permutation(70)[:60],
)


def written_out(design):
    words, edges = design.words.toarray(), design.edges.toarray()
    parts = [
        words[:, design.node_columns >= 0] * design.scales[:, :1],
        edges[:, design.edge_columns >= 0] * design.scales[:, 1:2],
        words @ design.spelling[:, 12:] * design.scales[:, 2:],
    ]
    return np.hstack(parts)[design.rows]


DENSE = written_out(DESIGN)
POSITIVE = np.arange(60)[:, None] % N_CLASSES == np.arange(N_CLASSES)
COSTS = np.random.default_rng(0).uniform(0.5, 2, 60)
VARIANCES = np.random.default_rng(1).uniform(0.2, 2, (19, N_CLASSES))
VARIANCES /= (DENSE**2).mean(axis=0) @ VARIANCES  # as in a fit, the average text has length one


@cache
def optimum():
    weights = []
    intercepts = []
    for positive, scale in zip(POSITIVE.T, np.sqrt(VARIANCES).T, strict=True):
        svm = LinearSVC(tol=1e-8, intercept_scaling=PLENTIFUL.intercept_variance**0.5, dual=False)
        svm.fit(DENSE * scale, positive, sample_weight=COSTS)
        weights.append(svm.coef_[0] * scale)
        intercepts.append(svm.intercept_[0])
    return np.transpose(weights), np.array(intercepts)


def objectives(weights, intercepts):
    """What each class's SVM minimises."""
    margins = np.where(POSITIVE, 1, -1) * (DENSE @ weights + intercepts)
    penalty = (weights**2 / VARIANCES).sum(axis=0) + intercepts**2 / PLENTIFUL.intercept_variance
    return penalty / 2 + COSTS @ np.maximum(1 - margins, 0) ** 2


def solved(seed, n_passes, design=DESIGN):
    variances = solver.table(*VARIANCES.shape)
    variances[:-1, :N_CLASSES] = VARIANCES
    variances[-1] = PLENTIFUL.intercept_variance
    weights, _ = solver.solve(design, POSITIVE, COSTS, variances, seed, n_passes)
    return weights[:-1, :N_CLASSES], weights[-1, :N_CLASSES]


def test_the_passes_that_ship_come_near_the_optimum():
    found = [objectives(*solved(seed, PLENTIFUL.n_passes)) for seed in range(10)]
    excess = found / objectives(*optimum()) - 1
    assert excess.min() >= 0
    assert excess.mean() < 0.05  # it is 0.035, and each pass about halves it


def test_many_passes_reach_the_optimum():
    for ours, theirs in zip(solved(0, 400), optimum(), strict=True):
        assert_allclose(ours, theirs, atol=0.02)


def test_the_squares_of_nodes_and_edges_are_exact():
    assert_allclose(DESIGN.squares()[:12], (DENSE**2).sum(axis=0)[:12], rtol=1e-6)


def test_subwords_of_value_zero_take_no_more_room_than_others(monkeypatch):
    """Interpreted, the kernel would raise on writing past an array's end."""
    monkeypatch.setattr(solver, "_descend", solver._descend.interpret)
    spelling = sp.hstack([sp.csr_array((9, 12)), np.ones((9, 7))], "csr")
    design = DESIGN._replace(spelling=spelling, scales=DESIGN.scales * [1, 1, 0])
    weights, _ = solved(0, 1, design)
    assert weights[:12].any()
    assert not weights[12:].any()
