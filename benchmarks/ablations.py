"""Run the grids in ``examples/ablations``. Those of the DGoW paper are in papers.py.

Usage: python benchmarks/ablations.py [dgow_default] [label_gcn_paper]
"""

import runpy

from common import ABLATIONS, NOT_RUN, Store, run, table

from sk_textgraph.datasets import fetch_corpus

CORPORA = ["r8", "ohsumed", "mr"]

store = Store("ablations")


def measure(script, name):
    return runpy.run_path(str(ABLATIONS / f"{script}.py"))["ablate"](name, fetch_corpus(name))


def report(script):
    results = [store.get(f"{script}/{name}", measure, script, name) for name in CORPORA]
    rows = {}
    for candidate in next(filter(None, results), []):
        cells = [f"{result[candidate]:.2f}" if result else NOT_RUN for result in results]
        rows[candidate if candidate == "unchanged" else f"`{candidate}`"] = cells
    table("Test accuracy, %", CORPORA, rows)


def dgow_default():
    report("dgow_default")


def label_gcn_paper():
    report("label_gcn")


if __name__ == "__main__":
    run(dgow_default, label_gcn_paper)
