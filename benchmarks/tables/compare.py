"""Our classifiers beside their peers. Timed fits have one core, so run nothing else meanwhile.

The accuracy of the default and the linear model is the mean of three seeds. All else has seed 0.
"""

import tempfile

import numpy as np

from benchmarks import corpora, peers
from benchmarks.fitting import graded, in_new_process, lead
from benchmarks.markdown import table
from benchmarks.measuring import SEEDS, processor_timed, warm_up
from benchmarks.store import Store, figure
from sk_textgraph import DGoWClassifier, LabelGCNClassifier, LinearDGoWClassifier

CORPORA = [*corpora.CORPORA, "hwu64", "tweets_es", "intents_ru"]
FIRST_EIGHT = slice(len(corpora.CORPORA))
DEFAULT = "`DGoWClassifier()`"
LINEAR = "`LinearDGoWClassifier()`"
WORD_SVM = "Word SVM"
PEER = "Word and character SVM"
LABEL_GCN = "`LabelGCNClassifier()`"
OURS = {DEFAULT: DGoWClassifier, LINEAR: LinearDGoWClassifier}
TIMED = OURS | {WORD_SVM: peers.word_svm, PEER: peers.word_and_character_svm}
MODELS = TIMED | {
    f"{PEER}, tuned": peers.tuned_svm,
    "NB-SVM": peers.nb_svm,
    "fastText": peers.FastText,
    LABEL_GCN: LabelGCNClassifier,
}

store = Store("compare")


def measure(name, title, **environment):
    data = corpora.read_texts(name)
    if title in OURS:  # the install may not have compiled its kernels yet
        warm_up(MODELS[title](random_state=0), *data[:2])
    return in_new_process(MODELS[title](random_state=0), data, **environment)


def measure_accuracy(name, title, seed):
    X, y, X_test, y_test = corpora.read_texts(name)
    model, _ = processor_timed(MODELS[title](random_state=seed).fit, X, y)
    return graded(model.predict(X_test) == np.array(y_test))


def measure_compiling():
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = (measure("mr", DEFAULT, NUMBA_CACHE_DIR=folder)["new_s"] for _ in range(2))
    return {"seconds": cold - warm}


def result(name, title, seed=0):
    key = f"{name}/{title}/{seed}"
    if title in TIMED and seed == 0:
        return store.get(key, measure, name, title)
    return store.get(key, measure_accuracy, name, title, seed)


def results():
    """Corpus by corpus, so that a model and its peers are timed within minutes of each other."""
    columns = [[result(name, title) for title in MODELS] for name in CORPORA]
    return dict(zip(MODELS, zip(*columns, strict=True), strict=True))


def figures(runs, key):
    return np.array([figure(run, key) for run in runs])


def accuracies(title):
    seeds = SEEDS if title in (DEFAULT, LINEAR) else SEEDS[:1]
    runs = [[result(name, title, seed) for name in CORPORA] for seed in seeds]
    return np.mean([figures(each, "accuracy") for each in runs], axis=0)


def accuracy():
    found, rows = results(), {}
    for title, runs in found.items():
        scores = accuracies(title)
        rows[title] = [
            f"{score:.1f}" + " ≈" * bool(title != DEFAULT and run and ours and not lead(run, ours))
            for score, run, ours in zip(scores, runs, found[DEFAULT], strict=True)
        ] + [f"{scores[FIRST_EIGHT].mean():.2f}", f"{scores.mean():.2f}"]
    table("Test accuracy, %", [*CORPORA, "first eight", "all"], rows)


def cost():
    totals = {
        "fit, s": ("fit_s", np.sum, ".0f"),
        "new process, s": ("new_s", np.sum, ",.0f"),
        "predict, s": ("predict_s", np.sum, ".1f"),
        "most memory, GB": ("peak_gb", np.max, ".1f"),
        "largest file, MB": ("saved_mb", np.max, ".0f"),
    }
    found = results()
    rows = {
        title: [format(total(figures(found[title], k)), form) for k, total, form in totals.values()]
        for title in TIMED
    }
    table("All eleven corpora", list(totals), rows)


def ratios():
    found = results()
    compared = {
        "fit ÷ the word and character SVM's": ("fit_s", PEER),
        "peak memory ÷ the word and character SVM's": ("peak_gb", PEER),
        "one text's scores ÷ the word SVM's": ("one_text_s", WORD_SVM),
    }
    rows = {}
    for title, (key, peer) in compared.items():
        ours, theirs = (figures(found[each], key) for each in (DEFAULT, peer))
        together = ours[FIRST_EIGHT].sum() / theirs[FIRST_EIGHT].sum()
        rows[title] = [f"{ratio:.2f}" for ratio in [*ours / theirs, together]]
    table("The default's", [*CORPORA, "first eight"], rows)
    errors = figures(found[DEFAULT], "ece")
    compiling = figure(store.get("compiling", measure_compiling), "seconds")
    print(
        f"The first fit of MR after an install compiles for {compiling:.0f} s more. The default's "
        f"calibration error, over 15 bins, is {np.median(errors):.3f} on the median corpus and "
        f"{errors.max():.3f} on the worst.\n"
    )


def headline():
    found, rows = results(), {}
    del found[LABEL_GCN]
    for title, runs in found.items():
        leads = [lead(*pair) for pair in zip(found[DEFAULT], runs, strict=True) if all(pair)]
        rows[title] = [
            f"{accuracies(title).mean():.1f}",
            "" if title == DEFAULT else " / ".join(str(leads.count(x)) for x in (1, 0, -1)),
            f"{figures(runs, 'fit_s').sum():.0f}" if title in TIMED else "nan",
            f"{figures(runs, 'predict_s').sum():.0f}" if title in TIMED else "nan",
        ]
    columns = ["mean accuracy, %", "the default wins / ties / loses", "fit, s", "predict, s"]
    table("Eleven corpora, one core", columns, rows)


TABLES = [accuracy, cost, ratios, headline]
