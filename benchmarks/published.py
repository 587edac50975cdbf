"""Measure the published DGoW-GNN at its full width.

Usage: python benchmarks/published.py [r8] [mr]
"""

import sys
import time

import numpy as np
import torch
from common import STOP_WORDS, Store, peak_gb, timed
from skorch.callbacks import Callback

from sk_textgraph import DGoWClassifier
from sk_textgraph._graph.pmi import positive_pmi
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph.datasets import fetch_corpus

SETTINGS = {
    "r8": {"n_layers": 3, "min_df": 2, "stop_words": STOP_WORDS},
    "mr": {"n_layers": 2, "min_df": 2},
}
PAPER = {"r8": 95.17, "mr": 71.65}
# The authors' code was timed on a machine with this matrix-product rate.
REFERENCE_GFLOPS = 240
STEP_SECONDS = []  # outside the callback, which each fit copies
SPEEDS = {  # the authors' code and our target, both on that machine
    "step_s": ("seconds a step of 64 pairs", 7.7, 0.77),
    "texts_per_s": ("texts predicted a second", 13, 45),
    "window_2_s": ("seconds to build graphs, window 2", 0.9, 0.1),
    "window_20_s": ("seconds to build graphs, window 20", 16, 1.6),
}


class StepTimer(Callback):
    """Time every training step but those that end with a validation check."""

    def on_batch_begin(self, net, **kwargs):
        self.n_checks, self.started = len(net.history[-1]["checks"]), time.perf_counter()

    def on_batch_end(self, net, **kwargs):
        if len(net.history[-1]["checks"]) == self.n_checks:
            STEP_SECONDS.append(time.perf_counter() - self.started)


def gflops():
    square = torch.ones(2048, 2048)
    return 2 * 2048**3 / min(timed(torch.mm, square, square)[1] for _ in range(10)) / 1e9


def graph_seconds(corpus, window):
    tokens = tokenize(corpus.X_train)
    classes, y = np.unique(corpus.y_train, return_inverse=True)

    def build():
        return positive_pmi(count_windows(tokens, y, len(classes), window))

    return np.median([timed(build)[1] for _ in range(5)])


def measure(name):
    torch.set_num_threads(2)
    corpus, rate = fetch_corpus(name), gflops()
    result = {f"window_{window}_s": graph_seconds(corpus, window) for window in (2, 20)}
    model = DGoWClassifier.from_paper(
        **SETTINGS[name], callbacks=[StepTimer()], device="cpu", random_state=0, verbose=1
    )
    result["fit_s"] = timed(model.fit, corpus.X_train, corpus.y_train)[1]
    accuracy, seconds = timed(model.score, corpus.X_test, corpus.y_test)
    return {
        **result,
        "accuracy": 100 * accuracy,
        "validation": [round(c["valid_acc"], 4) for row in model.history_ for c in row["checks"]],
        "step_s": np.mean(STEP_SECONDS),
        "texts_per_s": len(corpus.X_test) / seconds,
        "gflops": (rate + gflops()) / 2,
        "peak_gb": peak_gb(),
    }


def report_speed(result):
    slower = REFERENCE_GFLOPS / result["gflops"]
    print(f"R8, three layers, two threads, {result['gflops']:.0f} GFLOP/s")
    print(f"{'':38}{'here':>8}{'scaled':>8}{'target':>8}{'authors':>8}")
    for key, (title, authors, target) in SPEEDS.items():
        scaled = result[key] * (slower if key == "texts_per_s" else 1 / slower)
        print(f"{title:38}{result[key]:8.3g}{scaled:8.3g}{target:8}{authors:8}")
    print(f"peak memory {result['peak_gb']:.2f} GB (target: under 2)")


if __name__ == "__main__":
    store = Store("published")
    for name in sys.argv[1:] or PAPER:
        row = store.get(name, measure, name)
        print(f"{name}: {row['accuracy']:.2f}% (paper {PAPER[name]}), fit in {row['fit_s']:.0f} s")
        if name == "r8":
            report_speed(row)
