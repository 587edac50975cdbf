"""Reproduce the DGoW paper's class-separation study: tables 1 and 4, and tables 5 and 6."""

from collections import Counter
from itertools import combinations_with_replacement

import numpy as np

from benchmarks.grids import STOP_WORDS
from benchmarks.markdown import table
from benchmarks.measuring import timed
from benchmarks.store import FIGURES, Store
from sk_textgraph import DiscriminativeGraphBuilder, analysis
from sk_textgraph.datasets import fetch_corpus

GRAPHS = ["mixed", "discriminative"]
CLASSES = {
    ("spectral", "r8"): ["acq", "earn"],
    ("spectral", "ohsumed"): ["C04", "C10", "C14", "C23"],
    ("fastgae", "r8"): ["acq", "earn"],
    ("fastgae", "ohsumed"): ["C04", "C10", "C14", "C20", "C21", "C23"],
}
PAPER = FIGURES["class separation"]

store = Store("separation")


def builder_of(**settings):
    return DiscriminativeGraphBuilder(min_df=2, stop_words=STOP_WORDS, **settings)


def measure(method, name, windows):
    corpus, classes = fetch_corpus(name), CLASSES[method, name]
    X = np.array(corpus.X_train + corpus.X_test, dtype=object)
    y = np.append(corpus.y_train, corpus.y_test)
    if (method, name) == ("spectral", "ohsumed"):  # the paper's graphs have only these classes
        X, y = X[np.isin(y, classes)], y[np.isin(y, classes)]
    embed, chosen = getattr(analysis, f"{method}_embedding"), np.isin(y, classes)

    def delta(graph, window):
        builder = builder_of(graph=graph, window=window).fit(X, y)
        vectors = embed(builder, random_state=0)
        return (100 * analysis.class_similarity(builder, vectors, X[chosen], y[chosen])).round(2)

    deltas, seconds = timed(lambda: {g: [delta(g, w).tolist() for w in windows] for g in GRAPHS})
    return {**deltas, "seconds": seconds}


def report(method, windows, each_pair=False):
    summary, columns = {}, [f"window {window}" for window in windows]
    for name in "r8", "ohsumed":
        result = Store(method).get(name, measure, method, name, windows)
        classes, rows = CLASSES[method, name], {}
        published = PAPER[f"{method}/{name}"]
        same = np.eye(len(classes), dtype=bool)
        for g, graph in enumerate(GRAPHS):
            deltas = np.array(result[graph])
            for i, j in combinations_with_replacement(range(len(classes)), 2):
                rows[f"{graph}, {classes[i]}/{classes[j]}"] = deltas[:, i, j]
            for k, (kind, cells) in enumerate({"within": same, "between": ~same}.items()):
                summary[f"{name}, {graph}, {kind}"] = [
                    f"{delta[cells].mean():z.0f} / {published[str(window)][2 * g + k]}"
                    for window, delta in zip(windows, deltas, strict=True)
                ]
        if each_pair:
            table(f"{name}, {method}", columns, rows)
    table("δ × 100: ours / the paper's", columns, summary)


def measure_held_out(name):
    corpus = fetch_corpus(name)
    builder = builder_of().fit(corpus.X_train, corpus.y_train)
    largest = [label for label, _ in Counter(corpus.y_train).most_common(4)]
    at = np.searchsorted(builder.classes_, largest)
    seen = analysis.edge_shares(builder, corpus.X_train, corpus.y_train)[at][:, at]
    new = analysis.edge_shares(builder, corpus.X_test, corpus.y_test)[at][:, at]
    return [seen.diagonal().mean(), new.diagonal().mean(), new[~np.eye(4, dtype=bool)].mean()]


def spectral():
    report("spectral", [2, 5, 10, 15, 20])


def fastgae():
    report("fastgae", [2, 10])


def pairs():
    for method in "spectral", "fastgae":
        report(method, list(map(int, PAPER[f"{method}/r8"])), each_pair=True)


def held_out():
    rows = {
        name: [f"{share:.0%}" for share in store.get(f"held out/{name}", measure_held_out, name)]
        for name in ("r8", "ohsumed")
    }
    columns = ["training texts, own graph", "test texts, own graph", "test texts, other graphs"]
    table("Steps that are edges", columns, rows)


TABLES = [spectral, fastgae, held_out, pairs]
