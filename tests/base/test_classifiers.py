"""The contract that every classifier keeps."""

from functools import partial

import numpy as np
import pytest
from corpora import X_NEW, Y_NEW, X, noise, y
from estimators import fit_once, for_window, quick
from numpy.testing import assert_allclose, assert_array_equal
from processes import on_processes
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from skorch.callbacks import Callback, EarlyStopping

from sk_textgraph import DiscriminativeGraphBuilder


def test_it_learns_and_its_outputs_agree(fitted, make):
    probabilities = fitted.predict_proba(X_NEW)
    assert fitted.score(X_NEW, Y_NEW) > 0.9
    assert_array_equal(fitted.classes_[probabilities.argmax(1)], fitted.predict(X_NEW))
    assert_allclose(softmax(fitted.decision_function(X_NEW), axis=1), probabilities)
    binary = quick(make)().fit(X, y == "food")
    assert_allclose(expit(binary.decision_function(X_NEW)), binary.predict_proba(X_NEW)[:, 1])


@pytest.mark.parametrize("settings", [{}, {"window": 4, "min_df": 13, "stop_words": ["the"]}])
def test_a_pipeline_gives_the_same_probabilities_as_raw_strings(make, settings):
    make = quick(make)
    settings = {"window": make()._default_window, **settings}
    piped = make_pipeline(DiscriminativeGraphBuilder(**settings), make()).fit(X, y)
    own = {name: value for name, value in settings.items() if name in make().get_params()}
    expected = make(**own).fit(X, y).predict_proba(X_NEW)
    assert_array_equal(piped.predict_proba(X_NEW), expected)
    assert_array_equal(piped[-1].predict_proba(X_NEW), expected)


def test_walks_from_another_builder_are_tokenised_again(fitted):
    walks = DiscriminativeGraphBuilder(stop_words=["oil"]).fit_transform(X_NEW, Y_NEW)
    assert_array_equal(fitted.predict_proba(walks), fitted.predict_proba(X_NEW))


@pytest.mark.parametrize(
    ("name", "value"), [("window", 5), ("min_df", 1.0), ("lowercase", False), ("stop_words", ["a"])]
)
def test_a_setting_has_one_owner(make, name, value):
    params = for_window(make, {name: value})
    with pytest.raises(ValueError, match=f"{name} is .* on its builder"):
        make_pipeline(DiscriminativeGraphBuilder(), make(**params)).fit(X, y)


@on_processes
def test_grid_search_in_processes(make):
    make = quick(make)
    grid = for_window(make, {"window": np.array([2, 5])})
    pipeline = Pipeline([("graph", DiscriminativeGraphBuilder()), ("clf", make())])
    search = partial(GridSearchCV, scoring="neg_log_loss", cv=2, error_score="raise")
    piped = search(pipeline, {"graph__window": [2, 5]}, n_jobs=2).fit(X, y)
    plain = search(make(), grid).fit(X, y)
    scores = piped.cv_results_["mean_test_score"]
    assert_allclose(scores, plain.cv_results_["mean_test_score"], rtol=1e-2)
    assert scores[0] != scores[1]


def test_random_labels_score_at_chance_wherever_the_split_is(make):
    texts, labels = noise(400)
    walks = DiscriminativeGraphBuilder().fit_transform(texts, labels)
    model = make()
    is_network = hasattr(model, "max_epochs")
    if is_network:
        model.set_params(validation_fraction=0.4, batch_size=32)
    assert abs(cross_val_score(model, walks, labels, cv=2).mean() - 0.5) < 0.09
    if is_network:
        history = model.fit(walks, labels).history_
        assert max(check["valid_acc"] for row in history for check in row["checks"]) < 0.63


def test_weights_tip_an_ambiguous_text(make):
    texts, labels = ["same words here"] * 40, np.arange(40) % 2
    for heavy in 0, 1:
        by_class = make(class_weight={heavy: 9}).fit(texts, labels)
        by_text = make().fit(texts, labels, sample_weight=np.where(labels == heavy, 18, 2))
        assert by_text.predict_proba(texts[:1])[0, heavy] > 0.6
        assert_allclose(by_class.predict_proba(texts[:1]), by_text.predict_proba(texts[:1]))


def test_balanced_classes_have_equal_priors(make):
    model = quick(make)(class_weight="balanced").fit(X, y == "food")
    assert_allclose(model.predict_proba([""]), [[0.5, 0.5]])


def test_texts_of_no_weight_are_left_out(make):
    make = quick(make)
    model = make().fit(["oil soup goal", *X], ["other", *y], sample_weight=[0] + [1] * len(X))
    assert_array_equal(model.predict_proba(X_NEW), fit_once(make).predict_proba(X_NEW))


def test_early_stopping_restores_the_best_weights(make_network):
    class Vandal(Callback):
        def on_batch_begin(self, net, **kwargs):
            if len(net.history) > 3:
                for weight in net.module_.parameters():
                    weight.data.zero_()

    make = partial(
        quick(make_network), validation_fraction=0.3, n_iter_no_change=3, lr_schedule="constant"
    )
    model = make(max_epochs=50, callbacks=[Vandal()]).fit(X, y)
    assert 3 < len(model.history_) <= 6
    assert_array_equal(
        model.predict_proba(X_NEW), make(max_epochs=3).fit(X, y).predict_proba(X_NEW)
    )


def test_skorchs_early_stopping_is_not_taken_for_ctrl_c(make_network):
    stopper = EarlyStopping("train_loss", patience=2, threshold=10.0, threshold_mode="abs")
    model = quick(make_network)(max_epochs=9, callbacks=[stopper])
    assert len(model.fit(X[:30], y[:30]).history_) == 3


@pytest.mark.parametrize("tokenizer", [partial(str.split, sep=" "), lambda text: text.split(" ")])
def test_a_tokenizer_may_be_set_alike_on_both_steps(make, tokenizer):
    make = quick(make)
    builder = DiscriminativeGraphBuilder(tokenizer=tokenizer, window=make()._default_window)
    piped = clone(make_pipeline(builder, make(tokenizer=tokenizer))).fit(X, y)
    # On these texts it agrees with the default tokeniser.
    assert_array_equal(piped.predict_proba(X_NEW), fit_once(make).predict_proba(X_NEW))
    with pytest.raises(ValueError, match=r"tokenizer is .* on its builder"):
        make_pipeline(builder, make(tokenizer=lambda text: list(text))).fit(X, y)
