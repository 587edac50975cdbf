"""Learning from texts that have no label."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from corpora import FILLER, features_of, noise, topical
from estimators import CLASSIFIERS
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder, Unlabeled
from sk_textgraph._graph.nearest import (
    approximate_neighbors,
    inner_products,
    nearest_graph,
    propagate,
)
from sk_textgraph._linear.fitting import guessing, teacher, unlabeled
from sk_textgraph._linear.fitting.unlabeled import resemblance

linear = CLASSIFIERS["linear"]


def texts_of(classes, words, seed):
    """Each class has 60 words, which share no spelling. A text draws four from ``words``."""
    rng = np.random.default_rng(seed)
    return [
        " ".join([*(f"{'abcd'[c]}{i}" for i in rng.choice(words, 4)), *rng.choice(FILLER, 2)])
        for c in classes
    ]


y = np.arange(24) % 3
X = texts_of(y, range(60), seed=0)
MORE = texts_of(np.arange(300) % 3, range(60), seed=1)
KNOWN = set(" ".join(X).split())
NEW_WORDS = sorted(set(" ".join(MORE).split()) - KNOWN)
THEIR_CLASSES = ["abc".index(word[0]) for word in NEW_WORDS]


@pytest.fixture(scope="module", params=["linear", "dgow"])
def model(request):
    return CLASSIFIERS[request.param]().fit(X, y, X_unlabeled=MORE)


def test_words_of_no_labelled_text_get_their_class(model):
    assert len(NEW_WORDS) > 60
    assert linear().fit(X, y).score(NEW_WORDS, THEIR_CLASSES) < 0.5
    assert model.score(NEW_WORDS, THEIR_CLASSES) > 0.95
    assert model.n_unlabeled_ > 200
    assert model.unlabeled_weight_ >= 0.5


def test_the_model_holds_no_text_and_ignores_the_batch(model):
    saved = pickle.dumps(model)
    assert not any(text.encode() in saved for text in [*X, *MORE])
    alone = [pickle.loads(saved).predict_proba([text])[0] for text in MORE[:3]]
    assert_allclose(alone, model.predict_proba(MORE)[:3], atol=1e-6)


def test_explanations_are_exact_and_name_the_sources(model):
    word = NEW_WORDS[0]
    (why,) = model.explain([f"{word} {X[0]} zebra"])
    logits = np.sort(model.decision_function([why.text])[0])
    assert why.score == pytest.approx(logits[-1] - logits[-2], abs=1e-4)
    assert abs(why.remainder) < 1e-4
    assert list(why.learned_from) == [word]
    beside = {other for text in MORE if word in text.split() for other in text.split()}
    assert set(why.learned_from[word]) <= KNOWN & beside
    assert why.learned_from[word][0][0] == word[0]
    assert f"(learnt from {why.learned_from[word][0]}" in repr(model.explain([word])[0])
    assert "learnt from" in why.to_html()
    assert linear().fit(X, y).explain([word])[0].learned_from is None


@pytest.mark.parametrize(
    "more", [[], ["", " "], X * 2, noise(200)[0], ["kiwi", "plum pear", "pear"]]
)
def test_texts_that_can_teach_nothing_change_nothing(more):
    model = linear().fit(X, y, X_unlabeled=more)
    assert (model.n_unlabeled_, model.unlabeled_weight_) == (0, 0)
    assert_array_equal(model.predict_proba(MORE), linear().fit(X, y).predict_proba(MORE))


def test_only_the_texts_of_a_kind_with_the_labelled_are_used():
    model = linear().fit(X, y, X_unlabeled=[*MORE, *noise(600)[0]])
    assert 200 < model.n_unlabeled_ <= 300


def test_class_names_take_the_texts_of_their_domain_and_no_others():
    names, classes = ["crude oil", "garlic soup", "league match"], ["energy", "food", "sport"]
    texts, labels = topical(300)
    texts = [f"please tell me why {text}" for text in texts]
    model = linear().fit(names, classes, X_unlabeled=texts)
    assert model.n_unlabeled_ > 290
    assert model.score(texts, labels) > linear().fit(names, classes).score(texts, labels) + 0.05
    others = [*noise(300)[0], "w1 w2 w3 oil"]
    assert linear().fit(names, classes, X_unlabeled=others).n_unlabeled_ == 0


def test_copies_of_a_labelled_text_do_not_sway_the_selection():
    plain = linear().fit(X, y, X_unlabeled=MORE)
    copied = linear().fit([*X, *[X[0]] * 300], [*y, *[y[0]] * 300], X_unlabeled=MORE)
    assert copied.n_unlabeled_ == plain.n_unlabeled_


def test_the_network_trains_on_class_shares_between_the_labels_and_the_guesses():
    guessed = np.array([0, 1, 0, 0, 0])
    assert_allclose(
        unlabeled._shift_class_shares(np.ones(2), np.array([0, 1]), guessed), [4 / 3, 2 / 3]
    )


def test_wrong_guesses_get_no_weight(monkeypatch):
    guess = teacher.guess
    monkeypatch.setattr(teacher, "guess", lambda *args: np.roll(guess(*args), 1, axis=1))
    labels = np.arange(90) % 3
    texts = texts_of(labels, range(60), seed=2)
    model = linear().fit(texts, labels, X_unlabeled=MORE)
    assert model.unlabeled_weight_ == 0
    assert_array_equal(model.predict(MORE), linear().fit(texts, labels).predict(MORE))


def test_held_out_labels_reach_no_guess():
    """A label that leaked through the graph would come back from its text's near-copies."""
    texts, labels = noise(60)
    echoes = [f"{text} {word}" for text in texts for word in FILLER[:3]]
    model = linear()
    probabilities = model.fit_predict_proba(texts, labels, X_unlabeled=[*echoes, *noise(60, 1)[0]])
    assert model.n_unlabeled_ > 100
    assert np.mean(probabilities.argmax(axis=1) == labels) < 0.7


