"""Whether is_confident holds its precision, and whether drift and leaks are found.

Each model is fitted once, with seed 0, on a corpus's training split, and marks its test split. The
best cut-off in hindsight is the one on the same model's probabilities that marks the most test
texts at the precision. Precision is shown where 200 texts or more are marked, and shares are
compared where the best cut-off marks that many. A random split is of wiki_events' training years.
"""

import warnings
from functools import partial

import numpy as np

from benchmarks.corpora import read_corpus, read_texts
from benchmarks.markdown import NOT_RUN, table
from benchmarks.measuring import processor_timed
from benchmarks.store import Store
from benchmarks.tables.compare import CORPORA
from sk_textgraph import DGoWClassifier, LinearDGoWClassifier

PRECISIONS = [0.9, 0.95, 0.99]
FEWEST_MARKED = 200
N_SPLITS = 20
FRAMES = ["clothing", "airbnb_nyc"]
MODELS = {
    "default": partial(DGoWClassifier, random_state=0, n_jobs=1),
    "linear": partial(LinearDGoWClassifier, random_state=0, n_jobs=1),
}

store = Store("trust")


def measure_marks(name, model):
    X, y, X_test, y_test = read_texts(name)
    fitted = MODELS[model]().fit(X, y)
    probabilities = fitted.predict_proba(X_test)
    is_right = fitted.classes_[probabilities.argmax(axis=1)] == np.array(y_test)
    surest_first = is_right[np.argsort(-probabilities.max(axis=1), kind="stable")]
    n_above = np.arange(1, len(is_right) + 1)
    reached = np.cumsum(surest_first) / n_above
    marks = fitted.is_confident(X_test, PRECISIONS)
    return {
        "n_texts": len(is_right),
        "n_marked": marks.sum(axis=0).tolist(),
        "n_right": marks[is_right].sum(axis=0).tolist(),
        "n_in_hindsight": [int(n_above[reached >= each].max(initial=0)) for each in PRECISIONS],
    }


def precision():
    rows = {}
    for model in MODELS:
        runs = [store.get(f"marks/{name}/{model}", measure_marks, name, model) for name in CORPORA]
        n_marked, n_right, n_best = (
            np.array([run[key] for run in runs]).T
            for key in ("n_marked", "n_right", "n_in_hindsight")
        )
        n_texts = np.array([run["n_texts"] for run in runs])
        for i, asked in enumerate(PRECISIONS):
            cells = [
                f"{100 * right / marked:.1f} ({100 * marked / n:.0f})"
                if marked >= FEWEST_MARKED
                else NOT_RUN
                for marked, right, n in zip(n_marked[i], n_right[i], n_texts, strict=True)
            ]
            is_judged = n_best[i] >= FEWEST_MARKED
            ratios = n_marked[i, is_judged] / n_best[i, is_judged]
            rows[f"{model}, {100 * asked:.0f} asked"] = [*cells, f"{ratios.mean():.2f}"]
    table("Precision reached, % (texts marked, %)", [*CORPORA, "marked ÷ hindsight"], rows)


def measure_drift():
    X, y, later, _ = (np.array(part, object) for part in read_texts("wiki_events"))
    found = MODELS["default"]().fit(X, y).compare_with_training(later)
    n_alarms = 0
    for seed in range(N_SPLITS):
        # From a fifth of the texts to four fifths, since false alarms depend on both sizes.
        order = np.random.default_rng(seed).permutation(len(X))
        train, test = np.split(order, [len(X) * (1 + seed % 4) // 5])
        model = MODELS["default"]().fit(X[train], y[train])
        n_alarms += model.compare_with_training(X[test])["has_drifted"]
    words = {
        kind: [each["word"] for each in found[f"{kind}_words"][:5]]
        for kind in ("new", "rising", "falling")
    }
    return {"has_drifted": found["has_drifted"], "n_alarms": n_alarms, **words}


def drift():
    run = store.get("drift", measure_drift)
    rows = {"drift in the later years": ["reported" if run["has_drifted"] else "not reported"]}
    rows |= {f"{kind} words": [", ".join(run[kind])] for kind in ("new", "rising", "falling")}
    rows["drift in random splits"] = [f"{run['n_alarms']} of {N_SPLITS}"]
    table("`DGoWClassifier()`", ["wiki_events"], rows)


def measure_leaks(name, noise):
    X, y, _, _ = read_corpus(name)
    if noise is not None:
        codes, classes = y.factorize()
        rng = np.random.default_rng(0)
        shifts = rng.integers(1, len(classes), len(y)) * (rng.random(len(y)) < noise)
        X = X.assign(mirror=[f"team {code}" for code in (codes + shifts) % len(classes)])
    with warnings.catch_warnings(action="ignore"):
        return MODELS["linear"]().fit(X, y).leaking_columns_


def leaks():
    cases = {"as it is": None, "with a mirror of the label": 0, "with 5% of that wrong": 0.05}
    rows = {
        case: [
            ", ".join(store.get(f"leaks/{name}/{noise}", measure_leaks, name, noise)) or "none"
            for name in FRAMES
        ]
        for case, noise in cases.items()
    }
    table("Columns that `fit` names", FRAMES, rows)


def measure_report():
    from sk_textgraph import evaluate

    X, y, X_test, y_test = read_texts("imdb")
    model = MODELS["default"]().fit(X, y)
    model.predict_proba(X_test[:1000])
    _, predicting = processor_timed(model.predict_proba, X_test)
    page, reporting = processor_timed(lambda: evaluate(model, X_test, y_test).to_html())
    return {"predict": predicting, "report": reporting, "bytes": len(page.encode())}


def report():
    run = store.get("report", measure_report)
    cells = [f"{run['predict']:.1f}", f"{run['report']:.1f}", f"{run['bytes'] / 1e3:.0f}"]
    columns = ["`predict_proba`, s", "`evaluate` and `to_html`, s", "page, kB"]
    table("On one thread", columns, {"IMDB's 25,000 test texts": cells})


TABLES = [precision, drift, leaks, report]
