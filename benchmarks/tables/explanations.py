"""Whether explanations are faithful, and what they cost.

On 500 test texts, every occurrence of three words is deleted, and the predicted class's probability
falls by so much on average. The supporting words are those with the highest ``totals``.
"""

from collections import Counter

import numpy as np

from benchmarks.markdown import table
from benchmarks.measuring import timed
from benchmarks.store import Store
from sk_textgraph import DGoWClassifier, LabelGCNClassifier
from sk_textgraph.datasets import fetch_corpus

store = Store("explanations")


def prepare(name, n_texts, kind=DGoWClassifier):
    corpus = fetch_corpus(name)
    rows = np.random.default_rng(0).choice(len(corpus.X_test), n_texts, replace=False)
    model = kind(random_state=0).fit(corpus.X_train, corpus.y_train)
    return model, [corpus.X_test[row] for row in rows]


def without(why, words):
    """Blank every occurrence of some words in the text as it was typed."""
    characters = np.array(list(why.text))
    for start, end in why.spans[np.isin(why.words, words)]:
        characters[start:end] = " "
    return "".join(characters)


def measure_deletion(name, kind):
    (model, texts), rng = prepare(name, 500, kind), np.random.default_rng(0)
    edited = {"supporting": [], "random": []}
    for why in model.explain(texts):
        totals = Counter()
        for word, total in zip(why.words, why.totals, strict=True):
            totals[word] += total
        edited["supporting"].append(without(why, [word for word, _ in totals.most_common(3)]))
        edited["random"].append(without(why, rng.permutation(list(totals))[:3]))
    before = model.predict_proba(texts)
    chosen = np.arange(len(texts)), before.argmax(axis=1)
    return {key: (before - model.predict_proba(new))[chosen].mean() for key, new in edited.items()}


def measure_speed():
    model, texts = prepare("r8", 1000)
    turns = [[timed(call, texts)[1] for call in (model.predict, model.explain)] for _ in range(5)]
    return np.median(turns, axis=0).tolist()


def deletion():
    rows = {}
    for prefix, kind in ("", DGoWClassifier), ("label_gcn/", LabelGCNClassifier):
        for name in "mr", "ohsumed":
            best, other = store.get(prefix + name, measure_deletion, name, kind).values()
            cells = [f"{best:.3f}", f"{other:.3f}", f"{best / other:.1f}"]
            rows[f"`{kind.__name__}`, {name}"] = cells
    table("Fall in probability", ["three most supporting words", "three at random", "ratio"], rows)


def speed():
    predict, explain = store.get("speed", measure_speed)
    print(f"1,000 R8 texts: {explain:.2f} s to explain, and {predict:.2f} s to predict.")


TABLES = [deletion, speed]
