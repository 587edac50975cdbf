"""``encoder=`` beside the default, a logistic regression and SetFit.

MiniLM is all-MiniLM-L6-v2, and model2vec distils the static encoder from it. The regression's C is
the best of 1, 10 and 100 in three folds. Ten labels a class are five draws, or one beside SetFit,
whose times are processor seconds on one thread.

The vectors are kept in build/vectors. The static encoder needs ``model2vec[distill]``, and the last
table ``setfit``. They ask for an older transformers, so keep them out of .venv.
"""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from benchmarks import ROOT
from benchmarks.corpora import draw, read_texts
from benchmarks.markdown import table
from benchmarks.measuring import processor_timed
from benchmarks.store import Store, figure
from sk_textgraph import DGoWClassifier

CORPORA = ["r8", "ohsumed", "mr", "banking77"]
MINI = "sentence-transformers/all-MiniLM-L6-v2"
VECTORS = ROOT / "build" / "vectors"
STATIC = str(VECTORS / "static")
N_DRAWS = 5
SETFIT_CORPORA = ["mr", "banking77"]

store = Store("encoders")


def texts_of(name):
    return [np.array(each, object) for each in read_texts(name)]


class Stored:
    """An encoder's vectors for one corpus, so that every model gets the same, made once."""

    def __init__(self, encoder, name):
        X, _, X_test, _ = texts_of(name)
        texts = [*X, *X_test]
        path = VECTORS / f"{Path(encoder).name}.{name}.npy"
        if not path.exists():
            from sentence_transformers import SentenceTransformer

            VECTORS.mkdir(parents=True, exist_ok=True)
            if encoder == STATIC and not Path(STATIC).exists():
                from model2vec.distill import distill

                distill(MINI, pca_dims=256).save_pretrained(STATIC)
            np.save(path, SentenceTransformer(encoder).encode(texts, normalize_embeddings=True))
        self.vectors = dict(zip(texts, np.load(path), strict=True))

    def encode(self, texts):
        return np.array([self.vectors[text] for text in texts])


def ours(encoder, X, y, X_test, unlabeled, seed):
    model = DGoWClassifier(encoder=encoder, random_state=seed, n_jobs=1)
    return model.fit(X, y, X_unlabeled=unlabeled).predict(X_test)


def regression(encoder, X, y, X_test, unlabeled, seed):
    search = GridSearchCV(LogisticRegression(max_iter=300, tol=1e-3), {"C": [1, 10, 100]}, cv=3)
    return search.fit(encoder.encode(X), y).predict(encoder.encode(X_test))


def measure(name, predict, encoder, n_labels, with_unlabeled=False):
    X, y, X_test, y_test = texts_of(name)
    stored = encoder and Stored(encoder, name)
    accuracies = []
    for seed in range(N_DRAWS if n_labels else 1):
        known = draw(y, n_labels, seed) if n_labels else np.arange(len(y))
        unlabeled = np.delete(X, known) if with_unlabeled else None
        predicted = predict(stored, X[known], y[known], X_test, unlabeled, seed)
        accuracies.append(round(100 * np.mean(predicted == y_test), 3))
    return {"accuracy": accuracies}


def mean_accuracy(key, *case):
    return f"{np.mean(figure(store.get(key, measure, *case), 'accuracy')):.1f}"


def accuracy():
    models = {
        "`DGoWClassifier()`": (ours, None),
        "the same, with the static encoder": (ours, STATIC),
        "logistic regression on MiniLM": (regression, MINI),
        "`DGoWClassifier(encoder=MiniLM)`": (ours, MINI),
    }
    for n_labels, title in {10: "10 labels a class", None: "All the labels"}.items():
        rows = {
            row: [
                mean_accuracy(f"{name}/{row}/{n_labels}", name, *model, n_labels)
                for name in CORPORA
            ]
            for row, model in models.items()
        }
        if n_labels:
            rows["the same, with `X_unlabeled`"] = [
                mean_accuracy(f"{name}/unlabelled", name, ours, MINI, n_labels, True)
                for name in CORPORA
            ]
        table(f"{title}, test accuracy, %", CORPORA, rows)


def fit_setfit(X, y):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(MINI, device="cpu")
    data = Dataset.from_dict({"text": list(X), "label": list(y)})
    with tempfile.TemporaryDirectory() as folder:
        # The paper's settings, but for the number of pairs a text, which is 20 there.
        arguments = TrainingArguments(
            folder, num_iterations=5, save_strategy="no", report_to="none", show_progress_bar=False
        )
        Trainer(model, arguments, data).train()
    return model


def fit_ours(X, y):
    return DGoWClassifier(encoder=MINI, device="cpu", random_state=0, n_jobs=1).fit(X, y)


def measure_fit(name, fit):
    X, y, X_test, y_test = texts_of(name)
    known = draw(y, 10, 0)
    fit(X[known][::7][:9], y[known][::7][:9])  # pays for the imports
    model, seconds = processor_timed(fit, X[known], y[known])
    predicted = np.asarray(model.predict(list(X_test)))
    return {"accuracy": 100 * np.mean(predicted == y_test), "fit_s": seconds}


def fit_result(name, fit):
    return store.get(f"{name}/{fit.__name__}", measure_fit, name, fit)


def setfit():
    names = SETFIT_CORPORA
    rows = {}
    for title, fit in {"SetFit": fit_setfit, "`DGoWClassifier`": fit_ours}.items():
        runs = [fit_result(name, fit) for name in names]
        rows[title] = [f"{figure(one, key):.1f}" for one in runs for key in ("accuracy", "fit_s")]
    table(
        "MiniLM, 10 labels a class", [x for name in names for x in (f"{name}, %", "fit, s")], rows
    )


TABLES = [accuracy, setfit]
