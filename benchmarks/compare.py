"""Measure our classifiers beside their peers on every corpus. Run nothing else meanwhile.

Usage: python benchmarks/compare.py [accuracy] [goals] [cost] [headline]
"""

import pickle
from functools import partial

import numpy as np
from common import (
    CORPORA,
    FIGURES,
    NOT_RUN,
    SEEDS,
    Store,
    calibration_error,
    peak_gb,
    run,
    spread,
    table,
    timed,
    warm_up,
)
from peers import FastText, word_and_character_svm, word_svm

from sk_textgraph import DGoWClassifier, LabelGCNClassifier, LinearDGoWClassifier
from sk_textgraph.datasets import fetch_corpus

OURS = "`DGoWClassifier()`"
LINEAR = "`LinearDGoWClassifier(n_jobs=1)`"
PEER = "Word and character SVM"
MODELS = {  # how to make each, and its seeds
    OURS: (DGoWClassifier, SEEDS),
    LINEAR: (partial(LinearDGoWClassifier, n_jobs=1), SEEDS),
    "`LabelGCNClassifier()`": (LabelGCNClassifier, SEEDS),
    "Word SVM": (word_svm, SEEDS[:1]),
    PEER: (word_and_character_svm, SEEDS[:1]),
    "fastText": (FastText, SEEDS),
}
SLOW_MODELS = {  # the store that another script keeps each in, and its key there
    "`DGoWClassifier.from_paper()` †": ("dgow_gnn", "{}/unchanged/0"),
    "`RGCNBertClassifier()` †": ("rgcn_bert", "{}/with the graph"),
    "`RGCNBertClassifier.from_paper()` †": ("rgcn_bert", "{}_bert/with the graph"),
}
PUBLISHED = ["DGoW-GNN", "InducT-GCN", "BERT", "RGCN-BERT"]
OTHER_SPLITS = ["20ng", "bbc"]
FLOORS = [98.1, 96.3, 74.9, 79.0, 89.6, 98.2, 91.2, 92.3]
AIMS = [98.7, 97.0, 77.0, 81.0, 91.0, 98.8, 93.7, 93.5]
COSTS = {
    "fit_s": "Fit, s",
    "texts_per_s": "Texts predicted a second",
    "one_text_ms": "One text, ms",
    "peak_gb": "Peak memory, GB",
    "saved_mb": "Saved model, MB",
}

store = Store("compare")


def measure(name, make, seed):
    corpus, model = fetch_corpus(name), make(random_state=seed)
    warm_up(model, corpus)
    result = {"fit_s": timed(model.fit, corpus.X_train, corpus.y_train)[1]}
    if isinstance(model, DGoWClassifier):
        probabilities, seconds = timed(model.predict_proba, corpus.X_test)
        predicted = model.classes_[probabilities.argmax(axis=1)]
        result["ece"] = calibration_error(probabilities, predicted == corpus.y_test)
    else:
        predicted, seconds = timed(model.predict, corpus.X_test)
    alone = [timed(model.predict, [text])[1] for text in corpus.X_test[:100]]
    return {
        **result,
        "accuracy": 100 * np.mean(predicted == corpus.y_test),
        "texts_per_s": len(predicted) / seconds,
        "one_text_ms": 1000 * np.median(alone),
        "peak_gb": peak_gb(),
        "saved_mb": len(pickle.dumps(model)) / 1e6,
    }


def figures(title, name, key):
    """Return a figure for each seed that has been run."""
    if title in SLOW_MODELS:
        source, pattern = SLOW_MODELS[title]
        runs = [Store(source).data.get(pattern.format(name))]
    else:
        make, seeds = MODELS[title]
        runs = [store.get(f"{name}/{title}/{seed}", measure, name, make, seed) for seed in seeds]
    return [one[key] for one in runs if one and key in one]


def rows_of(key, show, titles=(*MODELS, *SLOW_MODELS)):
    # Corpus by corpus, so that a model and its peers are timed within minutes of each other.
    columns = [[figures(title, name, key) for title in titles] for name in CORPORA]
    rows = zip(titles, zip(*columns, strict=True), strict=True)
    return {
        title: [show(cell) if cell else NOT_RUN for cell in row] for title, row in rows if any(row)
    }


def mean(digits):
    return lambda values: f"{np.mean(values):.{digits}f}"


def rounded(values):
    return f"{float(f'{np.mean(values):.3g}'):,g}"


def accuracy():
    rows = rows_of("accuracy", spread)
    for title in PUBLISHED:
        row = FIGURES["DGoW paper"][title]
        cells = [f"{x:.2f}{' ‡' * (name in OTHER_SPLITS)}" for name, x in row.items()]
        rows[f"Published: {title}"] = [*cells, NOT_RUN]
    table("Test accuracy, %", CORPORA, rows)


def goals():
    rows = {"floor, %": FLOORS, "aim, %": AIMS}
    rows["calibration error"] = rows_of("ece", mean(3), [OURS])[OURS]
    table(OURS, CORPORA, rows)


def cost():
    for key, title in COSTS.items():
        table(title, CORPORA, rows_of(key, rounded))


def headline():
    table("Test accuracy, %", CORPORA, rows_of("accuracy", mean(2), list(MODELS)))
    ours, linear, peer = (
        sum(np.mean(figures(title, name, "fit_s")) for name in CORPORA)
        for title in (OURS, LINEAR, PEER)
    )
    print(
        f"The word and character SVM's eight fits take {peer:.0f} s, on one thread. Those of "
        f"`LinearDGoWClassifier` take {linear / peer:.2f} of that on one thread, and those of "
        f"`DGoWClassifier` {ours / peer:.2f} on two cores."
    )


if __name__ == "__main__":
    run(accuracy, goals, cost, headline)
