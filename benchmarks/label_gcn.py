"""Measure ``LabelGCNClassifier()`` beside the word and character SVM.

Usage: python benchmarks/label_gcn.py [validation] [accuracy]
"""

import numpy as np
from common import SEEDS, Store, peak_gb, run, spread, table, timed, warm_up
from common import word_and_character_svm as svm
from sklearn.model_selection import KFold, cross_val_score

from sk_textgraph import LabelGCNClassifier
from sk_textgraph.datasets import fetch_corpus

TARGETS = {"r8": 97.37, "r52": 94.15, "ohsumed": 69.10, "20ng": 86.3}
VARIANTS = [
    *({"label_edges": edges} for edges in ("text", "word", "both", None)),
    {"label_focus": 0.0},
]

store = Store("label_gcn")


def cross_validate(name, params):
    corpus, model = fetch_corpus(name), LabelGCNClassifier(random_state=0, **params)
    folds = KFold(4, shuffle=True, random_state=0)
    return 100 * cross_val_score(model, corpus.X_train, corpus.y_train, cv=folds).mean()


def measure(name):
    corpus, result = fetch_corpus(name), {"fit_s": [], "accuracy": []}
    warm_up(LabelGCNClassifier(), corpus)
    for seed in SEEDS:
        model = LabelGCNClassifier(random_state=seed)
        result["fit_s"].append(timed(model.fit, corpus.X_train, corpus.y_train)[1])
        result["accuracy"].append(100 * model.score(corpus.X_test, corpus.y_test))
    result["peak_gb"] = peak_gb()
    result["svm_fit_s"] = timed(svm().fit, corpus.X_train, corpus.y_train)[1]
    return result


def validation():
    names, rows = list(TARGETS)[:3], {}
    for params in VARIANTS:
        title = ", ".join(f"{key}={value!r}" for key, value in params.items())
        scores = [store.get(f"{name}/{title}", cross_validate, name, params) for name in names]
        rows[f"`{title}`"] = [f"{score:.2f}" for score in [*scores, np.mean(scores)]]
    table("Accuracy over four training folds, %", [*names, "mean"], rows)


def accuracy():
    results = [store.get(name, measure, name) for name in TARGETS]
    rows = {
        "test accuracy, %": [spread(one["accuracy"]) for one in results],
        "target": TARGETS.values(),
        "fit, s": [f"{np.mean(one['fit_s']):.3g}" for one in results],
        "SVM: fit, s": [f"{one['svm_fit_s']:.3g}" for one in results],
        "peak memory, GB": [f"{one['peak_gb']:.2f}" for one in results],
    }
    table("LabelGCNClassifier()", TARGETS, rows)


if __name__ == "__main__":
    run(validation, accuracy)
