"""Measure the published DGoW-GNN at its full width.

Usage: python benchmarks/published.py [speed] [r8] [mr] [bbc] [ohsumed] [r52] [imdb] [20ng]
"""

import sys
import time

import numpy as np
import torch
from common import STOP_WORDS, Store, measure_on_one_thread, table, timed
from skorch.callbacks import Callback

from sk_textgraph import DGoWClassifier
from sk_textgraph._graph.pmi import positive_pmi
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph.datasets import fetch_corpus

LAYERS = {"r8": 3, "mr": 2, "bbc": 4, "ohsumed": 3, "r52": 3, "imdb": 2, "20ng": 2}
REFERENCE_GFLOPS = 240  # of the machine that the authors' code was timed on
SPEEDS = {
    "step_s": ("Seconds a step of 64 (text, class) pairs", 7.7),
    "texts_per_s": ("Texts predicted a second", 13),
    "window_2_s": ("Seconds to build the class graphs from token ids, window 2", 0.9),
    "window_20_s": ("The same, window 20", 16),
}
STEP_SECONDS = []  # outside the callback, which each fit copies

store = Store("published")


class StepTimer(Callback):
    def on_batch_begin(self, net, **kwargs):
        self.started = time.perf_counter()

    def on_batch_end(self, net, **kwargs):
        STEP_SECONDS.append(time.perf_counter() - self.started)


def published(name, **params):
    stop_words = None if name == "mr" else STOP_WORDS
    return DGoWClassifier.from_paper(
        n_layers=LAYERS[name], min_df=2, stop_words=stop_words, random_state=0, **params
    )


def gflops():
    square = torch.ones(2048, 2048)
    return 2 * 2048**3 / min(timed(torch.mm, square, square)[1] for _ in range(10)) / 1e9


def graph_seconds(corpus, window):
    tokens = tokenize(corpus.X_train)
    classes, y = np.unique(corpus.y_train, return_inverse=True)

    def build():
        return positive_pmi(count_windows(tokens, y, len(classes), window))

    return np.median([timed(build)[1] for _ in range(5)])


def measure_speed():
    """One epoch of R8 on two threads. Run nothing else meanwhile."""
    torch.set_num_threads(2)
    corpus, rate = fetch_corpus("r8"), gflops()
    model = published(
        "r8", device="cpu", max_epochs=1, validation_fraction=None, callbacks=[StepTimer()]
    ).fit(corpus.X_train, corpus.y_train)
    return {
        **{f"window_{window}_s": graph_seconds(corpus, window) for window in (2, 20)},
        "step_s": np.mean(STEP_SECONDS),
        "texts_per_s": len(corpus.X_test) / timed(model.predict, corpus.X_test)[1],
        "gflops": (rate + gflops()) / 2,
    }


def speed():
    result = store.get("speed", measure_speed)
    slower, rows = REFERENCE_GFLOPS / result["gflops"], {}
    for key, (title, authors) in SPEEDS.items():
        scaled = result[key] * (slower if key == "texts_per_s" else 1 / slower)
        rows[title] = [f"{result[key]:.3g}", f"{scaled:.2g}", authors]
    table(
        f"R8, at {result['gflops']:.0f} GFLOP/s", ["measured", "scaled", "the authors' code"], rows
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["speed", *LAYERS]:
        if name == "speed":
            speed()
        else:
            print(name, store.get(name, measure_on_one_thread, name, published(name, verbose=1)))
