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


DESIGN = solver.Design(
    direct=sp.hstack([random_matrix((60, 12), 0), sp.csr_array((60, 7))], "csr"),
    words=random_matrix((60, 9), 1),
    spelling=sp.hstack([sp.csr_array((9, 12)), random_matrix((9, 7), 2)], "csr"),
)
DENSE = (DESIGN.direct + DESIGN.words @ DESIGN.spelling).toarray()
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


def test_the_passes_that_ship_come_near_the_optimum():
    found = [objectives(*solver.solve(DESIGN, POSITIVE, COSTS, VARIANCES, s)) for s in range(10)]
    excess = found / objectives(*optimum()) - 1
    assert excess.min() >= 0
    assert excess.mean() < 0.03  # it is 0.022, and one pass fewer leaves 0.046


def test_many_passes_reach_the_optimum():
    found = solver.solve(DESIGN, POSITIVE, COSTS, VARIANCES, 0, PLENTIFUL._replace(n_passes=400))
    for ours, theirs in zip(found, optimum(), strict=True):
        assert_allclose(ours, theirs, atol=0.02)
