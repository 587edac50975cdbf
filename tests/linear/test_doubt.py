"""Texts of no class, and wrong labels."""

import numpy as np
import pytest
from corpora import X_NEW, X, noise, topical, y
from estimators import CLASSIFIERS, fit_once
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

pytestmark = pytest.mark.parametrize("make", [CLASSIFIERS["linear"], CLASSIFIERS["dgow"]])


def test_a_stray_text_scores_low_even_where_a_softmax_is_sure(make):
    model = fit_once(make)
    strays = [f"{text} crude oil" for text in noise(30)[0]]
    belongs = np.repeat([True, False], 30)
    texts = [*X_NEW, *strays]
    assert roc_auc_score(belongs, model.score_samples(texts)) == 1
    assert roc_auc_score(belongs, model.predict_proba(texts).max(axis=1)) < 0.9
    assert model.score_samples([""]) < model.score_samples(X_NEW).min()
    assert_allclose(model.score_samples(texts[:1]), model.score_samples(texts)[:1], rtol=1e-5)
    assert model.score_samples([]).shape == (0,)
    with pytest.raises(NotFittedError):
        make().score_samples(texts)


def test_wrong_labels_get_the_lowest_probabilities(make):
    texts, labels = topical(120)
    codes = np.unique(labels, return_inverse=True)[1]
    wrong = [5, 50, 99]
    codes[wrong] = (codes[wrong] + 1) % 3
    weights = np.arange(120) % 10 > 0  # so row 50 is left out
    model = make()
    probabilities = model.fit_predict_proba(texts, codes, weights)
    assert sorted(np.argsort(probabilities[np.arange(120), codes])[:3]) == wrong
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(probabilities[::10], model.predict_proba(texts[::10]), atol=1e-6)


def test_no_row_sees_its_label_and_the_model_is_fits(make, monkeypatch):
    monkeypatch.setattr("sk_textgraph._data.classes.Classes.n_to_calibrate", 50)
    monkeypatch.setattr("sk_textgraph._dgow.estimator.N_TO_HOLD_OUT", 50)
    texts, coins = noise(300)
    model = make()
    probabilities = model.fit_predict_proba(texts, coins)
    assert 0.4 < np.mean(probabilities.argmax(axis=1) == coins) < 0.6 < model.score(texts, coins)
    assert len(np.unique(probabilities[:, 0])) > 290, "the spare folds are scored too"
    assert_array_equal(model.predict_proba(texts), make().fit(texts, coins).predict_proba(texts))


def test_classes_that_are_held_out_whole_warn(make):
    texts = noise(30)[0] * 4
    labels = np.arange(120) % 30
    with pytest.warns(UserWarning, match="rest of their class"):
        make().fit_predict_proba(texts, labels)
    probabilities = make().fit_predict_proba(texts, labels, groups=range(120))
    assert_array_equal(probabilities.argmax(axis=1), labels)


def test_tags_are_cross_fitted_too(make):
    tags = y[:, None] == ["energy", "food"]
    assert_array_equal(make().fit_predict_proba(X, tags) > 0.5, tags)
