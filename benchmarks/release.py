"""Compare the working tree with a release, through the public API and on one thread.

results  the outputs of seeded fits to small slices of real corpora
speed    the best of several times; run nothing else meanwhile
docs     the release's Python examples, run against the working tree

Each side is a fresh install in a temporary folder, and so first compiles its kernels.
"""

import argparse
import builtins
import compileall
import io
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
import warnings
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from zlib import crc32

import joblib
import numpy as np
import pandas as pd
import scipy.sparse as sp

import sk_textgraph
from benchmarks import ROOT
from benchmarks.corpora import read_corpus, read_texts
from benchmarks.markdown import NOT_RUN, table
from benchmarks.measuring import timed
from benchmarks.tables.serving import in_new_process, install
from sk_textgraph import baselines

LATEST = "f24a09e"
SEEDED = {"random_state": 0, "n_jobs": 1}
KINDS = {
    "linear": partial(sk_textgraph.LinearDGoWClassifier, **SEEDED),
    "default": partial(sk_textgraph.DGoWClassifier, **SEEDED),
}
TABLE = "clothing"
CORPORA = ["r8", "mr", "banking77", "reuters90", TABLE]
N_TRAIN, N_TEST = 500, 100  # in a slice
N_SINGLES = 200

CALL = "import sys; from benchmarks import release; release.work(*sys.argv[1:])"
FIRST_ANSWER = "import sys, joblib; joblib.load(sys.argv[1]).predict([sys.argv[2]])"
FIRST_FIT = """
from sk_textgraph import DGoWClassifier
from sk_textgraph.datasets import load_docstrings
corpus = load_docstrings()
DGoWClassifier(random_state=0, n_jobs=1).fit(corpus.X_train, corpus.y_train)
"""


def work(name, *arguments):
    """Run one of this module's functions in a side's process, and save what it returns."""
    assert Path(sk_textgraph.__file__).resolve().is_relative_to(Path.cwd())
    joblib.dump(globals()[name](*arguments), "returned")


def call(side, function, *arguments):
    """Return the result of a function, as the package in the folder ``side`` gives it."""
    in_new_process(str(side), CALL, function.__name__, *arguments)
    return joblib.load(side / "returned")


def read(name):
    return read_corpus(name) if name == TABLE else read_texts(name)


# Results


class ToyEncoder:
    def encode(self, texts):
        vectors = np.full((len(texts), 64), 0.1)
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.split():
                vector[crc32(word.encode()) % len(vector)] += 1
        return vectors


def read_slice(name):
    def take(rows, n):
        chosen = np.random.default_rng(0).permutation(len(rows))[:n]
        return [rows[i] for i in chosen] if isinstance(rows, list) else rows.iloc[chosen]

    return list(map(take, read(name), [N_TRAIN, N_TRAIN, N_TEST, N_TEST]))


def fit(model, X, y, **more_data):
    model.fit(X, y, **more_data)
    return model, {}


def fit_with_unlabeled(model, X, y):
    return fit(model, X[:150], y[:150], X_unlabeled=X[150:])


def fit_in_batches(model, X, y):
    for start in range(3):
        model.partial_fit(X[start::3], y[start::3])
    return model, {}


def fit_on_dask(model, X, y):
    import dask
    import dask.dataframe as dd

    frame = dd.from_pandas(pd.DataFrame({"text": X, "label": y}), npartitions=3)
    with dask.config.set(scheduler="synchronous"):
        return fit(model, frame["text"], frame["label"])


def fit_and_compress(model, X, y):
    return model.fit(X, y).compress(100_000), {}


def fit_and_cross_predict(model, X, y):
    return model, {"fit_predict_proba": model.fit_predict_proba(X, y)}


