"""One text of the length of a book. Memory stands in for time, which a busy machine distorts."""

import tracemalloc

import pandas as pd
import pytest
from corpora import X, y
from estimators import ESTIMATORS, fit_once
from numpy.testing import assert_allclose, assert_array_equal

from sk_textgraph import LinearDGoWClassifier
from sk_textgraph._dgow.default import fit, network

make = ESTIMATORS["dgow"]


def book(n_tokens):
    words = " ".join(X).split()
    return " ".join((words * (n_tokens // len(words) + 1))[:n_tokens])


def peak_bytes(function, *args):
    tracemalloc.start()
    try:
        function(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("method", "most"), [("predict_proba", 600), ("explain", 1500)])
def test_memory_for_each_token_is_bounded(method, most):
    answer = getattr(fit_once(make), method)
    answer([book(100_000)])  # which loads the kernels
    for n_tokens in 10_000, 100_000:
        assert peak_bytes(answer, [book(n_tokens)]) < most * n_tokens


def test_a_cell_of_book_length_costs_a_fit_little():
    def fit_with(n_tokens):
        frame = pd.DataFrame({"text": [*X, book(n_tokens)], "size": [0.5, 1.5, 2.5] * 30 + [1]})
        make().fit(frame, [*y, "energy"])

    fit_with(200_000)
    assert peak_bytes(fit_with, 200_000) < 600 * 200_000


def test_walks_that_take_turns_give_the_same_probabilities(monkeypatch):
    model, texts = fit_once(make), [X[0], book(10_000), X[1]]
    in_turns = model.decision_function(texts)
    monkeypatch.setattr(network, "_ROWS_AT_ONCE", 10**6)
    assert_array_equal(model.decision_function(texts), in_turns)


def test_texts_that_are_all_too_long_for_the_network_train_the_linear_model(monkeypatch):
    monkeypatch.setattr(fit, "_LONGEST_TO_TRAIN_ON", 0)
    model = make().fit(X, y)
    linear = LinearDGoWClassifier(cv=3, random_state=0).fit(X, y)
    assert_allclose(model.predict_proba(X), linear.predict_proba(X), atol=1e-3)
    assert model.partial_fit(X[:9], y[:9]).score(X, y) > 0.9
