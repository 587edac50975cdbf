"""Measure what a service pays: prediction, a new process, the file, and the fit.

Usage: python benchmarks/serving.py [models] [rates] [latency] [start] [compression] [fits]

Every side runs on one thread, in the same run as its peers. Run nothing else meanwhile, except
during ``models``, which only fits and saves what the other parts load. Linux only.
"""

import compileall
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from common import Store, processor_timed, run, table, timed
from peers import FastText, word_and_character_svm, word_svm

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph.datasets import fetch_corpus

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for the measuring processes

ROOT = Path(__file__).parents[1]
FOLDER = Path(os.environ.get("SERVING_MODELS", ROOT / "build" / "serving"))
CORPORA = ["r8", "banking77", "20ng", "imdb"]
BEFORE = "15141e7"  # the last commit that trained and predicted with torch
MAX_BYTES = 2_000_000
N_ROUNDS = 3
N_SINGLE_TEXTS = 1000
MODELS = {
    "default": partial(DGoWClassifier, n_jobs=1),
    "linear": partial(LinearDGoWClassifier, n_jobs=1),
    "svm": word_svm,
    "fasttext": FastText,
}
TITLES = {
    "default": "`DGoWClassifier()`",
    "linear": "`LinearDGoWClassifier()`",
    "svm": "Word SVM",
    "fasttext": "fastText",
    "compressed": "`DGoWClassifier()`, compressed",
    "warm": "`DGoWClassifier()`, then a batch",
}
ONE_PREDICTION = """
import sys, joblib
model = joblib.load(sys.argv[1], mmap_mode="r")
model.predict([sys.argv[2]])
if sys.argv[3:]:
    model.predict(["warm up"] * 5000)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
FIRST_FIT = """
import time
from sk_textgraph import DGoWClassifier
from sk_textgraph.datasets import load_docstrings
corpus = load_docstrings()
started = time.perf_counter()
model = DGoWClassifier(n_jobs=1, random_state=0).fit(corpus.X_train, corpus.y_train)
fitted = time.perf_counter()
model.predict(corpus.X_test)
print(fitted - started, time.perf_counter() - fitted)
"""

store = Store("serving")


def saved(name, kind):
    """Return the file of a fitted model, which is made if it is missing."""
    path = FOLDER / f"{name}_{kind}.joblib"
    if not path.exists():
        if kind == "compressed":
            model = joblib.load(saved(name, "default")).compress(MAX_BYTES)
        else:
            corpus = fetch_corpus(name)
            model = MODELS[kind](random_state=0).fit(corpus.X_train, corpus.y_train)
        FOLDER.mkdir(parents=True, exist_ok=True)
        joblib.dump(model, path.with_suffix(".draft"))
        path.with_suffix(".draft").replace(path)
    return path


def medians(measures):
    """Take turns, so that a slow spell of the machine falls on every side."""
    rounds = [{key: measure() for key, measure in measures.items()} for _ in range(N_ROUNDS)]
    return {key: np.median([each[key] for each in rounds], axis=0).tolist() for key in measures}


def install(folder, commit=None):
    """Put the package in a folder as pip would: with bytecode, and with no kernel compiled."""
    if commit is None:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "sk_textgraph", Path(folder, "sk_textgraph"), ignore=ignored)
    else:
        archive = subprocess.check_output(["git", "archive", commit, "sk_textgraph"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    compileall.compile_dir(folder, quiet=1)


def in_new_process(folder, code, *arguments):
    """Return the numbers that the code prints, and the seconds that the whole process takes."""
    env = {**os.environ, "PYTHONPATH": folder, "NUMBA_CACHE_DIR": f"{folder}/kernels"}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    printed, seconds = timed(subprocess.check_output, command, cwd=folder, env=env)
    return [*map(float, printed.split()), seconds]


def measure_prediction(name):
    corpus = fetch_corpus(name)
    texts = corpus.X_test
    singles = texts[:: -(-len(texts) // N_SINGLE_TEXTS)]
    fitted = {kind: joblib.load(saved(name, kind)) for kind in MODELS}
    for model in fitted.values():
        model.predict(corpus.X_train[:2000])

    def rate(model):
        return len(texts) / timed(model.predict, texts)[1]

    def latency(model):
        # The peers have no probabilities, or give the best class's along with it.
        answer = getattr(model, "predict_proba", model.predict)
        return 1000 * np.median([timed(answer, [text])[1] for text in singles])

    def alone(text):
        return fitted["default"].predict_proba([text]).tolist()

    with ThreadPoolExecutor(8) as pool:
        threads_agree = list(pool.map(alone, singles)) == list(map(alone, singles))
    return {
        "rate": medians({kind: partial(rate, model) for kind, model in fitted.items()}),
        "ms": medians({kind: partial(latency, model) for kind, model in fitted.items()}),
        "threads_agree": threads_agree,
    }


def measure_starts():
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        install(folder)
        start = partial(in_new_process, folder, ONE_PREDICTION)
        start(saved(CORPORA[0], "default"), "Compile the kernels, once for this install.", "warm")
        for name in CORPORA:
            texts = sorted(fetch_corpus(name).X_test, key=len)
            text = texts[len(texts) // 2]
            kinds = "default", "linear", "compressed", "svm"
            measures = {kind: partial(start, saved(name, kind), text) for kind in kinds}
            measures["warm"] = partial(start, saved(name, "default"), text, "warm")
            results[name] = medians(measures)
    return results


def measure_compression(name):
    corpus = fetch_corpus(name)
    results = {}
    for kind in "default", "linear":
        whole = joblib.load(saved(name, kind))
        small, seconds = processor_timed(whole.compress, MAX_BYTES)
        joblib.dump(small, file := io.BytesIO())
        results[kind] = {
            "mb": [saved(name, kind).stat().st_size / 1e6, file.tell() / 1e6],
            "accuracy": [100 * each.score(corpus.X_test, corpus.y_test) for each in (whole, small)],
            "seconds": seconds,
        }
    return results


def accuracy_before(name):
    """The mean over the seeds that ``compare.py`` had stored then."""
    path = f"{BEFORE}:benchmarks/results/compare.json"
    stored = json.loads(subprocess.check_output(["git", "show", path], cwd=ROOT))
    runs = [one for key, one in stored.items() if key.startswith(f"{name}/{TITLES['default']}/")]
    return np.mean([one["accuracy"] for one in runs])


def measure_warm_fit(name):
    corpus = fetch_corpus(name)
    makers = {"default": MODELS["default"], "peer": word_and_character_svm}

    def seconds(make):
        return timed(make(random_state=0).fit, corpus.X_train, corpus.y_train)[1]

    seconds(makers["default"])
    return medians({kind: partial(seconds, make) for kind, make in makers.items()})


def measure_first_fit():
    def first(commit):
        with tempfile.TemporaryDirectory() as folder:
            install(folder, commit)
            return in_new_process(folder, FIRST_FIT)

    return medians({"now": partial(first, None), "before": partial(first, BEFORE)})


def show(title, by_kind, form, ratios):
    """Print a row of figures for each kind of model, and then one for each ratio of two."""
    rows = {TITLES[kind]: [format(x, form) for x in row] for kind, row in by_kind.items()}
    for ours, peer in ratios:
        quotients = np.divide(by_kind[ours], by_kind[peer])
        rows[f"{TITLES[ours]} ÷ {TITLES[peer]}"] = [f"{x:.2f}" for x in quotients]
    table(title, CORPORA, rows)


def predictions(key):
    runs = [store.get(f"{name}/prediction", measure_prediction, name) for name in CORPORA]
    return runs, {kind: [one[key][kind] for one in runs] for kind in MODELS}


def models():
    for name in CORPORA:
        for kind in *MODELS, "compressed":
            saved(name, kind)


def rates():
    ratios = [("default", "svm"), ("default", "fasttext"), ("linear", "fasttext")]
    show("`predict`, texts a second", predictions("rate")[1], ",.0f", ratios)


def latency():
    runs, by_kind = predictions("ms")
    ratios = [(ours, peer) for ours in ("default", "linear") for peer in ("svm", "fasttext")]
    show("`predict_proba` of one text, median ms", by_kind, ".3f", ratios)
    differing = [name for name, one in zip(CORPORA, runs, strict=True) if not one["threads_agree"]]
    print(f"Corpora on which eight threads and one differ in any bit: {len(differing)}.\n")


def start():
    results = store.get("new process", measure_starts)
    kinds = list(results[CORPORA[0]])
    ratios = [(kind, "svm") for kind in kinds if kind != "svm"]
    for title, at, unit, form in ("seconds", 1, 1, ".2f"), ("peak MB", 0, 1.024e-3, ".0f"):
        by_kind = {kind: [results[name][kind][at] * unit for name in CORPORA] for kind in kinds}
        show(f"Import, load and predict one text, {title}", by_kind, form, ratios)


def compression():
    runs = [store.get(f"{name}/compression", measure_compression, name) for name in CORPORA]
    for kind in "default", "linear":
        cells = [one[kind] for one in runs]
        rows = {
            "file, MB": ["{:.1f} → {:.2f}".format(*cell["mb"]) for cell in cells],
            "accuracy, %": ["{:.2f} → {:.2f}".format(*cell["accuracy"]) for cell in cells],
            "points lost": [f"{np.subtract(*cell['accuracy']):.2f}" for cell in cells],
            "processor seconds to compress": [f"{cell['seconds']:.1f}" for cell in cells],
        }
        if kind == "default":
            before = [store.get(f"{name}/before", accuracy_before, name) for name in CORPORA]
            rows[f"accuracy at {BEFORE}, three seeds"] = [f"{each:.2f}" for each in before]
        table(f"{TITLES[kind]}, compressed to {MAX_BYTES / 1e6:g} MB", CORPORA, rows)


def fits():
    rows = {}
    for name in "mr", "banking77":
        one = store.get(f"{name}/warm fit", measure_warm_fit, name)
        rows[f"{name}, warm, beside the word and character SVM"] = one["default"], one["peer"]
    first = store.get("first fit", measure_first_fit)
    titles = {0: "the first fit after an install", 2: "that whole process, with `predict`"}
    for at, title in titles.items():
        rows[f"docstrings, {title}, beside {BEFORE}"] = first["now"][at], first["before"][at]
    cells = {title: [f"{a:.2f}", f"{b:.2f}", f"{a / b:.2f}"] for title, (a, b) in rows.items()}
    table("`DGoWClassifier()`, seconds", ["ours", "peer", "ratio"], cells)


if __name__ == "__main__":
    run(models, rates, latency, start, compression, fits)
