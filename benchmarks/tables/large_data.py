"""Fits on Dask, and fits in batches.

The large corpora are synthetic: see growing.py. Each worker has one thread and 2 GB, and memory is
a process's peak. fastText has word pairs and five epochs, on the same two cores. The outlook is
arithmetic, and leaves out the network between machines.

Accuracy is on real corpora, with one seed. Each makes one shard, so 16 are also forced, to show
averaging at its worst. The peer of ``partial_fit`` is ``HashingVectorizer`` and ``SGDClassifier``.
"""

import pickle
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.markdown import NOT_RUN, table
from benchmarks.measuring import peak_gb, timed, warm_up
from benchmarks.store import Store
from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph.datasets import fetch_corpus

CORPORA = ["imdb", "20ng", "banking77"]
MODELS = {"default": DGoWClassifier, "linear": LinearDGoWClassifier}
LARGE = 2_000_000
RUNS = [(LARGE, 2), (LARGE // 10, 2), (LARGE, 1)]  # texts, and workers
FASTTEXT = {"dim": 50, "epoch": 5, "lr": 0.5, "wordNgrams": 2, "bucket": 500_000}

store = Store("large_data")


def measure_cluster(n_texts, n_workers):
    """The time is from Parquet files to a fitted model, on a cluster that is already running."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    from benchmarks import growing

    def fit(frame):
        return DGoWClassifier(random_state=0).fit(frame["text"], frame["label"])

    def warm():
        rows = growing.generate(300, 0).to_pandas()
        LinearDGoWClassifier(n_jobs=1).fit(rows["text"], rows["label"])

    def watch():
        """Note the size of all that the workers hold, in memory or on disk."""
        while not done.wait(1):
            workers = list(cluster.scheduler.workers.values())
            held.append(sum(worker.nbytes for worker in workers))

    held, done = [0], threading.Event()
    files = growing.parquet_files(n_texts)
    options = {"threads_per_worker": 1, "memory_limit": "2GB", "dashboard_address": None}
    with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster) as client:
        client.run(warm)  # imports and compiles
        warm()
        workers = set(client.nthreads())
        threading.Thread(target=watch, daemon=True).start()
        fitted, seconds = timed(fit, dd.read_parquet(files))
        done.set()
        result = {"fit_s": seconds, "client_gb": peak_gb(), "held_gb": max(held) / 1e9}
        assert set(client.nthreads()) == workers, "a worker ran out of memory"
        result["worker_gb"] = max(client.run(peak_gb).values())
    result["saved_mb"] = len(pickle.dumps(fitted)) / 1e6
    return {**result, "accuracy": 100 * fitted.score(*growing.held_out())}


def measure_fasttext(n_texts):
    """The time leaves out writing its input file."""
    import fasttext
    import pyarrow.parquet as pq

    from benchmarks import growing

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train")
        with path.open("w") as file:
            for part in growing.parquet_files(n_texts):
                rows = pq.read_table(part).to_pydict()
                file.writelines(map("__label__{} {}\n".format, rows["label"], rows["text"]))
        # With fewer than ten threads it leaves weights uninitialised. They share the same cores.
        options = {**FASTTEXT, "thread": 10, "verbose": 0}
        model, seconds = timed(fasttext.train_supervised, str(path), **options)
    texts, labels = growing.held_out()
    found = [int(label.removeprefix("__label__")) for (label,) in model.predict(texts)[0]]
    return {"fit_s": seconds, "client_gb": peak_gb(), "accuracy": 100 * np.mean(found == labels)}


def ordered(name, is_sorted):
    corpus = fetch_corpus(name)
    y = np.asarray(corpus.y_train)
    rows = np.random.default_rng(0).permutation(len(y))
    if is_sorted:
        rows = rows[np.argsort(y[rows], kind="stable")]
    return corpus, np.array(corpus.X_train, object)[rows], y[rows]


def measure_whole(model, name):
    corpus, X, y = ordered(name, is_sorted=False)
    warm_up(MODELS[model](), X, y)
    started = time.process_time()
    fitted = MODELS[model](random_state=0, n_jobs=1).fit(X, y)
    seconds = time.process_time() - started
    state = fitted._state["model"]["incremental"]
    return {
        "accuracy": 100 * fitted.score(corpus.X_test, corpus.y_test),
        "fit_s": seconds,
        "state_share": len(pickle.dumps(state)) / len(pickle.dumps(fitted)),
    }


def measure_partitions(model, name, is_sorted, n_shards=None):
    """``n_shards`` overrides the number that a corpus of this size would get."""
    import dask
    import dask.dataframe as dd
    import pandas as pd

    from sk_textgraph._linear.fitting.dask import corpus as sharded

    if n_shards:
        sharded._n_shards = lambda *_: n_shards
    corpus, X, y = ordered(name, is_sorted)
    frame = dd.from_pandas(pd.DataFrame({"text": X, "label": y}), npartitions=16)
    with dask.config.set(scheduler="synchronous"):
        fitted = MODELS[model](random_state=0, n_jobs=1).fit(frame["text"], frame["label"])
    return {"accuracy": 100 * fitted.score(corpus.X_test, corpus.y_test)}


def measure_batches(model, name, is_sorted):
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import SGDClassifier

    corpus, X, y = ordered(name, is_sorted)
    if model in MODELS:
        fitted, read, options = MODELS[model](random_state=0, n_jobs=1), list, {}
    else:
        read = HashingVectorizer(ngram_range=(1, model)).transform
        fitted, options = SGDClassifier(random_state=0), {"classes": np.unique(y)}
    for rows in np.array_split(np.arange(len(y)), 10):
        started = time.process_time()
        fitted.partial_fit(read(X[rows]), y[rows], **options)
        seconds = time.process_time() - started
    return {"accuracy": 100 * fitted.score(read(corpus.X_test), corpus.y_test), "last_s": seconds}


def stored(measure, *args):
    key = "/".join([measure.__name__.removeprefix("measure_"), *map(str, args)])
    return store.get(key, measure, *args) or {}


def shown(result, key, form):
    return format(result[key], form) if key in result else NOT_RUN


def ratio(one, other, key):
    return f"{one[key] / other['fit_s']:.2f}" if one and other else NOT_RUN


def accuracies(measure, model, *args):
    return [shown(stored(measure, model, name, *args), "accuracy", ".2f") for name in CORPORA]


def cluster():
    results = {
        f"{n:,} texts, {w} worker{'s' * (w > 1)}": stored(measure_cluster, n, w) for n, w in RUNS
    }
    results[f"fastText, {LARGE:,} texts"] = stored(measure_fasttext, LARGE)
    forms = {"fit_s": ".0f", "client_gb": ".2f", "worker_gb": ".2f", "saved_mb": ".0f"}
    forms["accuracy"] = ".1f"
    rows = {name: [shown(each, *form) for form in forms.items()] for name, each in results.items()}
    columns = ["fit, s", "client, GB", "a worker, GB", "saved, MB", "accuracy, %"]
    table("From Parquet", columns, rows)


def outlook():
    """Extend the line through the two sizes to 100 million texts."""
    large, small = (stored(measure_cluster, *each) for each in RUNS[:2])
    if not (large and small):
        return
    millions = 0.9 * LARGE / 1e6
    work = 2 * (large["fit_s"] - small["fit_s"]) / millions
    held = (large["held_gb"] - small["held_gb"]) / millions
    rows = {
        "the workers' time, added up": [f"{work:.0f} s", f"{100 * work / 3600:.1f} hours"],
        "the fit on 16 workers, at best": [f"{work / 16:.0f} s", f"{100 * work / 960:.0f} minutes"],
        "held by them, in memory or on disk": [f"{held:.1f} GB", f"{100 * held:.0f} GB"],
    }
    table("Cost", ["each further million texts", "100 million"], rows)


def partitions():
    rows = {}
    for model in MODELS:
        rows[f"{model}, in memory"] = accuracies(measure_whole, model)
        rows[f"{model}, 16 partitions, shuffled"] = accuracies(measure_partitions, model, False)
        rows[f"{model}, 16 partitions, sorted"] = accuracies(measure_partitions, model, True)
    rows["linear, sorted, forced into 16 shards"] = accuracies(
        measure_partitions, "linear", True, 16
    )
    table("Test accuracy, %", CORPORA, rows)


def batches():
    rows = {}
    for model in MODELS:
        rows[f"{model}, one fit"] = accuracies(measure_whole, model)
        rows[f"{model}, ten batches"] = accuracies(measure_batches, model, False)
    rows["hashed words with SGD, ten batches"] = accuracies(measure_batches, 1, False)
    rows["hashed words and pairs with SGD, ten batches"] = accuracies(measure_batches, 2, False)
    rows["linear, ten batches sorted by label"] = accuracies(measure_batches, "linear", True)
    rows["hashed words with SGD, sorted by label"] = accuracies(measure_batches, 1, True)
    table("Test accuracy, %", CORPORA, rows)


def update():
    rows = {}
    for model in MODELS:
        wholes = [stored(measure_whole, model, name) for name in CORPORA]
        lasts = [stored(measure_batches, model, name, False) for name in CORPORA]
        pairs = zip(lasts, wholes, strict=True)
        rows[f"{model}, the last tenth's share of a refit's time"] = [
            ratio(last, whole, "last_s") for last, whole in pairs
        ]
        rows[f"{model}, the extra state's share of the file"] = [
            shown(whole, "state_share", ".3f") for whole in wholes
        ]
    table("Cost", CORPORA, rows)


TABLES = [cluster, outlook, partitions, batches, update]
