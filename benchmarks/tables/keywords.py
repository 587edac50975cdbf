"""What keywords are worth with no label and beside labels, and the time of a round of labelling.

The model is ``LinearDGoWClassifier``, unless a row names another. With no label, ``DGoWClassifier``
gives the same answers, and the texts are at most 8,000 of the training split. The keywords are
three words a class, which a language model chose and nobody revised. They are in ``keywords.json``,
beside the corpora. Draws label so many training texts of each class, and figures are means of five.
The rounds are on IMDB's training reviews, cut into runs of 50 words, in CPU time on one thread.
"""

import json
import os
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.corpora import draw, read_texts
from benchmarks.markdown import table
from benchmarks.store import Store, figure
from sk_textgraph import DGoWClassifier, LabelGCNClassifier, LinearDGoWClassifier
from sk_textgraph._data.keywords import keyword_texts

TOPICS = ["bbc", "wiki_events", "20ng", "imdb"]
INTENTS = ["banking77", "hwu64"]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TEXTS = 8000
N_DRAWS = 5
MODELS = {
    "linear": partial(LinearDGoWClassifier, n_jobs=1, random_state=0),
    "default": partial(DGoWClassifier, n_jobs=1, random_state=0),
    "Label GCN": partial(LabelGCNClassifier, n_jobs=1, random_state=0, device="cpu"),
}

store = Store("keywords")


def read(name):
    """Return shuffled training texts and labels, the test texts and labels, and the keywords."""
    warnings.filterwarnings("ignore", "No text holds the keywords")
    X, y, X_test, y_test = read_texts(name)
    order = np.random.default_rng(0).permutation(len(X))
    keywords = {label: label for label in sorted(set(y))}
    if name in TOPICS:
        folder = Path(os.environ.get("SK_TEXTGRAPH_DATA") or "~/sk_textgraph_data").expanduser()
        keywords = json.loads((folder / "keywords.json").read_text("utf-8"))[name]
    return np.array(X, object)[order], np.array(y)[order], X_test, np.array(y_test), keywords


def grade(model, X_test, y_test):
    probabilities = model.predict_proba(X_test)
    is_right = model.classes_[probabilities.argmax(axis=1)] == y_test
    confidence = float(probabilities.max(axis=1).mean())
    return {"accuracy": round(100 * is_right.mean(), 2), "confidence": round(100 * confidence, 2)}


def measure_alone(name, model):
    X, _, X_test, y_test, keywords = read(name)
    return grade(MODELS[model](class_keywords=keywords).fit(X[:MOST_TEXTS]), X_test, y_test)


def measure_with_encoder(name):
    from sentence_transformers import SentenceTransformer

    X, _, X_test, y_test, keywords = read(name)
    model = MODELS["linear"](class_keywords=keywords, encoder=ENCODER).fit(X[:MOST_TEXTS])
    encode = partial(SentenceTransformer(ENCODER).encode, normalize_embeddings=True)
    cosines = encode(X_test) @ encode(keyword_texts("labels", model.classes_)).T
    nearest = 100 * np.mean(model.classes_[cosines.argmax(axis=1)] == y_test)
    return {**grade(model, X_test, y_test), "cosine": round(nearest, 2)}


def measure_beside(name, n_labels, kind):
    """Return the mean accuracy without keywords and with them. No ``n_labels`` is all of them."""
    X, y, X_test, y_test, keywords = read(name)
    if name in INTENTS:
        keywords = "labels"
    if kind == "wrong":  # each class gets those of the next
        names = np.unique(y)
        keywords = dict(
            zip(names.tolist(), np.roll(keyword_texts(keywords, names), -1).tolist(), strict=True)
        )
    draws = [draw(y, n_labels, seed) for seed in range(N_DRAWS)] if n_labels else [slice(None)]

    def accuracy(class_keywords):
        models = (MODELS["linear"](class_keywords=class_keywords).fit(X[r], y[r]) for r in draws)
        return round(100 * np.mean([model.score(X_test, y_test) for model in models]), 2)

    return {"without": accuracy(None), "with": accuracy(keywords)}


