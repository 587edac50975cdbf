"""The DGoW paper's tables, with our figures beside theirs. docs/reproduction.md has the method."""

import numpy as np

from benchmarks import dgow_gnn
from benchmarks.grids import STOP_WORDS, pretrained_vectors
from benchmarks.markdown import NOT_RUN, table
from benchmarks.measuring import SEEDS, measure_on_one_thread
from benchmarks.store import FIGURES, Store, figure
from benchmarks.tables import rgcn_bert
from sk_textgraph import baselines
from sk_textgraph.datasets import fetch_corpus

PAPER = FIGURES["DGoW paper"]
CORPORA = list(dgow_gnn.LAYERS)
BASELINES = {
    "TextING": baselines.TextINGClassifier,
    "HyperGAT": baselines.HyperGATClassifier,
    "Bi-LSTM": baselines.BiLSTMClassifier,
}
BASELINE_CORPORA = ["r8", "r52", "ohsumed", "mr"]
PRETRAINED = {"TextING": BASELINE_CORPORA, "HyperGAT": ["mr"]}  # where its authors used GloVe

store = Store("papers")


def measure_baseline(title, name, is_pretrained):
    model = BASELINES[title](stop_words=None if name == "mr" else STOP_WORDS, random_state=0)
    if title == "HyperGAT" and name != "mr":  # its authors drop rare words, and add topics
        model.set_params(min_df=3, n_topics=len(set(fetch_corpus(name).y_train)))
    if is_pretrained:
        model.set_params(word_vectors=pretrained_vectors())
    return measure_on_one_thread(name, model)


def beside(results, row, name):
    """The mean accuracy of the runs that there are, and the paper's."""
    ours = [result["accuracy"] for result in results if result]
    cells = [np.mean(ours) if ours else None, PAPER.get(row, {}).get(name)]
    return " / ".join(NOT_RUN if cell is None else f"{cell:.2f}" for cell in cells)


def unchanged(name):
    runs = [dgow_gnn.result(name, seed=seed) for seed in (SEEDS if name == "r8" else SEEDS[:1])]
    return beside(runs, "DGoW-GNN", name)


def baseline(title, names, is_pretrained):
    results = {
        name: store.get(
            f"{title}/{name}/{is_pretrained}", measure_baseline, title, name, is_pretrained
        )
        for name in names
    }
    return [beside([results.get(name)], title, name) for name in CORPORA]


def accuracy():
    rows = {"DGoW-GNN": [unchanged(name) for name in CORPORA]}
    for title in BASELINES:
        rows[title] = baseline(title, BASELINE_CORPORA, False)
        if title in PRETRAINED:
            rows[f"{title}, pretrained vectors"] = baseline(title, PRETRAINED[title], True)
    rows["RGCN-BERT, frozen MiniLM"] = [
        beside([rgcn_bert.result(name)], "RGCN-BERT", name) for name in CORPORA
    ]
    table("Test accuracy, %: ours / the paper's", CORPORA, rows)


def ablations():
    names = ["r8", "mr"]
    rows = {"unchanged": [beside([dgow_gnn.result(name)], "DGoW-GNN", name) for name in names]}
    for change in dgow_gnn.ABLATIONS:
        rows[f"`{change}`"] = [
            beside([dgow_gnn.result(name, change)], change, name) for name in names
        ]
    table("Test accuracy, %: ours / the paper's", names, rows)


def departures():
    rows = {}
    for change in "unchanged", *dgow_gnn.DEPARTURES:
        run = dgow_gnn.result("r8", change)
        best = max(run["validation"]) if run else np.nan
        rows[change] = [
            f"{figure(run, 'steps'):.0f}",
            f"{best:.2f}",
            f"{figure(run, 'accuracy'):.2f}",
        ]
    table("R8", ["steps", "best validation, %", "test accuracy, %"], rows)


TABLES = [accuracy, ablations, departures]
