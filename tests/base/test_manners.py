"""What an estimator leaves alone, and what it leaves behind when it fails."""

import copy
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from corpora import X_NEW, X, noise, y
from estimators import ESTIMATORS, ON_TORCH, fit_once, outputs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from sk_textgraph import LinearDGoWClassifier

IN_A_NEW_PROCESS = """
import importlib.util, pickle, random, sys, warnings
import joblib, numpy, threadpoolctl
from corpora import X_NEW, X, y
from estimators import ON_TORCH, fit_once, ESTIMATORS, TRANSFORMERS, outputs

def python_state():
    return list(warnings.filters), random.getstate(), pickle.dumps(numpy.random.get_state())

def torch_state():
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    return torch.get_rng_state().tolist(), torch.get_num_threads(), torch.is_grad_enabled(), pools

def use(names, **params):
    return {name: outputs(ESTIMATORS[name](**params).fit(X, y), X_NEW) for name in names}

if importlib.util.find_spec("rich"):
    import rich.style  # some releases of transformers import it, and it draws a number as it loads
before = python_state()
use(TRANSFORMERS)
assert "torch" not in sys.modules
results = use(ESTIMATORS, n_jobs=3)
assert python_state() == before, [each for each in warnings.filters if each not in before[0]]
import torch
torch.set_num_threads(2)
before = torch_state()
numpy.random.seed(0)  # random_state=None draws from it, and an unlucky network would warn
for make in ESTIMATORS.values():
    model = make(**{"random_state": None} if hasattr(make(), "random_state") else {})
    outputs(model.fit(X[:30], y[:30]), X)
assert torch_state() == before
joblib.dump(results, sys.argv[1])
"""


def test_a_new_process_is_left_as_it_was_and_gets_the_same_models(tmp_path):
    """With another hash seed and another ``n_jobs``."""
    process = subprocess.run(
        [sys.executable, "-c", IN_A_NEW_PROCESS, tmp_path / "results"],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
    )
    assert (process.stderr, process.stdout, process.returncode) == ("", "", 0)
    for name, result in joblib.load(tmp_path / "results").items():
        assert_array_equal(result, outputs(ESTIMATORS[name](n_jobs=1).fit(X, y), X_NEW), name)


def test_another_seed_gives_another_model(make, fitted):
    other = make(random_state=1).fit(X, y)
    assert not np.array_equal(other.predict_proba(X_NEW), fitted.predict_proba(X_NEW))


@pytest.mark.parametrize("make", ON_TORCH.values(), ids=ON_TORCH)
def test_torchs_default_type_changes_nothing(make):
    torch.set_default_dtype(torch.float64)
    try:
        result = make().fit(X, y).predict_proba(X_NEW)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_allclose(result, fit_once(make).predict_proba(X_NEW), atol=1e-3)


def test_several_threads_may_predict_at_once(fitted_any):
    model = copy.deepcopy(fitted_any)  # the copy has nothing cached
    start = threading.Barrier(4)

    def predict(first):
        start.wait()
        return [outputs(model, X_NEW[first:]) for _ in range(5)]

    with ThreadPoolExecutor(4) as pool:
        for first, results in enumerate(list(pool.map(predict, range(4)))):
            assert_array_equal(results, [outputs(fitted_any, X_NEW[first:])] * 5)


def test_a_failed_refit_leaves_the_last_model(fitted_any):
    model = copy.deepcopy(fitted_any).set_params(min_df=500, lowercase=False)
    with pytest.raises(ValueError, match="vocabulary is empty"):
        model.fit(*noise(60))
    texts = [text.upper() for text in X_NEW]
    assert_array_equal(outputs(model, texts), outputs(fitted_any, texts))


@pytest.fixture
def _ctrl_c(monkeypatch):
    """Press it in an optimiser's step. A callback would send the default model through skorch."""

    def press(*args, **kwargs):
        # A background job starts with the signal ignored.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            signal.signal(signal.SIGINT, previous)

    monkeypatch.setattr("sk_textgraph._dgow.default.numpy_training._Adam.step", press)
    monkeypatch.setattr("sk_textgraph._nn.optimizer.LazyAdam.step", press)


@pytest.mark.usefixtures("_ctrl_c")
def test_ctrl_c_leaves_the_last_model(fitted_network):
    model = copy.deepcopy(fitted_network)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*noise(60))
    assert_array_equal(model.predict_proba(X_NEW), fitted_network.predict_proba(X_NEW))


@pytest.mark.usefixtures("_ctrl_c")
def test_ctrl_c_stops_a_search(make_network):
    search = GridSearchCV(make_network(), {"min_df": [1, 2]}, cv=2)
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    assert not hasattr(search, "best_estimator_")


@pytest.mark.parametrize("params", [{}, {"max_epochs": 1, "batch_size": 90, "cv": None}])
def test_diverging_raises_and_leaves_no_model(make_network, params):
    """The second case has one step, so that no loss is computed with the broken weights."""
    model = make_network(learning_rate=1e30, validation_fraction=None)
    if not getattr(model, "use_edges", False) or model.node_features != "evidence":
        params = {name: value for name, value in params.items() if name != "cv"}
    with pytest.raises(FloatingPointError, match="Lower learning_rate"):
        model.set_params(**params).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_verbose_shows_progress(make_network, capsys):
    make_network(verbose=1, max_epochs=2).fit(X, y)
    assert "train_loss" in capsys.readouterr().err


def test_a_failure_at_the_very_end_of_a_fit_keeps_the_old_model(monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    model = LinearDGoWClassifier().fit(["oil rose", "a late goal"], ["energy", "sport"])
    monkeypatch.setattr("sk_textgraph._base.model.find_repeats", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(["hot soup", "a red sky"], ["food", "weather"])
    assert model.predict(["oil"]).tolist() == ["energy"]