def configurations(corpora):
    """Yield a title, an unfitted model, the name of a corpus and the way to fit."""
    weighted = partial(fit, sample_weight=np.arange(N_TRAIN) % 4)
    grouped = partial(fit, groups=np.arange(N_TRAIN) // 5)
    for kind, make in KINDS.items():
        yield f"{kind}, classes", make(), "r8", fit
        yield f"{kind}, two classes", make(), "mr", fit
        yield f"{kind}, many classes", make(), "banking77", fit
        yield f"{kind}, tags", make(), "reuters90", fit
        yield f"{kind}, table", make(), TABLE, fit
        yield f"{kind}, weights", make(class_weight="balanced"), "r8", weighted
        yield f"{kind}, groups", make(), "r8", grouped
        yield f"{kind}, unlabelled texts", make(), "r8", fit_with_unlabeled
        yield f"{kind}, encoder", make(encoder=ToyEncoder()), "r8", fit
        yield f"{kind}, batches", make(), "r8", fit_in_batches
        yield f"{kind}, batches of tags", make(), "reuters90", fit_in_batches
        yield f"{kind}, batches of a table", make(), TABLE, fit_in_batches
        yield f"{kind}, Dask", make(), "r8", fit_on_dask
        yield f"{kind}, compress", make(), "r8", fit_and_compress
        yield f"{kind}, fit_predict_proba", make(), "r8", fit_and_cross_predict

    words = sorted({word for text in corpora["mr"][0] for word in text.split()})
    vectors = dict(zip(words, np.random.default_rng(0).normal(size=(len(words), 8)), strict=True))
    for title, settings in {
        "GCN": {"gnn": "gcn"},
        "GAT": {"gnn": "gat"},
        "Bi-LSTM": {"sequence_model": "bilstm"},
        "validation": {"validation_fraction": 0.2},
        "word vectors": {"word_vectors": vectors},
    }.items():
        yield f"default, {title}", KINDS["default"](max_epochs=3, **settings), "mr", fit

    small = {"hidden_size": 16, "max_epochs": 3, "learning_rate": 0.02, "device": "cpu", **SEEDED}
    for make in [
        sk_textgraph.DGoWClassifier.from_paper,
        sk_textgraph.LabelGCNClassifier,
        sk_textgraph.LabelGCNClassifier.from_paper,
    ]:
        model = make(**small)
        suffix = ".from_paper" if make.__name__ == "from_paper" else ""
        yield type(model).__name__ + suffix, model, "mr", fit
    for name in "BiLSTMClassifier", "HyperGATClassifier", "TextINGClassifier":
        yield name, getattr(baselines, name)(embedding_size=16, **small), "mr", fit
    yield "builder", sk_textgraph.DiscriminativeGraphBuilder(output="scores", **SEEDED), "r8", fit
    yield "vectoriser", sk_textgraph.GraphOfWordsVectorizer(), "r8", fit


def outputs_of(model, X, y):
    methods = ["predict_proba", "decision_function", "transform"]
    if getattr(model, "node_features", "evidence") == "evidence":
        methods.append("score_samples")
    found = {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}
    for name in "coef_", "intercept_", "thresholds_":
        if hasattr(model, name):
            found[name] = getattr(model, name)
    if hasattr(model, "explain"):
        accounts = [[*why.totals, why.bias, why.score] for why in model.explain(X[:5])]
        found["explain"] = np.concatenate(accounts)
    if hasattr(model, "score"):
        found["accuracy"] = np.array(model.score(X, y))
    return found


def all_outputs(path):
    """Return each configuration's outputs, or the error that it raised."""
    warnings.simplefilter("ignore")  # so little training draws warnings
    corpora = joblib.load(path)
    found = {}
    for title, model, name, fit_model in configurations(corpora):
        X, y, X_test, y_test = corpora[name]
        try:
            model, from_fit = fit_model(model, X, y)
            found[title] = from_fit | outputs_of(model, X_test, y_test)
        except Exception as error:
            found[title] = error_line(error)
    return found


def error_line(error):
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]


def difference(old, new):
    """Return the largest difference, which is infinite if an output is gone or has a new shape."""
    if new is None or old.shape != new.shape:
        return np.inf
    gaps = abs(sp.csr_array(old) - sp.csr_array(new) if sp.issparse(old) else old - new)
    return np.nan_to_num(float(gaps.max()), nan=np.inf)


def compare_results(old_side, new_side, options):
    path = old_side.parent / "slices"
    joblib.dump({name: read_slice(name) for name in CORPORA}, path)
    olds, news = (call(side, all_outputs, path) for side in (old_side, new_side))
    rows = {}
    n_failed = 0
    for title, old in olds.items():
        new = news[title]
        if isinstance(old, str) or isinstance(new, str):
            n_failed += 1
            errors = [each if isinstance(each, str) else "runs" for each in (old, new)]
            rows[title] = errors + [NOT_RUN] * 4
            continue
        gaps = {name: difference(old[name], new.get(name)) for name in old}
        largest = max(gaps, key=gaps.get)
        accuracies = [100 * each.get("accuracy", np.nan) for each in (old, new)]
        rows[title] = [
            *side_by_side(*accuracies),
            f"{gaps[largest]:.1e}",
            largest if gaps[largest] else NOT_RUN,
            {0: "yes", None: NOT_RUN}.get(gaps.get("coef_"), "no"),
        ]
    columns = [options.rev, "working tree", "ratio", "largest difference", "in", "same `coef_`"]
    table("Accuracy, %", columns, rows)
    return n_failed


def side_by_side(old, new):
    return [f"{old:.4g}", f"{new:.4g}", f"{new / old:.3f}"]


# Speed


def best_of(n, function, *arguments):
    return min(timed(function, *arguments)[1] for _ in range(n))


def single_ms(model, singles):
    """Return the median time of ``predict_proba`` on one text or row."""
    return 1000 * np.median([best_of(3, model.predict_proba, single) for single in singles])


