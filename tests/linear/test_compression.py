"""compress, and the packing under it."""

import copy
import io
import pickle
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from corpora import VECTORS, X_NEW, Y_NEW, X, y
from estimators import CLASSIFIERS, fit_once, small
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph._dgow.default.network import kept_vectors
from sk_textgraph._saved import packing
from sk_textgraph.datasets import load_docstrings

LIMITS = {DGoWClassifier: (40_000, 55_000, 80_000), LinearDGoWClassifier: (20_000, 28_000, 40_000)}


def size_of(model):
    joblib.dump(model, file := io.BytesIO())
    return max(file.tell(), len(pickle.dumps(model)))


@cache
def corpus():
    return load_docstrings()


@cache
def of_docstrings(kind):
    return kind(random_state=0, n_jobs=1).fit(corpus().X_train, corpus().y_train)


@given(arrays(np.int64, st.integers(0, 40), elements=st.integers(-(2**40), 2**40)))
def test_integers_come_back(integers):
    assert_array_equal(packing.unpack_signed(packing.pack_signed(integers)), integers)


@given(arrays(np.int16, st.tuples(st.integers(0, 5), st.integers(1, 300)), fill=st.just(0)))
def test_matrices_come_back(dense):
    packed = packing.pack_matrix(sp.csr_array(dense))
    assert_array_equal(packing.unpack_matrix(packed, dense.shape[1]).toarray(), dense)


@given(st.lists(st.text("ab \n\x00ÿ好\ud800"), min_size=1))
def test_words_come_back(words):
    assert packing.unpack_words(packing.pack_words(words)) == words


@pytest.mark.parametrize("kind", [DGoWClassifier, LinearDGoWClassifier])
def test_it_fills_its_bytes_and_loses_less_the_more_it_has(kind):
    whole = of_docstrings(kind)
    texts = corpus().X_test
    before = pickle.dumps(whole)
    expected = whole.predict_proba(texts)
    errors = []
    for max_bytes in LIMITS[kind]:
        compressed = whole.compress(max_bytes)
        assert 0.9 * max_bytes < size_of(compressed) <= max_bytes
        errors.append(np.abs(compressed.predict_proba(texts) - expected).max(axis=1).mean())
    assert 0.1 > errors[0] > errors[1] > errors[2]
    assert errors[2] < 0.01
    assert pickle.dumps(whole) == before


@pytest.mark.parametrize("kind", [DGoWClassifier, LinearDGoWClassifier])
def test_it_explains_and_is_saved_and_refitted_as_any_model(kind):
    whole = of_docstrings(kind)
    texts = corpus().X_test[:30]
    compressed = whole.compress(60_000)
    loaded = pickle.loads(pickle.dumps(compressed))
    assert_array_equal(loaded.predict_proba(texts), compressed.predict_proba(texts))
    assert size_of(loaded) <= 60_000

    explanations = loaded.explain(texts)
    assert [why.label for why in explanations] == loaded.predict(texts).tolist()
    assert max(abs(why.remainder) for why in explanations) < 1e-4
    n_joined = 0
    for text, why in zip(texts, explanations, strict=True):
        (original,) = whole.explain([text], label=why.label, against=why.against)
        assert not (why.in_graph & ~original.in_graph).any()
        n_joined += why.in_graph.sum()
    assert n_joined > 30
    for label, ((word, _),) in loaded.top_words(1).items():
        assert word in dict(whole.top_words(3)[label])
    assert np.corrcoef(loaded.score_samples(texts), whole.score_samples(texts))[0, 1] > 0.9

    assert size_of(loaded.compress(45_000)) <= 45_000
    refitted = pickle.loads(pickle.dumps(loaded.fit(X, y)))
    assert refitted.score(X_NEW, Y_NEW) == 1


