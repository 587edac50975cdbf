"""Our classifiers beside their peers. Each fit has one core, so run nothing else meanwhile."""

import tempfile

import numpy as np

from benchmarks import corpora, peers
from benchmarks.fitting import in_new_process, lead
from benchmarks.markdown import table
from benchmarks.measuring import warm_up
from benchmarks.store import Store, figure
from sk_textgraph import DGoWClassifier, LabelGCNClassifier, LinearDGoWClassifier

CORPORA = [*corpora.CORPORA, "hwu64", "tweets_es", "intents_ru"]
DEFAULT = "`DGoWClassifier()`"
LINEAR = "`LinearDGoWClassifier()`"
PEER = "Word and character SVM"
OURS = {
    DEFAULT: DGoWClassifier,
    LINEAR: LinearDGoWClassifier,
    "`LabelGCNClassifier()`": LabelGCNClassifier,
}
QUICK = {"Word SVM": peers.word_svm, PEER: peers.word_and_character_svm, "NB-SVM": peers.nb_svm}
FITTED_ONCE = {
    f"{PEER}, tuned": peers.tuned_svm,
    "fastText": peers.FastText,
    "fastText, autotuned": peers.TunedFastText,
}
MODELS = OURS | QUICK | FITTED_ONCE

store = Store("compare")


def measure(name, title, **environment):
    data = corpora.read_texts(name)
    if title in OURS:  # the install may not have compiled its kernels yet
        warm_up(MODELS[title](random_state=0), *data[:2])
    model = MODELS[title](random_state=0)
    return in_new_process(model, data, title not in FITTED_ONCE, **environment)


def measure_compiling():
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = (measure("mr", DEFAULT, NUMBA_CACHE_DIR=folder)["new_s"] for _ in range(2))
    return {"seconds": cold - warm}


def result(name, title):
    return store.get(f"{name}/{title}", measure, name, title)


def results():
    """Corpus by corpus, so that a model and its peers are timed within minutes of each other."""
    columns = [[result(name, title) for title in MODELS] for name in CORPORA]
    return dict(zip(MODELS, zip(*columns, strict=True), strict=True))


def figures(runs, key):
    return np.array([figure(run, key) for run in runs])


def has(title, key):
    return key == "new_s" or title not in FITTED_ONCE


def accuracy():
    found, rows = results(), {}
    for title, runs in found.items():
        rows[title] = [
            f"{figure(run, 'accuracy'):.1f}"
            + " ≈" * bool(title != DEFAULT and run and ours and not lead(run, ours))
            for run, ours in zip(runs, found[DEFAULT], strict=True)
        ] + [f"{figures(runs, 'accuracy').mean():.1f}"]
    table("Test accuracy, %", [*CORPORA, "mean"], rows)


def cost():
    totals = {
        "fit, s": ("fit_s", np.sum, ".0f"),
        "new process, s": ("new_s", np.sum, ",.0f"),
        "predict, s": ("predict_s", np.sum, ".1f"),
        "most memory, GB": ("peak_gb", np.max, ".1f"),
        "largest file, MB": ("saved_mb", np.max, ".0f"),
    }
    rows = {
        title: [
            format(total(figures(runs, key)) if has(title, key) else np.nan, form)
            for key, total, form in totals.values()
        ]
        for title, runs in results().items()
    }
    table("All eleven corpora", list(totals), rows)


def ratios():
    found = results()
    keys = {"fit": "fit_s", "new process": "new_s", "peak memory": "peak_gb"}
    rows = {}
    for title, key in keys.items():
        ours, peer = (figures(found[each], key) for each in (DEFAULT, PEER))
        rows[title] = [f"{ratio:.2f}" for ratio in ours / peer]
    table("The default ÷ the word and character SVM", CORPORA, rows)
    errors = figures(found[DEFAULT], "ece")
    compiling = figure(store.get("compiling", measure_compiling), "seconds")
    print(
        f"The first fit of MR after an install compiles for {compiling:.0f} s more. The default's "
        f"calibration error, over 15 bins, is {np.median(errors):.3f} on the median corpus and "
        f"{errors.max():.3f} on the worst.\n"
    )


def headline():
    found, rows = results(), {}
    for title in DEFAULT, LINEAR, *QUICK, *FITTED_ONCE:
        runs = found[title]
        leads = [lead(*pair) for pair in zip(found[DEFAULT], runs, strict=True) if all(pair)]
        rows[title] = [
            f"{figures(runs, 'accuracy').mean():.1f}",
            "" if title == DEFAULT else " / ".join(str(leads.count(x)) for x in (1, 0, -1)),
            f"{figures(runs, 'fit_s').sum():.0f}" if has(title, "fit_s") else "nan",
            f"{figures(runs, 'new_s').sum():,.0f}",
        ]
    columns = ["mean accuracy, %", "the default wins / ties / loses", "fit, s", "new process, s"]
    table("Eleven corpora, one core", columns, rows)


TABLES = [accuracy, cost, ratios, headline]
