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


def measure(name, edges):
    """Return each seed's test accuracy in each of ``SETTINGS``."""
    corpus, rows = fetch_corpus(name), []
    data = corpus.X_train, corpus.y_train
    for seed in SEEDS:
        params = {"label_edges": edges, "random_state": seed}
        paper = LabelGCNClassifier.from_paper(min_df=5, stop_words=STOP_WORDS, **params)
        predictions = [
            paper.fit(*data, X_unlabeled=corpus.X_test).transduction_,
            LabelGCNClassifier(**params).fit(*data).predict(corpus.X_test),
        ]
        rows.append([100 * np.mean(each == corpus.y_test) for each in predictions])
    return dict(zip(SETTINGS, np.transpose(rows).tolist(), strict=True))


def accuracy():
    names, rows = list(PUBLISHED["no label nodes"]), {}
    for title, edges in EDGES.items():
        results = [store.get(f"{name}/{edges}", measure, name, edges) for name in names]
        rows[f"**{title}**: published"] = [PUBLISHED[title][name] for name in names]
        for setting in SETTINGS:
            rows[f"{title}: {setting}"] = [spread(result[setting]) for result in results]
    table("Test accuracy, %", names, rows)


TABLES = [accuracy]
