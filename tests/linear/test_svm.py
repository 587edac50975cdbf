"""The SVMs on counted features."""

import numpy as np
from corpora import CODES, X, features_of
from numpy.testing import assert_allclose

from sk_textgraph._data.classes import indicator
from sk_textgraph._linear import objective, svm


def test_classes_can_be_fitted_a_few_at_a_time(monkeypatch):
    features = features_of(X)

    def scores():
        (fitted,) = svm.fit_svms(features, indicator(CODES, 3), np.ones(len(X)), seed=0)
        return fitted.score(features).scores

    together = scores()
    monkeypatch.setattr(objective, "_CLASSES_AT_ONCE", 2)
    assert_allclose(scores(), together, atol=1e-4)
