"""The three rows of the Label GCN's poster."""

import numpy as np

from benchmarks.grids import STOP_WORDS
from benchmarks.markdown import spread, table
from benchmarks.measuring import SEEDS
from benchmarks.store import FIGURES, Store
from sk_textgraph import LabelGCNClassifier
from sk_textgraph.datasets import fetch_corpus

EDGES = {"no label nodes": None, "label–text": "text", "label–word": "word"}
PUBLISHED = FIGURES["poster"]
SETTINGS = ["`from_paper`, transductive", "the default, inductive"]

store = Store("poster")


def measure(name, edges, setting):
    """Return each seed's test accuracy."""
    corpus, accuracies = fetch_corpus(name), []
    data = corpus.X_train, corpus.y_train
    for seed in SEEDS:
        params = {"label_edges": edges, "random_state": seed}
        if setting == SETTINGS[0]:
            paper = LabelGCNClassifier.from_paper(min_df=5, stop_words=STOP_WORDS, **params)
            predicted = paper.fit(*data, X_unlabeled=corpus.X_test).transduction_
        else:
            predicted = LabelGCNClassifier(**params).fit(*data).predict(corpus.X_test)
        accuracies.append(100 * np.mean(predicted == corpus.y_test))
    return accuracies


def result(name, edges, setting):
    return store.get(f"{name}/{edges}/{setting}", measure, name, edges, setting)


def accuracy():
    names, rows = list(PUBLISHED["no label nodes"]), {}
    for title, edges in EDGES.items():
        rows[f"**{title}**: published"] = [PUBLISHED[title][name] for name in names]
        for setting in SETTINGS:
            rows[f"{title}: {setting}"] = [spread(result(name, edges, setting)) for name in names]
    table("Test accuracy, %", names, rows)


TABLES = [accuracy]
