"""The main figures of several subjects. Each of those gives its method, and more figures."""

import numpy as np

from benchmarks.markdown import mean_of, table
from benchmarks.store import figure
from benchmarks.tables import default, doubt, encoders, frames, large_data, serving, tags

OURS = "`DGoWClassifier()`"
TUNED = "Word and character SVM, tuned"


def pair(result, form, *keys):
    return " / ".join(format(figure(result, key), form) for key in keys)


def beside(ours, peer):
    return f"{ours:,.{0 if ours > 100 else 2}f} ({ours / peer:.1f}×)"


def data():
    runs = default.small_results(100)
    rows = {
        "100 training texts: accuracy, mean of four corpora": [
            mean_of(runs, "accuracy"),
            mean_of(runs, "svm_accuracy"),
            "word SVM",
        ]
    }
    for name in frames.TEXT_COLUMNS:
        cells = [pair(frames.result(name, title), ".1f", "accuracy") for title in (OURS, TUNED)]
        rows[f"A table, {name}: accuracy"] = [*cells, "tuned SVM on all the columns"]
    for name in tags.CORPORA:
        cells = [pair(tags.result(name, title), ".1f", "micro", "macro") for title in (OURS, TUNED)]
        rows[f"Tags, {name}: micro / macro F1"] = [*cells, "tuned SVM for each tag"]
    cells = [
        " / ".join(doubt.area(score, kind) for kind in doubt.STRAYS)
        for score in ("samples", "margin")
    ]
    rows["Texts of no class, near / far: ROC AUC"] = [*cells, "the SVM's highest margin"]
    cells = [doubt.finding(title, "precision") for title in (OURS, doubt.REGRESSION)]
    rows["Wrong labels: average precision"] = [*cells, "logistic regression, five folds"]
    for name in encoders.SETFIT_CORPORA:
        results = [encoders.fit_result(name, f) for f in (encoders.fit_ours, encoders.fit_setfit)]
        cells = [f"{pair(x, '.1f', 'accuracy')} in {pair(x, '.0f', 'fit_s')} s" for x in results]
        rows[f"MiniLM and 10 labels a class, {name}: accuracy"] = [*cells, "SetFit"]
    table("Test scores, %", ["ours", "peer", "which peer"], rows)


def service():
    starts = [serving.starts()[name] for name in serving.CORPORA]
    rates, latencies = (serving.predictions(key)[1] for key in ("rate", "ms"))
    pairs = {
        "texts a second": (rates["default"], rates["svm"]),
        "one text, ms": (latencies["default"], latencies["svm"]),
        "a new process's first answer, s": [[x[k][1] for x in starts] for k in ("default", "svm")],
    }
    rows = {title: list(map(beside, *both)) for title, both in pairs.items()}
    compressed = [run["default"] for run in serving.compressions()]
    rows["file, and compressed, MB"] = ["{:.0f} → {:.1f}".format(*x["mb"]) for x in compressed]
    rows["points lost by that"] = [f"{np.subtract(*x['accuracy']):.2f}" for x in compressed]
    table("The default (÷ the word SVM)", serving.CORPORA, rows)


def batches():
    accuracies = large_data.accuracies
    rows = {
        "one fit": accuracies(large_data.measure_whole, "default"),
        "Dask, 16 partitions sorted by label": accuracies(
            large_data.measure_partitions, "default", True
        ),
        "`partial_fit`, ten batches": accuracies(large_data.measure_batches, "default", False),
        "hashed words and pairs with SGD, ten batches": accuracies(
            large_data.measure_batches, 2, False
        ),
    }
    table("Test accuracy, %", large_data.CORPORA, rows)


TABLES = [data, service, batches]
