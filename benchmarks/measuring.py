"""Timing, memory and calibration. A peer's process imports this, so it loads no model's code."""

import os
import pickle
import re
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

SEEDS = [0, 1, 2]


def timed(function, *args, **kwargs):
    """Return the result of a call and the seconds it took."""
    started = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - started


def processor_timed(function, *args, **kwargs):
    """As ``timed``, in processor seconds and on one thread."""
    import torch

    torch.set_num_threads(1)
    with threadpool_limits(1):
        started = time.process_time()
        result = function(*args, **kwargs)
        return result, time.process_time() - started


def peak_gb():
    """This process's peak resident memory, on Linux. ``getrusage`` would count its parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def warm_up(model, texts, labels):
    """Pay for imports and compilation, which happen once a process."""
    model.fit(texts[::100], labels[::100])
    model.predict(["warm up"] * 5000)


def measure_on_one_thread(name, model, test_step=1):
    """For runs of an hour, which may share the machine: the times are processor seconds."""
    from sk_textgraph.datasets import fetch_corpus

    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    corpus = fetch_corpus(name)
    model.set_params(device="cpu", n_jobs=1)
    fit_s = processor_timed(model.fit, corpus.X_train, corpus.y_train)[1]
    X_test, y_test = corpus.X_test[::test_step], corpus.y_test[::test_step]
    accuracy, predict_s = processor_timed(model.score, X_test, y_test)
    return {
        "accuracy": 100 * accuracy,
        "fit_s": fit_s,
        "texts_per_s": len(X_test) / predict_s,
        "peak_gb": peak_gb(),
        "saved_mb": len(pickle.dumps(model)) / 1e6,
    }


def calibration_error(probabilities, right, n_bins=15):
    """The mean gap between confidence and accuracy, over bins of equal width."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)
