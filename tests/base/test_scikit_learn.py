"""scikit-learn's own checks, and its meta-estimators."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from corpora import X_NEW, Y_NEW, X, noise, y
from estimators import ESTIMATORS, TRANSFORMERS, outputs, quick
from numpy.testing import assert_allclose, assert_array_equal
from processes import on_processes
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    cross_val_predict,
    cross_val_score,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

import sk_textgraph
from sk_textgraph import DiscriminativeGraphBuilder, baselines

pytestmark = pytest.mark.no_cover  # many fits, which tracing would slow, of lines covered elsewhere


class OnNumbers:
    """With string tags scikit-learn runs one check, so this spells each number as a word."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = False, True
        return tags

    def spell(self, X, reset=False):
        if not reset:
            check_is_fitted(self)
        bins = np.floor(2 * validate_data(self, X, reset=reset, dtype=float)).astype(int) % 1000
        return [" ".join(f"c{i}b{value}" for i, value in enumerate(row)) for row in bins]

    def fit_on(self, fit, X, *args):
        result = fit(self.spell(X, reset=True), *args)
        self.spell(X, reset=True)  # a fit clears every learned attribute
        return result


class ClassifierOnNumbers(OnNumbers):
    def fit(self, X, y, sample_weight=None):
        return self.fit_on(super().fit, X, y, sample_weight)

    def predict(self, X):
        return super().predict(self.spell(X))

    # The checks take their tolerance from the type, and the networks compute in single precision.
    def predict_proba(self, X):
        return super().predict_proba(self.spell(X)).astype(np.float32)

    def decision_function(self, X):
        return super().decision_function(self.spell(X)).astype(np.float32)


class EvidenceOnNumbers(ClassifierOnNumbers):
    @available_if(lambda self: getattr(self, "node_features", "evidence") == "evidence")
    def score_samples(self, X):
        return super().score_samples(self.spell(X)).astype(np.float32)

    @available_if(lambda self: getattr(self, "node_features", "evidence") == "evidence")
    def partial_fit(self, X, y, classes=None, sample_weight=None):
        if self.__sklearn_is_fitted__():
            self.spell(X)  # which checks the number of columns
        return self.fit_on(super().partial_fit, X, y, classes, sample_weight)


class TransformerOnNumbers(OnNumbers):
    def fit(self, X, y=None):
        return self.fit_on(super().fit, X, y)

    def fit_transform(self, X, y=None):
        return self.fit_on(super().fit_transform, X, y)

    def transform(self, X):
        return super().transform(self.spell(X))


class LinearDGoWClassifier(EvidenceOnNumbers, sk_textgraph.LinearDGoWClassifier): ...


class DGoWClassifier(EvidenceOnNumbers, sk_textgraph.DGoWClassifier): ...


class LabelGCNClassifier(ClassifierOnNumbers, sk_textgraph.LabelGCNClassifier): ...


class RGCNBertClassifier(ClassifierOnNumbers, sk_textgraph.RGCNBertClassifier): ...


class BiLSTM(ClassifierOnNumbers, baselines.BiLSTMClassifier): ...


class HyperGAT(ClassifierOnNumbers, baselines.HyperGATClassifier): ...


class TextING(ClassifierOnNumbers, baselines.TextINGClassifier): ...


class Builder(TransformerOnNumbers, DiscriminativeGraphBuilder): ...


class Vectorizer(TransformerOnNumbers, sk_textgraph.GraphOfWordsVectorizer): ...


WEIGHTS = {
    "check_sample_weight_equivalence_on_dense_data": "weights weigh the loss, and not the counts"
}
ABSENCE = {
    "check_class_weight_classifiers": "one-hot nodes learn that a word absent from a class's "
    "graph speaks against it, however much that class weighs"
}
NORM = {
    "check_class_weight_classifiers": "the layer norm scales up the untrained vectors of words "
    "that only weightless texts hold, until they outweigh the bias"
}
ORDER = {
    "check_methods_sample_order_invariance": "it allows no rounding, and on some processors a "
    "row's product depends on its place in the matrix"
}
FEW_STEPS = {"batch_size": 64, "validation_fraction": None}
ADAPTED = {
    "linear": (LinearDGoWClassifier, {"cv": 2}, WEIGHTS),
    "dgow": (DGoWClassifier, {"max_epochs": 1, "cv": 2, "batch_size": 128}, WEIGHTS),
    "dgow_paper": (DGoWClassifier, {**FEW_STEPS, "max_epochs": 8}, WEIGHTS | ABSENCE),
    "label_gcn": (LabelGCNClassifier, {"max_epochs": 12}, WEIGHTS),
    "label_gcn_paper": (LabelGCNClassifier, {"max_epochs": 12}, WEIGHTS),
    "rgcn_bert": (RGCNBertClassifier, {"max_epochs": 2, "cv": 2}, WEIGHTS),
    "rgcn_bert_paper": (RGCNBertClassifier, {"max_epochs": 3, "cv": 2}, WEIGHTS),
    "bilstm": (BiLSTM, FEW_STEPS, WEIGHTS),
    "hypergat": (HyperGAT, FEW_STEPS, WEIGHTS | NORM),
    "texting": (TextING, FEW_STEPS, WEIGHTS | ORDER),
    "builder": (Builder, {"cv": 2}, {}),
    "vectorizer": (Vectorizer, {}, {}),
}


