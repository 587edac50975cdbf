"""DiscriminativeGraphBuilder(output="scores")."""

import math

import numpy as np
import pytest
from corpora import X_NEW, Y_NEW, X, noise, y
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from sk_textgraph import DiscriminativeGraphBuilder


def test_scores_equal_a_hand_computation():
    builder = DiscriminativeGraphBuilder(output="scores")
    builder.fit(["a b", "c d", "e f", "a c", "b d"], ["x", "x", "x", "z", "z"])
    first, empty = builder.transform(["b a c new d", ""])
    found = dict(zip(builder.get_feature_names_out(), first, strict=True))
    assert found["edge_share_x"] == found["edge_share_z"] == 1 / 4
    assert found["mean_pmi_x"] == pytest.approx(math.log(3) / 4)
    assert found["mean_pmi_z"] == pytest.approx(math.log(2) / 4)
    assert not empty.reshape(2, 3)[:, 1:].any()
    assert builder.transform([]).shape == (0, 6)


def test_only_fit_transform_is_cross_fitted():
    texts, labels = noise(300)
    builder = DiscriminativeGraphBuilder(output="scores", random_state=0)
    crossed, leaky = builder.fit_transform(texts * 2, np.tile(labels, 2)), builder.transform(texts)
    for column in 3, 4, 5:
        assert abs(roc_auc_score(labels, crossed[:300, column]) - 0.5) < 0.1
        assert roc_auc_score(labels, leaky[:, column]) > 0.99
    assert_array_equal(builder.fit(texts * 2, np.tile(labels, 2)).transform(texts), leaky)


def test_scores_feed_any_estimator():
    builder = DiscriminativeGraphBuilder(output="scores", window=3, random_state=0)
    assert make_pipeline(builder, LogisticRegression()).fit(X, y).score(X_NEW, Y_NEW) > 0.9
    with pytest.raises(ValueError, match="needs a graph for each class"):
        builder.set_params(graph="mixed").fit(X, y)


def test_scores_but_not_walks_become_data_frames():
    with config_context(transform_output="pandas"):
        frame = DiscriminativeGraphBuilder(output="scores").fit_transform(X, y)
        walks = DiscriminativeGraphBuilder().fit_transform(X, y)
    assert frame.columns[3:6].tolist() == ["walk_score_food", "edge_share_food", "mean_pmi_food"]
    assert walks[0] == X[0].split()


def test_scores_of_a_few_texts_are_not_inverted():
    texts, labels = ["good film", "bad film"] * 25, [1, 0] * 25
    pipeline = make_pipeline(DiscriminativeGraphBuilder(output="scores"), LogisticRegression())
    assert pipeline.fit(texts, labels).score(texts, labels) == 1
    with pytest.raises(TypeError, match="output='scores'"):
        pipeline.set_params(discriminativegraphbuilder__output="walks").fit(texts, labels)


def test_cv_is_read_for_scores_and_refused_for_walks():
    def output(**params):
        return DiscriminativeGraphBuilder(random_state=0, **params).fit_transform(X, y)

    assert not np.allclose(output(output="scores", cv=3), output(output="scores"))
    with pytest.raises(ValueError, match="cv=3 needs output='scores'"):
        output(cv=3)
