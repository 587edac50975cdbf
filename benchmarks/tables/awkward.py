"""``DGoWClassifier()`` on tiny classes, near-copies and canned messages.

The tiny classes are ten draws, and the other cases three. Confidence is the mean of the highest
probability.
"""

import numpy as np
from sklearn.metrics import log_loss

from benchmarks.corpora import read_corpus
from benchmarks.markdown import mean_of, table
from benchmarks.measuring import SEEDS
from benchmarks.peers import word_and_character_svm, word_svm
from benchmarks.store import Store
from sk_textgraph import DGoWClassifier
from sk_textgraph.datasets import fetch_corpus

CORPORA = ["bbc", "r8", "banking77"]
N_DRAWS = 10

store = Store("awkward")


def drawn(corpus, sizes, rng):
    """Draw that many training texts of each class."""
    by_class = [np.flatnonzero(corpus.y_train == label) for label in np.unique(corpus.y_train)]
    sizes = rng.permutation(np.broadcast_to(sizes, len(by_class)))
    rows = np.concatenate([rng.permutation(x)[:n] for x, n in zip(by_class, sizes, strict=True)])
    return [corpus.X_train[row] for row in rows], corpus.y_train[rows]


def graded(X, y, X_test, y_test, seed):
    model = DGoWClassifier(random_state=seed, n_jobs=1).fit(X, y)
    probabilities = model.predict_proba(X_test)
    return {
        "accuracy": 100 * np.mean(model.classes_[probabilities.argmax(axis=1)] == y_test),
        "confidence": 100 * probabilities.max(axis=1).mean(),
        "log_loss": log_loss(y_test, probabilities, labels=model.classes_),
        "svm_accuracy": 100 * word_svm().fit(X, y).score(X_test, y_test),
    }


def measure_tiny(name, size):
    corpus = fetch_corpus(name)
    return [
        graded(
            *drawn(corpus, size, np.random.default_rng(seed)), corpus.X_test, corpus.y_test, seed
        )
        for seed in range(N_DRAWS)
    ]


def reviews(rng, n_copies=1):
    corpus = fetch_corpus("mr")
    rows = np.repeat(rng.choice(len(corpus.X_train), 200, replace=False), n_copies)
    X = [corpus.X_train[row] for row in rows]
    if n_copies > 1:
        X = [f"{text} ticket {rng.integers(10**6)}" for text in X]
    return X, corpus.y_train[rows], corpus.X_test, corpus.y_test


def near_copies(rng):
    return reviews(rng, n_copies=4)


def canned(rng):
    X, y = drawn(fetch_corpus("banking77"), 1, rng)
    rows = rng.integers(len(y), size=3000)
    return [X[row] for row in rows], y[rows], X, y


def singletons(rng):
    corpus = fetch_corpus("banking77")
    return *drawn(corpus, [50] * 10 + [1] * 67, rng), corpus.X_test, corpus.y_test


def hwu64(rng):
    X, y, X_test, y_test = read_corpus("hwu64_10shot")
    return X["text"], y, X_test["text"], y_test


CASES = {
    "200 reviews of MR": reviews,
    "The same, each four times with another ticket number": near_copies,
    "3,000 rows of 77 canned messages, tested on those": canned,
    "Banking77: 67 classes of one text, and ten of fifty": singletons,
    "hwu64_10shot": hwu64,
}


def measure_case(case):
    runs = []
    for seed in SEEDS:
        X, y, X_test, y_test = case(np.random.default_rng(seed))
        peer = 100 * word_and_character_svm().fit(X, y).score(X_test, y_test)
        runs.append({**graded(X, y, X_test, y_test, seed), "peer_accuracy": peer})
    return runs


def tiny_classes():
    rows = {}
    for size in 1, 2, 5:
        cells = [store.get(f"{name}/{size} a class", measure_tiny, name, size) for name in CORPORA]
        keys = ["accuracy", "svm_accuracy", "confidence"]
        rows[f"{size} a class"] = [" / ".join(mean_of(x, key) for key in keys) for x in cells]
    table("Ours / word SVM / our confidence, %", CORPORA, rows)


def confidence():
    rows = {}
    for title, case in CASES.items():
        runs = store.get(title, measure_case, case)
        rows[title] = [mean_of(runs, "accuracy"), mean_of(runs, "confidence")]
        rows[title] += [mean_of(runs, "log_loss", 3)]
        rows[title] += [mean_of(runs, "svm_accuracy"), mean_of(runs, "peer_accuracy")]
    columns = ["accuracy, %", "confidence, %", "log loss", "word SVM", "word and character SVM"]
    table("Training texts", columns, rows)


TABLES = [tiny_classes, confidence]
