"""What unlabelled texts add to a few labelled ones.

A draw labels so many training texts of each class, and the others are the unlabelled ones. Figures
are means of five draws, or of two for the parts. The other corpus is 3,000 texts of the next in the
table, and "mostly one class" is four fifths. The cost is on two cores.
"""

from contextlib import ExitStack
from functools import partial
from unittest import mock

import numpy as np

from benchmarks.corpora import draw
from benchmarks.markdown import table
from benchmarks.measuring import calibration_error, peak_gb, timed
from benchmarks.store import Store, figure
from sk_textgraph import DGoWClassifier, LabelGCNClassifier
from sk_textgraph.datasets import fetch_corpus

CORPORA = ["bbc", "r8", "ohsumed", "banking77", "mr"]
OTHER_CORPUS = dict(zip(CORPORA, [*CORPORA[1:], CORPORA[0]], strict=True))
N_DRAWS = 5
N_DRAWS_OF_PARTS = 2
MODELS = {
    "default": partial(DGoWClassifier, n_jobs=1),
    "default with a GCN": partial(DGoWClassifier, gnn="gcn", n_jobs=1),
    "Label GCN": partial(LabelGCNClassifier, n_jobs=1, device="cpu"),
}

store = Store("few_labels")


def pool_of(kind, name, X, y, rng):
    """Return the unlabelled texts, given the training texts that were not drawn."""
    if kind == "other corpus":
        return fetch_corpus(OTHER_CORPUS[name]).X_train[:3000]
    classes = rng.permutation(np.unique(y))
    if kind == "half of the classes":
        return X[np.isin(y, classes[: len(classes) // 2])]
    if kind == "mostly one class":
        sizes = np.array([np.sum(y == each) for each in classes])
        is_main = y == classes[np.argmax(sizes >= np.median(sizes))]
        return X[is_main | (rng.random(len(y)) < is_main.sum() / (~is_main).sum() / 4)]
    return None if kind == "none" else X


def measure(name, model, n_labels, pool, seed):
    corpus = fetch_corpus(name)
    X, y = np.array(corpus.X_train, object), corpus.y_train
    known = draw(y, n_labels, seed)
    rest = np.setdiff1d(np.arange(len(y)), known)
    unlabeled = pool_of(pool, name, X[rest], y[rest], np.random.default_rng(seed))
    with ExitStack() as patches:
        if pool == "not propagated":
            target = "sk_textgraph._linear.fitting.guessing.propagate"
            patches.enter_context(mock.patch(target, lambda graph, values, *_: values))
        fitted = MODELS[model](random_state=seed).fit(X[known], y[known], X_unlabeled=unlabeled)
    probabilities = fitted.predict_proba(corpus.X_test)
    right = fitted.classes_[probabilities.argmax(axis=1)] == corpus.y_test
    return {"accuracy": 100 * right.mean(), "ece": calibration_error(probabilities, right)}


def measure_draws(n_draws, *case):
    runs = [measure(*case, seed) for seed in range(n_draws)]
    return {key: [round(float(one[key]), 4) for one in runs] for key in runs[0]}


def means(model, n_labels, pool, n_draws=N_DRAWS, key="accuracy"):
    """Return the mean over the first draws on each corpus, and then over the corpora."""
    n_run = N_DRAWS if model == "default" and pool in ("none", "rest") else n_draws
    by_corpus = []
    for name in CORPORA:
        case = name, model, n_labels, pool
        runs = store.get("/".join(map(str, case)), measure_draws, n_run, *case)
        by_corpus.append(np.mean(np.atleast_1d(figure(runs, key))[:n_draws]))
    return np.append(by_corpus, np.mean(by_corpus))


def cells(values, form):
    return [f"{value:{form}}" for value in values]


def gain():
    rows = {}
    for n_labels in 10, 50:
        alone, helped = (means("default", n_labels, pool) for pool in ("none", "rest"))
        rows[f"{n_labels} labels a class"] = cells(alone, ".1f")
        rows[f"{n_labels} labels, and `X_unlabeled`"] = cells(helped, ".1f")
        rows[f"gain at {n_labels}"] = cells(helped - alone, "+.1f")
    errors = [means("default", 10, pool, key="ece") for pool in ("none", "rest")]
    rows["calibration error at 10: without / with"] = [
        f"{a:.2f} / {b:.2f}" for a, b in zip(*errors, strict=True)
    ]
    table("`DGoWClassifier()`, test accuracy, %", [*CORPORA, "mean"], rows)


def harm():
    alone = means("default", 10, "none")
    pools = ["other corpus", "half of the classes", "mostly one class"]
    rows = {pool: cells(means("default", 10, pool) - alone, "+.1f") for pool in pools}
    table("Gain from unlabelled texts of", [*CORPORA, "mean"], rows)


def parts():
    def change(one, other):
        return cells(means(*one, N_DRAWS_OF_PARTS) - means(*other, N_DRAWS_OF_PARTS), "+.1f")

    rows = {
        f"propagation over the graph of texts, {n} labels": change(
            ("default", n, "rest"), ("default", n, "not propagated")
        )
        for n in (10, 50)
    }
    rows["a GCN over the class graphs, 10 labels alone"] = change(
        ("default with a GCN", 10, "none"), ("default", 10, "none")
    )
    for pool, title in {"rest": "unlabelled texts", "other corpus": "another corpus"}.items():
        rows[f"{title} in `LabelGCNClassifier()`, 10 labels"] = change(
            ("Label GCN", 10, pool), ("Label GCN", 10, "none")
        )
    table("Gain from", [*CORPORA, "mean"], rows)


def measure_cost(n_unlabeled):
    """IMDB's training reviews, cut into runs of 50 words."""
    corpus = fetch_corpus("imdb")
    order = np.random.default_rng(0).permutation(len(corpus.X_train))
    pieces = [
        (" ".join(words[start : start + 50]), corpus.y_train[row])
        for row in order
        for words in [corpus.X_train[row].split()]
        for start in range(0, len(words) - 49, 50)
    ]
    X, y = zip(*pieces[: 500 + n_unlabeled], strict=True)
    assert len(X) == 500 + n_unlabeled
    del corpus, pieces
    model = DGoWClassifier(random_state=0).fit(X[:50], y[:50], X_unlabeled=X[50:300])
    seconds = timed(model.fit, X[:500], y[:500], X_unlabeled=X[500:])[1]
    return {
        "fit_s": seconds,
        "peak_gb": peak_gb(),
        "used": model.n_unlabeled_,
    }


def cost():
    rows = {}
    for n_unlabeled in 25_000, 100_000:
        one = store.get(f"cost/{n_unlabeled}", measure_cost, n_unlabeled)
        forms = {"used": ",.0f", "fit_s": ".0f", "peak_gb": ".1f"}
        rows[f"{n_unlabeled:,}"] = [f"{figure(one, key):{form}}" for key, form in forms.items()]
    table("Unlabelled texts, beside 500 labelled", ["used", "fit, s", "peak memory, GB"], rows)


TABLES = [gain, harm, parts, cost]