def test_the_linear_models_weights_keep_their_names():
    whole = of_docstrings(LinearDGoWClassifier)
    compressed = whole.compress(size_of(whole) // 3)
    columns = [whole.vocabulary_[name] for name in compressed.get_feature_names_out()]
    assert_allclose(compressed.coef_.toarray(), whole.coef_[:, columns].toarray(), atol=0.2)


FRAME = pd.DataFrame({"text": X, "size": np.arange(90) % 7, "shop": ["north", "south"] * 45})


@pytest.mark.parametrize(
    ("params", "texts", "labels"),
    [
        ({}, FRAME, y),
        ({}, X, [[label] + ["long"] * (len(text) > 35) for text, label in zip(X, y, strict=True)]),
        ({"window": 4, "gnn": "gcn", "min_df": 3}, X, y),
        ({"use_edges": False, "use_subwords": False}, X, y),
        ({"word_vectors": VECTORS, "aggregator": "avg"}, X, y),
    ],
    ids=["table", "tags", "wide", "words alone", "vectors, on torch"],
)
def test_other_kinds_of_model(params, texts, labels):
    whole = small(max_epochs=1, cv=2, **params).fit(texts, labels)
    compressed = whole.compress(size_of(whole) - 12_000)
    assert compressed._state["model"]["streams"]
    assert_allclose(compressed.predict_proba(texts), whole.predict_proba(texts), atol=0.03)
    assert abs(compressed.explain(texts[:1])[0].remainder) < 0.01


def test_a_model_that_fits_already_is_only_copied():
    whole = fit_once(CLASSIFIERS["dgow"])
    same = whole.compress(10**9)
    assert same is not whole
    assert_array_equal(same.predict_proba(X_NEW), whole.predict_proba(X_NEW))


def test_the_least_size_that_an_error_names_can_be_had():
    whole = fit_once(CLASSIFIERS["dgow"])
    with pytest.raises(ValueError, match="even with no weight left") as error:
        whole.compress(100)
    least = int(str(error.value).split()[3].replace(",", ""))
    assert np.isfinite(whole.compress(least).predict_proba(X_NEW)).all()


def test_an_encoder_that_fills_the_file_is_named():
    model = copy.deepcopy(fit_once(CLASSIFIERS["linear"])).set_params(encoder=np.zeros(10**5))
    with pytest.raises(ValueError, match=r"Its encoder takes 800,\d+ of them"):
        model.compress(100_000)


def test_what_cannot_be_compressed_says_why():
    with pytest.raises(NotFittedError):
        DGoWClassifier().compress(10**6)
    with pytest.raises(ValueError, match="max_bytes must be a positive number; got '2MB'"):
        copy.copy(fit_once(CLASSIFIERS["linear"])).compress("2MB")
    # Setting the parameters back after the fit brings the method back, but not the ability.
    paper = copy.copy(fit_once(CLASSIFIERS["dgow_paper"]))
    with pytest.raises(ValueError, match="not fitted with node_features='evidence'"):
        paper.set_params(node_features="evidence", gnn=None).compress(10**6)
    with pytest.raises(ValueError, match="GNN reads the edges"):
        small(gnn="gat", max_epochs=1, cv=2).fit(X, y).set_params(gnn=None).compress(10**4)


@pytest.mark.parametrize(
    ("tolerance", "expected"), [(0.001, [5, 1, 5, 0]), (0.007, [5, 0, 0, 0]), (0.1, [0, 0, 0, 0])]
)
def test_a_word_keeps_its_vector_if_that_differs_enough_in_enough_texts(tolerance, expected):
    """The three vectors are worth 0.05, 0.005 and 0.005 of a margin. The last word has none."""
    shared = np.array([2.0, 2.0])
    vectors = shared + np.array([[3, 4], [0, 1], [5, 0], [0, 0]])
    ranks, shares = np.array([0, 1, 2, 9]), np.array([1, 0.25, 0.01, 1])
    kept, new_ranks = kept_vectors(vectors, ranks, shares, tolerance)
    assert_allclose(np.linalg.norm(kept[new_ranks] - shared, axis=1), expected)
    assert len(kept) == np.count_nonzero(expected) + 1
