"""Run the grids in ``examples/ablations``, and set them beside the papers' figures.

Usage: python benchmarks/ablations.py [dgow_paper] [dgow_default] [label_gcn_paper]
"""

import runpy

from common import ABLATIONS, NOT_RUN, Store, run, table

from sk_textgraph.datasets import fetch_corpus

CORPORA = ["r8", "ohsumed", "mr"]
PAPER = {
    "unchanged": [95.17, 44.59, 71.65],
    "window=5": [82.64, 43.33, 61.47],
    "window=10": [73.37, 41.21, 62.02],
    "node_features='vectors'": [80.49, 41.44, 62.32],
    "gnn='gat'": [79.84, 11.50, 62.43],
    "aggregator='mlp'": [92.16, 29.79, 70.78],
    "aggregator='prod'": [90.22, 25.01, 69.09],
    "sequence_model=None": [94.11, 30.01, 67.89],
    "gnn=None": [94.41, 36.90, 72.36],  # its plain Bi-LSTM, which is another model
}

store = Store("ablations")


def measure(script, name):
    return runpy.run_path(str(ABLATIONS / f"{script}.py"))["ablate"](name, fetch_corpus(name))


def report(script, title, paper):
    results = [store.get(f"{script}/{name}", measure, script, name) for name in CORPORA]
    rows = {}
    for candidate in next(filter(None, results), []):
        cells = [f"{result[candidate]:.2f}" if result else NOT_RUN for result in results]
        if paper:
            pairs = zip(cells, paper[candidate], strict=True)
            cells = [f"{ours} / {theirs:.2f}" for ours, theirs in pairs]
        rows[candidate if candidate == "unchanged" else f"`{candidate}`"] = cells
    table(title, CORPORA, rows)


def dgow_paper():
    report("dgow_paper", "Test accuracy, %: ours / the paper's", PAPER)


def dgow_default():
    report("dgow_default", "Test accuracy, %", None)


def label_gcn_paper():
    report("label_gcn", "Test accuracy, %", None)


if __name__ == "__main__":
    run(dgow_paper, dgow_default, label_gcn_paper)
