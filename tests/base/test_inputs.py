"""Inputs as users hold them, for every estimator: the same result as clean data, or the cause."""

import pickle
import tracemalloc
import unicodedata
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pytest
import scipy.sparse as sp
from corpora import X_NEW, X, noise, y
from estimators import CLASSIFIERS, ESTIMATORS, as_classifier, fit_once, for_window, outputs, quick
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

from sk_textgraph._base import networks as batches

# An accent and an apostrophe can each be typed in two ways.
FEW = ["café oil", "café soup", "don't coach", *X[3:12]]
FEW_LABELS = y[:12]


@pytest.fixture(scope="session")
def fitted_on_few(make_any):
    return quick(make_any)().fit(FEW, FEW_LABELS)


@pytest.mark.parametrize(
    "hold",
    [
        tuple,
        iter,
        np.array,
        partial(np.array, dtype=object),
        lambda texts: pd.Series(texts, index=range(len(texts), 0, -1)),
        lambda texts: pd.DataFrame({"text": texts}),
        pl.Series,
        lambda texts: pl.DataFrame({"text": texts}),
        pa.array,
        lambda texts: pa.table({"text": texts})["text"],
    ],
)
def test_any_container_of_texts(fitted_on_few, make_any, hold):
    model = quick(make_any)().fit(hold(FEW), FEW_LABELS)
    assert_array_equal(outputs(model, hold(X_NEW)), outputs(fitted_on_few, X_NEW))


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text.replace(" ", "\r\n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("'", "’").upper(),
        partial(unicodedata.normalize, "NFD"),
    ],
)
def test_text_that_reads_the_same_gives_the_same(fitted_on_few, retype):
    assert list(map(retype, FEW)) != FEW
    assert_array_equal(outputs(fitted_on_few, map(retype, FEW)), outputs(fitted_on_few, FEW))


@pytest.mark.parametrize(
    "labels",
    [
        np.where(FEW_LABELS == "food", -1, 1),
        np.where(FEW_LABELS == "food", 7.0, 3.0),
        (FEW_LABELS == "food").tolist(),
        pd.Series(FEW_LABELS, dtype=pd.CategoricalDtype(["unused", "sport", "food", "energy"])),
        pl.Series(FEW_LABELS.tolist()),
    ],
)
def test_labels_come_back_as_they_were_given(make_any, labels):
    given_labels = np.asarray(labels).tolist()
    classes = sorted(set(given_labels))
    codes = [classes.index(label) for label in given_labels]
    model, on_codes = (as_classifier(quick(make_any)()).fit(FEW, each) for each in (labels, codes))
    assert repr(model.classes_.tolist()) == repr(classes)
    assert_array_equal(model.predict_proba(FEW), on_codes.predict_proba(FEW))
    assert repr(model.predict(FEW).tolist()) == repr([classes[i] for i in on_codes.predict(FEW)])


def test_a_row_does_not_depend_on_its_batch(fitted_any):
    texts = list(X_NEW)
    expected = outputs(fitted_any, texts)
    beside = outputs(fitted_any, [X_NEW[0], "oil " * 10_000, "", "   ", "🦓", "zzzz"])
    assert texts == X_NEW
    assert_array_equal(outputs(fitted_any, texts), expected)
    assert_allclose(outputs(fitted_any, X_NEW[::-1])[::-1], expected, atol=1e-5)
    assert_allclose(outputs(fitted_any, X_NEW[:1]), expected[:1], atol=1e-5)
    assert_allclose(beside[0], expected[0], atol=1e-5)
    assert np.isfinite(beside).all()
    assert outputs(fitted_any, []).shape == (0, expected.shape[1])


def test_one_word_many_times(fitted):
    texts = ["oil " * 10_000]
    probabilities = fitted.predict_proba(texts)
    assert probabilities.min() >= 0
    assert probabilities.sum() == pytest.approx(1)
    assert fitted.predict(texts) == fitted.classes_[probabilities.argmax()]
    assert fitted.predict([]).shape == (0,)


def test_a_second_fit_leaves_nothing_of_the_first(make_any):
    make = quick(make_any)
    model = make().fit(*noise(20))
    outputs(model, X_NEW)
    assert_array_equal(outputs(model.fit(X, y), X_NEW), outputs(fit_once(make), X_NEW))


def test_texts_with_nothing_known_get_the_priors(make):
    model = quick(make)().fit([*X, *[""] * 10], [*y, *["food"] * 10])
    unknown = [] if getattr(model, "encoder", None) else ["🦓", "zzzz qqqq"]  # it reads any word
    for texts in ["", "   ", *unknown], [""]:
        assert_allclose(model.predict_proba(texts), [[0.3, 0.4, 0.3]] * len(texts))


