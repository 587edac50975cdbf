"""How well the classifiers find texts of no class, and wrong labels. Means of three seeds.

banking77_oos trains on 50 intents. Its near test texts are of 27 other banking intents, and its
far ones are about other things. For wrong labels, a tenth of Banking77's are changed at random, and
the rows are ranked by their label's probability. The seconds include the fit, on one thread.
"""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from benchmarks.corpora import read_corpus
from benchmarks.markdown import mean_of, table
from benchmarks.measuring import SEEDS, processor_timed
from benchmarks.peers import word_and_character_svm
from benchmarks.store import Store
from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph.datasets import fetch_corpus

STRAYS = ["oos_near", "oos_far"]
SCORES = {
    "samples": "`score_samples`",
    "probability": "`DGoWClassifier()`'s highest probability",
    "margin": "The word and character SVM's highest margin",
}
REGRESSION = "TF-IDF and logistic regression, five folds"
FINDERS = {
    "`DGoWClassifier()`": DGoWClassifier,
    "`LinearDGoWClassifier()`": LinearDGoWClassifier,
    REGRESSION: 1.0,
    "The same with C = 10": 10.0,
}

store = Store("doubt")


def measure_no_class(seed):
    X, y, X_test, y_test = read_corpus("banking77_oos")
    # The far texts have no final punctuation, which would give them away.
    X, X_test = (x["text"].str.replace(r"[.?!\s]+$", "", regex=True) for x in (X, X_test))
    model = DGoWClassifier(random_state=seed, n_jobs=1).fit(X, y)
    scores = {
        "samples": model.score_samples(X_test),
        "probability": model.predict_proba(X_test).max(axis=1),
        "margin": word_and_character_svm(seed).fit(X, y).decision_function(X_test).max(axis=1),
    }
    belongs = ~y_test.isin(STRAYS).to_numpy()
    result = {}
    for kind in STRAYS:
        rows = belongs | (y_test == kind).to_numpy()
        for name, values in scores.items():
            result[f"{name}/{kind}"] = 100 * roc_auc_score(belongs[rows], values[rows])
    return result


def measure_wrong_labels(finder, seed):
    corpus = fetch_corpus("banking77")
    X = corpus.X_train
    classes, y = np.unique(corpus.y_train, return_inverse=True)
    rng = np.random.default_rng(seed)
    is_wrong = rng.permutation(len(y)) < len(y) // 10
    y = (y + is_wrong * rng.integers(1, len(classes), len(y))) % len(classes)
    if isinstance(finder, float):
        peer = make_pipeline(
            TfidfVectorizer(sublinear_tf=True), LogisticRegression(C=finder, max_iter=1000)
        )
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        found = processor_timed(cross_val_predict, peer, X, y, cv=folds, method="predict_proba")
    else:
        model = finder(random_state=seed, n_jobs=1).fit(X[::30], y[::30])
        found = processor_timed(model.fit_predict_proba, X, y)
    probabilities, seconds = found
    doubt = -probabilities[np.arange(len(y)), y]
    return {"precision": 100 * average_precision_score(is_wrong, doubt), "seconds": seconds}


def area(score, kind):
    runs = [store.get(f"no class/{seed}", measure_no_class, seed) for seed in SEEDS]
    return mean_of(runs, f"{score}/{kind}")


def finding(title, key):
    runs = [store.get(f"{title}/{s}", measure_wrong_labels, FINDERS[title], s) for s in SEEDS]
    return mean_of(runs, key)


def no_class():
    rows = {title: [area(name, kind) for kind in STRAYS] for name, title in SCORES.items()}
    table("Area under the ROC curve, %", ["near", "far"], rows)


def wrong_labels():
    rows = {title: [finding(title, "precision"), finding(title, "seconds")] for title in FINDERS}
    table("Finding wrong labels", ["average precision, %", "seconds"], rows)


TABLES = [no_class, wrong_labels]
