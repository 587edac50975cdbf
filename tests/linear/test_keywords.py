"""Learning from class keywords, with labels or with none."""

import copy
import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from corpora import FILLER, TOPICS, X_NEW, Y_NEW, noise, topical
from estimators import CLASSIFIERS
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder, LabelGCNClassifier, evaluate
from sk_textgraph._data.keywords import Keywords, keyword_texts
from sk_textgraph._linear.fitting import pool, spreading
from sk_textgraph._linear.fitting.teacher import find_stand_ins
from sk_textgraph._text.texts import TextSettings

KEYWORDS = {"energy": ["oil"], "food": ["bread"], "sport": ["goal"]}
WRONG = {"energy": ["bread", "soup"], "food": ["goal", "match"], "sport": ["oil", "crude"]}
X, y = topical(150)
OTHER_WORDS = [word for words in TOPICS.values() for word in words[1:]]
THEIR_CLASSES = np.repeat(list(TOPICS), 5)
KINDS = ["linear", "dgow", "label_gcn"]


def make(keywords=KEYWORDS, kind="linear", **params):
    return CLASSIFIERS[kind](class_keywords=keywords, **params)


def assert_same(one, other, texts=X_NEW):
    assert_allclose(one.predict_proba(texts), other.predict_proba(texts), atol=1e-5)


@pytest.fixture(scope="module")
def alone():
    return make().fit(X)


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    return make(kind=request.param).fit(X)


def test_keywords_spread_to_the_words_beside_them(model):
    assert model.classes_.tolist() == list(TOPICS)
    assert model.score(OTHER_WORDS, THEIR_CLASSES) == 1
    assert (model.keyword_weight_, model.unseen_keywords_) == (1, [])
    for label, words in model.top_words(4).items():
        assert {word for word, _ in words} <= set(TOPICS[label])


def test_explanations_are_exact(model):
    (why,) = model.explain([X_NEW[0]])
    logits = np.sort(model.decision_function([why.text])[0])
    assert why.score == pytest.approx(logits[-1] - logits[-2], abs=1e-4)
    assert abs(why.remainder) < 1e-4


def test_a_saved_model_holds_no_text(model):
    saved = pickle.dumps(model)
    assert not any(text.encode() in saved for text in X)
    assert_same(pickle.loads(saved), model)


def test_a_model_of_no_labels_is_modest(model):
    assert 0.5 < model.predict_proba(X).max(axis=1).mean() < 0.901
    if hasattr(model, "is_confident"):
        assert not model.is_confident(X, [0.5, 0.95]).any()


@pytest.mark.filterwarnings("ignore:No text holds the keywords")
def test_keywords_that_mean_nothing_give_little_confidence():
    texts = noise(200)[0] * 2  # copies agree with each other, which must not count
    model = make({0: [f"w{i}" for i in range(20)], 1: [f"w{i}" for i in range(20, 40)]}).fit(texts)
    assert model.predict_proba(texts).max(axis=1).mean() < 0.7


def test_blank_texts_do_not_make_it_surer_of_the_others():
    model = make().fit([*X, *[""] * 300])
    assert model.predict_proba(X).max(axis=1).mean() < 0.901
    assert model.predict_proba([""]).max() < 0.5


@pytest.mark.filterwarnings("ignore:No text holds the keywords")
def test_one_text_is_enough():
    assert make().fit(["oil"]).predict(["oil", "goal"]).tolist() == ["energy", "sport"]


def test_the_rest_of_the_package_takes_such_a_model(alone):
    assert alone.compress(len(pickle.dumps(alone)) * 0.8).score(X_NEW, Y_NEW) == 1
    assert alone.compare_with_training(X)["n_repeats"] == len(X)
    assert "energy" in str(evaluate(alone, X_NEW, Y_NEW))


@pytest.mark.parametrize(
    "keywords",
    [
        {"sport": "goal", "energy": "oil", "food": "bread"},
        {"energy": {"OIL"}, "food": ("Bread", " "), "sport": np.array(["goal", "goal"])},
    ],
)
def test_keywords_as_users_type_them(alone, keywords):
    model = make(keywords).fit(X)
    assert_same(pickle.loads(pickle.dumps(model)), alone)


