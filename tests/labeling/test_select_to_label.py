from collections import Counter
from itertools import combinations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from corpora import TOPICS, noise, topical
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sk_textgraph import LinearDGoWClassifier, select_to_label
from sk_textgraph._labeling import coverage, doubt, pool

TEXTS, LABELS = topical(90)
MIXED = "oil goal barrel match crude striker"


class Scripted:
    """A classifier whose probabilities are a function of the text."""

    def __init__(self, answer):
        self.answer = answer
        self.n_asked = 0

    def predict_proba(self, texts):
        self.n_asked += len(texts)
        return np.array([self.answer(text) for text in texts])


def clusters(sizes, seed=0):
    """Texts that share words only within their cluster, and are no copies of each other."""
    rng = np.random.default_rng(seed)
    ids = np.repeat(np.arange(len(sizes)), sizes)
    return [" ".join(f"c{i}w{w}" for w in rng.permutation(16)[:8]) for i in ids], ids


@pytest.fixture(scope="module")
def model():
    return LinearDGoWClassifier(random_state=0).fit(*topical(60, seed=1))


@pytest.mark.parametrize("seed", range(5))
def test_the_lazy_search_chooses_as_the_plain_one_does(seed):
    rng = np.random.default_rng(seed)
    points = rng.random((25, 2))
    similarities = np.exp(-5 * np.linalg.norm(points[:, None] - points, axis=2))
    weights, start = rng.random(25), rng.random(25) / 4

    def total(rows):
        return sum(weights[i] * max(start[i], *similarities[rows, i], 0) for i in range(25))

    expected = []
    for _ in range(12):
        gains = [weights[j] ** 2 * (total([*expected, j]) - total(expected)) for j in range(25)]
        expected.append(int(np.argmax(gains)))
    assert coverage.cover(similarities, weights, start, 12) == expected


@pytest.mark.parametrize("at_once", [400, 2])
def test_a_first_batch_reaches_every_kind_of_text_from_the_commonest(monkeypatch, at_once):
    monkeypatch.setattr(coverage, "_MOST_AT_ONCE", at_once)
    texts, ids = clusters([8, 20, 12, 16, 6])
    assert ids[select_to_label(texts, 5, random_state=0)].tolist() == [1, 3, 2, 0, 4]


def test_a_second_batch_without_a_model_goes_where_the_first_did_not():
    texts, ids = clusters([20, 18, 10, 9])
    first = select_to_label(texts, 2, random_state=0)
    assert set(ids[select_to_label(texts, 2, exclude=first, random_state=0)]) == {2, 3}


def test_doubtful_texts_are_chosen_and_from_each_kind_of_doubt():
    texts, ids = clusters([40, 12, 8, 40])
    answers = {"c1": [0.5, 0.5, 0], "c2": [0, 0.45, 0.55]}
    unsure = Scripted(lambda text: answers.get(text[:2], [0.98, 0.01, 0.01]))
    assert sorted(ids[select_to_label(texts, 2, unsure, random_state=0)]) == [1, 2]
    assert set(ids[select_to_label(texts, 5, unsure, random_state=0)]) == {1, 2}


def test_doubts_by_hand():
    classes = doubt._from_all([[0.5, 0.3, 0.2], [0, 1, 0], [0.36, 0, 0.64]])
    assert classes.doubts == pytest.approx([0.8, 0, 0.72])
    assert classes.leanings.toarray()[2] == pytest.approx([0.6, 0, 0.8])
    assert doubt._from_all([[0.9, 0.5, 0.2], [1, 1, 0]]).doubts == pytest.approx([0.8, 0])
    assert doubt._from_all([[1.0]]).doubts == [0]


@pytest.mark.parametrize("has_score_samples", [False, True])
def test_there_is_room_for_a_class_that_the_model_wrongly_feels_sure_of(has_score_samples):
    texts, ids = clusters([60, 200 * has_score_samples, 30])
    blind = Scripted(lambda text: [0.5, 0.5] if text.startswith("c0") else [1, 0])
    if has_score_samples:
        blind.score_samples = lambda texts: [not text.startswith("c2") for text in texts]
    assert Counter(ids[select_to_label(texts, 10, blind, random_state=0)]) == {0: 9, 2: 1}