def test_minus_one_is_a_label_and_a_class_may_have_one_text():
    model = linear().fit([*X, "d1 d2 the"], [*(y - 1), 7], X_unlabeled=MORE)
    assert model.classes_.tolist() == [-1, 0, 1, 7]
    assert model.predict([NEW_WORDS[0], "d1 d2"]).tolist() == [-1, 7]


def test_threads_do_not_change_the_result():
    one, two = (linear(n_jobs=n).fit(X, y, X_unlabeled=iter(MORE)) for n in (1, 2))
    assert_array_equal(one.predict_proba(MORE), two.predict_proba(MORE))


def test_a_pipeline_passes_them_on():
    pipeline = make_pipeline(DiscriminativeGraphBuilder(), linear())
    pipeline.fit(X, y, lineardgowclassifier__X_unlabeled=MORE)
    expected = linear().fit(X, y, X_unlabeled=MORE).predict_proba(NEW_WORDS)
    assert_allclose(pipeline.predict_proba(NEW_WORDS), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["linear", "label_gcn"])
def test_a_search_never_slices_wrapped_texts(name):
    def n_given(model, *_):
        return len(model.transduction_) if name == "label_gcn" else model.n_unlabeled_

    search = GridSearchCV(CLASSIFIERS[name](), {"window": [2]}, cv=2, scoring=n_given, refit=False)
    assert search.fit(X, y, X_unlabeled=Unlabeled(iter(MORE[:24]))).best_score_ > 15
    with pytest.warns(UserWarning, match="as long as X.*Unlabeled"):
        assert search.fit(X, y, X_unlabeled=MORE[:24]).best_score_ <= 12


def test_a_table_takes_unlabelled_rows():
    def rows(texts):
        return pd.DataFrame({"body": texts, "size": np.arange(len(texts)) % 2})

    model = linear(text_columns=["body"]).fit(rows(X), y, X_unlabeled=rows(MORE))
    assert model.score(rows(NEW_WORDS), THEIR_CLASSES) > 0.9


@pytest.mark.parametrize(
    ("make", "labels", "more", "message"),
    [
        (linear, [[c] for c in "abc" * 7] + [["a", "b"]] * 3, MORE, "does not go with tags"),
        (DGoWClassifier.from_paper, y, MORE, "does not support X_unlabeled"),
        (partial(DGoWClassifier, cv=None), y, MORE, "needs held-out scores"),
        (linear, y, ["a1", None], "(?s)row 1 is None.*X_unlabeled"),
        (linear, y, "one text", "(?s)one str.*X_unlabeled"),
    ],
)
def test_what_cannot_be_done_is_refused(make, labels, more, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make().fit(X, labels, X_unlabeled=more)


@settings(max_examples=25)
@given(st.lists(st.text("ab ", max_size=8), min_size=1, max_size=4))
def test_tiny_corpora_give_probabilities(more):
    model = linear().fit(["a b", "b", "aa a"], [0, 1, 0], X_unlabeled=Unlabeled(more))
    assert_allclose(model.predict_proba(more).sum(axis=1), 1, atol=1e-5)


def test_resemblance_by_hand():
    # Two of the five (text, word) pairs are labelled. Each text is left out of its own counts.
    scores = resemblance(features_of(["a b", "a", "a c"]).tokens, n_labelled=1)
    of_a = np.log(np.array([1, 2, 2]) / (2 * 0.4 + 1))
    assert_allclose(scores, of_a / [2, 1, 2])


def test_the_graph_of_texts_by_hand():
    similarities = np.array([[1, 0.8, 0.1], [0.8, 1, 0.4], [0.1, 0.4, 1]])
    graph = nearest_graph(np.tile(np.arange(3), (3, 1)), similarities, n=1)
    assert_allclose(graph.toarray(), [[0, 1, 0], [2 / 3, 0, 1 / 3], [0, 1, 0]], rtol=1e-6)
    assert_allclose(propagate(graph, np.array([3.0, 0, 0]), 0.5, 2), [2, 0.5, 0.5], rtol=1e-6)


def test_neighbours_and_products_agree_with_all_pairs():
    vectors = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    exact = vectors @ vectors.T
    neighbors, cosines = approximate_neighbors(vectors, 10, n_jobs=1)
    wanted = np.take_along_axis(exact, neighbors, axis=1)
    assert np.mean(wanted >= np.sort(exact)[:, [-10]]) > 0.95
    assert_allclose(cosines, wanted, atol=0.03)
    assert_allclose(inner_products(sp.csr_array(vectors), neighbors), wanted, atol=1e-5)


def test_the_discriminant_is_scikit_learns_without_shrinkage(monkeypatch):
    monkeypatch.setattr(guessing, "_SHRINKAGE", 0)
    vectors = np.random.default_rng(0).normal(size=(24, 4)) + np.eye(4)[y]
    ours = guessing.discriminant(vectors, np.eye(3)[y], vectors)
    theirs = LinearDiscriminantAnalysis().fit(vectors, y).decision_function(vectors)
    centred = [(each - each.mean(axis=1, keepdims=True)).ravel() for each in (ours, theirs)]
    assert np.corrcoef(centred)[0, 1] == pytest.approx(1)
