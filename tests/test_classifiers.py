"""The contract that every classifier keeps."""

import copy
import pickle
import subprocess
import sys
from functools import partial

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import torch
from corpora import X_NEW, Y_NEW, X, noise, y
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from skorch.callbacks import Callback, EarlyStopping

from sk_textgraph import DiscriminativeGraphBuilder


def test_it_learns_and_its_outputs_agree(fitted, make):
    probabilities = fitted.predict_proba(X_NEW)
    assert fitted.score(X_NEW, Y_NEW) > 0.9
    assert_array_equal(fitted.classes_[probabilities.argmax(1)], fitted.predict(X_NEW))
    assert_allclose(softmax(fitted.decision_function(X_NEW), axis=1), probabilities)
    binary = make().fit(X, y == "food")
    assert_allclose(expit(binary.decision_function(X_NEW)), binary.predict_proba(X_NEW)[:, 1])


@pytest.mark.parametrize("settings", [{}, {"window": 4, "min_df": 13, "stop_words": ["the"]}])
def test_a_pipeline_gives_the_same_probabilities_as_raw_strings(make, settings):
    settings = {"window": make()._default_window, **settings}
    piped = make_pipeline(DiscriminativeGraphBuilder(**settings), make()).fit(X, y)
    expected = make(**settings).fit(X, y).predict_proba(X_NEW)
    assert_array_equal(piped.predict_proba(X_NEW), expected)
    assert_array_equal(piped[-1].predict_proba(X_NEW), expected)


def test_walks_from_another_builder_are_tokenised_again(fitted):
    walks = DiscriminativeGraphBuilder(stop_words=["oil"]).fit_transform(X_NEW, Y_NEW)
    assert_array_equal(fitted.predict_proba(walks), fitted.predict_proba(X_NEW))


@pytest.mark.parametrize(
    ("name", "value"), [("window", 5), ("min_df", 1.0), ("lowercase", False), ("stop_words", ["a"])]
)
def test_a_setting_has_one_owner(make, name, value):
    with pytest.raises(ValueError, match=f"{name} is .* on its builder"):
        make_pipeline(DiscriminativeGraphBuilder(), make(**{name: value})).fit(X, y)


def test_grid_search_in_processes(make):
    pipeline = Pipeline([("graph", DiscriminativeGraphBuilder()), ("clf", make())])
    search = partial(GridSearchCV, scoring="neg_log_loss", cv=2, error_score="raise")
    piped = search(pipeline, {"graph__window": [2, 5]}, n_jobs=2).fit(X, y)
    plain = search(make(), {"window": np.array([2, 5])}).fit(X, y)
    scores = piped.cv_results_["mean_test_score"]
    assert_allclose(scores, plain.cv_results_["mean_test_score"], rtol=1e-2)
    assert scores[0] != scores[1]


def test_random_labels_score_at_chance_wherever_the_split_is(make):
    texts, labels = noise(400)
    walks = DiscriminativeGraphBuilder().fit_transform(texts, labels)
    model = make(validation_fraction=0.4, batch_size=32)
    assert abs(cross_val_score(model, walks, labels, cv=2).mean() - 0.5) < 0.09
    checks = [c["valid_acc"] for row in model.fit(walks, labels).history_ for c in row["checks"]]
    assert max(checks) < 0.63


