"""Several labels a text."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from corpora import FILLER, TOPICS, VECTORS, noise
from estimators import CLASSIFIERS
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.metrics import f1_score, get_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder, LabelGCNClassifier
from sk_textgraph._data.labels import TagForm
from sk_textgraph._data.tags import Tags, choose_thresholds

NAMES = list(TOPICS)
LINEAR = CLASSIFIERS["linear"]


def tagged(n, seed):
    rng = np.random.default_rng(seed)
    matrix = (rng.random((n, 3)) < [0.5, 0.3, 0.15]).astype(np.int8)
    lists = [[NAMES[column] for column in np.flatnonzero(row)] for row in matrix]
    words = [[word for tag in tags for word in rng.choice(TOPICS[tag], 2)] for tags in lists]
    texts = [" ".join(rng.permutation([*own, *rng.choice(FILLER, 4)])) for own in words]
    return texts, matrix, lists


X, Y, LISTS = tagged(200, 0)
X_NEW, Y_NEW, LISTS_NEW = tagged(60, 1)


@cache
def fit(name):
    return CLASSIFIERS[name]().fit(X, LISTS)


@pytest.fixture(params=["linear", "dgow"])
def model(request):
    return fit(request.param)


def test_one_model_gives_each_text_its_tags_or_none(model):
    assert model.classes_.tolist() == NAMES
    assert model.predict(["oil and soup", "the new", "a goal"]) == [NAMES[:2], [], ["sport"]]
    assert model.predict([]) == []
    exact = np.mean([a == b for a, b in zip(model.predict(X_NEW), LISTS_NEW, strict=True)])
    assert model.score(X_NEW, LISTS_NEW) == model.score(X_NEW, Y_NEW) == exact > 0.9
    assert get_tags(model).classifier_tags.multi_label


def test_probabilities_decisions_and_thresholds_agree(model):
    loaded = pickle.loads(pickle.dumps(model))
    probabilities = model.predict_proba(X_NEW)
    decisions = loaded.decision_function(X_NEW)
    assert_allclose(expit(decisions + logit(model.thresholds_)), probabilities, atol=1e-6)
    assert [model.classes_[row].tolist() for row in decisions > 0] == model.predict(X_NEW)
    assert_allclose(model.predict_proba([""])[0], Y.mean(axis=0), atol=0.01)


FORMS = {
    "array": lambda matrix, lists: matrix,
    "booleans": lambda matrix, lists: matrix.astype(bool),
    "sparse array": lambda matrix, lists: sp.csr_array(matrix),
    "sparse matrix": lambda matrix, lists: sp.csr_matrix(matrix),
    "pandas": lambda matrix, lists: pd.DataFrame(matrix, columns=NAMES),
    "numbered": lambda matrix, lists: pd.DataFrame(matrix),
    "polars": lambda matrix, lists: pl.DataFrame(matrix, NAMES),
    "sets": lambda matrix, lists: [set(tags) for tags in lists],
    "tuples": lambda matrix, lists: [tuple(tags) for tags in lists],
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_predict_answers_in_the_form_of_y(form):
    model = LINEAR().fit(X, form(Y, LISTS))
    assert_allclose(model.predict_proba(X_NEW), fit("linear").predict_proba(X_NEW))
    given = (model.decision_function(X_NEW) > 0).astype(np.int8)
    expected = form(given, fit("linear").predict(X_NEW))
    predicted = model.predict(X_NEW)
    assert type(predicted) is type(expected)
    assert repr(predicted) == repr(expected)
    assert model.score(X_NEW, expected) == 1


@pytest.mark.parametrize(
    "y",
    [
        pd.Series(LISTS, index=range(7, 207)),
        pl.Series(LISTS, dtype=pl.List(pl.String)),
        pd.Series([np.array(tags, object) for tags in LISTS]),
        [tags * 2 for tags in LISTS],
        Y.tolist(),
        sp.coo_array(Y),
        pd.DataFrame(Y).convert_dtypes(),
    ],
    ids=["pandas", "polars", "arrays", "repeats", "nested", "coo", "nullable"],
)
def test_other_ways_of_holding_tags(y):
    assert_allclose(LINEAR().fit(X, y).predict_proba(X_NEW), fit("linear").predict_proba(X_NEW))


def test_a_frames_columns_are_scored_by_name():
    model = LINEAR().fit(X, pd.DataFrame(Y, columns=["b", "c", "a"]))
    frame = model.predict(X_NEW)
    assert model.score(X_NEW, frame[["c", "a", "b"]]) == 1
    for y in frame.rename(columns={"a": "A"}), LISTS_NEW, Y_NEW[:, :2]:
        with pytest.raises(ValueError, match="does not have the model's tags"):
            model.score(X_NEW, y)


def test_score_takes_any_batch_of_lists():
    model = fit("linear")
    assert model.score(["oil", "soup"], [["energy"], ["unseen"]]) == 0.5
    assert model.score(["the new"], [[]]) == 1
    for y, message in ([[], "food"], "row 1 is 'food'"), ([[]], "differ in length"):
        with pytest.raises(ValueError, match=message):
            model.score(["oil", "soup"], y)


@pytest.mark.parametrize("name", ["linear", "dgow"])
def test_tags_on_no_text_on_all_or_alone(name):
    make = CLASSIFIERS[name]
    predicted = make().fit(X, np.column_stack([Y[:, 0], 0 * Y[:, 0], 1 | Y[:, 0]])).predict(X_NEW)
    assert_array_equal(predicted[:, 1:].mean(axis=0), [0, 1])
    alone = make().fit(X, [set(tags) & {"food"} for tags in LISTS])
    assert alone.predict(["soup", "oil"]) == [{"food"}, set()]
    assert alone.explain(["soup"])[0].score > 0
    few = make().fit(["oil", "soup", "oil soup", "the"], [["a"], ["b"], ["a", "b"], []])
    assert few.predict(["oil", "soup"]) == [["a"], ["b"]]


@pytest.mark.parametrize("name", ["linear", "dgow"])
def test_canned_messages_keep_their_tags(name):
    messages = noise(40)[0]
    tags = np.random.default_rng(0).random((40, 4)) < 0.3
    model = CLASSIFIERS[name]().fit(messages * 5, np.tile(tags, (5, 1)))
    assert_array_equal(model.predict(messages), tags)
    assert np.abs(model.predict_proba(messages) - tags).mean() < 0.05


def test_a_tag_is_explained_against_its_absence_or_another(model):
    text = ["oil and garlic soup"]
    logits = dict(zip(NAMES, logit(model.predict_proba(text)[0]), strict=True))
    for label, word in ("energy", "oil"), ("sport", None):
        (why,) = model.explain(text, label=label)
        assert (why.label, why.against) == (label, None)
        assert why.totals.sum() + why.bias == pytest.approx(logits[label], abs=1e-3)
        assert f"{label} against not {label}" in repr(why)
        assert word in (None, why.words[why.totals.argmax()])
    (why,) = model.explain(text, against="sport")
    assert why.label in model.predict(text)[0]
    assert why.totals.sum() + why.bias == pytest.approx(
        logits[why.label] - logits["sport"], abs=1e-3
    )
    for tag, ranking in model.top_words(3).items():
        assert {word for word, _ in ranking} <= set(TOPICS[tag])


def test_two_tags_have_a_row_of_coefficients_each():
    model = LINEAR().fit(X, Y[:, :2])
    assert model.coef_[:, [model.vocabulary_[word] for word in ("oil", "soup")]].toarray().argmax(
        axis=1
    ).tolist() == [0, 1]
    assert model.intercept_.shape == model.decision_function(X).shape[1:] == (2,)


def test_search_and_scorers():
    search = GridSearchCV(LINEAR(), {"max_features": [3, None]}, cv=2, scoring="f1_macro").fit(X, Y)
    assert search.best_params_ == {"max_features": None}
    for name in "f1_samples", "roc_auc", "average_precision", "accuracy":
        rows = Y_NEW.any(axis=1)
        assert get_scorer(name)(search, np.array(X_NEW)[rows], Y_NEW[rows]) > 0.9
    assert GridSearchCV(LINEAR(), {"cv": [2]}, cv=KFold(2)).fit(X, LISTS).best_score_ > 0.8


@pytest.mark.parametrize("params", [{"validation_fraction": 0.2}, {"word_vectors": VECTORS}])
def test_other_settings_of_the_default_model(params):
    assert CLASSIFIERS["dgow"](**params).fit(X, Y).score(X_NEW, Y_NEW) > 0.9


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (DGoWClassifier.from_paper(), Y, "node_features='evidence'.*OneVsRestClassifier"),
        (DGoWClassifier(loss="negative_sampling"), Y, "negative sampling"),
        (DGoWClassifier(cv=None), Y, "cv=None"),
        (LabelGCNClassifier(), LISTS, "LinearDGoWClassifier.*OneVsRestClassifier"),
        (make_pipeline(DiscriminativeGraphBuilder(), LINEAR()), Y, "LinearDGoWClassifier"),
        (LINEAR(class_weight="balanced"), Y, "class_weight does not apply"),
        (LINEAR(), Y * 2, "zeros and ones, but row 0, column 1 is 2"),
        (LINEAR(), Y[1:], "differ in length"),
        (LINEAR(), [*LISTS[1:], None], "row 199 is None"),
        (LINEAR(), [*LISTS[1:], "food"], "row 199 is 'food'"),
        (LINEAR(), [*LISTS[1:], ["food", None]], "row 199 is missing"),
        (LINEAR(), [[]] * 200, "no tags"),
    ],
)
def test_refusals(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_calibration_recovers_each_tags_own_curve():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(6000, 2)).astype(np.float32)
    y = rng.random(scores.shape) < expit(scores * [2, 4] + [-2, 1])
    found = Tags(np.arange(2), TagForm("array")).with_y(y).calibrate(scores, np.ones(6000), 3)
    assert_allclose([found.scales, found.bias], [[2, 4], [-2, 1]], atol=0.25)


def test_thresholds_are_about_as_good_as_the_best_in_hindsight():
    rng = np.random.default_rng(0)
    logits = rng.normal([0, -4], 1.5, size=(5000, 2))
    y = rng.random(logits.shape) < expit(logits)
    thresholds = choose_thresholds(logits, y, np.ones(5000))
    for column, chosen in enumerate(thresholds):
        tried = [chosen, *np.arange(-4, 2, 0.25)]
        f1 = [f1_score(y[:, column], logits[:, column] > threshold) for threshold in tried]
        assert f1[0] > max(f1) - 0.02
    assert thresholds[1] < thresholds[0] < 0
