"""The classifiers of tables beside their peers, each on one thread.

The SVM has a vectoriser for each text column, one-hot categories and numbers in 16 bins. Its time
leaves out the search for C. skrub's pipeline is gradient boosting on reduced TF-IDF.
Compare times only after --again, since the stored rows may be from different runs.
"""

from functools import partial

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder
from sklearn.svm import LinearSVC

from benchmarks.corpora import read_corpus
from benchmarks.markdown import table
from benchmarks.measuring import processor_timed
from benchmarks.peers import search_cost, words_and_characters
from benchmarks.store import Store, figure
from sk_textgraph import DGoWClassifier, LinearDGoWClassifier

TEXT_COLUMNS = {"clothing": ["title", "review"], "airbnb_nyc": ["title"]}

store = Store("frames")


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

    search = search_cost(LinearSVC(random_state=seed), [0.03, 0.1, 0.3, 1.0], refit=False)
    best = search.fit(encoder.fit_transform(X), y).best_params_
    model = make_pipeline(encoder, search.estimator.set_params(**best))
    return graded(model, X, y, X_test, y_test) | best


def boosting(name, seed):
    from skrub import tabular_pipeline

    np.random.seed(seed)  # noqa: NPY002 (the pipeline takes no seed)
    return graded(tabular_pipeline("classifier"), *read_corpus(name))


MODELS = {
    "`DGoWClassifier()`": partial(ours, DGoWClassifier),
    "`LinearDGoWClassifier()`": partial(ours, LinearDGoWClassifier),
    "`DGoWClassifier()`, text alone": partial(ours, DGoWClassifier, text_alone=True),
    "Word and character SVM, tuned": svm,
    "skrub's `tabular_pipeline`": boosting,
}


def result(name, title):
    return store.get(f"{name}/{title}/0", MODELS[title], name, 0)


def accuracy():
    rows = {title: [] for title in MODELS}
    for name in TEXT_COLUMNS:
        for title in MODELS:
            rows[title] += [f"{figure(result(name, title), k):.1f}" for k in ("accuracy", "fit_s")]
    table("Test accuracy, %", [x for name in TEXT_COLUMNS for x in (name, "fit, s")], rows)


TABLES = [accuracy]