def test_a_model_that_is_sure_of_everything_still_gets_a_varied_batch():
    texts, ids = clusters([12, 10, 8, 6])
    rows = select_to_label(texts, 4, Scripted(lambda text: [1, 0]), random_state=0)
    assert sorted(ids[rows]) == [0, 1, 2, 3]


@pytest.mark.parametrize(("n_originals", "n_copies"), [(1, 60), (4, 50), (30, 4)])
@pytest.mark.parametrize("has_model", [False, True])
def test_no_two_near_copies_however_common_and_no_empty_text(
    model, has_model, n_originals, n_copies
):
    originals = noise(100)[0][:n_originals]
    endings = ["", " thanks", " regards Ann", *(f" {n}" for n in range(n_copies))][:n_copies]
    texts = [text + ending for text in originals for ending in endings]
    texts += ["", "  \n", "<p></p>", originals[0].upper()]
    with pytest.warns(UserWarning, match=f"Only {n_originals} of the 500 texts"):
        rows = select_to_label(texts, 500, model if has_model else None, random_state=0)
    chosen = [" ".join(texts[row].lower().split()[:12]) for row in rows]
    assert sorted(chosen) == sorted(originals)


def test_a_shared_footer_makes_no_copies():
    footer = " ".join(f"legal{n}" for n in range(80))
    texts = [f"{text} {footer}" for text in noise(60)[0]]
    assert sorted(select_to_label(texts, 60)) == list(range(60))


def test_excluded_texts_and_their_near_copies_are_not_offered():
    originals = noise(20)[0]
    texts = [*originals, *originals[:5], *(f"{text} thanks" for text in originals[5:10])]
    done = np.arange(30) >= 20
    for exclude in done, np.flatnonzero(done), set(range(20, 30)), pd.Series(done, range(5, 35)):
        assert sorted(select_to_label(texts, 10, exclude=exclude)) == list(range(10, 20))


@pytest.mark.parametrize("texts", [[], ["", " "], pd.DataFrame({"a": [], "b": []})])
def test_nothing_to_choose_from(model, texts):
    with pytest.warns(UserWarning, match="Only 0 of"):
        rows = select_to_label(texts, 3, model)
    assert (rows.shape, rows.dtype.kind) == ((0,), "i")


def test_a_seed_settles_the_sample_and_the_model_reads_no_more(monkeypatch):
    monkeypatch.setattr(pool, "_MOST_TEXTS", 40)
    monkeypatch.setattr(doubt, "_MOST_PROBABILITIES", 15)
    texts = noise(500)[0]
    even = Scripted(lambda text: [0.5, 0.5])
    one, same, other = (select_to_label(texts, 5, even, random_state=seed) for seed in (0, 0, 1))
    assert_array_equal(one, same)
    assert set(one) != set(other)
    assert even.n_asked == 3 * 40


def test_more_samples_are_read_if_one_is_full_of_copies(monkeypatch):
    monkeypatch.setattr(pool, "_MOST_TEXTS", 100)
    template, *others = noise(100)[0][:6]
    texts = [*others, *(f"{template} {n}" for n in range(400))]
    assert sorted(select_to_label(texts, 6, random_state=0))[:5] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "hold",
    [
        iter,
        tuple,
        np.array,
        pa.array,
        pl.Series,
        lambda texts: pd.Series(texts, index=[7, "a", 7] * 30),
        lambda texts: pd.DataFrame({"body": texts}, index=range(90, 0, -1)),
    ],
)
def test_any_container_gives_the_same_positions(model, hold):
    expected = select_to_label(TEXTS, 10, model, random_state=0)
    assert_array_equal(select_to_label(hold(TEXTS), 10, model, random_state=0), expected)


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_is_varied_by_its_texts_and_not_by_its_other_columns(make_frame):
    texts = noise(60)[0]
    others = {"id": list(range(60)), "day": ["01/02/2024", "03/04/2024"] * 30, "seen": [[1]] * 60}
    rows = select_to_label(make_frame({**others, "body": texts}), 8, random_state=0)
    assert_array_equal(rows, select_to_label(texts, 8, random_state=0))


