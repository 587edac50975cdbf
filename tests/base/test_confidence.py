"""Confidence stays near accuracy after attachments, picked batches, and few or random labels."""

import base64
import copy
import pickle
import time
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from sk_textgraph import (
    DGoWClassifier,
    DiscriminativeGraphBuilder,
    LabelGCNClassifier,
    LinearDGoWClassifier,
)
from sk_textgraph._text.markup import blank_markup
from sk_textgraph.datasets import load_docstrings

CALIBRATED = pytest.mark.parametrize("kind", [LinearDGoWClassifier, DGoWClassifier])
BYTES = np.random.default_rng(0).bytes(2250)
WRAPPERS = {
    "base64": "{} " + base64.b64encode(BYTES).decode(),
    "mime": "{}\n" + base64.encodebytes(BYTES).decode(),
    "html": '<html><body><div class="a b"><p>{}</p><br/></div></body></html>',
    "page": "<!DOCTYPE html><style>table, a, link: none</style><P>&nbsp;{}</P>",
    "xml": '<?xml version="1.0"?><message><file>{}</file></message>',
}


def generated(n, n_classes=2, signal=0.2, length=15, seed=0):
    """Texts of words with Zipf's frequencies, of which a share lean to the text's class."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    words = (3000 ** rng.random((n, length))).astype(int)
    leaning = words - words % n_classes + y[:, None]
    words = np.where(rng.random(words.shape) < signal, leaning, words)
    return np.array([" ".join(f"w{word}" for word in row) for row in words], object), y


def overconfidence(model, X, y):
    probabilities = model.predict_proba(X)
    is_right = model.classes_[probabilities.argmax(axis=1)] == y
    return probabilities.max(axis=1).mean() - is_right.mean()


@cache
def on_docstrings(kind):
    corpus = load_docstrings()
    return kind(random_state=0).fit(corpus.X_train, corpus.y_train), corpus


@CALIBRATED
@pytest.mark.parametrize("name", WRAPPERS)
def test_markup_that_training_never_met_changes_nothing(kind, name):
    model, corpus = on_docstrings(kind)
    texts = [text for text in corpus.X_test[:100] if not set(text) & set("<&")]
    wrapped = [WRAPPERS[name].format(text) for text in texts]
    loaded = pickle.loads(pickle.dumps(model))
    assert_allclose(loaded.predict_proba(wrapped), model.predict_proba(texts), atol=1e-6)


def test_a_builders_texts_lose_their_markup_too():
    X, y = generated(200)
    model = make_pipeline(DiscriminativeGraphBuilder(output="walks"), LinearDGoWClassifier())
    model.fit(X, y)
    assert_allclose(model.predict_proba(["<w2>w3</w2>"]), model.predict_proba(["w3"]))


@pytest.mark.parametrize("in_batches", [False, True])
def test_markup_that_tells_a_class_is_read(in_batches):
    X, y = generated(200, signal=0)
    X[y == 1] = [f"<font>{text}</font>" for text in X[y == 1]]
    model = LinearDGoWClassifier(random_state=0)
    batches = [y == 0, y == 1, y == 0] if in_batches else [y >= 0]
    for rows in batches:
        model.partial_fit(X[rows], y[rows])
    assert model.predict(["<font></font>"]).tolist() == [1]
    assert model.predict_proba(["<font></font>"])[0, 1] > 0.6


@pytest.mark.parametrize(
    "text", ["press <Enter>", "List<String> & a < b > c", "/".join(["Home", "Documents"] * 9)]
)
def test_what_only_resembles_markup_is_kept(text):
    assert blank_markup([text], ["tags", "base64"]) == [text]


@pytest.mark.parametrize("unit", ["<a ", "<style>", "a", "&a", "<a", "AB" * 29 + " "])
def test_blanking_takes_linear_time(unit):
    started = time.process_time()
    blank_markup(["AB" * 40 + " </p>" + unit * (300_000 // len(unit))], ["tags", "base64"])
    assert time.process_time() - started < 1


def test_the_length_of_an_unknown_stretch_is_no_evidence():
    model, corpus = on_docstrings(DGoWClassifier)
    codes = [f"{number}q{number}" for number in range(70_000, 70_200)]
    short, long = ([" ".join([text, *codes[:n]]) for text in corpus.X_test] for n in (5, 200))
    assert_allclose(model.predict_proba(long), model.predict_proba(short), atol=1e-6)
    assert_array_equal(model.predict(long), model.classes_[model.predict_proba(long).argmax(1)])
    assert model.score(long, corpus.y_test) > model.score(corpus.X_test, corpus.y_test) - 0.02


def test_explanations_stay_exact_where_tokens_are_skipped():
    model, _ = on_docstrings(DGoWClassifier)
    texts = ["", "<p>solve</p> zq1 zq2 zq3 zq4 zq5 the matrix", "zq1 zq2 zq3 zq4 zq5 file"]
    for why, logits in zip(model.explain(texts), model.decision_function(texts), strict=True):
        assert_allclose(why.score, np.ptp(np.sort(logits)[-2:]), atol=1e-4)
        assert_allclose(why.remainder, 0, atol=1e-4)
        assert [why.text[start:stop] for start, stop in why.spans] == why.words


@cache
def on_generated(kind):
    return kind(random_state=0).fit(*generated(1500, signal=0.4))


@CALIBRATED
@pytest.mark.parametrize("picked", ["wrong", "a few wrong", "right", "seen"])
def test_picked_batches_leave_confidence_near_accuracy(kind, picked):
    model = copy.deepcopy(on_generated(kind))
    X, y = generated(1500, signal=0.4, seed=int(picked != "seen"))
    for rows in np.split(np.arange(1500), 4):
        is_right = model.predict(X[rows]) == y[rows]
        wrong = rows[~is_right]
        rows = {"wrong": wrong, "a few wrong": wrong[:8], "right": rows[is_right]}.get(picked, rows)
        model.partial_fit(X[rows], y[rows])
    assert abs(overconfidence(model, *generated(3000, signal=0.4, seed=2))) < 0.05


@CALIBRATED
@pytest.mark.parametrize("n_unlabeled", [0, 200])
def test_twenty_labels_that_say_little_give_little_confidence(kind, n_unlabeled):
    unlabeled = generated(n_unlabeled, seed=10)[0] if n_unlabeled else None
    models = [
        kind(random_state=0).fit(*generated(20, seed=seed), X_unlabeled=unlabeled)
        for seed in range(10)
    ]
    test = generated(1000, seed=11)
    assert abs(np.mean([overconfidence(model, *test) for model in models])) < 0.05


def test_long_texts_raise_the_scale_that_one_text_a_class_starts_from():
    models = [LinearDGoWClassifier().fit(*generated(5, 5, length=n)) for n in (10, 400)]
    short, long = (model._evidence_model().linear.calibration.logit_scale for model in models)
    assert long > 2 * short


@CALIBRATED
@pytest.mark.parametrize("n_batches", [1, 3])
def test_random_labels_get_the_priors(kind, n_batches):
    X, _ = generated(2000, signal=0)
    y = np.random.default_rng(0).choice(3, 2000, p=[0.7, 0.2, 0.1])
    model = kind(random_state=0)
    for rows in np.array_split(np.arange(1000), n_batches):
        model.partial_fit(X[rows], y[rows])
    of_priors = -np.log(np.array([0.7, 0.2, 0.1])[y[1000:]]).mean()
    assert log_loss(y[1000:], model.predict_proba(X[1000:])) < of_priors + 0.02


@CALIBRATED
def test_later_batches_restore_the_trust_that_the_first_did_not_earn(kind):
    model = kind(random_state=0).fit(*generated(60, signal=0))
    for seed in range(1, 5):
        model.partial_fit(*generated(400, signal=0.4, seed=seed))
    assert abs(overconfidence(model, *generated(3000, signal=0.4, seed=9))) < 0.05


def test_the_priors_do_not_outvote_the_label_of_a_canned_message():
    X, _ = generated(60, signal=0)
    y = (np.arange(60) < 10).astype(int)
    assert LinearDGoWClassifier(random_state=0).fit(X.repeat(5), y.repeat(5)).score(X, y) == 1


@pytest.mark.parametrize("validation_fraction", [None, 0.25])
@pytest.mark.parametrize(("n_classes", "signal"), [(2, 0.25), (20, 0.5)])
def test_the_label_gcn_is_calibrated(n_classes, signal, validation_fraction):
    model = LabelGCNClassifier(random_state=0, validation_fraction=validation_fraction)
    model.fit(*generated(2000, n_classes, signal))
    assert abs(overconfidence(model, *generated(3000, n_classes, signal, seed=1))) < 0.05


@given(
    st.lists(st.sampled_from(["é ", "x", "<b>a</b>", "\n", "QUJD" * 15]), max_size=6),
    st.integers(0, 30),
)
def test_a_batch_is_blanked_as_its_texts_are_one_by_one(pieces, n_before):
    texts = [*["a 語"] * n_before, "".join(pieces), *[""] * 20, "QUJD" * 15]
    kinds = ["tags", "base64"]
    assert blank_markup(texts, kinds) == [blank_markup([text], kinds)[0] for text in texts]
