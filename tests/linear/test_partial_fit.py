"""Adding batches to a model."""

import pickle
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from corpora import TOPICS, X_NEW, Y_NEW, X, noise, token_lists, topical, y
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph._base import model as base_model
from sk_textgraph._linear.fitting import update

MUSIC = [f"the {one} and a {other}" for one in ("violin", "cello") for other in ("song", "tune")]


def linear(**params):
    return LinearDGoWClassifier(random_state=0, n_jobs=1, **params)


def default(**params):
    return DGoWClassifier(random_state=0, n_jobs=1, max_epochs=2, **params)


def in_batches(model, texts, labels, size):
    for start in range(0, len(labels), size):
        model.partial_fit(texts[start : start + size], labels[start : start + size])
    return model


def assert_same_graphs(ours, theirs):
    assert_array_equal(ours.classes_, theirs.classes_)
    ours, theirs = ours._fitted().model.linear, theirs._fitted().model.linear
    assert ours.extractor.vocabulary.words == theirs.extractor.vocabulary.words
    for read in (
        lambda model: model.extractor.edges.toarray(),
        lambda model: model.graphs.svm.nodes.counts.toarray(),
        lambda model: model.graphs.svm.edges.counts.toarray(),
        lambda model: model.graphs.svm.edges.totals,
        lambda model: model.graphs.svm.class_sizes,
        lambda model: model.graphs.pmi.toarray(),
        lambda model: model.log_prior,
    ):
        assert_allclose(read(ours), read(theirs), atol=1e-6)


@settings(max_examples=10)
@given(token_lists, token_lists, st.integers(2, 4), st.data())
def test_the_graphs_are_those_of_one_fit(first, second, window, data):
    assume(any(first))
    texts = [" ".join(row) for row in first + second]
    labels = data.draw(st.lists(st.integers(0, 3), min_size=len(texts), max_size=len(texts)))
    assume(len(set(labels)) > 1)
    model = linear(window=window).partial_fit(texts[: len(first)], labels[: len(first)])
    model.partial_fit(texts[len(first) :], labels[len(first) :])
    assert_same_graphs(model, linear(window=window).fit(texts, labels))
    assert np.isfinite(model.predict_proba(texts)).all()


@pytest.mark.parametrize("make", [linear, default])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_batches_from_nothing(make, is_sorted):
    order = np.argsort(y, kind="stable") if is_sorted else np.arange(90)
    model = in_batches(make(), [X[row] for row in order], y[order], 30)
    assert_same_graphs(model, make().fit(X, y))
    assert model.score(X_NEW, Y_NEW) > 0.95


def test_one_text_at_a_time():
    model = linear().partial_fit(X[:1], y[:1])
    assert model.predict_proba(X_NEW[:2]).tolist() == [[1], [1]]
    assert in_batches(model, X[1:24], y[1:24], 1).score(X_NEW, Y_NEW) > 0.9


@pytest.mark.parametrize("make", [linear, default, partial(default, gnn="gcn")])
def test_a_saved_model_learns_a_new_class_and_new_words(make):
    fitted = make().fit(X, y)
    loaded = pickle.loads(pickle.dumps(fitted))
    for model in fitted, loaded:
        model.partial_fit(MUSIC, ["arts"] * 4)
    assert_array_equal(loaded.predict_proba(X_NEW), fitted.predict_proba(X_NEW))
    assert loaded.classes_.tolist() == ["arts", *TOPICS]
    assert loaded.explain(["violin song"])[0].label == "arts"
    assert loaded.score(X_NEW, Y_NEW) == 1
    assert not [text for text in [*X, *MUSIC] if text.encode() in pickle.dumps(loaded)]


def test_a_large_batch_of_one_class_spares_the_others_thanks_to_stand_ins(monkeypatch):
    rng = np.random.default_rng(0)
    words = [word for topic in TOPICS.values() for word in topic]
    spam = [" ".join([*rng.choice(words, 4), "the", "today", "prize"]) for _ in range(300)]

    def accuracy():
        return linear().fit(X, y).partial_fit(spam, ["spam"] * 300).score(X_NEW, Y_NEW)

    assert accuracy() > 0.9
    monkeypatch.setattr(update, "_SAMPLES", 0)
    monkeypatch.setattr(update, "_MORE_SAMPLES", 0)
    assert accuracy() < 0.6


def test_the_network_learns_from_a_fair_batch_and_not_from_a_skewed_one():
    texts, labels = topical(240, seed=2)
    model = default().fit(X, y)
    before = model._fitted().model.network.weights
    model.partial_fit(texts[:120:3], labels[:120:3])
    assert model.history_ == []
    for name, weights in model._fitted().model.network.weights.items():
        assert_array_equal(weights, before[name])
    model.partial_fit(texts[120:], labels[120:])
    assert len(model.history_) == 2
    assert not np.array_equal(
        model._fitted().model.network.weights["nodes.words"], before["nodes.words"]
    )


def test_random_labels_leave_the_model_unsure():
    texts, labels = noise(600)
    model = in_batches(linear(), texts[:500], labels[:500], 100)
    assert model.score(texts[400:500], labels[400:500]) > 0.9
    assert model.predict_proba(texts[500:]).max(axis=1).mean() < 0.65


@pytest.mark.parametrize("make", [linear, default])
def test_tags_and_a_new_one(make):
    tags = [[label, "old"][: 1 + ("today" in text)] for text, label in zip(X, y, strict=True)]
    model = in_batches(make(), X, tags, 45)
    model.partial_fit(MUSIC, [["arts"]] * 4)  # which looks like a column of labels
    assert_same_graphs(model, make().fit(X + MUSIC, tags + [["arts"]] * 4))
    found = model.predict(["violin and a song", "crude oil barrel today", "goal match coach"])
    assert found == [["arts"], ["energy", "old"], ["sport"]]


