"""``RGCNBertClassifier`` with and without its graph. Needs the bert extra.

A fit has one seed and one thread. A step is the mean of twelve batches, on two threads.
"""

import time
from dataclasses import replace

import numpy as np
from skorch.callbacks import Callback

from benchmarks.markdown import table
from benchmarks.measuring import measure_on_one_thread
from benchmarks.store import Store, figure
from sk_textgraph import RGCNBertClassifier
from sk_textgraph.datasets import fetch_corpus

VARIANTS = {"with the graph": {}, "without it": {"use_graph": False}}
STEP_CORPORA = ["mr", "r52", "ohsumed"]
RUNS = {
    **{
        name: (f"{name}, frozen MiniLM", name, RGCNBertClassifier)
        for name in ["r8", "ohsumed", "mr"]
    },
    "mr_bert": ("mr, `from_paper`", "mr", RGCNBertClassifier.from_paper),
}

store = Store("rgcn_bert")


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


def step():
    rows = {}
    for name in STEP_CORPORA:
        if seconds := store.get(f"{name}/step", measure_step, name):
            with_graph, without = seconds.values()
            rows[name] = [f"{with_graph:.3f}", f"{without:.3f}", f"{with_graph / without - 1:.0%}"]
    table("Seconds a fine-tuning step", [*VARIANTS, "the graph adds"], rows)


def result(name, variant="with the graph", key=None, make=RGCNBertClassifier):
    model = make(random_state=0, verbose=1, **VARIANTS[variant])
    return store.get(f"{key or name}/{variant}", measure_on_one_thread, name, model)


def accuracy():
    rows = {}
    for key, (title, name, make) in RUNS.items():
        results = [result(name, variant, key, make) for variant in VARIANTS]
        rows[title] = [f"{figure(one, 'accuracy'):.2f}" for one in results]
        rows[title].append(f"{figure(results[0], 'fit_s') / 60:.0f}")
    table("Test accuracy, %", [*VARIANTS, "a fit with the graph, minutes"], rows)


TABLES = [step, accuracy]