def test_the_texts_may_come_in_any_argument(alone):
    assert_same(make().fit(X[:50], X_unlabeled=iter(X[30:])), alone)
    assert_same(make().fit([], [], X_unlabeled=X), alone)
    assert_same(make().fit([*X, "oil goal soup"], sample_weight=[1] * len(X) + [0]), alone)
    assert_same(make_pipeline(make()).fit(X), alone)
    assert not get_tags(alone).target_tags.required


def test_keywords_follow_the_text_settings():
    texts = [text.title().replace("Oil", "Óil") for text in X]
    model = make(lowercase=False).fit(texts)
    assert model.score([word.title() for word in OTHER_WORDS], THEIR_CLASSES) == 1
    pipeline = make_pipeline(DiscriminativeGraphBuilder(stop_words=FILLER), make()).fit(X, y)
    assert "the" not in pipeline[-1].vocabulary_


def test_phrases_in_a_script_without_spaces():
    # The two keywords have the same characters, so only their order tells them apart.
    texts = [
        f"{start}{end}" for start in ("蜜蜂飞舞", "蜂蜜很甜") for end in "一二三四五六七八九十"
    ]
    model = make({"bee": "蜜蜂", "honey": "蜂蜜"}).fit(texts)
    assert model.predict(["飞舞", "很甜"]).tolist() == ["bee", "honey"]


def test_a_table_has_its_keywords_in_any_text_column():
    def rows(texts):
        return pd.DataFrame({"title": FILLER[0], "body": texts, "size": np.arange(len(texts)) % 2})

    model = make(text_columns=["title", "body"]).fit(rows(X))
    assert model.score(rows(OTHER_WORDS), THEIR_CLASSES) == 1
    assert model.unseen_keywords_ == []
    with pytest.raises(ValueError, match="needs a column of texts"):
        make(text_columns=[]).fit(rows(X))


def test_a_keyword_that_never_occurs_is_named_and_still_counts():
    keywords = {**KEYWORDS, "food": ["bread", "suop", "hot oven", "all about a good soup"]}
    with pytest.warns(UserWarning, match=r"keywords \['suop', 'hot oven', 'piano'\]"):
        model = make({**keywords, "music": "piano"}).fit(X)
    assert model.unseen_keywords_ == ["suop", "hot oven", "piano"]
    assert model.predict(["piano", "suop", "crude"]).tolist() == ["music", "food", "energy"]


class TopicEncoder:
    """It knows each topic's words, and a name for it that no text holds."""

    def encode(self, texts):
        topics = [{name, *words} for name, words in TOPICS.items()]
        return [[0.1, *(len(each & set(text.split())) for each in topics)] for text in texts]


@pytest.mark.filterwarnings("ignore:No text holds the keywords")
def test_an_encoder_reads_keywords_that_no_text_holds():
    names = {name: name for name in TOPICS}
    model = make(names, encoder=TopicEncoder()).fit(X)
    assert model.score(X_NEW, Y_NEW) == 1
    assert model.predict_proba(X).max(axis=1).mean() < 0.901
    assert abs(model.explain(X[:1])[0].remainder) < 1e-4
    for more in None, X:
        model.fit(X[:2], y[:2], X_unlabeled=more)
        assert model.score(X_NEW, Y_NEW) == 1
    with pytest.raises(ValueError, match="No text holds any of the keywords"):
        make(names).fit(X)


@pytest.mark.parametrize("kind", KINDS)
def test_the_labels_own_words_count(kind):
    texts, labels = ["it broke", "where is it"], ["CardNotWorking", "late_refund"]
    model = make("labels", kind).fit(texts, labels)
    assert model.predict(["card", "refund"]).tolist() == labels


@pytest.mark.parametrize("kind", KINDS)
def test_keywords_that_the_labels_contradict_leave_no_trace(kind):
    model = make(WRONG, kind).fit(X[:60], y[:60])
    assert model.keyword_weight_ == 0
    assert_same(model, make(None, kind).fit(X[:60], y[:60]))


