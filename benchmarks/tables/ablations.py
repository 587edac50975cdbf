"""The grids in ``examples/ablations``, but for the DGoW paper's, which ``papers`` has.

One seed, on the papers' splits, with the tokeniser of format 1. The Label GCN is at width 32 and
not 200, with the test texts in its graph; ``poster`` has it at full width.
"""

from benchmarks.grids import ablate
from benchmarks.markdown import NOT_RUN, table
from benchmarks.store import Store
from sk_textgraph.datasets import fetch_corpus

CORPORA = ["r8", "ohsumed", "mr"]

store = Store("ablations")


def measure(script, name):
    return ablate(script, name, fetch_corpus(name))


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


TABLES = [dgow_default, label_gcn_paper]