def warm_times(path, kind):
    """Return the times of one model on one corpus, and save the model for a new process."""
    X, y, X_test, _ = joblib.load(path)
    name = Path(path).name
    model = KINDS[kind]()
    # A large fit may use kernels that a small one does not, so the first whole fit is not timed.
    model.fit(X, y).predict(X[:5000])
    model.predict_proba(X_test)
    if name == TABLE:
        rows = [X_test[i : i + 1] for i in range(N_SINGLES)]
        of_texts = KINDS[kind]().fit(X["review"].fillna("").tolist(), y)
        texts = X_test["review"].fillna("").tolist()
        of_texts.predict_proba(texts)
        return {
            "one row, ms": single_ms(model, rows),
            "one text, ms": single_ms(of_texts, [[text] for text in texts[:N_SINGLES]]),
        }
    joblib.dump(model, f"{name}_{kind}.joblib")
    return {
        "predict, ms": 1000 * best_of(10, model.predict, X_test),
        "predict_proba, ms": 1000 * best_of(10, model.predict_proba, X_test),
        "one text, ms": single_ms(model, [[text] for text in X_test[:N_SINGLES]]),
        "load, ms": 1000 * best_of(10, joblib.load, f"{name}_{kind}.joblib"),
        "fit, s": best_of(2, KINDS[kind]().fit, X, y),
    }


def first_fit_time(side):
    shutil.rmtree(side / "kernels", ignore_errors=True)
    return {"first fit after an install, s": in_new_process(str(side), FIRST_FIT)[-1]}


def model_times(path, kind, text, side):
    times = call(side, warm_times, path, kind)
    if text is not None:
        start = partial(in_new_process, str(side), FIRST_ANSWER, f"{path.name}_{kind}.joblib", text)
        times["new process's first answer, s"] = best_of(3, start)
    return times


def compare_speed(old_side, new_side, options):
    def best_times(measure):
        """Take turns, so that a slow spell of the machine falls on both sides."""
        runs = {old_side: [], new_side: []}
        for number in range(options.rounds):
            for side in (new_side, old_side) if number % 2 else (old_side, new_side):
                runs[side].append(measure(side))
        return pd.DataFrame({side: pd.DataFrame(each).min() for side, each in runs.items()})

    def show(title, times):
        rows = {name: side_by_side(*row) for name, row in times.iterrows()}
        table(title, [options.rev, "working tree", "ratio"], rows)

    show("default, docstrings", best_times(first_fit_time))
    for name in options.corpora:
        corpus = read(name)
        joblib.dump(corpus, path := old_side.parent / name)
        text = None if name == TABLE else sorted(corpus[2], key=len)[len(corpus[2]) // 2]
        for kind in KINDS:
            times = best_times(partial(model_times, path, kind, text))
            if name == TABLE:
                times.loc["row ÷ text"] = times.loc["one row, ms"] / times.loc["one text, ms"]
            show(f"{kind}, {name}", times)
    return 0


# Docs


def run_page(path, pyproject):
    """Return "runs", or the error of a page's examples, under the tests' filters of warnings."""
    os.environ["MPLBACKEND"] = "agg"
    settings = tomllib.loads(Path(pyproject).read_text("utf-8"))["tool"]["pytest"]["ini_options"]
    for line in settings["filterwarnings"]:
        action, message, category = [*line.split(":"), "", ""][:3]
        warnings.filterwarnings(action, message, getattr(builtins, category or "Warning"))
    blocks = re.findall(r"```py\w*\n(.*?)```", Path(path).read_text("utf-8"), re.DOTALL)
    names = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(io.StringIO()):
        try:
            exec("\n".join(blocks), names)
            data = names.get("corpus", names)
            accuracy = names["model"].score(data["X_test"], data["y_test"])
        except Exception as error:
            return error_line(error)
    return "runs" if accuracy > 0.7 else f"accuracy is only {accuracy:.1%}"


def compare_docs(old_side, new_side, options):
    rows = {}
    for page in [old_side / "README.md", *sorted((old_side / "docs").glob("*.md"))]:
        if "```py" in page.read_text("utf-8"):
            outcome = call(new_side, run_page, page, ROOT / "pyproject.toml")
            rows[str(page.relative_to(old_side))] = [outcome]
    table(f"Examples of {options.rev}", ["working tree"], rows)
    return sum(row != ["runs"] for row in rows.values())


PARTS = {"results": compare_results, "speed": compare_speed, "docs": compare_docs}


def unpack(rev, folder):
    """Install a revision in a folder, beside its docs."""
    folder.mkdir()
    command = ["git", "archive", rev, "sk_textgraph", "README.md", "docs"]
    archive = subprocess.check_output(command, cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    compileall.compile_dir(folder, quiet=1)


def run(arguments):
    """Print the comparisons. The exit status is 1 if a fit or an example failed."""
    parser = argparse.ArgumentParser(
        "python -m benchmarks release",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rev", nargs="?", default=LATEST, metavar="REV", help=f"default: {LATEST}")
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--rounds", type=int, default=3, help="each side's turns at a timing")
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA, help="to time")
    options = parser.parse_args(arguments)
    # Otherwise a new process may spend most of its time on compiling the dependencies' modules.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        sides = Path(folder, "old"), Path(folder, "new")
        unpack(options.rev, sides[0])
        install(sides[1])
        for side in sides:  # so that both run the same measuring code
            (side / "benchmarks").symlink_to(ROOT / "benchmarks")
        parts = [PARTS[options.only]] if options.only else PARTS.values()
        n_failed = sum(compare(*sides, options) for compare in parts)
    return int(n_failed > 0)
