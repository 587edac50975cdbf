"""Accuracy and confidence after attachments, picked batches, few labels and random labels.

The model is ``DGoWClassifier()`` unless a row names another. "Intents" are the first 25 classes of
Banking77, of which 2,000 texts are fitted. Confidence is the mean of the highest probability. Rows
with few labels are ten draws, and the others one.
"""

import base64

import numpy as np
from sklearn.metrics import log_loss

from benchmarks.corpora import draw
from benchmarks.markdown import mean_of, table
from benchmarks.peers import word_svm
from benchmarks.store import Store
from sk_textgraph import DGoWClassifier, LabelGCNClassifier, LinearDGoWClassifier
from sk_textgraph.datasets import fetch_corpus

N_DRAWS = 10
N_FITTED = 2000

store = Store("confidence")


def shuffled(name, n_classes=None):
    corpus = fetch_corpus(name)
    classes = np.unique(corpus.y_train)[:n_classes]
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(corpus.y_train, classes)))
    tested = np.isin(corpus.y_test, classes)
    X, X_test = np.array(corpus.X_train, object), np.array(corpus.X_test, object)
    return X[rows], corpus.y_train[rows], X_test[tested], corpus.y_test[tested]


def graded(model, X, y):
    probabilities = model.predict_proba(X)
    return {
        "accuracy": 100 * np.mean(model.classes_[probabilities.argmax(axis=1)] == y),
        "confidence": 100 * probabilities.max(axis=1).mean(),
        "log_loss": log_loss(y, probabilities, labels=model.classes_),
    }


def default(seed=0):
    return DGoWClassifier(random_state=seed, n_jobs=1)


def altered(alter):
    X, y, X_test, y_test = shuffled("banking77", 25)
    rng = np.random.default_rng(0)
    X_test = [alter(text, rng) for text in X_test]
    X, y = X[:N_FITTED], y[:N_FITTED]
    svm_accuracy = 100 * word_svm().fit(X, y).score(X_test, y_test)
    return [graded(default().fit(X, y), X_test, y_test) | {"svm_accuracy": svm_accuracy}]


def unchanged(text, rng):
    return text


def with_base64(text, rng):
    return f"{text} {base64.b64encode(rng.bytes(2250)).decode()}"


def with_codes(text, rng):
    return f"{text} {rng.bytes(1200).hex(' ', 8)}"


def in_html(text, rng):
    return f'<html><body><div class="message"><p>{text}</p></div></body></html>'


def corrections(name, n_classes):
    X, y, X_test, y_test = shuffled(name, n_classes)
    model = default().fit(X[:N_FITTED], y[:N_FITTED])
    for rows in np.array_split(np.arange(N_FITTED, len(y)), 4):
        wrong = rows[model.predict(X[rows]) != y[rows]]
        model.partial_fit(X[wrong], y[wrong])
    return [graded(model, X_test, y_test)]


def twice(name):
    X, y, X_test, y_test = shuffled(name)
    model = default()
    for rows in 2 * np.array_split(np.arange(N_FITTED), 2):
        model.partial_fit(X[rows], y[rows])
    return [graded(model, X_test, y_test)]


def few_labels(name, n_labels, n_unlabeled=0):
    X, y, X_test, y_test = shuffled(name)
    runs = []
    for seed in range(N_DRAWS):
        rows = draw(y, n_labels, seed)
        unlabeled = np.delete(X, rows)[:n_unlabeled] if n_unlabeled else None
        model = default(seed).fit(X[rows], y[rows], X_unlabeled=unlabeled)
        runs.append(graded(model, X_test, y_test))
    return runs


def random_labels():
    X, _, X_test, _ = shuffled("mr")
    labels = np.repeat(np.arange(3), [7, 2, 1])
    y = np.random.default_rng(0).permutation(np.resize(labels, N_FITTED))
    model = LinearDGoWClassifier(random_state=0, n_jobs=1).fit(X[:N_FITTED], y)
    return [graded(model, X_test, np.resize(labels, len(X_test)))]


def label_gcn(name):
    X, y, X_test, y_test = shuffled(name)
    return [graded(LabelGCNClassifier(random_state=0, n_jobs=1).fit(X, y), X_test, y_test)]


CASES = {
    "Intents": (altered, unchanged),
    "Intents, tested with 3 kB of base64": (altered, with_base64),
    "Intents, tested with 150 unknown codes": (altered, with_codes),
    "Intents, tested in HTML tags": (altered, in_html),
    "Intents, then four batches of mistakes": (corrections, "banking77", 25),
    "MR: 2,000 texts, then four batches of mistakes": (corrections, "mr", None),
    "MR: 2,000 texts, given twice": (twice, "mr"),
    "MR: 20 labels": (few_labels, "mr", 10),
    "MR: 20 labels and 2,000 unlabelled texts": (few_labels, "mr", 10, 2000),
    "Random labels, linear model; the priors' log loss is 0.802": (random_labels,),
    "Banking77, Label GCN": (label_gcn, "banking77"),
    "MR, Label GCN": (label_gcn, "mr"),
}


def cases():
    rows = {}
    for title, case in CASES.items():
        runs = store.get(title, *case)
        rows[title] = [mean_of(runs, "accuracy"), mean_of(runs, "confidence")]
        svm = mean_of(runs, "svm_accuracy") if case[0] is altered else ""
        rows[title] += [mean_of(runs, "log_loss", 3), svm]
    table("Case", ["accuracy, %", "confidence, %", "log loss", "word SVM"], rows)


TABLES = [cases]