# One check sets this parameter on every estimator that has it.
@pytest.mark.filterwarnings("ignore:n_iter_no_change=20 has no effect")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learns_checks(name):
    kind, quicker, expected = ADAPTED[name]
    model = kind(**ESTIMATORS[name](**quicker).get_params())
    results = check_estimator(model, expected_failed_checks=expected, on_skip=None, on_fail=None)
    failed = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    assert not failed
    assert sum(each["status"] == "passed" for each in results) > 40


def test_a_cached_pipeline(make_any, tmp_path):
    model = quick(make_any)()
    steps = [DiscriminativeGraphBuilder(), model]
    if not is_classifier(model):
        steps = [model, LogisticRegression()]
    expected = make_pipeline(*steps).fit(X, y).predict_proba(X_NEW)
    for _ in range(2):
        cached = make_pipeline(*clone(steps), memory=str(tmp_path)).fit(X, y)
        assert_array_equal(cached.predict_proba(X_NEW), expected)
    assert len(list(tmp_path.rglob("output.pkl"))) == 1


@pytest.mark.parametrize("column", ["text", ["text"]])
def test_a_column_of_a_frame(make_model, column):
    model = make_model()
    frame, new = (pd.DataFrame({"text": texts, "size": 1.0}) for texts in (X, X_NEW))
    if hasattr(model, "steps"):
        columns = make_column_transformer((model[0], column), remainder="passthrough")
        model = make_pipeline(columns, model[1]).fit(frame, y)
        assert model[0].get_feature_names_out()[-1] == "remainder__size"
    else:
        model = make_pipeline(make_column_transformer(("passthrough", ["text"])), model)
    assert model.fit(frame, y).score(new, Y_NEW) > 0.9


def test_cross_val_predict(make_model):
    probabilities = cross_val_predict(make_model(), X, y, cv=2, method="predict_proba")
    assert np.mean(np.unique(y)[probabilities.argmax(1)] == y) > 0.9


@pytest.mark.parametrize("wrap", ["halving", "calibration", "stacking"])
def test_meta_estimators(make_model, wrap):
    model = make_model()
    min_df = next(name for name in model.get_params() if name.endswith("min_df"))
    wrapper = {
        "halving": HalvingGridSearchCV(
            model, {min_df: [1, 2]}, factor=2, cv=2, error_score="raise", random_state=0
        ),
        "calibration": CalibratedClassifierCV(model, cv=2),
        "stacking": StackingClassifier([("text", model)], cv=2),
    }[wrap]
    assert wrapper.fit(X, y).score(X_NEW, Y_NEW) > 0.9


def test_several_labels_work_through_one_vs_rest(make_model):
    matrix = np.stack([y == "food", y != "sport"], axis=1).astype(int)
    assert OneVsRestClassifier(make_model()).fit(X, matrix).score(X, matrix) > 0.9


def test_weights_arrive_with_and_without_routing(make):
    make = quick(make)
    weights, window = np.where(y == "food", 5.0, 1.0), make()._default_window
    expected = make().fit(X, y, sample_weight=weights).predict_proba(X_NEW)
    pipeline = partial(make_pipeline, DiscriminativeGraphBuilder(window=window))
    named = {f"{type(make()).__name__.lower()}__sample_weight": weights}
    assert_array_equal(pipeline(make()).fit(X, y, **named).predict_proba(X_NEW), expected)
    with config_context(enable_metadata_routing=True):
        model = make().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        # In scikit-learn 1.6, a pipeline's own score needs the request too.
        routed = pipeline(model).set_score_request(sample_weight=True)
        search = GridSearchCV(routed, {}, cv=2).fit(X, y, sample_weight=weights)
        assert_array_equal(search.predict_proba(X_NEW), expected)


@on_processes
@pytest.mark.parametrize("make", TRANSFORMERS.values(), ids=TRANSFORMERS)
def test_a_transformer_is_searched(make):
    pipeline = make_pipeline(make(), LogisticRegression())
    grid = {f"{pipeline.steps[0][0]}__window": np.array([2, 5])}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2, n_jobs=2).fit(X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2


@pytest.mark.parametrize("make", [TRANSFORMERS["builder"], sk_textgraph.GraphOfWordsVectorizer])
def test_a_split_after_a_transformer_scores_random_labels_at_chance(make):
    texts, labels = noise(400)
    features = make().fit_transform(texts, labels)
    assert abs(cross_val_score(LogisticRegression(), features, labels, cv=2).mean() - 0.5) < 0.09


def test_the_vectoriser_takes_a_builders_settings():
    make = TRANSFORMERS["vectorizer"]
    piped = make_pipeline(DiscriminativeGraphBuilder(window=3, min_df=13), make()).fit(X, y)
    assert_allclose(outputs(piped, X_NEW), outputs(make(window=3, min_df=13).fit(X, y), X_NEW))
    piped.set_params(discriminativegraphbuilder__stop_words=["the"]).fit(X, y)
    assert piped[-1].keywords(["the oil"]) == [["oil"]]
