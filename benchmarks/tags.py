"""Measure the classifiers of tags beside their peer, each on one thread.

Usage: python benchmarks/tags.py [f1]
"""

import pickle
from functools import partial

from common import SEEDS, Store, mean_of, processor_timed, read_corpus, run, table
from peers import best_cost, words_and_characters
from sklearn.metrics import f1_score, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier

COLUMNS = {"micro": "micro F1", "macro": "macro F1", "fit_s": "fit, s", "saved_mb": "file, MB"}

store = Store("tags")


def read(name):
    X, y, X_test, y_test = read_corpus(name)
    binarizer = MultiLabelBinarizer().fit(y)
    return X["text"], binarizer.transform(y), X_test["text"], binarizer.transform(y_test)


def f1_of(y, predicted, average):
    return 100 * f1_score(y, predicted, average=average, zero_division=0)


def both_f1(y, predicted):
    return f1_of(y, predicted, "micro") + f1_of(y, predicted, "macro")


def graded(model, X, y, X_test, y_test):
    seconds = processor_timed(model.fit, X, y)[1]
    predicted = model.predict(X_test)
    scores = {average: f1_of(y_test, predicted, average) for average in ("micro", "macro")}
    return {**scores, "fit_s": seconds, "saved_mb": len(pickle.dumps(model)) / 1e6}


def ours(kind, name, seed):
    X, y, X_test, y_test = read(name)
    model = kind(random_state=seed, n_jobs=1).fit(X[::100], y[::100])
    return graded(model, X, y, X_test, y_test)


def svm(name, seed):
    X, y, X_test, y_test = read(name)

    def make(cost):
        return OneVsRestClassifier(LinearSVC(C=cost, class_weight="balanced", random_state=seed))

    cost = best_cost(make, words_and_characters().fit_transform(X), y, make_scorer(both_f1))
    model = make_pipeline(words_and_characters(), make(cost))
    return {**graded(model, X, y, X_test, y_test), "C": cost}


MODELS = {  # how to measure each, and its seeds
    "Word and character SVM, tuned": (svm, SEEDS[:1]),
    "`DGoWClassifier()`": (partial(ours, DGoWClassifier), SEEDS),
    "`LinearDGoWClassifier()`": (partial(ours, LinearDGoWClassifier), SEEDS),
}


def f1():
    for name in "reuters90", "goemotions":
        rows = {}
        for title, (measure, seeds) in MODELS.items():
            runs = [store.get(f"{name}/{title}/{seed}", measure, name, seed) for seed in seeds]
            rows[title] = [mean_of(runs, key) for key in COLUMNS]
        table(name, list(COLUMNS.values()), rows)


if __name__ == "__main__":
    run(f1)
