"""``DGoWClassifier()`` with word vectors beside its evidence. Needs the bert extra.

A word's vector is the mean of MiniLM's input embeddings for its subwords.
"""

from sklearn.model_selection import StratifiedKFold, cross_validate

from benchmarks.grids import pretrained_vectors
from benchmarks.markdown import table
from benchmarks.store import Store
from sk_textgraph import DGoWClassifier
from sk_textgraph.datasets import fetch_corpus

store = Store("word_vectors")


def measure(name, use_vectors):
    vectors = pretrained_vectors() if use_vectors else None
    corpus, model = fetch_corpus(name), DGoWClassifier(word_vectors=vectors, random_state=0)
    folds, scoring = StratifiedKFold(3, shuffle=True, random_state=0), ["accuracy", "neg_log_loss"]
    scores = cross_validate(model, corpus.X_train, corpus.y_train, cv=folds, scoring=scoring)
    return [100 * scores["test_accuracy"].mean(), -scores["test_neg_log_loss"].mean()]


def validation():
    names, rows = ["r8", "ohsumed", "mr"], {}
    for title, use_vectors in {"evidence alone": False, "with vectors": True}.items():
        results = [store.get(f"{name}/{title}", measure, name, use_vectors) for name in names]
        rows[title] = ["{:.2f} / {:.3f}".format(*result) for result in results]
    table("Accuracy, % / log loss, over three training folds", names, rows)


TABLES = [validation]
