"""Measure the classifiers of tables beside their peers, each on one thread.

Usage: python benchmarks/tables.py [accuracy]
"""

from functools import partial

import numpy as np
from common import SEEDS, Store, mean_of, processor_timed, read_corpus, run, spread, table
from peers import best_cost, words_and_characters
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder
from sklearn.svm import LinearSVC

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier

TEXT_COLUMNS = {"clothing": ["title", "review"], "airbnb_nyc": ["title"]}

store = Store("tables")


def graded(model, X, y, X_test, y_test):
    seconds = processor_timed(model.fit, X, y)[1]
    return {"accuracy": 100 * model.score(X_test, y_test), "fit_s": seconds}


def ours(kind, name, seed, text_alone=False):
    X, y, X_test, y_test = read_corpus(name)
    if text_alone:
        X, X_test = (x[TEXT_COLUMNS[name]].fillna("").agg(" ".join, axis=1) for x in (X, X_test))
    model = kind(random_state=seed, n_jobs=1).fit(X[::100], y[::100])
    return graded(model, X, y, X_test, y_test)


def svm(name, seed):
    X, y, X_test, y_test = read_corpus(name)
    texts = TEXT_COLUMNS[name]
    X, X_test = (x.fillna(dict.fromkeys(texts, "")) for x in (X, X_test))
    numbers = list(X.select_dtypes("number"))
    bins = KBinsDiscretizer(16, quantile_method="averaged_inverted_cdf", random_state=seed)
    encoder = make_column_transformer(
        *((words_and_characters(), column) for column in texts),
        (make_pipeline(SimpleImputer(strategy="constant", fill_value=-1), bins), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )

    def make(cost):
        return LinearSVC(C=cost, random_state=seed)

    cost = best_cost(make, encoder.fit_transform(X), y, "accuracy")
    return {**graded(make_pipeline(encoder, make(cost)), X, y, X_test, y_test), "C": cost}


def boosting(name, seed):
    from skrub import tabular_pipeline

    np.random.seed(seed)  # noqa: NPY002 (the pipeline takes no seed)
    return graded(tabular_pipeline("classifier"), *read_corpus(name))


MODELS = {  # how to measure each, and its seeds
    "`DGoWClassifier()`": (partial(ours, DGoWClassifier), SEEDS),
    "`LinearDGoWClassifier()`": (partial(ours, LinearDGoWClassifier), SEEDS),
    "`DGoWClassifier()`, text alone": (partial(ours, DGoWClassifier, text_alone=True), SEEDS),
    "Word and character SVM, tuned": (svm, SEEDS[:1]),
    "skrub's `tabular_pipeline`": (boosting, SEEDS),
}


def accuracy():
    rows = {title: [] for title in MODELS}
    for name in TEXT_COLUMNS:
        for title, (measure, seeds) in MODELS.items():
            runs = [store.get(f"{name}/{title}/{seed}", measure, name, seed) for seed in seeds]
            rows[title] += [spread([one["accuracy"] for one in runs]), mean_of(runs, "fit_s")]
    table("Test accuracy, %", [x for name in TEXT_COLUMNS for x in (name, "fit, s")], rows)


if __name__ == "__main__":
    run(accuracy)