TINY = {
    "no edges": (["hi", "go go go"], [0, 1]),
    "eight texts": (X[:8], y[:8]),
    "every text twice": (X[:20] * 2, [*y[:20]] * 2),
    "sorted, with a class of one": ([*X[0:30:3], *X[1:30:3], X[2]], [*"a" * 10, *"b" * 10, "c"]),
    "blank texts": ([*X[:30], "", "  ", "🦓"], [*y[:30], *["food"] * 3]),
    "negation": (["good", "not good", "very nice", "not very nice"], [1, 0, 1, 0]),
    "Chinese": (["我喜欢这部电影", "非常喜欢", "讨厌这部电影", "真让人讨厌"], [1, 1, 0, 0]),
    "Japanese": (["この映画が好き", "大好きです", "この映画は嫌い", "大嫌いです"], [1, 1, 0, 0]),
    "Thai": (["หนังดีมาก", "ดีจริง", "หนังแย่มาก", "แย่จริง"], [1, 1, 0, 0]),
}


@pytest.mark.parametrize("corpus", TINY)
def test_tiny_corpora_are_learned(make_model, corpus):
    model = make_model()
    if hasattr(model, "max_epochs"):
        model.set_params(max_epochs=20, batch_size=64, validation_fraction=None)
    texts, labels = TINY[corpus]
    if corpus == "eight texts" and getattr(model, "loss", None) == "negative_sampling":
        labels = labels == "food"  # a text has one negative, and may tie with a third class
    assert model.fit(texts, labels).score(texts, labels) > 0.9


def test_a_tokenizer_is_honoured(make_model):
    texts, labels = ["a,b", "a,b a,b", "a;b", "a;b a;b"], [0, 0, 1, 1]  # the default sees a and b
    assert make_model(tokenizer=str.split).fit(texts, labels).score(texts, labels) == 1


@pytest.mark.no_cover
def test_memory_follows_the_tokens(make_any):
    texts = [*np.resize(X, 999), " ".join(np.resize(" ".join(X).split(), 50_000))]
    model = quick(make_any)(**for_window(make_any, {"window": 20}))
    if hasattr(model, "batch_size"):
        model.set_params(batch_size=1000)
    if getattr(model, "sequence_model", None) == "bilstm":  # too slow for a test at this length
        model.set_params(sequence_model="conv")
    tracemalloc.start()  # sees NumPy's arrays, from which every tensor's shape comes
    result = outputs(model.fit(pl.Series(texts), np.resize(y, 1000)), texts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(result).all()
    assert peak < 4 * 1000 * 50_000  # one padded array of ids


def test_a_long_text_may_be_read_one_class_at_a_time(monkeypatch):
    model = fit_once(CLASSIFIERS["dgow_paper"])
    expected = model.predict_proba(X_NEW)
    monkeypatch.setattr(batches, "SCORING_ACTIVATIONS", 1)
    assert_allclose(model.predict_proba(X_NEW), expected, atol=1e-5)


ANY_TEXT = st.text(st.characters(), max_size=30)
ANY_CLASSES = st.one_of(
    st.lists(kind, min_size=2, max_size=4, unique=True)
    for kind in (ANY_TEXT.filter(str.strip), st.integers(-(2**63), 2**63 - 1), st.booleans())
)


@settings(max_examples=12)
@given(st.lists(ANY_TEXT, min_size=4, max_size=30), ANY_CLASSES, st.lists(ANY_TEXT, max_size=5))
def test_any_unicode_and_any_labels(make_any, texts, classes, new):
    texts = ["a word", *texts]
    labels = [classes[i % len(classes)] for i in range(len(texts))]
    model = quick(make_any)().fit(texts, labels)
    result = outputs(model, texts + new)
    assert len(result) == len(texts + new)
    assert np.isfinite(result).all()
    if is_classifier(model):
        assert repr(model.classes_.tolist()) == repr(sorted(classes))
        assert_allclose(result.sum(axis=1), 1)
        assert_array_equal(model.predict(texts + new), model.classes_[result.argmax(axis=1)])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("hello", "list of texts is expected"),
        (["a", None], "row 1 is None"),
        (pd.Series(["a", "b", np.nan]), "row 2 is nan"),
        (["a", 7], "row 1 is 7"),
        (["a", "b" * (10**7 + 1)], "Row 1 has 10,000,001 characters"),
        ([b"a"], "row 0 is b'a'.*Decode"),
        ([["a", "b"]], "Join its tokens"),
        ({"a", "b"}, "X is a set"),
        (np.ones((2, 3)), "do not vectorise"),
        (sp.csr_array(np.ones((2, 1))), "csr_array"),
    ],
    ids=lambda value: type(value).__name__,  # a set prints in another order in each process
)
def test_what_is_not_text_is_refused(fitted_any, make_any, texts, message):
    for call in partial(outputs, fitted_any), partial(make_any().fit, y=[0, 1]):
        with pytest.raises((TypeError, ValueError), match=message):
            call(texts)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "requires y"),
        (["a", np.nan, "b"], "row 1 is missing"),
        (pd.Series([1, 2, None], dtype="Int64"), "row 2 is missing"),
        (["a", "", "b"], "row 1 is missing"),
        (np.array(["a", "b", " "]), "row 2 is missing"),
        (["['bill', 'ship']", "bill", "[]"], "written as a string.*literal_eval"),
        ([0.5, 1, 2], "continuous"),
        (["a", 1, "b"], "mixes strings and numbers"),
        (["a"] * 3, "at least two classes"),
        ([0, 1], "3 texts and 2 labels"),
    ],
)
def test_bad_labels_are_refused(make_any, labels, message):
    with pytest.raises(ValueError, match=message):
        make_any().fit(X[:3], labels)