def test_a_saved_model_predicts_the_same_in_a_new_process(fitted, tmp_path):
    joblib.dump((fitted, X_NEW), tmp_path / "model")
    code = (
        "import joblib; model, X = joblib.load('model', mmap_mode='r'); "
        "joblib.dump(model.predict_proba(X), 'out')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert_allclose(joblib.load(tmp_path / "out"), fitted.predict_proba(X_NEW), atol=1e-6)


def test_the_saved_state_is_plain(fitted):
    expected, saved = fitted.predict_proba(X_NEW), pickle.dumps(fitted)
    for absent in b"torch", b"sk_textgraph._", X[0].encode():
        assert absent not in saved
    assert_array_equal(copy.deepcopy(fitted).predict_proba(X_NEW), expected)
    with pytest.raises(ValueError, match=r"format 99.*up to 1"):
        clone(fitted).__setstate__({**fitted.__getstate__(), "format_version": 99})


def test_the_seed_decides_the_model_and_global_state_is_left_alone(make, fitted, capsys):
    def global_state():
        return torch.get_rng_state().tolist(), pickle.dumps(np.random.get_state())  # noqa: NPY002

    before = global_state()
    refitted = make().fit(*noise(20)).fit(X, y)
    assert_array_equal(refitted.predict_proba(X_NEW), fitted.predict_proba(X_NEW))
    other = make(random_state=None).fit(X, y)
    assert not np.array_equal(other.predict_proba(X_NEW), fitted.predict_proba(X_NEW))
    assert global_state() == before
    assert capsys.readouterr() == ("", "")


def test_verbose_shows_progress(make, capsys):
    make(verbose=1, max_epochs=2).fit(X, y)
    assert "train_loss" in capsys.readouterr().err


@pytest.mark.parametrize(
    "hold",
    [
        tuple,
        iter,
        np.array,
        partial(np.array, dtype=object),
        lambda texts: pd.Series(texts, index=range(len(texts), 0, -1)),
        lambda texts: pd.DataFrame({"text": texts}),
        pl.Series,
        lambda texts: pl.DataFrame({"text": texts}),
    ],
)
def test_any_container_of_texts(fitted, hold):
    assert_array_equal(fitted.predict_proba(hold(X_NEW)), fitted.predict_proba(X_NEW))


@pytest.mark.parametrize(
    "labels",
    [
        np.where(y == "food", -1, 1),
        np.where(y == "food", 7.0, 3.0),
        (y == "food").tolist(),
        pd.Series(y, dtype=pd.CategoricalDtype(["unused", "sport", "food", "energy"])),
        pl.Series(y.tolist()),
    ],
)
def test_labels_come_back_as_they_were_given(make, labels):
    model = make().fit(X, labels)
    assert repr(model.classes_.tolist()) == repr(sorted(set(np.asarray(labels).tolist())))
    assert model.score(X, labels) > 0.9


def test_a_prediction_does_not_depend_on_its_batch(fitted):
    expected = fitted.predict_proba(X_NEW)
    beside = fitted.predict_proba([X_NEW[0], "oil " * 10_000])
    assert_allclose(fitted.predict_proba(X_NEW[::-1])[::-1], expected, atol=1e-5)
    assert_allclose(fitted.predict_proba(X_NEW[:1]), expected[:1], atol=1e-5)
    assert_allclose(beside[0], expected[0], atol=1e-5)
    assert beside[1].sum() == pytest.approx(1)
    assert fitted.predict([]).shape == (0,)
    assert fitted.predict_proba([]).shape == (0, 3)


def test_texts_with_nothing_known_get_the_priors(make):
    model = make().fit([*X, *[""] * 10], [*y, *["food"] * 10])
    for texts in ["", "   ", "🦓", "zzzz qqqq"], [""]:
        assert_allclose(model.predict_proba(texts), [[0.3, 0.4, 0.3]] * len(texts))


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (["hi", "go go go"], [0, 1]),
        (X[:8], y[:8]),
        (X[:20] * 2, [*y[:20]] * 2),
        ([*X[0:30:3], *X[1:30:3], X[2]], ["a"] * 10 + ["b"] * 10 + ["c"]),
        (["我喜欢这部电影", "非常喜欢", "讨厌这部电影", "真让人讨厌"], [1, 1, 0, 0]),
    ],
    ids=["no edges", "eight texts", "every text twice", "a class of one", "Chinese"],
)
def test_tiny_corpora_are_learned(make, texts, labels):
    model = make(max_epochs=40, validation_fraction=None).fit(texts, labels)
    assert model.score(texts, labels) > 0.9


def test_weights_tip_an_ambiguous_text(make):
    texts, labels = ["same words here"] * 40, np.arange(40) % 2
    for heavy in 0, 1:
        by_class = make(class_weight={heavy: 9}).fit(texts, labels)
        by_text = make().fit(texts, labels, sample_weight=np.where(labels == heavy, 18, 2))
        assert by_text.predict_proba(texts[:1])[0, heavy] > 0.6
        assert_allclose(by_class.predict_proba(texts[:1]), by_text.predict_proba(texts[:1]))


def test_balanced_classes_have_equal_priors(make):
    model = make(class_weight="balanced").fit(X, y == "food")
    assert_allclose(model.predict_proba([""]), [[0.5, 0.5]])


def test_texts_of_no_weight_are_left_out(make, fitted):
    model = make().fit(["oil soup goal", *X], ["other", *y], sample_weight=[0] + [1] * len(X))
    assert_array_equal(model.predict_proba(X_NEW), fitted.predict_proba(X_NEW))


def test_early_stopping_restores_the_best_weights(make):
    class Vandal(Callback):
        def on_epoch_begin(self, net, **kwargs):
            if len(net.history) > 3:
                for weight in net.module_.parameters():
                    weight.data.zero_()

    make = partial(make, validation_fraction=0.3, n_iter_no_change=3, lr_schedule="constant")
    model = make(max_epochs=50, callbacks=[Vandal()]).fit(X, y)
    assert 3 < len(model.history_) <= 6
    assert_array_equal(
        model.predict_proba(X_NEW), make(max_epochs=3).fit(X, y).predict_proba(X_NEW)
    )


