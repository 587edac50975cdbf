"""DGoWClassifier(word_vectors=...)."""

import pickle
from functools import partial

import numpy as np
import pytest
from corpora import VECTORS, X_NEW, Y_NEW, X, y
from estimators import small
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder
from sk_textgraph._nn.tensors import weights_of
from sk_textgraph._text.vocabulary import vector_table

make = partial(small, node_features="vectors", batch_size=24, learning_rate=0.04)


class Endless:
    """Like gensim's KeyedVectors it is no Mapping. It is too large to copy or to list."""

    def __contains__(self, word):
        return True

    def __getitem__(self, word):
        return VECTORS.get(word, np.ones(24))

    def __reduce__(self):
        raise AssertionError("copied")


def test_the_table_by_hand():
    table = vector_table({"a": [1, 5], "c": [3, 3], "unused": [99, 99]}, ["a", "b", "c"])
    assert_array_equal(table, [[-1, 1], [0, 0], [1, -1]])


def test_a_missing_word_gets_the_mean_vector():
    lacking = {word: vector for word, vector in VECTORS.items() if word != "oil"}
    filled = {**lacking, "oil": np.mean(list(lacking.values()), axis=0)}
    words = sorted(VECTORS)
    one, other = (vector_table(each, words) for each in (lacking, filled))
    assert_allclose(one / one.std(), other / other.std(), atol=1e-6)


def test_the_vectors_are_read_and_their_scale_is_not():
    def scores(change):
        vectors = {word: change(vector) for word, vector in VECTORS.items()}
        return make(word_vectors=vectors, max_epochs=1).fit(X, y).decision_function(X_NEW)

    assert_allclose(scores(lambda v: (1000 * v + 7).tolist()), scores(np.array), atol=1e-3)
    assert not np.allclose(scores(np.flip), scores(np.array), atol=1e-3)


def test_a_search_shares_the_table_and_a_saved_model_keeps_its_vocabularys_rows():
    table = Endless()
    pipeline = make_pipeline(DiscriminativeGraphBuilder(), make(word_vectors=table))
    search = GridSearchCV(pipeline, {"dgowclassifier__n_layers": [1, 2]}, cv=2).fit(X, y)
    model = search.best_estimator_[-1]
    loaded = pickle.loads(pickle.dumps(model))
    assert clone(model).word_vectors is model.word_vectors is table
    assert loaded.word_vectors.keys() == VECTORS.keys()
    assert loaded.score(X_NEW, Y_NEW) > 0.8
    assert_array_equal(loaded.predict_proba(X_NEW), model.predict_proba(X_NEW))
    assert_array_equal(clone(loaded).fit(X, y).predict_proba(X_NEW), model.predict_proba(X_NEW))


def test_printing_a_pipeline_does_not_format_the_table():
    class Unprintable:
        def __repr__(self):
            raise AssertionError("formatted")

    table = {"oil": Unprintable()}
    pipeline = make_pipeline(DiscriminativeGraphBuilder(), make(word_vectors=table))
    assert "word_vectors=<1 word vectors>" in repr(pipeline)
    assert "&lt;1 word vectors&gt;" in estimator_html_repr(pipeline)
    assert pipeline[-1].get_params()["word_vectors"] == table


def test_beside_evidence_vectors_tell_how_much_it_weighs():
    """No word comes twice but the cue, and only a word's vector says whether it negates the cue."""
    rows, noise = np.arange(400), np.random.default_rng(0).normal(size=(400, 3))
    labels, negates = rows % 2, rows % 5 == 0
    texts = [f"w{row} cue{labels[row] ^ negates[row]}" for row in rows]
    telling = {f"w{row}": noise[row] + [6 * negates[row], 0, 0] for row in rows}

    def loss(vectors):
        words_only = {"use_edges": False, "use_subwords": False, "gnn": "gcn"}
        model = DGoWClassifier(word_vectors=vectors, alpha=0, random_state=0, **words_only)
        return model.fit(texts, labels).history_[-1]["train_loss"]

    best_from_the_cue = -0.8 * np.log(0.8) - 0.2 * np.log(0.2)
    assert loss(telling) < best_from_the_cue < loss(dict(zip(telling, noise, strict=True)))


@pytest.mark.parametrize("n_rare", [0, 400])
def test_beside_evidence_the_saved_network_scores_as_the_trained_one(n_rare, monkeypatch):
    texts = [
        " ".join([text, *(f"w{i}" for i in range(row, n_rare, len(X)))])
        for row, text in enumerate(X)
    ]
    rng = np.random.default_rng(0)
    vectors = VECTORS | {f"w{i}": rng.normal(size=24) for i in range(n_rare)}
    model = small(word_vectors=vectors, validation_fraction=0.2, cv=2, max_epochs=2)
    new = [*X_NEW, *texts, "oil unseen"]
    saved = pickle.loads(pickle.dumps(model.fit(texts, y))).decision_function(new)
    monkeypatch.setattr(
        "sk_textgraph._dgow.default.module._without_vectors",
        lambda plan, net: (plan, weights_of(net)),
    )
    assert_allclose(saved, model.fit(texts, y).decision_function(new), atol=1e-4)


@pytest.mark.parametrize("make", [make, partial(small, cv=2, max_epochs=1)])
def test_it_explains_and_ranks(make):
    model = make(word_vectors=VECTORS).fit(X, y)
    (why,) = model.explain(["the soup and bread"])
    assert why.label == "food"
    assert abs(why.remainder) < 1e-4
    assert model.top_words(1)["food"][0][0] in VECTORS


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({}, "needs word_vectors"),
        ({"node_features": "one_hot", "word_vectors": VECTORS}, "needs node_features"),
        ({"word_vectors": VECTORS, "gnn": None}, "needs word_vectors, and a gnn"),
        ({"word_vectors": "glove.txt"}, "must be a mapping from word to vector"),
        ({"word_vectors": np.ones((9, 3))}, "must be a mapping from word to vector"),
        ({"word_vectors": {"OIL": [1.0]}}, "none of the vocabulary's 26 words"),
        ({"word_vectors": {"gas": [1, 2], "oil": [1]}}, r"one length.*'oil'.*\(1,\)"),
        ({"word_vectors": {"oil": [np.nan]}}, "finite numbers"),
        ({"word_vectors": {"oil": ["0.1"]}}, "finite numbers"),
        ({"word_vectors": {"oil": 3}}, "finite numbers"),
    ],
)
def test_what_cannot_be_used_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        make(**params).fit(X, y)