@pytest.mark.parametrize("name", sorted(ESTIMATORS.keys() - {"linear", "dgow"}))
def test_tables_and_tags_are_refused_where_they_are_not_taken(name):
    model = ESTIMATORS[name]()
    for labels in np.eye(3), [["a"], ["a", "b"], []]:
        with pytest.raises(ValueError, match="OneVsRestClassifier"):
            model.fit(X[:3], labels)
    with pytest.raises(ValueError, match=r"one column of raw texts|tables: that needs node_"):
        model.fit(pd.DataFrame({"a": X, "b": X}), y)


def test_a_model_of_one_column_knows_its_name(fitted_on_few, make_any):
    model = quick(make_any)().fit(pd.DataFrame({"body": FEW}), FEW_LABELS)
    model = pickle.loads(pickle.dumps(model))
    expected = outputs(fitted_on_few, X_NEW)
    assert_array_equal(outputs(model, X_NEW), expected)
    for hold in pd.DataFrame, pl.DataFrame, pa.table:
        assert_array_equal(outputs(model, hold({"author": X[:30], "body": X_NEW})), expected)
        with pytest.raises(ValueError, match=r"fitted to the column 'body'.*\['author'\]"):
            outputs(model, hold({"author": X_NEW}))


def test_labels_may_be_of_numpys_string_type(fitted_on_few, make_any):
    if not hasattr(np.dtypes, "StringDType"):
        pytest.skip("needs NumPy 2")
    labels = FEW_LABELS.astype(np.dtypes.StringDType())
    model = quick(make_any)().fit(FEW, labels)
    assert_array_equal(outputs(model, X_NEW), outputs(fitted_on_few, X_NEW))
    if is_classifier(model):
        assert model.score(FEW, labels) == fitted_on_few.score(FEW, FEW_LABELS)


def test_a_model_of_texts_refuses_a_table(fitted_any):
    with pytest.raises(ValueError, match=r"DataFrame of shape \(1, 2\)"):
        outputs(fitted_any, pd.DataFrame({"a": ["x"], "b": ["y"]}))


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1, 1], "not negative"), ([0, 0, 0], "zero for all"), ([1, 1], "there are 3 texts")],
)
def test_bad_weights_are_refused(make, weights, message):
    with pytest.raises(ValueError, match=message):
        make().fit(X[:3], [0, 1, 1], sample_weight=weights)


def test_too_many_classes_are_refused(make_any):
    with pytest.raises(ValueError, match="200,001 classes, and the limit is 200,000"):
        make_any().fit(["a"] * 200_001, range(200_001))


def test_what_cannot_fit_in_memory_is_refused(make, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=5000))
    with pytest.raises(MemoryError, match=r"needs at least .* GB.*[Ll]ower"):
        make().fit(X, y)


def test_a_huge_one_hot_table_is_refused_without_being_tried():
    with pytest.raises(MemoryError, match=r"one-hot nodes of width .* node_features='evidence'"):
        CLASSIFIERS["dgow_paper"](hidden_size=10**11).fit(X, y)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"window": 1}, "window must be an integer from 2 to 1000.*; got 1"),
        ({"window": 1001}, "window must be.*got 1001"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"window": 2.5}, "window must be.*got 2.5"),
        ({"window": True}, "window must be.*got True"),
        ({"stop_words": "french"}, "stop_words must be.*'english'"),
        ({"min_df": 500}, "vocabulary is empty.*Lower min_df"),
        ({"stop_words": " ".join(X).split()}, "vocabulary is empty.*stop_words"),
    ],
)
def test_bad_parameters_are_refused(make_any, params, message):
    params = for_window(make_any, params)
    with pytest.raises(ValueError, match=message):
        make_any(**params).fit(X, y)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"learning_rate": float("nan")}, "learning_rate must be a positive number; got nan"),
        ({"device": "cuda:99"}, "CUDA build"),
        ({"device": "gpu"}, "device must be"),
    ],
)
def test_bad_training_parameters_are_refused(make_network, params, message):
    with pytest.raises(ValueError, match=message):
        make_network(**params).fit(X, y)


def test_a_negative_class_weight_is_refused(make):
    with pytest.raises(ValueError, match="class_weight must hold positive"):
        make(class_weight={"food": -1}).fit(X, y)


def test_an_unfitted_estimator_says_so(make_any):
    with pytest.raises(NotFittedError):
        outputs(make_any(), X)
