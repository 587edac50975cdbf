"""The kernels that predict, against the arrays that define the models."""

import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from corpora import WORDS, X, y
from estimators import small
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sk_textgraph._dgow.default.layers import Layers
from sk_textgraph._text.tokenizer import tokenize

ODD = ["oils", "aaaaaaaa", "aaaaaaaaa", "x" * 50, "x" * 51, "ü好", "soupe", "z"]
TRAINING = [*X, *(f"{word} oil {word}" for word in ODD[:6])]
SIX = [*(f"{label}{len(text) % 2}" for text, label in zip(X, y, strict=True)), *["food0"] * 6]
CASES = {
    "default": ({}, SIX),
    "gcn": ({"gnn": "gcn"}, SIX),
    "wide": ({"window": 4, "n_candidates": 2, "min_df": 2}, SIX),
    "deep": ({"n_sequence_layers": 2, "hidden_size": 5}, SIX),
    "words alone": ({"use_edges": False, "use_subwords": False, "sequence_model": None}, SIX),
    "two classes": ({"loss": "negative_sampling"}, [label[0] == "f" for label in SIX]),
    "tags": ({}, [[label[:-1], label[-1]] for label in SIX]),
    "one tag": ({}, [["food"] * (label[0] == "f") for label in SIX]),
}
texts = st.lists(st.lists(st.sampled_from(WORDS + ODD), max_size=12).map(" ".join), max_size=6)
each_case = pytest.mark.parametrize("case", CASES)
_rng = np.random.default_rng(0)
MIXED = [" ".join(_rng.choice(WORDS + ODD, _rng.integers(8))) for _ in range(300)]


@cache
def fitted(case):
    """Its network is far from zero, so that every step feature counts."""
    params, labels = CASES[case]
    estimator = small(max_epochs=1, cv=2, **params).fit(TRAINING, labels)
    rng = np.random.default_rng(0)
    weights = estimator._state["model"]["weights"]
    for name, array in weights.items():
        weights[name] = rng.normal(0, 0.2, array.shape).astype(np.float32)
    estimator._state["model"]["architecture"]["largest_correction"] = 2.0
    return copy.deepcopy(estimator)


@each_case
@settings(max_examples=20)
@given(texts)
def test_the_kernels_give_the_arrays_logits(case, texts):
    model = fitted(case)._loaded()
    tokens = tokenize(texts)
    assert_allclose(model.predictor("cpu").logits(tokens), model.scores(tokens, "cpu"), atol=1e-4)
    linear = model.linear
    assert_allclose(linear.predictor("cpu").logits(tokens), linear.scores(tokens), atol=1e-5)


def test_a_long_text_among_short_ones(monkeypatch):
    monkeypatch.setattr(default_predictor, "_ROWS_AT_ONCE", 100)
    model = fitted("default")._loaded()
    tokens = tokenize([*MIXED[:20], " ".join(MIXED * 2), *MIXED[20:40]])
    assert_allclose(model.predictor("cpu").logits(tokens), model.scores(tokens, "cpu"), atol=1e-4)


@each_case
def test_the_interpreter_gets_the_very_same_logits(case):
    """With or without the vocabulary weighed beforehand."""
    predictor = copy.deepcopy(fitted(case))._loaded().predictor("cpu")
    tokens = tokenize(MIXED[:40])
    first = predictor._logits(tokens, interpreted)
    assert_array_equal(predictor._logits(tokens, as_compiled), first)
    predictor.scorer.weigher.weigh_vocabulary(as_compiled)
    assert_array_equal(predictor._logits(tokens, as_compiled), first)


@each_case
def test_predict_skips_walks_and_decides_as_if_it_had_not(case, monkeypatch):
    estimator = fitted(case)
    model = estimator._loaded()
    thresholds = estimator._thresholds
    tokens = tokenize(MIXED)

    def decided(logits):
        return logits.argmax(axis=1) if thresholds is None else logits > thresholds

    expected = decided(model.scores(tokens, "cpu"))
    assert (expected != decided(model.linear.scores(tokens))).any(), "the network must matter"
    n_walks = []
    corrections = Layers.corrections

    def counted(layers, steps, run):
        n_walks.append(len(steps.sizes))
        return corrections(layers, steps, run)

    monkeypatch.setattr(Layers, "corrections", counted)
    logits = model.predictor("cpu").deciding_logits(tokens, thresholds)
    assert_array_equal(decided(logits), expected)
    assert 0 < sum(n_walks) < len(MIXED) * model.predictor("cpu").n_walks


def test_too_many_words_and_classes_for_the_kernels_are_left_to_the_arrays(monkeypatch):
    estimator = fitted("default")
    expected = estimator.predict_proba(MIXED), estimator.predict(MIXED)
    monkeypatch.setattr(linear_predictor, "MOST_WORD_WEIGHTS", 10)
    monkeypatch.setattr(estimator._predictor().scorer, "score", None)  # any use of it fails
    assert_allclose(estimator.predict_proba(MIXED), expected[0], atol=1e-5)
    assert_array_equal(estimator.predict(MIXED), expected[1])


def test_a_network_that_reads_other_features_has_no_predictor():
    model = fitted("default")._loaded()
    fewer = replace(model.architecture, context_features=model.architecture.context_features[1:])
    assert replace(model, architecture=fewer).predictor("cpu") is None


def test_eight_threads_get_what_one_gets(monkeypatch):
    """They start on a model that has nothing cached, and pass from interpreted to compiled."""
    batches = [MIXED[start : start + 1 + start % 5] for start in range(120)]

    def answer(model, batch):
        return model.predict_proba(batch).tolist(), model.predict(batch).tolist()

    expected = [answer(fitted("default"), batch) for batch in batches]
    monkeypatch.setattr(linear_predictor._FirstTokens, "n_left", 1000)
    model = copy.deepcopy(fitted("default"))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda batch: answer(model, batch), batches)) == expected
