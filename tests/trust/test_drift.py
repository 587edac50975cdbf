"""Drift is found where there is some, and columns that give the label away are named."""

import json
import pickle
import warnings
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from corpora import noise, topical
from estimators import CLASSIFIERS, quick
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency

from sk_textgraph._trust import drift, summary

linear = CLASSIFIERS["linear"]
X, y = topical(600)
X_NEW, Y_NEW = topical(300, seed=1)


@pytest.fixture(scope="module")
def model():
    return linear().fit(X, y)


def drifted(found, part, key):
    return [record[key] for record in found[part] if record["has_drifted"]]


def test_every_classifier_tells_new_words_from_more_of_the_same(make):
    model = pickle.loads(pickle.dumps(quick(make)().fit(X[:150], y[:150])))
    assert not model.compare_with_training(X_NEW[:90])["has_drifted"]
    found = model.compare_with_training(f"{text} solar" for text in X_NEW[:90])
    assert found["new_words"] == [{"word": "solar", "training": 0, "now": 1, "has_drifted": True}]
    assert "unknown_words" in drifted(found, "measures", "name")
    assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_words_rise_and_fall_by_their_shares_of_texts(model):
    found = model.compare_with_training([text.replace("oil", "") + " soup" for text in X_NEW])
    for part, word, now in ("rising_words", "soup", 1), ("falling_words", "oil", 0):
        before = np.mean([word in text.split() for text in X])
        assert found[part] == [{"word": word, "training": before, "now": now, "has_drifted": True}]


def test_classes_lengths_and_confidence(model):
    only_sport = model.compare_with_training(np.array(X_NEW)[Y_NEW == "sport"])
    assert drifted(only_sport, "classes", "label") == ["energy", "food", "sport"]
    assert drifted(only_sport, "measures", "name") == []
    mixed = model.compare_with_training(list(map(" ".join, pairwise(X_NEW))))
    assert drifted(mixed, "measures", "name") == ["length", "confidence"]


@pytest.mark.parametrize("params", [{}, {"min_df": 3}, {"max_features": 10}])
@pytest.mark.parametrize("n_new", [1, 25, 400])
def test_a_random_split_of_rare_words_shows_none(params, n_new):
    texts, labels = noise(800)
    texts = [f"{text} {more}" for text, more in zip(texts, topical(800)[0], strict=True)]
    model = linear(**params).fit(texts[:400], labels[:400])
    assert not model.compare_with_training(texts[-n_new:])["has_drifted"]


def test_a_word_with_other_accents_or_in_one_text_is_no_finding(model):
    found = model.compare_with_training([*X_NEW, "thé hunter2"])
    assert not found["has_drifted"]
    assert found["new_words"] == []


def test_batches_and_dask_keep_the_summary_of_one_fit(model):
    batches = linear().fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    frame = dd.from_pandas(pd.DataFrame({"text": X, "label": y}), npartitions=2)
    with dask.config.set(scheduler="synchronous"):
        sharded = linear().fit(frame["text"], frame["label"])
    texts = [text.replace("oil", "solar") for text in X_NEW]
    expected = model.compare_with_training(texts)
    for other in batches, sharded:
        found = other.compare_with_training(texts)
        for key in "new_words", "falling_words", "n_training_texts":
            assert found[key] == expected[key]
    assert found["n_repeats"] is None


def test_repeats_are_counted_or_else_estimated(monkeypatch):
    texts, labels = noise(1000)
    new = [*(f" {text.upper()}" for text in texts[:600]), *noise(400, seed=1)[0]]
    assert linear().fit(texts, labels).compare_with_training(new)["n_repeats"] == 600
    for module in summary, drift:
        monkeypatch.setattr(module, "MOST_HASHES", 300)
    assert 520 < linear().fit(texts, labels).compare_with_training(new)["n_repeats"] < 680


def test_the_g_statistic_is_scipys():
    _, evidence = drift._compare_shares(np.array([0.2]), 50, np.array([0.5]), 30, 2)
    expected = chi2_contingency([[10, 40], [15, 15]], False, "log-likelihood").statistic
    assert_allclose(evidence, expected)


def test_what_cannot_be_compared_is_refused(model):
    with pytest.raises(ValueError, match="no texts"):
        model.compare_with_training([])
    with pytest.raises(ValueError, match="compressed"):
        model.compress(len(pickle.dumps(model)) // 2).compare_with_training(X_NEW)


def table(texts, **columns):
    rng = np.random.default_rng(len(texts))
    shop = rng.choice(["north", "south", "west"], len(texts))
    others = {"shop": shop, "shop size": rng.normal(size=len(texts))}
    return pd.DataFrame({"text": texts, **others, **columns})


def test_a_new_category_is_listed_with_its_column():
    model = linear().fit(table(X), y)
    assert not model.compare_with_training(table(X_NEW))["has_drifted"]
    found = model.compare_with_training(table(X_NEW).replace({"shop": {"west": "East"}}))
    assert [(each["column"], each["value"]) for each in found["new_categories"]] == [
        ("shop", "east")
    ]
    assert found["new_words"] == []


RNG = np.random.default_rng(0)
CODES = np.unique(y, return_inverse=True)[1]
IS_RARE = RNG.random(len(y)) < 0.1
FLIPS = RNG.random(len(y)) < 0.05
DAYS = pd.Series(pd.date_range("2020-01-01", periods=len(y))).sample(frac=1, random_state=0).values
LEAKS = {
    "a mirror": (y, np.char.add("team ", y)),
    "with noise": (y, np.array(["x", "y", "z"])[(CODES + FLIPS) % 3]),
    "of a rare class, with noise": (IS_RARE, IS_RARE ^ FLIPS),
    "an amount": (IS_RARE, IS_RARE * RNG.uniform(5, 500, len(y))),
    "a date that is missing": (CODES == 0, pd.Series(DAYS).where(CODES == 0)),
    "of one tag": (np.column_stack([IS_RARE, CODES == 0, CODES == 1]), IS_RARE),
    "of 30 classes": (np.arange(len(y)) * 7 % 30, [f"q{i * 7 % 30}" for i in range(len(y))]),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_gives_the_label_away_is_named(name):
    labels, column = LEAKS[name]
    with pytest.warns(UserWarning, match=r"columns \['shop later'\] alone"):
        model = linear().fit(table(X, **{"shop later": column}), labels)
    assert model.leaking_columns_ == ["shop later"]


@pytest.mark.parametrize(
    ("labels", "column"),
    [
        (y, CODES == 0),  # it tells one class of three
        (y, np.where(RNG.random(len(y)) < 0.5, y, "unknown")),
        (y, RNG.integers(300, size=len(y)).astype(str)),  # only a row's own label would tell
        (np.arange(len(y)) == 7, np.arange(len(y)) == 7),  # one row is no evidence
    ],
)
def test_a_column_that_only_helps_is_not(labels, column):
    with warnings.catch_warnings(action="error"):
        model = linear().fit(table(X, hint=pd.Categorical(column)), labels)
    assert model.leaking_columns_ == []
