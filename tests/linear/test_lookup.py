"""The sparse look-ups: as kernels, and in NumPy for a process that has not loaded those."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sk_textgraph._utils import lookup

seeds = st.integers(0, 1000)


def random_matrix(rng, shape):
    return lookup.compact(sp.random_array(shape, density=rng.random(), rng=rng))


def both_ways(function, kernel, *args):
    with mock.patch.object(lookup, kernel, SimpleNamespace(is_loaded=False)):
        in_numpy = function(*args)
    with mock.patch.object(lookup, "_FEW_ENTRIES", 0):
        assert_array_equal(function(*args), in_numpy, strict=True)
    return in_numpy


@given(seeds)
def test_find_gives_each_entrys_place(seed):
    rng = np.random.default_rng(seed)
    matrix = random_matrix(rng, (5, 7))
    places = {pair: at for at, pair in enumerate(zip(*matrix.nonzero(), strict=True))}
    rows, columns = rng.integers(-1, 5, 30), rng.integers(-1, 9, (2, 30))
    expected = [[places.get(pair, -1) for pair in zip(rows, each, strict=True)] for each in columns]
    assert_array_equal(both_ways(lookup.find, "_search", matrix, rows, columns), expected)


@given(seeds)
def test_dense_product_is_the_product_of_the_picked_rows(seed):
    rng = np.random.default_rng(seed)
    left, right = random_matrix(rng, (4, 9)), random_matrix(rng, (6, 3))
    rows = rng.integers(-1, 6, 9)
    found = both_ways(lookup.dense_product, "_multiply", left, right, rows)
    assert_allclose(found, left @ (right.toarray()[rows] * (rows >= 0)[:, None]), atol=1e-5)


def test_find_in_a_matrix_with_more_cells_than_int32_can_count():
    rows = np.array([3, 49_999], np.int32)
    matrix = lookup.compact(sp.csr_array(([1, 1], (rows, rows)), (50_000, 50_000)))
    assert_array_equal(both_ways(lookup.find, "_search", matrix, rows, rows), [0, 1])