def test_a_first_batch_of_hard_texts_does_not_rule_the_keywords_out():
    # Each of these holds another class's keyword as often as its own.
    hard = [f"{a} {b} {FILLER[i]}" for i, (a, b) in enumerate(permutations(TOPICS, 2))]
    hard = [" ".join(KEYWORDS.get(word, [word])[0] for word in text.split()) for text in hard]
    labels = [a for a, _ in permutations(TOPICS, 2)]
    texts = [f"{text} {TOPICS[label][1]}" for text, label in zip(hard, labels, strict=True)]
    texts, labels = [*texts, "bread barrel"], [*labels, "energy"]
    assert make().fit(texts, labels).keyword_weight_ < 1
    assert make().fit(texts, labels, X_unlabeled=X).keyword_weight_ == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("keywords", [KEYWORDS, {"sport": "goal"}, {**WRONG, "sport": "goal"}])
def test_a_class_may_have_keywords_and_no_text(kind, keywords):
    rows = np.flatnonzero(y != "sport")[:40]
    model = make(keywords, kind, class_weight="balanced")
    model.fit([X[row] for row in rows], y[rows], X_unlabeled=X)
    assert model.score(OTHER_WORDS, THEIR_CLASSES) == 1


def test_one_labelled_class_is_enough():
    for kind in KINDS:
        model = make(kind=kind).fit(["oil and bread", "goal gas"], ["energy"] * 2)
        assert model.predict(["gas"]).tolist() == ["energy"]
        assert len(model.classes_) == 3


def test_the_label_gcn_still_classifies_its_unlabelled_texts():
    model = make(kind="label_gcn").fit(X, X_unlabeled=X_NEW)
    assert_array_equal(model.transduction_, Y_NEW)


def test_keywords_leak_no_label():
    texts, labels = noise(60)
    model = make({0: texts[0].split()[0], 1: texts[1].split()[0]})
    assert np.mean(model.fit_predict_proba(texts, labels).argmax(axis=1) == labels) < 0.7


def test_a_search_can_compare_lists_and_leaves_them_as_they_were():
    lists = [None, copy.deepcopy(TOPICS)]
    search = GridSearchCV(make(), {"class_keywords": lists}, cv=2)
    with pytest.warns(UserWarning, match="No text holds"):
        search.fit([words[i] for words in TOPICS.values() for i in (0, 1)], np.repeat([*TOPICS], 2))
    assert search.best_params_["class_keywords"] == TOPICS


def test_a_key_that_looks_like_a_misspelt_label_is_pointed_out():
    with pytest.warns(UserWarning, match="'enrgy', which is not in y.*'energy'"):
        make({"enrgy": "oil"}).fit(X[:9], y[:9])


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (make(None), None, "requires y"),
        (make("labels"), None, "y is None.*name: name"),
        (make("labels"), np.arange(150) % 2, "gives no class a word"),
        (make(["oil", "goal"]), None, "must be a dict from each class"),
        (make({"energy": [1], "food": None}), None, "must be a dict from each class"),
        (make({"energy": "oil"}), None, "at least two classes"),
        (make({**KEYWORDS, "other": []}), None, r"\['other'\] have neither"),
        (make({"0": "oil"}), np.arange(150) % 2, "all strings or all numbers"),
        (make(), [[label] for label in y[1:]] + [["food", "sport"]], "does not go with tags"),
        (DGoWClassifier.from_paper(class_keywords=KEYWORDS), None, "node_features='evidence'"),
        (DGoWClassifier(class_keywords=KEYWORDS, cv=None), y, "held-out scores"),
        (LabelGCNClassifier(class_keywords=KEYWORDS, label_edges=None), y, "label nodes"),
    ],
)
def test_what_cannot_be_done_is_refused(model, labels, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, labels)


def test_what_needs_labels_or_batches_is_refused():
    assert not hasattr(make(), "partial_fit")
    with pytest.raises(ValueError, match="needs labels to hold out"):
        make().fit_predict_proba(X, None)
    series = pytest.importorskip("dask.dataframe").from_pandas(pd.Series(X), npartitions=2)
    for labels in series, None:
        with pytest.raises(ValueError, match="class_keywords=None"):
            make().fit(series, labels)