def test_skorchs_early_stopping_is_not_taken_for_ctrl_c(make):
    stopper = EarlyStopping("train_loss", patience=2, threshold=10.0, threshold_mode="abs")
    assert len(make(max_epochs=9, callbacks=[stopper]).fit(X, y).history_) == 3


def test_ctrl_c_leaves_the_last_model(fitted):
    class CtrlC(Callback):
        def on_batch_end(self, net, **kwargs):
            raise KeyboardInterrupt

    model = copy.deepcopy(fitted).set_params(callbacks=[CtrlC()])
    with pytest.raises(KeyboardInterrupt):
        model.fit(*noise(60))
    assert_array_equal(model.predict_proba(X_NEW), fitted.predict_proba(X_NEW))


def test_diverging_raises_and_leaves_no_model(make):
    model = make(learning_rate=1e30)
    with pytest.raises(FloatingPointError, match="Lower learning_rate"):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("hello", "list of texts is expected"),
        (["a", None], "row 1 is None"),
        (pd.Series(["a", "b", np.nan]), "row 2 is nan"),
        ([b"a"], "row 0 is b'a'.*Decode"),
        ([["a", "b"]], "Join its tokens"),
        ({"a", "b"}, "X is a set"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), r"DataFrame of shape \(1, 2\)"),
        (np.ones((2, 3)), "do not vectorise"),
        (sp.csr_array(np.ones((2, 1))), "csr_array"),
    ],
)
def test_what_is_not_text_is_refused(fitted, make, texts, message):
    for call in fitted.predict, partial(make().fit, y=[0, 1]):
        with pytest.raises((TypeError, ValueError), match=message):
            call(texts)


@pytest.mark.parametrize(
    ("labels", "weights", "message"),
    [
        (None, None, "requires y"),
        (["a", np.nan, "b"], None, "row 1 is missing"),
        (pd.Series([1, 2, None], dtype="Int64"), None, "row 2 is missing"),
        ([0.5, 1, 2], None, "continuous"),
        (["a", 1, "b"], None, "mixes strings and numbers"),
        (["a"] * 3, None, "at least two classes"),
        ([0, 1], None, "3 texts and 2 labels"),
        (np.eye(3), None, "OneVsRestClassifier"),
        ([["a"], ["a", "b"], []], None, "OneVsRestClassifier"),
        ([0, 1, 1], [1, -1, 1], "not negative"),
        ([0, 1, 1], [0, 0, 0], "zero for all"),
        ([0, 1, 1], [1, 1], "there are 3 texts"),
    ],
)
def test_bad_labels_and_weights_are_refused(make, labels, weights, message):
    with pytest.raises(ValueError, match=message):
        make().fit(X[:3], labels, sample_weight=weights)


def test_several_labels_work_through_one_vs_rest(make):
    matrix = np.stack([y == "food", y != "sport"], axis=1).astype(int)
    assert OneVsRestClassifier(make()).fit(X, matrix).score(X, matrix) > 0.9


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"window": 1}, "window must be an integer from 2 to 1000, or None; got 1"),
        ({"window": 2.5}, "window must be.*got 2.5"),
        ({"window": True}, "window must be.*got True"),
        ({"learning_rate": float("nan")}, "learning_rate must be a positive number; got nan"),
        ({"stop_words": "french"}, "stop_words must be.*'english'"),
        ({"min_df": 500}, "vocabulary is empty.*Lower min_df"),
        ({"stop_words": " ".join(X).split()}, "vocabulary is empty.*stop_words"),
        ({"class_weight": {"food": -1}}, "class_weight must hold positive"),
        ({"device": "cuda:99"}, "CUDA build"),
        ({"device": "gpu"}, "device must be"),
    ],
)
def test_bad_parameters_are_refused(make, params, message):
    with pytest.raises(ValueError, match=message):
        make(**params).fit(X, y)


@pytest.mark.parametrize("tokenizer", [partial(str.split, sep=" "), lambda text: text.split(" ")])
def test_a_tokenizer_may_be_set_alike_on_both_steps(make, tokenizer):
    steps = DiscriminativeGraphBuilder(tokenizer=tokenizer), make(tokenizer=tokenizer)
    assert clone(make_pipeline(*steps)).fit(X, y).score(X_NEW, Y_NEW) > 0.9
    with pytest.raises(ValueError, match=r"tokenizer is .* on its builder"):
        make_pipeline(steps[0], make(tokenizer=lambda text: list(text))).fit(X, y)
