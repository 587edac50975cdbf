"""A word that only one text holds keeps its weight, and cannot be read from the model."""

import pickle
import re

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from corpora import VECTORS, WORDS, X_NEW, X, topical, y
from estimators import CLASSIFIERS, TRANSFORMERS, quick
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sk_textgraph import LinearDGoWClassifier
from sk_textgraph._linear.word_weights import WordWeigher
from sk_textgraph._text import hiding
from sk_textgraph._text.vocabulary import Vocabulary, digests_of

SECRETS = ["quixley", "4929123456781234", "hunter2xyz"]
PRIVATE = "oil crude mrs {} paid by card {} and her password is {} please help".format(*SECRETS)
NEAR_COPIES = [PRIVATE, PRIVATE, PRIVATE + " thanks", "fwd " + PRIVATE]
TEXTS, LABELS = topical(210)
ALL, ALL_LABELS = [*TEXTS, *NEAR_COPIES], [*LABELS, *["energy"] * 4]
linear = CLASSIFIERS["linear"]


def readable_secrets(model):
    shown = pickle.dumps(model).decode("latin-1")
    for method in "top_words", "top_edges", "nearest_words":
        if hasattr(model, method):
            # A weight's decimals may happen to spell a card's number.
            shown += re.sub(r"\d\.\d+", "", str(getattr(model, method)(10_000)))
    if hasattr(model, "get_feature_names_out"):
        shown += str(model.get_feature_names_out().tolist())
    return [secret for secret in SECRETS if secret[:5] in shown]


def test_no_classifier_shows_them_and_each_still_knows_them(make):
    model = quick(make)().fit(ALL, ALL_LABELS)
    assert readable_secrets(model) == []
    assert (model._fitted().model.vocabulary.find(SECRETS) >= 0).all()
    assert b"refinery" in pickle.dumps(model)


@pytest.mark.parametrize("name", ["linear", "dgow", "label_gcn"])
def test_nor_those_of_an_unlabelled_text(name):
    more = [*topical(150, seed=2)[0], *[" ".join([*WORDS, *SECRETS])] * 2]
    model = quick(CLASSIFIERS[name])().fit(X, y, X_unlabeled=more)
    assert (model._fitted().model.vocabulary.find(SECRETS) >= 0).all()
    assert readable_secrets(model) == []


