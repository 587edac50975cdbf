"""``DGoWClassifier()`` on few texts, and without each of its parts.

The few texts are three uniform draws from the training split, scored on the whole test split.
"""

import numpy as np

from benchmarks.markdown import table
from benchmarks.measuring import SEEDS, calibration_error
from benchmarks.peers import word_svm
from benchmarks.store import Store, figure
from sk_textgraph import DGoWClassifier
from sk_textgraph.datasets import fetch_corpus

QUICK_CORPORA = ["r8", "ohsumed", "mr", "banking77"]
ABLATIONS = {
    "without edges": {"use_edges": False, "gnn": None},
    "without subwords": {"use_subwords": False},
    "without the sequence model": {"sequence_model": None},
    "without cross-fitting": {"cv": None},
    "with a GCN": {"gnn": "gcn"},
}

store = Store("default")


def measure_small(name, size):
    corpus, rows = fetch_corpus(name), []
    for seed in SEEDS:
        drawn = np.random.default_rng(seed).choice(len(corpus.X_train), size, replace=False)
        X, y = [corpus.X_train[row] for row in drawn], corpus.y_train[drawn]
        model = DGoWClassifier(random_state=seed).fit(X, y)
        probabilities = model.predict_proba(corpus.X_test)
        right = model.classes_[probabilities.argmax(axis=1)] == corpus.y_test
        svm_accuracy = word_svm().fit(X, y).score(corpus.X_test, corpus.y_test)
        rows.append(
            [100 * right.mean(), 100 * svm_accuracy, calibration_error(probabilities, right)]
        )
    return dict(zip(["accuracy", "svm_accuracy", "ece"], np.mean(rows, axis=0), strict=True))


def measure_ablation(name, params):
    corpus = fetch_corpus(name)
    model = DGoWClassifier(random_state=SEEDS[0], **params).fit(corpus.X_train, corpus.y_train)
    return {"accuracy": 100 * model.score(corpus.X_test, corpus.y_test)}


def small_results(size):
    return [store.get(f"{name}/{size} texts", measure_small, name, size) for name in QUICK_CORPORA]


def small():
    rows = {}
    for size in 100, 500, 2000:
        runs = small_results(size)
        rows[f"{size} texts"] = [
            f"{one['accuracy']:.1f} / {one['svm_accuracy']:.1f} / {one['ece']:.3f}" for one in runs
        ]
    table("Ours / word SVM / our calibration error", QUICK_CORPORA, rows)


def parts():
    def accuracies(part, params):
        runs = [
            store.get(f"{name}/{part}", measure_ablation, name, params) for name in QUICK_CORPORA
        ]
        return np.array([figure(one, "accuracy") for one in runs])

    whole = accuracies("whole", {})
    rows = {}
    for part, params in ABLATIONS.items():
        changes = accuracies(part, params) - whole
        rows[part] = [f"{change:+.2f}" for change in [*changes, changes.mean()]]
    table("Change in accuracy", [*QUICK_CORPORA, "mean"], rows)


TABLES = [small, parts]