def measure_rounds(model, has_keywords):
    X, y, _, _, keywords = read("imdb")
    pieces = [
        (" ".join(words[start : start + 50]), label)
        for words, label in zip(map(str.split, X[:6000]), y, strict=False)
        for start in range(0, len(words) - 49, 50)
    ]
    X, y = np.random.default_rng(0).permutation(np.array(pieces[:20_000], object)).T
    assert len(X) == 20_000
    with tempfile.TemporaryDirectory() as folder:
        model = MODELS[model](class_keywords=keywords if has_keywords else None, memory=folder)
        model.fit(X[:100], y[:100], X_unlabeled=X[100:1000])  # which loads the kernels
        seconds = []
        for n_labels in 100, 150, 200:
            start = time.process_time()
            model.fit(X[:n_labels], y[:n_labels], X_unlabeled=X[n_labels:])
            seconds.append(time.process_time() - start)
    return {"first_s": round(seconds[0], 1), "later_s": round(float(np.mean(seconds[1:])), 1)}


def cells(values, form=".1f"):
    return [f"{value:{form}}" for value in [*values, np.mean(values)]]


def alone():
    def figures(model, key):
        runs = [store.get(f"alone/{name}/{model}", measure_alone, name, model) for name in TOPICS]
        return cells([figure(run, key) for run in runs])

    rows = {
        "accuracy": figures("linear", "accuracy"),
        "mean confidence": figures("linear", "confidence"),
    }
    table("Three keywords a class and no label, %", [*TOPICS, "mean"], rows)


def names():
    def figures(runs, key="accuracy"):
        return cells([figure(run, key) for run in runs])

    by_model = {
        model: [store.get(f"alone/{name}/{model}", measure_alone, name, model) for name in INTENTS]
        for model in ("linear", "Label GCN")
    }
    encoded = [store.get(f"encoder/{name}", measure_with_encoder, name) for name in INTENTS]
    rows = {
        "no encoder": figures(by_model["linear"]),
        "`LabelGCNClassifier`": figures(by_model["Label GCN"]),
        "with MiniLM as `encoder`": figures(encoded),
        "MiniLM's cosine similarity to the names": figures(encoded, "cosine"),
    }
    table("Class names and no label, accuracy, %", [*INTENTS, "mean"], rows)


def beside():
    cases = {
        "1 label a class": (1, "right"),
        "5 labels a class": (5, "right"),
        "all the labels": (0, "right"),
        "20 labels a class, and another class's keywords": (20, "wrong"),
    }
    corpora = [*INTENTS, "bbc", "wiki_events"]
    rows = {}
    for title, (n_labels, kind) in cases.items():
        rows[title] = []
        for name in corpora:
            run = store.get(
                f"beside/{name}/{n_labels}/{kind}", measure_beside, name, n_labels, kind
            )
            without, helped = figure(run, "without"), figure(run, "with")
            rows[title].append(f"{helped:.1f} ({helped - without:+.1f})")
    table("Accuracy, %, and the gain from keywords", corpora, rows)


def rounds():
    cases = {
        "`LinearDGoWClassifier`": ("linear", False),
        "`DGoWClassifier`, with keywords": ("default", True),
    }
    rows = {}
    for title, (model, has_keywords) in cases.items():
        run = store.get(f"rounds/{model}/{has_keywords}", measure_rounds, model, has_keywords)
        first, later = figure(run, "first_s"), figure(run, "later_s")
        rows[title] = [f"{first:.1f}", f"{later:.1f}", f"{later / first:.2f}"]
    table("A round on 20,000 texts, with `memory`", ["first, s", "later, s", "ratio"], rows)


TABLES = [alone, names, beside, rounds]
