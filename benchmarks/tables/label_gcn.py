"""Cross-validate ``LabelGCNClassifier()``'s uses of labels, within the training splits."""

import numpy as np
from sklearn.model_selection import KFold, cross_val_score

from benchmarks.markdown import table
from benchmarks.store import Store
from sk_textgraph import LabelGCNClassifier
from sk_textgraph.datasets import fetch_corpus

VARIANTS = [
    *({"label_edges": edges} for edges in ("text", "word", "both", None)),
    {"label_focus": 0.0},
]

store = Store("label_gcn")


def cross_validate(name, params):
    corpus, model = fetch_corpus(name), LabelGCNClassifier(random_state=0, **params)
    folds = KFold(4, shuffle=True, random_state=0)
    return 100 * cross_val_score(model, corpus.X_train, corpus.y_train, cv=folds).mean()


def validation():
    names, rows = ["r8", "r52", "ohsumed"], {}
    for params in VARIANTS:
        title = ", ".join(f"{key}={value!r}" for key, value in params.items())
        scores = [store.get(f"{name}/{title}", cross_validate, name, params) for name in names]
        rows[f"`{title}`"] = [f"{score:.2f}" for score in [*scores, np.mean(scores)]]
    table("Accuracy over four training folds, %", [*names, "mean"], rows)


TABLES = [validation]
