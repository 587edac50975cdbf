"""From tokens to counts of nodes, edges and subwords."""

import math
from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
from corpora import features_of, token_lists
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sk_textgraph._utils import lookup


def sparse(shape, seed):
    return lookup.compact(sp.random_array(shape, density=0.3, rng=seed))


@given(st.integers(0, 1000))
def test_lookups_equal_dense_indexing(seed):
    rng, matrix, left = np.random.default_rng(seed), sparse((6, 9), seed), sparse((4, 20), seed)
    dense = np.pad(matrix.toarray(), (0, 1))  # -1 reads a zero
    rows, columns = rng.integers(-1, 6, 20), rng.integers(-1, 9, (3, 20))
    assert_array_equal(lookup.entries(matrix, rows, columns), dense[rows, columns])
    assert_allclose(lookup.dense_product(left, matrix, rows), left @ dense[rows, :-1], rtol=1e-5)


@given(token_lists, st.integers(2, 5))
def test_edges_are_damped_counts_of_ordered_pairs(texts, window):
    assume(any(texts))
    features = features_of(list(map(" ".join, texts)), window)
    names = [*features.extractor.vocabulary.words, "^"]
    edges = features.extractor.edge_ends()
    found = features.edges.toarray()
    for row, tokens in enumerate(texts):
        counts = Counter({("^", first): 1 for first in tokens[:1]})
        for gap in range(1, window):
            for pair in zip(tokens, tokens[gap:], strict=False):
                counts[pair] += 1 / gap
        expected = {pair: n if n < 1 else 1 + math.log(n) for pair, n in counts.items()}
        ours = {(names[a], names[b]): v for (a, b), v in zip(edges, found[row], strict=True) if v}
        assert ours == pytest.approx(expected, rel=1e-5)


def test_an_unseen_word_has_the_subwords_that_known_words_share():
    features = features_of(["walked walker talked"], new=["walks"])
    # " wal", "walk" and " walk", out of its seven subwords
    assert_allclose(features.spelling.data, [7**-0.5] * 3, rtol=1e-6)
    assert features.word_ids.tolist() == [-1]
