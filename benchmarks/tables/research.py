"""What the published DGoW-GNN costs beside the last release, and what a user's own layer costs.

Everything is at full width and on one thread, and in single precision unless a row says otherwise.
Times are processor seconds.

speed    Both sides take the same first steps, in turns.
memory   The last release's whole fit would take hours more, so both sides' are cut to four steps.
         Each builds the graphs, trains on the batch with the longest text, averages, validates
         twice on about twenty texts, restores the best weights, pickles and predicts 20 texts.
fits     Whole fits, with seed 0. In single precision 20NG takes two hours, with a third of its
         test texts.
layers   Three whole fits on MR, with the GCN by name and as PyG's class. PyG's own message passing,
         which a subclass gets, is too slow for that, and only takes the first steps.
remedies Changes to training, judged on 20NG's validation texts alone. To make that affordable, the
         width is 64, texts are cut to 150 words, and training stops three checks after its best.
"""

import os
import pickle
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from subprocess import PIPE, Popen
from unittest import mock

import numpy as np

from benchmarks import ROOT, dgow_gnn, release
from benchmarks.markdown import table
from benchmarks.measuring import SEEDS, measure_on_one_thread, peak_gb, processor_timed
from benchmarks.store import Store, figure
from benchmarks.tables.serving import install
from sk_textgraph.datasets import fetch_corpus

N_STEPS = {"r8": 16, "20ng": 6, "mr": 8}  # that are timed, and come before the first check
CALL = "import sys, benchmarks.tables.research as r; print(vars(r)[sys.argv[1]](*sys.argv[2:]))"
LAYERS = ["`gnn='gcn'`", "`gnn=GCNConv`", "a subclass of `GCNConv`"]
REMEDIES = [
    "unchanged",
    "negatives drawn each epoch",
    "one node for a word in all the classes that lack it",
    "node dropout",
]

store = Store("research")


def published(name, **params):
    return dgow_gnn.published(name, mixed_precision=False, device="cpu", n_jobs=1, **params)


def with_batches(choose):
    """Have skorch train on the batches that ``choose`` yields. A callback would cost memory."""
    from skorch import NeuralNet

    usual = NeuralNet.get_iterator
    return mock.patch.object(
        NeuralNet, "get_iterator", lambda *args, **kwargs: choose(usual(*args, **kwargs))
    )


def step_on_request(name, layer):
    """Take a step for each line of input, and print its time."""

    def timed_batches(batches):
        for batch in batches:
            if not sys.stdin.readline():
                sys.exit()
            started = time.process_time()
            yield batch
            print(time.process_time() - started, flush=True)

    corpus = fetch_corpus(name)
    with with_batches(timed_batches):
        published(name, gnn=gnn_of(layer)).fit(corpus.X_train, corpus.y_train)


def short_fit_peak(name):
    def longest_text(batch):
        return max(inputs.lengths.max() for inputs, _ in batch.parts)

    def four_batches(batches):
        first, second, fourth = islice(batches := iter(batches), 3)
        listed = (replace(batch, parts=list(batch.parts)) for batch in batches)
        return first, second, max(listed, key=longest_text), fourth

    corpus = fetch_corpus(name)
    model = published(name, max_epochs=1, validation_fraction=0.002, validation_interval=2)
    with with_batches(four_batches), warnings.catch_warnings(action="ignore"):  # it has not learnt
        model.fit(corpus.X_train, corpus.y_train)
    assert len(model.history_[0]["checks"]) == 2
    pickle.loads(pickle.dumps(model)).predict(corpus.X_test[:20])
    return peak_gb()


@contextmanager
def both_sides():
    """Yield a folder with the last release, and one with the working tree."""
    with tempfile.TemporaryDirectory() as folder:
        sides = Path(folder, "old"), Path(folder, "new")
        release.unpack(release.LATEST, sides[0])
        install(sides[1])
        for side, shared in product(sides, ["benchmarks", "examples"]):
            (side / shared).symlink_to(ROOT / shared)
        yield sides


def start(side, function, *arguments):
    """Start a process that prints a function's result, with the package in the folder ``side``."""
    env = {**os.environ, "PYTHONPATH": str(side), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CALL, function.__name__, *arguments]
    return Popen(command, cwd=side, env=env, stdin=PIPE, stdout=PIPE, text=True)