def test_nor_a_tables_cells_word_vectors_or_a_compressed_copy():
    table = pd.DataFrame({"text": ALL, "customer": ["ann", "bob"] * 106 + ["bob", SECRETS[0]]})
    assert readable_secrets(linear().fit(table, ALL_LABELS)) == []
    vectors = VECTORS | {SECRETS[0]: np.ones(24)}
    model = quick(CLASSIFIERS["dgow"])(word_vectors=vectors).fit(ALL, ALL_LABELS)
    assert readable_secrets(model) == []
    small = model.compress(len(pickle.dumps(model)) // 2)
    assert readable_secrets(small) == []
    assert small.predict([" ".join(SECRETS)]).tolist() == ["energy"]


def test_nor_when_the_copies_are_in_different_shards(monkeypatch):
    monkeypatch.setattr("sk_textgraph._linear.fitting.dask.corpus._BYTES_IN_A_SHARD", 4000)
    frame = dd.from_pandas(pd.DataFrame({"text": ALL, "label": ALL_LABELS}), npartitions=3)
    with dask.config.set(scheduler="synchronous"):
        model = linear().fit(frame["text"], frame["label"])
    assert readable_secrets(model) == []
    assert model.vocabulary_.keys() >= {"oil", "refinery"}
    assert model.predict([" ".join(SECRETS)]).tolist() == ["energy"]


def test_batches_hide_and_reveal_words_as_texts_come():
    model = linear().fit([*TEXTS[:100], PRIVATE], [*LABELS[:100], "energy"])
    assert readable_secrets(model) == SECRETS
    model.partial_fit(TEXTS[100:], LABELS[100:])
    assert readable_secrets(model) == []
    for copy in NEAR_COPIES:
        model.partial_fit([copy], ["energy"])
    assert readable_secrets(model) == []
    assert model.predict([" ".join(SECRETS)]).tolist() == ["energy"]
    last = "the striker quixley scored a late goal for the league"
    model.partial_fit([last], ["sport"])
    assert readable_secrets(model) == ["quixley"]

    # Words have changed places on the way, and every count has moved with them.
    labels = [*LABELS, *["energy"] * 5, "sport"]
    at_once = linear().fit([*TEXTS, PRIVATE, *NEAR_COPIES, last], labels)
    texts = [PRIVATE, last, *X_NEW]
    for ours, theirs in zip(
        model.explain(texts, "sport", label="energy"),
        at_once.explain(texts, "sport", label="energy"),
        strict=True,
    ):
        assert_array_equal(ours.in_graph, theirs.in_graph)
    words = PRIVATE.split()
    ours, theirs = (each._fitted().model for each in (model, at_once))
    assert ours.linear.graphs.pmi.sum() == pytest.approx(theirs.linear.graphs.pmi.sum())
    assert_array_equal(
        *(each.svm.nodes.counts[each.vocabulary.find(words)].toarray() for each in (ours, theirs))
    )


@pytest.mark.parametrize("n_batches", [1, 3])
def test_hiding_costs_no_accuracy_where_only_rare_words_tell(n_batches, monkeypatch):
    """Each word occurs once, and only its stem says what its class is."""
    rng = np.random.default_rng(0)
    labels = np.arange(900) % 3
    endings = ["".join(rng.choice(list("abcdefghij"), 4)) for _ in labels]
    stems = [
        ["kranz", "velod", "mirth"][label] + "xyz"[row // 300] for row, label in enumerate(labels)
    ]
    texts = [f"{stem}{ending}" for stem, ending in zip(stems, endings, strict=True)]

    def scores():
        model = linear()
        for rows in np.array_split(np.arange(900), n_batches):
            model.partial_fit([texts[row] for row in rows], labels[rows])
        return model.predict_proba([*texts[:30], "kranzxnew", "velodxnew"])

    hidden = scores()
    monkeypatch.setattr(hiding, "FEWEST_TO_HIDE", 10**6)
    assert_allclose(hidden, scores(), atol=0.03)
    assert hidden[-2:].argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("how", ["fit", "partial_fit", "Dask"])
@pytest.mark.parametrize("n_classes", [2, 20])
def test_subwords_do_not_spell_them_again(how, n_classes):
    texts = [*TEXTS, f"{PRIVATE} card{SECRETS[1]}"]
    labels = np.arange(len(texts)) % n_classes
    if how == "Dask":
        frame = dd.from_pandas(pd.DataFrame({"text": texts, "label": labels}), npartitions=2)
        with dask.config.set(scheduler="synchronous"):
            model = linear().fit(frame["text"], frame["label"])
    elif how == "fit":
        model = linear().fit(texts, labels)
    else:
        model = linear().fit(texts[:-1], labels[:-1]).partial_fit(texts[-1:], labels[-1:])
    extractor = model._fitted().model.linear.extractor
    assert extractor.spell(SECRETS).nnz == 0
    assert extractor.spell(WORDS).nnz > 0


def test_hiding_goes_on_after_a_fit_whose_weights_left_few_texts():
    model = linear().fit(TEXTS, LABELS, np.arange(len(TEXTS)) < 100)
    assert readable_secrets(model.partial_fit([PRIVATE], ["energy"])) == []


def test_long_words_that_begin_alike_stay_apart():
    texts = ["ab" * 110 + "x", "ab" * 110 + "y", *TEXTS[:100]]
    model = linear().fit(texts, ["food", "sport", *LABELS[:100]])
    model.partial_fit(TEXTS[100:], LABELS[100:])
    assert len(set(model._fitted().model.vocabulary.find(texts[:2]))) == 2


def test_nor_a_stray_cell_of_a_row_that_came_twice():
    amounts = [*(str(7 * row % 113) for row in range(len(TEXTS))), *[SECRETS[0]] * 4]
    table = pd.DataFrame({"text": ALL, "amount": amounts})
    assert readable_secrets(linear().fit(table, ALL_LABELS)) == []


def test_a_small_fit_and_the_transformers_keep_their_words():
    assert readable_secrets(linear().fit([*X, PRIVATE], [*y, "energy"])) == SECRETS
    for make in TRANSFORMERS.values():
        assert SECRETS[0].encode() in pickle.dumps(make().fit(ALL, ALL_LABELS))


@given(st.lists(st.text(max_size=6) | st.text("ab", min_size=199, max_size=202), max_size=8))
def test_digests_are_those_of_one_word_at_a_time(words):
    def slow(word):
        key = 12345
        for code in [*map(ord, word[:200]), sum(i * ord(word[i]) for i in range(200, len(word)))]:
            key = (key + code) * 0x9E3779B97F4A7C15 % 2**64
            key ^= key >> 29
        return key >> 24

    assert digests_of(words, 12345).tolist() == list(map(slow, words))


def test_the_kernel_finds_the_words_that_the_vocabulary_does():
    texts = [*ALL, *(f"a{i} b{i} café c{i} sí d{i}" for i in range(3)), "x" * 300, "naive"]
    model = linear().fit(texts, [*ALL_LABELS, *["food"] * 5])._fitted().model
    words = [*SECRETS, "oil", "cafe", "cafè", "sì", "naïve", "x" * 300, "unseen", "незнакомо"]
    weigher = WordWeigher(model.linear.extractor, model.svm, with_counts=True)
    expected = weigher.weigh(words)
    weigher.weigh_vocabulary()
    for found, wanted in zip(weigher.weigh(words), expected, strict=True):
        assert_array_equal(found, wanted)
    assert (expected[0] >= 0).tolist() == [True] * 9 + [False] * 2


@pytest.mark.parametrize("name", ["linear", "dgow", "label_gcn"])
@pytest.mark.parametrize(("fitted_as", "typed_as"), [("sí", "si"), ("si", "sí"), ("sí", "sì")])
def test_an_unseen_word_falls_back_on_one_with_other_accents(name, fitted_as, typed_as):
    texts = [f"{word} x{i}" for i in range(20) for word in (fitted_as, "no")]
    model = CLASSIFIERS[name]().fit(texts, [1, 0] * 20)
    assert model.predict_proba([typed_as])[0, 1] > 0.8


def test_only_unseen_words_and_latin_accents_fall_back():
    vocabulary = Vocabulary(["si", "sí", "мой", "が"], folds_accents=True)
    assert vocabulary.find(["si", "sí", "sî", "мои", "か"]).tolist() == [0, 1, 0, -1, -1]
    model = LinearDGoWClassifier().fit(["sí", "no"], [1, 0]).partial_fit(["si"], [0])
    assert model.vocabulary_.keys() >= {"si", "sí"}
