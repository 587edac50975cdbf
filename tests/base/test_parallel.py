"""Work that is split through joblib: on threads, on processes, and on a Dask cluster."""

import os
import runpy
import threading
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import joblib
import pytest
from corpora import X_NEW, Y_NEW, X, token_lists, y
from distributed import Client, LocalCluster
from estimators import ESTIMATORS, outputs
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from processes import on_processes
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Callback

from sk_textgraph import DGoWClassifier
from sk_textgraph._dgow.default import fit as default_fit
from sk_textgraph._graph import windows
from sk_textgraph._text import texts
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._text.tokens import Tokens


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(texts, "_CHARACTERS_IN_A_SHARD", 1000)
    monkeypatch.setattr(texts, "_CHARACTERS_IN_A_CHUNK", 400)
    monkeypatch.setattr(windows, "_PAIRS_AT_ONCE", 300)


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as c:
        yield c


@given(token_lists, st.data())
def test_shards_join_into_the_whole(rows, data):
    rows = [" ".join(row) for row in rows]
    cut = data.draw(st.integers(0, len(rows)))
    whole = tokenize(rows)
    joined = Tokens.join([tokenize(rows[:cut]), tokenize(rows[cut:])])
    assert joined.words == whole.words
    assert_array_equal(joined.ids, whole.ids)
    assert_array_equal(joined.offsets, whole.offsets)


@on_processes
@pytest.mark.parametrize("backend", ["threading", "loky"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_pieces_and_cores_change_nothing(name, backend, monkeypatch):
    with joblib.parallel_config(backend) if backend == "threading" else nullcontext():
        shared = outputs(ESTIMATORS[name](n_jobs=2).fit(X, y), X_NEW)
    assert_array_equal(shared, outputs(ESTIMATORS[name](n_jobs=1).fit(X, y), X_NEW))
    monkeypatch.undo()
    assert_allclose(shared, outputs(ESTIMATORS[name](n_jobs=1).fit(X, y), X_NEW), atol=1e-5)


def test_a_tokenizer_need_not_pickle_or_be_safe_on_threads():
    busy = threading.Lock()

    def tokenizer(text):
        assert busy.acquire(blocking=False)
        time.sleep(0.001)
        busy.release()
        return text.split()

    assert DGoWClassifier(tokenizer=tokenizer, n_jobs=2).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize(("enough", "n_folds"), [(30, 2), (50, 3), (1000, 5)])
def test_a_large_corpus_trains_on_only_the_folds_that_it_needs(enough, n_folds, monkeypatch):
    """A fold has about 18 of the 90 texts, and at this batch size it makes one batch."""
    n_batches = []

    class Counter(Callback):
        def on_epoch_end(self, net, **kwargs):
            n_batches.append(len(net.history[-1, "batches"]))

    monkeypatch.setattr(default_fit, "_ENOUGH_TEXTS", enough)
    model = DGoWClassifier(batch_size=90, max_epochs=1, callbacks=[Counter()], random_state=0)
    model.fit(X, y)
    assert n_batches == [n_folds]
    assert model.score(X_NEW, Y_NEW) > 0.9


@pytest.mark.xdist_group("dask")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_fit_on_a_cluster_equals_a_local_one(client, name):
    def n_tasks():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    counts = [n_tasks()]
    with joblib.parallel_config("dask"):
        model = ESTIMATORS[name](n_jobs=-1).fit(X, y)
        counts.append(n_tasks())
        remote = outputs(model, X_NEW)
    assert counts[0] < counts[1] < n_tasks()
    assert_allclose(remote, outputs(ESTIMATORS[name](n_jobs=1).fit(X, y), X_NEW), atol=1e-6)


@pytest.mark.xdist_group("dask")
def test_the_cluster_example(client, capsys, monkeypatch):
    monkeypatch.undo()
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "cluster.py"))["search"](client)
    assert float(capsys.readouterr().out.split("accuracy ")[1][:4]) > 70


@pytest.mark.xdist_group("dask")
@pytest.mark.parametrize("searches", [False, True])
def test_losing_a_worker_costs_only_time(client, tmp_path, searches):
    client.wait_for_workers(2)
    labels = y.tolist()  # a search scatters an array, which can be lost with the worker
    here = os.getpid()
    marker = tmp_path / "ended"

    def fatal_once(text):
        if os.getpid() != here and text == X[40] and not marker.exists():
            marker.touch()
            os._exit(1)
        return text.split()

    def fit(n_jobs):
        model = DGoWClassifier(tokenizer=fatal_once, random_state=0, device="cpu", n_jobs=n_jobs)
        search = partial(GridSearchCV, scoring="neg_log_loss", cv=2, error_score="raise")
        return (search(model, {"window": [2, 3]}, n_jobs=n_jobs) if searches else model).fit(
            X, labels
        )

    with joblib.parallel_config("dask"):
        remote = fit(-1)
        probabilities = remote.predict_proba(X_NEW)
    assert marker.exists()
    with joblib.parallel_config("threading"):
        local = fit(1)
    assert_allclose(probabilities, local.predict_proba(X_NEW), atol=1e-6)
    if searches:
        assert_allclose(*(each.cv_results_["mean_test_score"] for each in (remote, local)), 1e-4)