def steps_a_second(name, runs):
    """Return the rate of each (side, layer). They take turns, so a busy machine slows all alike."""

    def step(process):
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline())

    with ExitStack() as stack:
        processes = []
        for side, layer in runs:
            processes.append(stack.enter_context(start(side, step_on_request, name, layer)))
            step(processes[-1])  # to warm up
        seconds = [list(map(step, processes)) for _ in range(N_STEPS[name])]
    return (1 / np.mean(seconds, axis=0)).tolist()


def measure_speed(name):
    with both_sides() as sides:
        return steps_a_second(name, [(side, LAYERS[0]) for side in sides])


def measure_memory(name):
    with both_sides() as sides:
        return [float(start(side, short_fit_peak, name).communicate()[0]) for side in sides]


def gnn_of(title):
    from torch_geometric.nn import GCNConv

    class Subclass(GCNConv):
        pass

    return ["gcn", GCNConv, Subclass][LAYERS.index(title)]


def measure_layer_speeds(name):
    return steps_a_second(name, [(ROOT, layer) for layer in LAYERS])


def measure_fit(name, title, seed):
    model = published(name, gnn=gnn_of(title), random_state=seed)
    result = measure_on_one_thread(name, model, test_step=3 if name == "20ng" else 1)
    return result | dgow_gnn.course_of(model)


def measure_remedy(change):
    corpus = fetch_corpus("20ng")
    texts = [" ".join(text.split()[:150]) for text in corpus.X_train]
    model = published("20ng", hidden_size=64, n_iter_no_change=3, verbose=1)
    with dgow_gnn.changed(change):
        processor_timed(model.fit, texts, corpus.y_train)
    return dgow_gnn.course_of(model)


def whole_fit(name, title=LAYERS[0], seed=0):
    return store.get(f"fit/{name}/{title}/{seed}", measure_fit, name, title, seed)


def cost():
    unknown = [np.nan] * 2
    results = {
        f"steps a second, {name}": store.get(f"speed/{name}", measure_speed, name) or unknown
        for name in ("r8", "20ng")
    }
    memory = store.get("memory/20ng", measure_memory, "20ng") or unknown
    results["peak memory of a short fit, 20ng, GB"] = memory
    rows = {
        title: [f"{old:.3g}", f"{new:.3g}", f"{new / old:.2f}"]
        for title, (old, new) in results.items()
    }
    table("`from_paper()`", ["the last release", "now", "ratio"], rows)


def layers():
    speeds = store.get("layers/mr", measure_layer_speeds, "mr") or [np.nan] * len(LAYERS)
    rows = {}
    for title, speed in zip(LAYERS, speeds, strict=True):
        runs = [whole_fit("mr", title, seed) if title in LAYERS[:2] else None for seed in SEEDS]
        steps, accuracies = ([figure(run, key) for run in runs] for key in ("steps", "accuracy"))
        rows[title] = [
            f"{speed:.3g}",
            f"{np.mean(steps) / speed:.0f}",
            *(f"{each:.2f}" for each in [*accuracies, np.mean(accuracies)]),
        ]
    by_seed = [f"test accuracy, %, seed {seed}" for seed in SEEDS]
    columns = ["steps a second", "a mean fit's steps, s", *by_seed, "mean"]
    table("`from_paper()` on mr", columns, rows)


def fits():
    runs = {name: whole_fit(name) for name in ("r8", "mr", "20ng")}
    runs["20ng, `mixed_precision=True`"] = dgow_gnn.result("20ng")
    rows = {
        title: [
            f"{figure(run, 'steps'):.0f}",
            f"{figure(run, 'fit_s') / 60:.0f}",
            f"{figure(run, 'peak_gb'):.1f}",
            f"{figure(run, 'accuracy'):.2f}",
        ]
        for title, run in runs.items()
    }
    table("`from_paper()`", ["steps", "fit, minutes", "peak memory, GB", "test accuracy, %"], rows)


def remedies():
    rows = {}
    for change in REMEDIES:
        run = store.get(f"remedy/{change}", measure_remedy, change)
        best = max(run["validation"]) if run else np.nan
        rows[change] = [f"{figure(run, 'steps'):.0f}", f"{best:.1f}"]
    table("20NG, at width 64", ["steps", "best validation, %"], rows)


TABLES = [fits, cost, layers, remedies]