@pytest.mark.filterwarnings("ignore:No text holds the keywords")
@settings(max_examples=12, deadline=None)
@given(st.lists(st.text("abc ", max_size=8), max_size=4), st.booleans())
def test_tiny_corpora_follow_their_keywords(more, has_label):
    model = make({"x": "a", "y": "b"})
    model.fit(["a"], ["x"] if has_label else None, X_unlabeled=iter(["b", *more]))
    assert model.predict(["a", "b"]).tolist() == ["x", "y"]


def test_a_later_round_takes_the_graph_and_the_spread_from_memory(tmp_path, monkeypatch):
    def second_round(**params):
        return make(**params).fit(X[20:2:-1], y[20:2:-1], X_unlabeled=X[:3] + X[21:])

    expected = second_round()
    make(memory=tmp_path, random_state=5).fit(X)
    monkeypatch.setattr(pool.TextGraph, "build", lambda *_: pytest.fail("built again"))
    monkeypatch.setattr(pool, "spread_keywords", lambda *_: pytest.fail("spread again"))
    assert_array_equal(second_round(memory=tmp_path).predict_proba(X), expected.predict_proba(X))
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"refinery" not in kept


@pytest.mark.parametrize(
    ("keywords", "texts", "params"),
    [(WRONG, X, {}), (KEYWORDS, X[1:], {}), (KEYWORDS, X, {"stop_words": FILLER})],
)
def test_memory_never_answers_for_other_arguments(tmp_path, keywords, texts, params):
    make(memory=tmp_path).fit(X)
    expected = make(keywords, **params).fit(texts)
    assert_same(make(keywords, memory=tmp_path, **params).fit(texts), expected)


def test_labels_are_spelled_out():
    names = np.array(["card_not_working", "comp.graphics", "PayPal", "про_кошек", "XMLParser"])
    assert keyword_texts("labels", names) == [
        "card not working",
        "comp graphics",
        "Pay Pal\nPayPal",
        "про кошек",
        "XML Parser\nXMLParser",
    ]
    assert keyword_texts({1: ["a b", "c"]}, np.arange(2)) == ["", "a b\nc"]


def test_label_edges_by_hand():
    keywords = Keywords.read({0: ["refund", "pin"], 1: "zzz"}, np.arange(2), TextSettings())
    counts = sp.csr_array([[1.0, 0, 1, 0], [0, 0, 1, 1], [0, 0, 1, 1], [0, 1, 0, 1]])
    edges = spreading.label_edges(keywords, counts, ["Refund", "refunded", "pin", "the"], 2)
    likeness = 12 / np.sqrt(15 * 21)  # the runs of 3, 4 and 5 characters that the two share
    of_refund, of_pin = np.log(6 / np.array([2 + likeness, 4]))
    expected = np.array([of_refund, likeness * of_refund, of_pin, 0]) / np.sqrt(of_refund + of_pin)
    assert_allclose(edges.toarray(), np.column_stack([expected, np.zeros(4)]), rtol=1e-5)


def test_homophily_by_hand():
    seeds = np.eye(2)[[0, 0, 1, 1]]
    alike, unlike = (sp.csr_array(np.eye(4)[order]) for order in ([1, 0, 3, 2], [2, 3, 0, 1]))
    assert [spreading._homophily(links, seeds) for links in (alike, unlike)] == [1, -1]


def test_naive_bayes_does_not_confirm_a_texts_own_guess():
    words = sp.csr_array(np.eye(10, dtype=np.float32))
    scores = spreading._naive_bayes(words, np.eye(2, dtype=np.float32)[np.arange(10) % 2])
    assert not scores.any()


def test_stand_ins_are_the_surer_half():
    scores = np.array([[0, 1], [0, 4], [0, 3], [5, 0], [0, 2], [0, 0]])
    places, classes = find_stand_ins(scores, sizes=np.array([9, 0]))
    assert (places.tolist(), classes.tolist()) == ([1, 2], [1, 1])