def test_a_table_of_categories_alone():
    frame = pd.DataFrame({"shop": ["north", "south"] * 30, "size": ["s", "m", "l"] * 20})
    assert not frame.iloc[select_to_label(frame, 6)].duplicated().any()


def test_a_model_decides_which_columns_are_read():
    frame = pd.DataFrame({"body": [*TEXTS[:-1], MIXED], "note": noise(90)[0]})
    kinds = {"note": "ignore"}
    for X, given in (frame, kinds), (frame[["body"]], None):
        model = LinearDGoWClassifier(column_kinds=given, random_state=0).fit(X[:60], LABELS[:60])
        rows = select_to_label(frame, 5, model, random_state=0)
        assert 89 in rows
        assert_array_equal(rows, select_to_label(frame.assign(note=""), 5, model, random_state=0))


@pytest.mark.parametrize(
    ("last", "has_tags"),
    [
        (LogisticRegression(C=100), False),
        (GridSearchCV(LogisticRegression(), {"C": [100]}, cv=2), False),
        (OneVsRestClassifier(LogisticRegression(C=100)), True),
        (RandomForestClassifier(20, random_state=0), True),
    ],
)
def test_any_classifier_with_probabilities(last, has_tags):
    texts = [" ".join(words) for topic in TOPICS.values() for words in combinations(topic, 3)]
    frame = pd.DataFrame({"body": [*texts, "oil goal soup"], "price": 1.5})
    y = np.repeat(np.eye(3, dtype=int) if has_tags else np.arange(3), 20, axis=0)
    vectorize = make_column_transformer((TfidfVectorizer(), "body"))
    model = make_pipeline(vectorize, last).fit(frame[:60], y)
    assert select_to_label(frame, 1, model, random_state=0).tolist() == [60]


@pytest.mark.parametrize("has_tags", [False, True])
def test_of_many_labels_the_best_few_say_what_the_whole_table_does(monkeypatch, has_tags):
    texts = [f"w{n} g{n // 10} {end}" for n in range(210) for end in ("oil", "now", "goal")]
    y = [{n // 3, 1000 + n // 30} if has_tags else n // 3 for n in range(630)]
    model = LinearDGoWClassifier(random_state=0, cv=2).fit(texts, y)
    new = ["w7 w8 g0", "w7 g0", "w100 g10 w5"]
    whole = doubt._from_all(model.predict_proba(new))
    monkeypatch.setattr(LinearDGoWClassifier, "predict_proba", None)
    best = doubt.ask_opinions(model, new, np.arange(3))
    assert best.doubts == pytest.approx(whole.doubts, abs=1e-5)
    cosines, expected = ((each.leanings @ each.leanings.T).toarray() for each in (best, whole))
    assert cosines == pytest.approx(expected, abs=0.02)


def test_our_own_model_of_tags():
    model = LinearDGoWClassifier(random_state=0).fit(TEXTS, [{label, "all"} for label in LABELS])
    assert 90 in select_to_label([*TEXTS, "oil goal soup"], 3, model, random_state=0)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"n": 0}, ValueError, "n must be"),
        ({"n": 2.5}, ValueError, "n must be"),
        ({"random_state": "x"}, ValueError, "random_state"),
        ({"texts": "one text"}, TypeError, "list of texts"),
        ({"texts": ["oil", None]}, TypeError, "row 1 is None"),
        ({"texts": dd.from_pandas(pd.Series(TEXTS))}, ValueError, "Dask"),
        ({"texts": pd.DataFrame({"a": [None], "b": [[1]]})}, ValueError, "None of the columns"),
        ({"model": LinearSVC()}, TypeError, "predict_proba"),
        ({"model": LinearDGoWClassifier()}, NotFittedError, "not fitted"),
        ({"model": Scripted(lambda text: [np.nan, 1])}, ValueError, "finite"),
        ({"exclude": [90]}, ValueError, "from 0 to 89"),
        ({"exclude": [True, False]}, ValueError, "a Boolean for each"),
        ({"exclude": TEXTS[:2]}, ValueError, "positions"),
        ({"exclude": 3}, ValueError, "positions"),
    ],
)
def test_a_mistake_is_named(arguments, error, cause):
    with pytest.raises(error, match=cause):
        select_to_label(**{"texts": TEXTS, "n": 3} | arguments)
