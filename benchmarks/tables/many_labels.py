"""Hundreds to thousands of labels, beside two label trees, with seed 0.

Each model has a process of its own and one thread, and times are processor seconds. The trees have
their default settings and the word and character SVM's features, whose time counts as theirs.
Compare times only after --again, since the stored rows may be from different runs.
"""

import pickle
import warnings
from functools import partial

import numpy as np

from benchmarks.corpora import read_corpus, read_texts
from benchmarks.growing import generate
from benchmarks.label_trees import NapkinXC, Omikuji
from benchmarks.markdown import table
from benchmarks.measuring import peak_gb, processor_timed
from benchmarks.store import Store, figure
from sk_textgraph import DGoWClassifier, LinearDGoWClassifier

CORPORA = ["onet_titles", "cooking", "gutenberg_subjects", "tib_en"]
PEERS = {"napkinXC": NapkinXC, "Omikuji": Omikuji}
DEFAULT = "`DGoWClassifier()`"
OURS = {DEFAULT: DGoWClassifier, "`LinearDGoWClassifier()`": LinearDGoWClassifier}
COLUMNS = {
    "at_1": ("P@1, %", ".1f"),
    "at_5": ("P@5, %", ".1f"),
    "fit_s": ("fit, s", ".0f"),
    "texts_per_s": ("texts a second", ",.0f"),
    "peak_gb": ("peak, GB", ".1f"),
}

store = Store("many_labels")
warnings.filterwarnings("ignore", "Some labels differ")


def as_lists(y):
    return [labels if isinstance(labels, list) else [labels] for labels in y]


def precisions(best, y):
    pairs = list(zip(best, as_lists(y), strict=True))
    hits = {k: [len(set(top[:k]) & set(truth)) for top, truth in pairs] for k in (1, 5)}
    return {f"at_{k}": 100 * np.mean(each) / k for k, each in hits.items()}


def warmed(kind, **params):
    """Return an unfitted model whose kernels have been loaded."""
    sample = generate(1000, 0, 250).to_pydict()
    model = kind(random_state=0, n_jobs=1, **params)
    kind(random_state=0, n_jobs=1).fit(*sample.values()).predict_top(sample["text"])
    return model


def measure(title, name, hides_names=False):
    X, y, X_test, y_test = read_texts(name)
    if hides_names:
        numbers = {}
        y, y_test = (
            [[numbers.setdefault(tag, len(numbers)) for tag in tags] for tags in each]
            for each in (y, y_test)
        )
    is_peer = title in PEERS
    model = PEERS[title]() if is_peer else warmed(OURS[title])
    fit_s = processor_timed(model.fit, X, as_lists(y) if is_peer else y)[1]
    (best, _), predict_s = processor_timed(model.predict_top, X_test, 5)
    return {
        **precisions(best, y_test),
        "fit_s": fit_s - (model.seconds_writing if is_peer else 0),
        "texts_per_s": len(X_test) / predict_s,
        "peak_gb": peak_gb(),
    }


def result(title, name):
    return store.get(f"{name}/{title}", measure, title, name)


def accuracy():
    rows = {}
    for name in CORPORA:
        for title in PEERS | OURS:
            found = result(title, name)
            cells = [format(figure(found, key), form) for key, (_, form) in COLUMNS.items()]
            rows[f"{name}, {title}"] = cells
    table("Test texts", [heading for heading, _ in COLUMNS.values()], rows)


def names():
    rows = {}
    for name in "cooking", "gutenberg_subjects":
        hidden = store.get(f"{name}/numbered", measure, DEFAULT, name, True)
        rows[name] = [
            f"{figure(each, 'at_1'):.1f} / {figure(each, 'at_5'):.1f}"
            for each in (result(DEFAULT, name), hidden)
        ]
    table("P@1 / P@5, %", ["labels as named", "labels as numbers"], rows)


def time_fit(n_classes):
    texts = generate(10 * n_classes, 1, n_classes).to_pydict()
    return {"fit_s": processor_timed(warmed(DGoWClassifier).fit, *texts.values())[1]}


def growth():
    small, large = (figure(store.get(f"growth/{n}", time_fit, n), "fit_s") for n in (500, 5000))
    cells = [f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}"]
    table("Fit, s", ["500 classes", "5,000 classes", "ratio"], {DEFAULT: cells})


def place(precision):
    X, y, X_test, _ = read_corpus("onet_titles")
    parents = {b: a for path in X["path"] for a, b in zip([None, *path], path, strict=False)}
    model = DGoWClassifier(hierarchy=parents, random_state=0, n_jobs=1).fit(X["text"], y)
    truths = X_test["path"].tolist()
    given = model.predict_path(X_test["text"], precision)
    placed = [(path, truth) for path, truth in zip(given, truths, strict=True) if path]
    is_marked = model.is_confident(X_test["text"], precision)
    is_right = model.predict(X_test["text"]) == [truth[-1] for truth in truths]
    return {
        "`predict_path`": [
            len(placed) / len(given),
            np.mean([len(path) == len(truth) for path, truth in zip(given, truths, strict=True)]),
            np.mean([path == truth[: len(path)] for path, truth in placed]),
        ],
        "`is_confident`": [is_marked.mean(), is_marked.mean(), is_right[is_marked].mean()],
    }


def paths():
    found = store.get("paths/0.9", place, 0.9) or {}
    rows = {method: [f"{100 * share:.1f}" for share in shares] for method, shares in found.items()}
    table("onet_titles at 0.9, %", ["placed", "placed at a leaf", "right, of those placed"], rows)


def fit_whole(model, X, y):
    return model.fit(X, y)


def fit_and_compress(model, X, y):
    return model.fit(X, y).compress(len(pickle.dumps(model)) // 20)


def fit_in_batches(model, X, y):
    for rows in np.array_split(np.random.default_rng(0).permutation(len(X)), 5):
        model.partial_fit([X[row] for row in rows], [y[row] for row in rows])
    return model


def fit_on_dask(model, X, y):
    import dask
    import dask.bag as db

    with dask.config.set(scheduler="synchronous"):
        return model.fit(*(db.from_sequence(each, npartitions=4) for each in (X, y)))


WAYS = {
    "`fit`": fit_whole,
    "`compress`, to a twentieth": fit_and_compress,
    "`partial_fit`, in five batches": fit_in_batches,
    "`fit` on Dask": fit_on_dask,
}


def measure_way(way, name):
    X, y, X_test, y_test = read_texts(name)
    model = WAYS[way](LinearDGoWClassifier(random_state=0, n_jobs=1), X, y)
    best, _ = model.predict_top(X_test, 5)
    return {**precisions(best, y_test), "saved_mb": len(pickle.dumps(model)) / 1e6}


def other_fits():
    def cell(way, name):
        of = partial(figure, store.get(f"{name}/{way}", measure_way, way, name))
        return f"{of('at_1'):.1f} / {of('saved_mb'):.1f}"

    corpora = ["onet_titles", "gutenberg_subjects"]
    rows = {way: [cell(way, name) for name in corpora] for way in WAYS}
    table("The linear model: P@1, % / file, MB", corpora, rows)


TABLES = [accuracy, names, growth, paths, other_fits]
