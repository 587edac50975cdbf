"""Measure ``RGCNBertClassifier`` with and without its graph. Needs the bert extra.

Usage: python benchmarks/rgcn_bert.py [step] [r8] [ohsumed] [mr] [mr_bert]
"""

import sys
import time
from dataclasses import replace

import numpy as np
from common import Store, measure_on_one_thread
from skorch.callbacks import Callback

from sk_textgraph import RGCNBertClassifier
from sk_textgraph.datasets import fetch_corpus

VARIANTS = {"with the graph": {}, "without it": {"use_graph": False}}
STEP_CORPORA = ["mr", "r52", "ohsumed"]


class Timed(Exception):
    """Ends a fit, and carries its timings out."""


class StepTimer(Callback):
    """Run each batch with the graph and without, so that both meet the same texts and noise."""

    def on_train_begin(self, net, X, **kwargs):
        seconds = np.zeros((13, 2))
        for row, batch in zip(seconds, X, strict=False):
            started = time.perf_counter()
            parts = list(batch.parts)  # cuts out the neighbourhood, which is charged to the graph
            row[0] = time.perf_counter() - started
            plain = [(replace(reading, graph=None), targets) for reading, targets in parts]
            for column, each in enumerate([parts, plain]):
                started = time.perf_counter()
                net.train_step(replace(batch, parts=each))
                row[column] += time.perf_counter() - started
        raise Timed(dict(zip(VARIANTS, seconds[1:].mean(axis=0), strict=True)))


def measure_step(name):
    """Fine-tune the small encoder, beside which the graph costs most."""
    corpus = fetch_corpus(name)
    model = RGCNBertClassifier(fine_tune=True, callbacks=[StepTimer()], random_state=0)
    try:
        model.fit(corpus.X_train, corpus.y_train)
    except Timed as timed:
        return timed.args[0]


if __name__ == "__main__":
    store = Store("rgcn_bert")
    for name in sys.argv[1:] or ["step", "r8", "ohsumed", "mr", "mr_bert"]:
        if name == "step":
            for corpus in STEP_CORPORA:
                print(corpus, store.get(f"{corpus}/step", measure_step, corpus))
            continue
        make = RGCNBertClassifier.from_paper if name == "mr_bert" else RGCNBertClassifier
        for title, params in VARIANTS.items():
            job = name.removesuffix("_bert"), make(random_state=0, verbose=1, **params)
            print(name, title, store.get(f"{name}/{title}", measure_on_one_thread, *job))
