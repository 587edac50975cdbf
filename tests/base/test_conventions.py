"""What users of scikit-learn and joblib expect of any estimator."""

import pickle
import re
import threading
from pathlib import Path

import joblib
import numpy as np
import pytest
from corpora import X_NEW, Y_NEW, X, y
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.multiclass import OneVsOneClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.semi_supervised import SelfTrainingClassifier

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph._utils.runtime import share_out


def test_no_n_jobs_follows_joblibs_configuration():
    here = threading.get_ident()
    assert set(share_out(threading.get_ident, [(), ()], None)) == {here}
    both_running = threading.Barrier(2, timeout=60)
    with joblib.parallel_config(n_jobs=2):
        assert sorted(share_out(both_running.wait, [(), ()], None)) == [0, 1]
        assert set(share_out(threading.get_ident, [(), ()], 1)) == {here}


def test_no_random_state_follows_numpys_seed():
    def probabilities():
        return LinearDGoWClassifier().fit(X, y).predict_proba(X_NEW)

    np.random.seed(0)  # noqa: NPY002
    first = probabilities()
    assert not np.array_equal(probabilities(), first)
    np.random.seed(0)  # noqa: NPY002
    assert_array_equal(probabilities(), first)


def test_a_clone_keeps_its_requests_and_not_the_original():
    vectors = {f"w{i}": np.ones(100) for i in range(1000)}
    with config_context(enable_metadata_routing=True):
        original = DGoWClassifier(word_vectors=vectors).set_fit_request(sample_weight="weight")
        twin = clone(original).set_params(word_vectors=None)
        saved = pickle.dumps(twin)
        assert len(saved) < 5000
        assert pickle.loads(saved).get_metadata_routing().consumes("fit", ["weight"]) == {"weight"}


@pytest.fixture
def by_row():
    """The manual's ``look_up`` before a classifier, on the training texts and then the new ones."""
    manual = (Path(__file__).parents[2] / "docs" / "search.md").read_text("utf-8")
    names = {"np": np, "texts": [*X, *X_NEW]}
    exec(re.search(r"def look_up.*?\n\n", manual, re.DOTALL)[0], names)
    return make_pipeline(
        FunctionTransformer(names["look_up"]), LinearDGoWClassifier(random_state=0)
    )


@pytest.mark.parametrize(
    "meta", [BaggingClassifier, ClassifierChain, OneVsOneClassifier, SelfTrainingClassifier]
)
def test_meta_estimators_that_refuse_texts_take_row_numbers(meta, by_row):
    classes, labels = np.unique([*y, *Y_NEW], return_inverse=True)
    if meta is ClassifierChain:
        labels = np.eye(len(classes), dtype=int)[labels]
    if meta is SelfTrainingClassifier:
        labels[30 : len(X)] = -1
    rows, new_rows = np.split(np.arange(len(labels))[:, None], [len(X)])
    known, new_labels = np.split(labels, [len(X)])

    with pytest.raises((ValueError, TypeError, IndexError)):
        meta(LinearDGoWClassifier()).fit(X, known)
    assert meta(by_row).fit(rows, known).score(new_rows, new_labels) > 0.9
