"""Work that is split through joblib: on threads, on processes, and on a Dask cluster."""

import os
import runpy
import threading
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import dask
import dask.dataframe as dd
import joblib
import pandas as pd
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

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph._dgow import estimator as dgow
from sk_textgraph._graph import windows
from sk_textgraph._linear.fitting.dask import corpus
from sk_textgraph._linear.fitting.dask import solver as rounds
from sk_textgraph._text import reading as texts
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

    monkeypatch.setattr(dgow, "N_TO_HOLD_OUT", enough)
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
@pytest.mark.parametrize("searches", [False, pytest.param(True, marks=pytest.mark.slow)])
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


FRAME = pd.DataFrame({"text": X, "label": y}).sort_values("label", ignore_index=True)


@pytest.mark.xdist_group("dask")
def test_a_worker_killed_amid_the_solvers_rounds_changes_nothing(client, tmp_path, monkeypatch):
    client.wait_for_workers(2)
    monkeypatch.setattr(corpus, "_BYTES_IN_A_SHARD", 2500)
    monkeypatch.setattr(corpus, "_TEXTS_IN_THE_SAMPLE", 30)
    frame = dd.from_pandas(FRAME, npartitions=3)

    def fit():
        model = DGoWClassifier(max_epochs=1, random_state=0).fit(frame["text"], frame["label"])
        return model.predict_proba(X_NEW)

    with dask.config.set(scheduler="synchronous"):
        expected = fit()
    marker = tmp_path / "ended"

    def fatal_once(*inputs, seed, **options):
        """The worker has the package as it is, so there this calls the real step."""
        from sk_textgraph._linear.fitting.dask.solver import _descend

        if seed[1:] == [2, 1] and not marker.exists():
            marker.touch()
            os._exit(1)
        return _descend(*inputs, seed=seed, **options)

    monkeypatch.setattr(rounds, "_descend", fatal_once)
    workers = set(client.nthreads())
    assert_allclose(fit(), expected, atol=1e-6)
    assert marker.exists()
    assert len(workers - set(client.nthreads())) == 1


@pytest.mark.xdist_group("dask")
def test_a_lazy_prediction_sends_the_model_to_each_worker_once(client, tmp_path):
    class Tokenizer:
        """Notes each process in which the model is unpickled."""

        def __call__(self, text):
            return text.split()

        def __getstate__(self):
            return "some state"

        def __setstate__(self, state):
            with (tmp_path / str(os.getpid())).open("a") as notes:
                notes.write("x")

    client.wait_for_workers(2)
    model = LinearDGoWClassifier(tokenizer=Tokenizer()).fit(X, y)
    lazy = model.predict(dd.from_pandas(FRAME["text"], npartitions=30))
    assert lazy.compute().tolist() == model.predict(FRAME["text"]).tolist()
    notes = [tmp_path / str(pid) for pid in client.run(os.getpid).values()]
    assert {each.read_text() for each in notes if each.exists()} == {"x"}


@pytest.mark.xdist_group("dask")
def test_from_parquet_files_to_a_saved_model(client, tmp_path, capsys):
    dd.from_pandas(FRAME, npartitions=3).to_parquet(tmp_path / "texts")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "from_parquet.py"))
    example["train"](tmp_path / "texts", tmp_path / "model")
    assert "accuracy 100.0%" in capsys.readouterr().out
    assert joblib.load(tmp_path / "model").score(X_NEW, Y_NEW) > 0.95
