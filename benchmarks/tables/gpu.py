"""Time each classifier on a GPU beside the same machine's CPU, on R8."""

import numpy as np

from benchmarks.dgow_gnn import published
from benchmarks.grids import STOP_WORDS
from benchmarks.markdown import table
from benchmarks.measuring import timed, warm_up
from benchmarks.store import Store
from sk_textgraph import DGoWClassifier, LabelGCNClassifier
from sk_textgraph.datasets import fetch_corpus

MODELS = {
    "`DGoWClassifier()`": DGoWClassifier(),
    "its `from_paper`, one epoch": published("r8", max_epochs=1, validation_fraction=None),
    "`LabelGCNClassifier()`": LabelGCNClassifier(),
    "its `from_paper`, 100 epochs": LabelGCNClassifier.from_paper(
        min_df=5, stop_words=STOP_WORDS, max_epochs=100, validation_fraction=None
    ),
}


def compare(model):
    """Return the seconds to fit and to predict, and the accuracy, on the CPU and on the GPU."""
    corpus, result = fetch_corpus("r8"), {}
    for device in "cpu", "cuda":
        warm_up(model.set_params(device=device, random_state=0), corpus.X_train, corpus.y_train)
        fit_s = timed(model.fit, corpus.X_train, corpus.y_train)[1]
        accuracy, predict_s = timed(model.score, corpus.X_test, corpus.y_test)
        result[device] = [fit_s, predict_s, 100 * accuracy]
    return result


def speed():
    store, rows = Store("gpu"), {}
    for title, model in MODELS.items():
        result = store.get(title, compare, model) or dict.fromkeys(["cpu", "cuda"], [np.nan] * 3)
        pairs = zip(result["cpu"], result["cuda"], strict=True)
        rows[title] = [f"{cpu:.3g} / {gpu:.3g}" for cpu, gpu in pairs]
    table("CPU / GPU", ["fit, s", "predict the test set, s", "accuracy, %"], rows)


TABLES = [speed]
