"""The classifiers of tags beside their peer, each on one thread.

The peer is a balanced SVM for each tag, with the C that gives the best sum of micro and macro F1 in
three training folds. Its time leaves out that search.
Compare times only after --again, since the stored rows may be from different runs.
"""

import pickle
from functools import partial

from sklearn.metrics import f1_score, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.corpora import read_corpus
from benchmarks.markdown import table
from benchmarks.measuring import processor_timed
from benchmarks.peers import search_cost, words_and_characters
from benchmarks.store import Store, figure
from sk_textgraph import DGoWClassifier, LinearDGoWClassifier

CORPORA = ["reuters90", "goemotions"]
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

    each = OneVsRestClassifier(LinearSVC(class_weight="balanced", random_state=seed))
    options = {"scoring": make_scorer(both_f1), "refit": False}
    search = search_cost(each, [0.03, 0.1, 0.3, 1.0], "estimator__C", **options)
    best = search.fit(words_and_characters().fit_transform(X), y).best_params_
    model = make_pipeline(words_and_characters(), each.set_params(**best))
    return {**graded(model, X, y, X_test, y_test), "C": best["estimator__C"]}


MODELS = {
    "Word and character SVM, tuned": svm,
    "`DGoWClassifier()`": partial(ours, DGoWClassifier),
    "`LinearDGoWClassifier()`": partial(ours, LinearDGoWClassifier),
}


def result(name, title):
    return store.get(f"{name}/{title}/0", MODELS[title], name, 0)


def f1():
    for name in CORPORA:
        rows = {}
        for title in MODELS:
            rows[title] = [f"{figure(result(name, title), key):.1f}" for key in COLUMNS]
        table(name, list(COLUMNS.values()), rows)


TABLES = [f1]