def test_columns_of_tags_are_matched_by_name():
    tags = pd.get_dummies(y)
    model = linear().fit(X[:45], tags[:45])
    model.partial_fit(X[45:], tags.iloc[45:, ::-1].assign(arts=False))
    assert model.classes_.tolist() == [*TOPICS, "arts"]
    assert model.score(X, tags.assign(arts=False)) > 0.9
    with pytest.raises(ValueError, match=r"lacks the columns \['arts'\]"):
        model.partial_fit(X, tags)


def test_a_table_gains_categories():
    table = pd.DataFrame({"text": X, "desk": np.resize(["a", "b"], 90), "size": np.arange(90) % 7})
    model = linear().fit(table, y).partial_fit(table[:9].assign(desk="c"), ["other"] * 9)
    assert "desk: c" in model.vocabulary_
    assert set(model.predict(table[9:30].assign(desk="c", text=""))) == {"other"}
    assert model.score(table[9:], y[9:]) > 0.95


def test_classes_may_be_listed_before_they_come():
    model = linear().partial_fit(X[:60:3], y[:60:3], classes=list(TOPICS))
    assert model.predict_proba(["", *X_NEW]).shape == (31, 3)
    assert set(model.predict(["", *X_NEW])) == {"energy"}
    assert model.partial_fit(X[60:], y[60:]).score(X_NEW, Y_NEW) > 0.9


def test_weights_keep_the_scale_of_the_first_fit():
    def spam(first, second, **params):
        model = linear(cv=2, **params).fit(X, y, np.full(90, first))
        model.partial_fit(X[:6], ["spam"] * 6, sample_weight=np.full(6, second))
        return model.predict_proba(["", *X[:6]])[:, 2]

    usual, heavy = spam(1, 1), spam(1, 5)
    assert_allclose(usual, spam(5, 5), rtol=1e-4)
    assert_allclose([usual[0], heavy[0]], [6 / 96, 30 / 120], rtol=1e-5)
    assert heavy[1:].mean() > usual[1:].mean()
    assert spam(1, 1, class_weight="balanced")[0] > 0.2


def test_a_class_weight_may_name_a_class_that_is_yet_to_come():
    model = linear(class_weight={"food": 3, "arts": 2}).partial_fit(X, y)
    assert_allclose(model.predict_proba([""]), [[0.2, 0.6, 0.2]])


def test_min_df_and_max_features_bound_the_new_words():
    old = set(linear().fit(X, y)._fitted().model.vocabulary.words)

    def new_words(**params):
        model = linear(**params).fit(X, y).partial_fit([*MUSIC, "tune harp"], ["arts"] * 5)
        return set(model._fitted().model.vocabulary.words) - old

    assert new_words(min_df=2) == {"violin", "cello", "song", "tune"}
    assert new_words(max_features=len(old) + 1) == {"tune"}


@pytest.mark.parametrize(
    ("batch", "params", "message"),
    [
        (([], []), {}, "no texts"),
        ((["oil", None], ["a", "b"]), {}, "row 1"),
        ((["oil"], [1]), {}, "mixes strings and numbers"),
        ((["oil"], [["a", "b"]]), {}, "lists of tags, but earlier it held one label"),
        ((["oil"], ["a"], ["b"]), {}, r"\['a'\], which classes lacks"),
        ((["oil"], ["a"], "a"), {}, "classes must be a list"),
        ((X, y), {"window": 3}, "window has changed"),
        ((X, y), {"use_edges": False}, "use_edges has changed"),
        ((X, y), {"hidden_size": 4}, "hidden_size has changed"),
        ((X, y), {"loss": "negative_sampling"}, "loss has changed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_batch_changes_nothing(saved, batch, params, message):
    model = pickle.loads(saved).set_params(**params)
    before = pickle.dumps(model)
    with pytest.raises((ValueError, TypeError), match=message):
        model.partial_fit(*batch)
    assert pickle.dumps(model) == before


def test_a_batch_cannot_change_a_columns_kind():
    table = pd.DataFrame({"text": X, "team": np.resize(["north", "south"], len(X))})
    model = linear().fit(table, y).set_params(column_kinds={"team": "ignore"})
    with pytest.raises(ValueError, match="'team' was fitted as 'category'"):
        model.partial_fit(table, y)


@pytest.fixture(scope="module")
def saved():
    return pickle.dumps(default().fit(X, y))


@pytest.mark.parametrize(("module", "name"), [(update, "assemble"), (base_model, "find_repeats")])
def test_an_interrupted_batch_changes_nothing(saved, module, name, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    model = pickle.loads(saved)
    before = pickle.dumps(model)
    monkeypatch.setattr(module, name, interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(MUSIC, ["arts"] * 4)
    assert pickle.dumps(model) == before


def test_a_model_without_the_counts_says_to_refit():
    old = joblib.load(Path(__file__).parents[1] / "saved" / "format_1" / "dgow.joblib")["model"]
    compressed = linear().fit(X, y).compress(max_bytes=100_000)
    for model in old, compressed, linear().fit(X, y, X_unlabeled=X_NEW):
        with pytest.raises(ValueError, match="Refit it"):
            model.partial_fit(X, y)


def test_the_published_model_has_no_such_method():
    with pytest.raises(AttributeError) as caught:
        DGoWClassifier.from_paper().partial_fit(X, y)
    assert "node_features='evidence'" in str(caught.value.__cause__)
