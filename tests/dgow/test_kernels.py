"""The kernels that score, against the sparse matrices and the NumPy code in ``oracles``."""

import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import oracles
import pandas as pd
import pytest
from corpora import WORDS, X, y
from estimators import small
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core.errors import NumbaError
from numpy.testing import assert_allclose, assert_array_equal

from sk_textgraph._dgow.default import network
from sk_textgraph._dgow.default.layers import Layers
from sk_textgraph._linear import scoring
from sk_textgraph._text.reading import rows_as_texts, tokenize_texts
from sk_textgraph._utils.compiled import Kernel, compiled_exactly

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
    "table": ({"window": 3, "text_columns": ["title", "body"]}, SIX),
}
texts = st.lists(st.lists(st.sampled_from(WORDS + ODD), max_size=12).map(" ".join), max_size=6)
each_case = pytest.mark.parametrize("case", CASES)
_rng = np.random.default_rng(0)
MIXED = [" ".join(_rng.choice(WORDS + ODD, _rng.integers(8))) for _ in range(300)]


def as_input(case, texts):
    if case != "table":
        return texts
    columns = {"title": [text[:9] for text in texts], "size": list(map(len, texts)), "body": texts}
    return pd.DataFrame(columns)


@cache
def fitted(case):
    """Its network is far from zero, so that every step feature counts."""
    params, labels = CASES[case]
    estimator = small(max_epochs=1, cv=2, **params).fit(as_input(case, TRAINING), labels)
    rng = np.random.default_rng(0)
    saved = estimator._state["model"]["network"]
    for name, array in saved["weights"].items():
        saved["weights"][name] = rng.normal(0, 0.2, array.shape).astype(np.float32)
    saved["architecture"]["largest_correction"] = 2.0
    return copy.deepcopy(estimator)


def read(case, texts):
    settings = fitted(case)._fitted().settings
    return tokenize_texts(rows_as_texts(as_input(case, texts), settings), settings)


@each_case
@settings(max_examples=15)
@given(texts)
def test_the_kernels_give_the_oracles_logits(case, texts):
    model = fitted(case)._fitted().model
    texts = read(case, texts)
    assert_allclose(model.logits(texts), oracles.default_logits(model, texts.tokens), atol=1e-4)
    linear = replace(model, network=None)
    assert_allclose(linear.logits(texts), oracles.linear_logits(model, texts.tokens), atol=1e-5)


@each_case
def test_a_fit_reads_its_texts_as_a_prediction_does(case):
    model = fitted(case)._fitted().model
    texts = read(case, MIXED[:60])
    features = model.linear.extractor.transform(texts.tokens)
    scored = scoring.scored_from(features, model.svm, model.linear.calibration, model.n_walks)
    assert_allclose(model.graph_logits(scored).values, model.logits(texts), atol=1e-4)


def test_a_long_text_among_short_ones(monkeypatch):
    monkeypatch.setattr(network, "_ROWS_AT_ONCE", 100)
    model = fitted("default")._fitted().model
    texts = read("default", [*MIXED[:20], " ".join(MIXED * 2), *MIXED[20:40]])
    assert_allclose(model.logits(texts), oracles.default_logits(model, texts.tokens), atol=1e-4)


@each_case
def test_the_interpreter_gets_the_very_same_logits(case, monkeypatch):
    """Compiled, the known words are weighed beforehand too."""
    texts = read(case, MIXED[:40])
    monkeypatch.setattr(Kernel, "n_tokens_to_interpret", 0)
    expected = copy.deepcopy(fitted(case))._fitted().model.logits(texts)
    monkeypatch.setattr(Kernel, "n_tokens_to_interpret", 10**9)
    monkeypatch.setattr(Kernel, "__call__", Kernel.interpret)
    assert_array_equal(copy.deepcopy(fitted(case))._fitted().model.logits(texts), expected)


@each_case
def test_predict_skips_walks_and_decides_as_if_it_had_not(case, monkeypatch):
    classifier = fitted(case)._fitted()
    model, target = classifier.model, classifier.target
    texts = read(case, MIXED)
    expected = target.decide(model.logits(texts))
    linear = target.decide(oracles.linear_logits(model, texts.tokens))
    assert (expected != linear).any(), "the network must matter"
    n_walks = []
    forward = Layers.forward

    def counted(layers, steps):
        n_walks.append(len(steps.sizes))
        return forward(layers, steps)

    monkeypatch.setattr(Layers, "forward", counted)
    assert_array_equal(target.decide_by_class(model.deciding_logits(texts, target)), expected)
    assert 0 < sum(n_walks) < len(MIXED) * model.n_walks


@pytest.mark.parametrize("case", ["default", "tags", "table"])
def test_splitting_a_chunk_of_too_many_words_and_classes_changes_nothing(case, monkeypatch):
    estimator = fitted(case)
    rows = as_input(case, MIXED[:50])

    def answers():
        totals = [why.totals for why in estimator.explain(rows)]
        scores = estimator.predict_proba(rows).ravel(), estimator.score_samples(rows)
        return np.concatenate([*scores, *totals]), list(estimator.predict(rows))

    expected = answers()
    monkeypatch.setattr(scoring, "MOST_WORD_WEIGHTS", 60)
    assert len(list(estimator._fitted().model.chunks(read(case, MIXED[:50])))) > 5
    found = answers()
    assert_allclose(found[0], expected[0], atol=1e-6)
    assert found[1] == expected[1]


def test_a_network_that_was_saved_before_a_step_feature_was_added():
    model = fitted("default")._fitted().model
    architecture, weights = model.network.architecture, dict(model.network.weights)
    fewer = replace(architecture, context_features=architecture.context_features[1:])
    dropped = len(architecture.gated_features)
    weights["nodes.project.weight"] = np.delete(weights["nodes.project.weight"], dropped, axis=1)
    older = replace(model, network=replace(model.network, architecture=fewer, weights=weights))
    texts = read("default", MIXED[:20])
    assert_allclose(older.logits(texts), oracles.default_logits(older, texts.tokens), atol=1e-4)
    assert not np.allclose(older.logits(texts), model.logits(texts), atol=1e-3)


def test_eight_threads_get_what_one_gets(monkeypatch):
    """They start on a model that has nothing cached, and warm it up on the way."""
    batches = [MIXED[start : start + 1 + start % 5] for start in range(120)]

    def answer(model, batch):
        return model.predict_proba(batch).tolist(), model.predict(batch).tolist()

    expected = [answer(fitted("default"), batch) for batch in batches]
    monkeypatch.setattr(Kernel, "n_tokens_to_interpret", 1000)
    model = copy.deepcopy(fitted("default"))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda batch: answer(model, batch), batches)) == expected


def test_numba_still_turns_reference_counting_off():
    """The option is private, so this test is what lets the upper bound on numba be raised."""
    assert compiled_exactly(lambda x: x[0] + 1)(np.ones(1)) == 2
    with pytest.raises(NumbaError, match="NRT"):
        compiled_exactly(lambda n: np.zeros(n))(1)
