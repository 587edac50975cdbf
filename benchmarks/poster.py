"""Measure the three rows of the Label GCN's poster.

Usage: python benchmarks/poster.py
"""

import numpy as np
from common import SEEDS, STOP_WORDS, Store, spread, table

from sk_textgraph import LabelGCNClassifier
from sk_textgraph.datasets import fetch_corpus

EDGES = {"no label nodes": None, "label–text": "text", "label–word": "word"}
PUBLISHED = {
    None: {"r8": "97.07 ± 0.10", "r52": "93.56 ± 0.18", "ohsumed": "68.36 ± 0.56"},
    "text": {"r8": "97.37 ± 0.17", "r52": "94.15 ± 0.10", "ohsumed": "69.10 ± 0.20"},
    "word": {"r8": "97.10 ± 0.07", "r52": "93.91 ± 0.11", "ohsumed": "68.93 ± 0.17"},
}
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
    names, rows = list(PUBLISHED[None]), {}
    for title, edges in EDGES.items():
        results = [store.get(f"{name}/{edges}", measure, name, edges) for name in names]
        rows[f"**{title}**: published"] = [PUBLISHED[edges][name] for name in names]
        for setting in SETTINGS:
            rows[f"{title}: {setting}"] = [spread(result[setting]) for result in results]
    table("Test accuracy, %", names, rows)


if __name__ == "__main__":
    accuracy()
