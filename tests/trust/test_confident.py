"""``is_confident`` holds the precision that is asked, or marks nothing."""

import pickle
from functools import partial
from pathlib import Path

import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from corpora import noise, topical
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import beta
from toy_encoder import ToyEncoder

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph._trust.trials import CONFIDENCE_EDGES, Trials

linear = partial(LinearDGoWClassifier, random_state=0, n_jobs=1)


def graded(n, seed, n_classes=3):
    """Texts with more or fewer of their class's words, so that some are plain and some are not."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=n)
    is_own = rng.random((n, 12)) < rng.uniform(0, 0.7, (n, 1))
    topics = np.where(is_own, labels[:, None], rng.integers(n_classes, size=(n, 12)))
    words = 26 * topics + rng.integers(26, size=(n, 12))
    return [" ".join(f"{chr(97 + w % 26)}{w // 26}" for w in row) for row in words], labels


X, y = graded(2400, 2)
X_NEW, Y_NEW = graded(3000, 1)


@pytest.fixture(scope="module")
def model():
    return linear().fit(X, y)


def as_table(texts):
    return pd.DataFrame({"text": texts, "shop": np.resize(["north", "south"], len(texts))})


def in_batches(size):
    model = linear()
    for start in range(0, len(X), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


def on_dask():
    frame = dd.from_pandas(pd.DataFrame({"text": X, "label": y}), npartitions=2)
    with dask.config.set(scheduler="synchronous"):
        return linear().fit(frame["text"], frame["label"])


FITS = {
    "linear": lambda: linear().fit(X, y),
    "default": lambda: DGoWClassifier(random_state=0, n_jobs=1).fit(X, y),
    "table": lambda: linear().fit(as_table(X), y),
    "tags": lambda: linear().fit(X, np.eye(3, dtype=int)[y]),
    "encoder": lambda: linear(encoder=ToyEncoder()).fit(X, y),
    "unlabelled": lambda: linear().fit(X, y, X_unlabeled=graded(300, 2)[0]),
    "class weights": lambda: linear(class_weight={0: 10}).fit(X, y),
    "batches": partial(in_batches, 300),
    "Dask": on_dask,
    "compressed": lambda: linear().fit(X, y).compress(60_000),
}


@pytest.mark.parametrize("name", FITS)
def test_the_marked_predictions_have_the_precision(name):
    model = pickle.loads(pickle.dumps(FITS[name]()))
    texts = as_table(X_NEW) if name == "table" else X_NEW
    truth = np.eye(3, dtype=int)[Y_NEW] if name == "tags" else Y_NEW
    is_right = (model.predict(texts) == truth).reshape(len(texts), -1).all(axis=1)
    assert is_right.mean() < 0.8
    for precision in 0.85, 0.95:
        marks = model.is_confident(texts, precision)
        assert marks.mean() > 0.05
        assert precision - 0.03 < is_right[marks].mean() < precision + 0.05


def test_a_list_of_precisions_gives_a_column_for_each(model):
    marks = model.is_confident(X_NEW, [0.8, 0.95])
    assert_array_equal(marks.T, [model.is_confident(X_NEW, 0.8), model.is_confident(X_NEW)])
    assert (marks[:, 0] >= marks[:, 1]).all()
    assert model.is_confident([]).shape == (0,)


def test_a_dask_collection_is_answered_lazily(model):
    marks = model.is_confident(dd.from_pandas(pd.Series(X_NEW), npartitions=2))
    assert_array_equal(marks.compute(scheduler="synchronous"), model.is_confident(X_NEW))


@pytest.mark.parametrize("precision", [0, 1, 95, "high", None, np.nan, [0.9, 2]])
def test_a_precision_is_a_share(model, precision):
    with pytest.raises(ValueError, match="precision must be a share"):
        model.is_confident(X_NEW[:1], precision)


@pytest.mark.parametrize(("n_texts", "cv"), [(45, 5), (300, None)])
def test_nothing_is_marked_without_enough_held_out_texts(n_texts, cv):
    model = DGoWClassifier(cv=cv, random_state=0).fit(*topical(n_texts)).set_params(cv=5)
    texts, labels = topical(30, seed=1)
    assert model.score(texts, labels) == 1
    assert not model.is_confident(texts, 0.5).any()


def test_nor_where_the_labels_are_random():
    assert not linear().fit(*noise(400)).is_confident(noise(400, 1)[0], 0.8).any()


def test_a_text_like_no_training_text_is_never_marked():
    model = linear().fit(*topical(300))
    strays = ["", "совсем другой текст", *(f"{text} crude oil" for text in noise(30)[0])]
    assert model.predict_proba(strays).max() > 0.95
    assert not model.is_confident(strays, 0.5).any()
    assert model.is_confident(topical(100, 1)[0], 0.5).mean() > 0.9


def test_nor_one_of_which_only_the_punctuation_is_known():
    texts, labels = topical(300)
    texts = [
        f"{text} ?" if label == "food" else text for text, label in zip(texts, labels, strict=True)
    ]
    model = linear().fit([*texts, *["?"] * 5], [*labels, *["food"] * 5])
    assert model.is_confident(["bread soup ?", "где моя посылка ?"], 0.5).tolist() == [True, False]


def test_trials_among_two_classes_do_not_vouch_for_six():
    texts, labels = (np.array(each) for each in graded(1800, 0, n_classes=6))
    model = linear().fit(texts[labels < 2], labels[labels < 2])
    assert model.is_confident(texts, 0.8).any()
    for label in range(2, 6):
        model.partial_fit(texts[labels == label], labels[labels == label])
    assert not model.is_confident(texts, 0.8).any()
    assert model.partial_fit(*graded(600, 1, n_classes=6)).is_confident(texts, 0.8).any()


def test_an_older_file_says_to_refit():
    old = joblib.load(Path(__file__).parents[1] / "saved" / "format_2" / "dgow.joblib")["model"]
    for method in old.is_confident, old.compare_with_training:
        with pytest.raises(ValueError, match=r"earlier release.*Refit"):
            method(X[:1])


@given(
    st.lists(st.tuples(st.integers(0, 80), st.integers(0, 6)), min_size=6, max_size=6),
    st.sampled_from([0.8, 0.9, 0.95, 0.99]),
)
def test_the_cut_off_is_the_lowest_that_enough_trials_bear_out(right_and_wrong, precision):
    counts = np.zeros((2, len(CONFIDENCE_EDGES)))
    counts[:, 100:106] = np.transpose(right_and_wrong)
    expected = np.inf
    for start in reversed(range(100, 106)):
        n_right, n = counts[0, start:].sum(), counts[:, start:].sum()
        below = partial(beta.cdf, a=n_right + 1, b=n - n_right + 1)
        is_shown = (
            below(precision) <= 0.5 and below(max(precision - 0.02, 2 * precision - 1)) <= 0.05
        )
        if is_shown and n >= 50 and counts[:, start].any():
            expected = CONFIDENCE_EDGES[start]
    trials = Trials(counts.sum(axis=0), counts[0], None, None)
    assert trials.least_confidence(precision) == max(expected, 1 - 6 * (1 - precision))
