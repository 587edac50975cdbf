"""``GraphOfWordsVectorizer`` beside ``TfidfVectorizer``.

Each row is followed by ``LinearSVC()``, and changes one thing in the default. Times are medians of
nine turns, on one core.
"""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.markdown import table
from benchmarks.measuring import timed
from benchmarks.peers import word_svm
from benchmarks.store import Store
from sk_textgraph import GraphOfWordsVectorizer
from sk_textgraph.datasets import fetch_corpus

CORPORA = ["r8", "r52", "ohsumed", "mr", "20ng"]
VARIANTS = {
    "the default": {},
    "no lead bonus": {"lead_bonus": 0},
    "PageRank": {"centrality": "pagerank"},
    "core number": {"centrality": "core"},
    "ICW": {"weighting": "icw"},
    "ICW-LW": {"weighting": "icw_lw"},
    "with edges": {"use_edges": True},
}

store = Store("vectorizer")


def measure_accuracy(name):
    corpus, models = fetch_corpus(name), {"Word SVM": word_svm()}
    for title, params in VARIANTS.items():
        models[title] = make_pipeline(GraphOfWordsVectorizer(**params), LinearSVC(random_state=0))
    return {
        title: 100 * model.fit(corpus.X_train, corpus.y_train).score(corpus.X_test, corpus.y_test)
        for title, model in models.items()
    }


def measure_speed():
    texts, models = fetch_corpus("20ng").X_train, {"TfidfVectorizer()": TfidfVectorizer()}
    for kind in "degree", "pagerank", "core":
        models[kind] = GraphOfWordsVectorizer(centrality=kind).fit(texts[:9])
        models[kind].transform(texts[:9])  # compiles the kernel
    turns = [[timed(model.fit_transform, texts)[1] for model in models.values()] for _ in range(9)]
    return dict(zip(models, np.median(turns, axis=0), strict=True))


def accuracy():
    results = [store.get(name, measure_accuracy, name) for name in CORPORA]
    rows = {title: [result[title] for result in results] for title in results[0]}
    rows = {title: [f"{x:.2f}" for x in [*row, np.mean(row)]] for title, row in rows.items()}
    table("Test accuracy, %", [*CORPORA, "mean"], rows)


def speed():
    seconds = store.get("speed", measure_speed)
    rows = {
        "seconds": [f"{each:.2f}" for each in seconds.values()],
        "ratio": [f"{each / seconds['TfidfVectorizer()']:.2f}" for each in seconds.values()],
    }
    table("`fit_transform` of 20ng", seconds, rows)


TABLES = [accuracy, speed]
