"""Measure ``DGoWClassifier()`` beside the two SVMs. Run nothing else while it times.

Usage: python benchmarks/default.py [accuracy] [speed] [small] [ablation]
"""

import pickle

import numpy as np
from common import (
    CORPORA,
    SEEDS,
    Store,
    calibration_error,
    peak_gb,
    run,
    table,
    timed,
    warm_up,
    word_and_character_svm,
    word_svm,
)

from sk_textgraph import DGoWClassifier
from sk_textgraph.datasets import fetch_corpus

FLOORS = [98.1, 96.3, 74.9, 79.0, 89.6, 98.2, 91.2, 92.3]
AIMS = [98.7, 97.0, 77.0, 81.0, 91.0, 98.8, 93.7, 93.5]
QUICK_CORPORA = ["r8", "ohsumed", "mr", "banking77"]
PEERS = {"Word SVM": word_svm, "Word and character SVM": word_and_character_svm}
ABLATIONS = {
    "edges": {"use_edges": False},
    "subwords": {"use_subwords": False},
    "the GNN": {"gnn": None},
    "the sequence model": {"sequence_model": None},
    "cross-fitting": {"cv": None},
}

store = Store("default")


def measure(name, model):
    corpus = fetch_corpus(name)
    result = {"first_fit_s": warm_up(model, corpus)}
    result["fit_s"] = timed(model.fit, corpus.X_train, corpus.y_train)[1]
    if isinstance(model, DGoWClassifier):
        probabilities, result["predict_s"] = timed(model.predict_proba, corpus.X_test)
        predicted = model.classes_[probabilities.argmax(axis=1)]
        result["ece"] = calibration_error(probabilities, predicted == corpus.y_test)
    else:
        predicted, result["predict_s"] = timed(model.predict, corpus.X_test)
    result["accuracy"] = 100 * np.mean(predicted == corpus.y_test)
    alone = [timed(model.predict, [text])[1] for text in corpus.X_test[:100]]
    result["one_text_ms"] = 1000 * np.median(alone)
    result["peak_gb"] = peak_gb()
    result["saved_mb"] = len(pickle.dumps(model)) / 1e6
    return result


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


def ours(name, key):
    """Return a figure for each seed."""
    runs = (
        store.get(f"{name}/seed {seed}", measure, name, DGoWClassifier(random_state=seed))
        for seed in SEEDS
    )
    return np.array([one[key] for one in runs])


def peer(name, key, title="Word and character SVM"):
    return store.get(f"{name}/{title}", measure, name, PEERS[title]())[key]


def accuracy():
    for name in CORPORA:  # corpus by corpus, so that a model and its peer are timed together
        ours(name, "accuracy"), peer(name, "accuracy")
    rows = {
        "DGoWClassifier()": [f"{ours(name, 'accuracy').mean():.2f}" for name in CORPORA],
        "standard deviation": [f"{ours(name, 'accuracy').std(ddof=1):.2f}" for name in CORPORA],
        **{title: [f"{peer(name, 'accuracy', title):.2f}" for name in CORPORA] for title in PEERS},
        "floor": FLOORS,
        "aim": AIMS,
        "calibration error": [f"{ours(name, 'ece').mean():.3f}" for name in CORPORA],
    }
    table("Test accuracy, %", CORPORA, rows)


def speed():
    rows = {}
    for key, title in {
        "fit_s": "fit, s",
        "predict_s": "predict the test set, s",
        "one_text_ms": "predict one text, ms",
        "peak_gb": "peak memory, GB",
        "saved_mb": "saved model, MB",
    }.items():
        rows[title] = [f"{ours(name, key).mean():.3g}" for name in CORPORA]
        rows[f"SVM: {title}"] = [f"{peer(name, key):.3g}" for name in CORPORA]
    table("Cost", CORPORA, rows)
    total = sum(ours(name, "fit_s").mean() for name in CORPORA)
    svm_total = sum(peer(name, "fit_s") for name in CORPORA)
    print(f"All fits: {total:.0f} s against {svm_total:.0f} s, a ratio of {total / svm_total:.2f}.")
    print(
        f"A process's first fit, on a tiny sample: {np.median(ours('mr', 'first_fit_s')):.1f} s.\n"
    )


def small():
    rows = {}
    for size in 100, 500, 2000:
        runs = [
            store.get(f"{name}/{size} texts", measure_small, name, size) for name in QUICK_CORPORA
        ]
        rows[f"{size} texts"] = [
            f"{one['accuracy']:.1f} / {one['svm_accuracy']:.1f} / {one['ece']:.3f}" for one in runs
        ]
    table("Ours / word SVM / our calibration error", QUICK_CORPORA, rows)


def ablation():
    whole, rows = np.array([ours(name, "accuracy").mean() for name in QUICK_CORPORA]), {}
    for part, params in ABLATIONS.items():
        runs = [
            store.get(f"{name}/without {part}", measure_ablation, name, params)
            for name in QUICK_CORPORA
        ]
        changes = np.array([one["accuracy"] for one in runs]) - whole
        rows[f"without {part}"] = [f"{change:+.2f}" for change in [*changes, changes.mean()]]
    table("Change in accuracy", [*QUICK_CORPORA, "mean"], rows)


if __name__ == "__main__":
    run(accuracy, speed, small, ablation)
