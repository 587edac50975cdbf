"""What a service pays: prediction, a new process and the file. Run nothing else meanwhile.

Every side has one thread, and a time is the median of three rounds. Rates are from raw text, and
fastText's include the regular expression that splits its input. For one text the peers give only
their best class. A new process loads the file and predicts a text of median length;
"then a batch" goes on to load the compiled kernels, as a service would.

Over HTTP, each side is one process of FastAPI on uvicorn, and four clients on loopback send a text
at a time. The SVM's route is as lean as the command's, and answers with its label alone.
"""

import compileall
import http.client
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import ROOT
from benchmarks.markdown import table
from benchmarks.measuring import processor_timed, timed
from benchmarks.peers import FastText, word_svm
from benchmarks.store import Store, figure
from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph.datasets import fetch_corpus

FOLDER = ROOT / "build" / "serving"  # the fitted models; delete it after a change to them
CORPORA = ["r8", "banking77", "20ng", "imdb"]
MAX_BYTES = 2_000_000
N_ROUNDS = 3
N_SINGLE_TEXTS = 1000
N_CLIENTS = 4
MODELS = {
    "default": partial(DGoWClassifier, n_jobs=1),
    "linear": partial(LinearDGoWClassifier, n_jobs=1),
    "svm": word_svm,
    "fasttext": FastText,
}
TITLES = {
    "default": "`DGoWClassifier()`",
    "linear": "`LinearDGoWClassifier()`",
    "svm": "Word SVM",
    "fasttext": "fastText",
    "compressed": "`DGoWClassifier()`, compressed",
    "warm": "`DGoWClassifier()`, then a batch",
    "confident": "`DGoWClassifier()`, with `--precision`",
}
ONE_PREDICTION = """
import sys, joblib
model = joblib.load(sys.argv[1])
model.predict([sys.argv[2]])
if sys.argv[3:]:
    model.predict(["warm up"] * 5000)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
SVM_SERVICE = """
import sys, fastapi, joblib, pydantic, uvicorn
model, app = joblib.load(sys.argv[1]), fastapi.FastAPI()

class Batch(pydantic.BaseModel):
    texts: list[str]

@app.post("/predict")
async def predict(batch: Batch):
    labels = model.predict(batch.texts).tolist()
    return fastapi.responses.JSONResponse([{"label": label} for label in labels])

uvicorn.run(app, port=0, access_log=False)
"""

store = Store("serving")


def saved(name, kind):
    """Return the file of a fitted model, which is made if it is missing."""
    path = FOLDER / f"{name}_{kind}.joblib"
    if not path.exists():
        if kind == "compressed":
            model = joblib.load(saved(name, "default")).compress(MAX_BYTES)
        else:
            corpus = fetch_corpus(name)
            model = MODELS[kind](random_state=0).fit(corpus.X_train, corpus.y_train)
        FOLDER.mkdir(parents=True, exist_ok=True)
        joblib.dump(model, path.with_suffix(".draft"))
        path.with_suffix(".draft").replace(path)
    return path


def medians(measures):
    """Take turns, so that a slow spell of the machine falls on every side."""
    rounds = [{key: measure() for key, measure in measures.items()} for _ in range(N_ROUNDS)]
    return {key: np.median([each[key] for each in rounds], axis=0).tolist() for key in measures}


def install(folder):
    """Put the package in a folder as pip would: with bytecode, and with no kernel compiled."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "sk_textgraph", Path(folder, "sk_textgraph"), ignore=ignored)
    compileall.compile_dir(folder, quiet=1)


def in_new_process(folder, code, *arguments):
    """Return the numbers that the code prints, and the seconds that the whole process takes."""
    env = {**os.environ, "PYTHONPATH": folder, "NUMBA_CACHE_DIR": f"{folder}/kernels"}
    env.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    command = [sys.executable, "-c", code, *map(str, arguments)]
    printed, seconds = timed(subprocess.check_output, command, cwd=folder, env=env)
    return [*map(float, printed.split()), seconds]


def measure_prediction(name):
    threadpool_limits(1)
    corpus = fetch_corpus(name)
    texts = corpus.X_test
    singles = texts[:: -(-len(texts) // N_SINGLE_TEXTS)]
    fitted = {kind: joblib.load(saved(name, kind)) for kind in MODELS}
    for model in fitted.values():
        model.predict(corpus.X_train[:2000])

    def rate(model):
        return len(texts) / timed(model.predict, texts)[1]

    def latency(model):
        # The peers have no probabilities, or give the best class's along with it.
        answer = getattr(model, "predict_proba", model.predict)
        return 1000 * np.median([timed(answer, [text])[1] for text in singles])

    def alone(text):
        return fitted["default"].predict_proba([text]).tolist()

    with ThreadPoolExecutor(8) as pool:
        threads_agree = list(pool.map(alone, singles)) == list(map(alone, singles))
    return {
        "rate": medians({kind: partial(rate, model) for kind, model in fitted.items()}),
        "ms": medians({kind: partial(latency, model) for kind, model in fitted.items()}),
        "threads_agree": threads_agree,
    }


def measure_starts():
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        install(folder)
        start = partial(in_new_process, folder, ONE_PREDICTION)
        start(saved(CORPORA[0], "default"), "Compile the kernels, once for this install.", "warm")
        for name in CORPORA:
            texts = sorted(fetch_corpus(name).X_test, key=len)
            text = texts[len(texts) // 2]
            kinds = "default", "linear", "compressed", "svm"
            measures = {kind: partial(start, saved(name, kind), text) for kind in kinds}
            measures["warm"] = partial(start, saved(name, "default"), text, "warm")
            results[name] = medians(measures)
    return results


@contextmanager
def listening(*arguments):
    """Start a Python process that serves on loopback, and yield its address once it is ready."""
    command = [sys.executable, *map(str, arguments)]
    env = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, cwd=ROOT, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            log = ""
            while not (found := re.search(r"running on http://(\S+)", log)):
                if not (line := server.stderr.readline()):
                    raise RuntimeError(f"The server stopped:\n{log}")
                log += line
            yield found[1]
        finally:
            server.terminate()


def requests_a_second(address, bodies):
    def send(share):
        with closing(http.client.HTTPConnection(address)) as connection:
            for body in share:
                connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                answer = response.read()
                assert response.status == 200, answer

    shares = [bodies[first::N_CLIENTS] for first in range(N_CLIENTS)]
    with ThreadPoolExecutor(N_CLIENTS) as pool:
        return len(bodies) / timed(lambda: list(pool.map(send, shares)))[1]


def measure_service(name):
    texts = fetch_corpus(name).X_test
    singles = texts[:: -(-len(texts) // N_SINGLE_TEXTS)]
    # The service refuses a text of over 100,000 characters.
    bodies = [json.dumps({"texts": [text[:100_000]]}).encode() for text in singles]
    serve = "-m", "sk_textgraph", "serve", "--port", 0
    commands = {
        "default": (*serve, saved(name, "default")),
        "confident": (*serve, saved(name, "default"), "--precision", 0.95),
        "linear": (*serve, saved(name, "linear")),
        "svm": ("-c", SVM_SERVICE, saved(name, "svm")),
    }
    with ExitStack() as servers:
        measures = {}
        for kind, command in commands.items():
            address = servers.enter_context(listening(*command))
            measures[kind] = partial(requests_a_second, address, bodies)
        return medians(measures)


def measure_compression(name):
    corpus = fetch_corpus(name)
    results = {}
    for kind in "default", "linear":
        whole = joblib.load(saved(name, kind))
        small, seconds = processor_timed(whole.compress, MAX_BYTES)
        joblib.dump(small, file := io.BytesIO())
        results[kind] = {
            "mb": [saved(name, kind).stat().st_size / 1e6, file.tell() / 1e6],
            "accuracy": [100 * each.score(corpus.X_test, corpus.y_test) for each in (whole, small)],
            "seconds": seconds,
        }
    return results


def show(title, by_kind, form, ratios, corpora=CORPORA):
    """Print a row of figures for each kind of model, and then one for each ratio of two."""
    rows = {TITLES[kind]: [format(x, form) for x in row] for kind, row in by_kind.items()}
    for ours, peer in ratios:
        quotients = np.divide(by_kind[ours], by_kind[peer])
        rows[f"{TITLES[ours]} ÷ {TITLES[peer]}"] = [f"{x:.2f}" for x in quotients]
    table(title, corpora, rows)


def predictions(key):
    runs = [store.get(f"{name}/prediction", measure_prediction, name) for name in CORPORA]
    return runs, {kind: [one[key][kind] for one in runs] for kind in MODELS}


def rates():
    ratios = [("default", "svm"), ("default", "fasttext"), ("linear", "fasttext")]
    show("`predict`, texts a second", predictions("rate")[1], ",.0f", ratios)


def latency():
    runs, by_kind = predictions("ms")
    ratios = [(ours, peer) for ours in ("default", "linear") for peer in ("svm", "fasttext")]
    show("`predict_proba` of one text, median ms", by_kind, ".3f", ratios)
    differing = [name for name, one in zip(CORPORA, runs, strict=True) if not one["threads_agree"]]
    print(f"Corpora on which eight threads and one differ in any bit: {len(differing)}.\n")


def service():
    corpora = CORPORA[:2]  # of long texts and of short ones
    runs = [store.get(f"{name}/service", measure_service, name) for name in corpora]
    ours = "default", "confident", "linear"
    by_kind = {kind: [figure(one, kind) for one in runs] for kind in (*ours, "svm")}
    ratios = [(kind, "svm") for kind in ours]
    show("Over HTTP, single texts a second", by_kind, ",.0f", ratios, corpora)


def starts():
    return store.get("new process", measure_starts)


def compressions():
    return [store.get(f"{name}/compression", measure_compression, name) for name in CORPORA]


def start():
    results = starts()
    kinds = list(results[CORPORA[0]])
    ratios = [(kind, "svm") for kind in kinds if kind != "svm"]
    for title, at, unit, form in ("seconds", 1, 1, ".2f"), ("peak MB", 0, 1.024e-3, ".0f"):
        by_kind = {kind: [results[name][kind][at] * unit for name in CORPORA] for kind in kinds}
        show(f"Import, load and predict one text, {title}", by_kind, form, ratios)


def compression():
    runs = compressions()
    for kind in "default", "linear":
        cells = [one[kind] for one in runs]
        rows = {
            "file, MB": ["{:.1f} → {:.2f}".format(*cell["mb"]) for cell in cells],
            "accuracy, %": ["{:.2f} → {:.2f}".format(*cell["accuracy"]) for cell in cells],
            "points lost": [f"{np.subtract(*cell['accuracy']):.2f}" for cell in cells],
            "processor seconds to compress": [f"{cell['seconds']:.1f}" for cell in cells],
        }
        table(f"{TITLES[kind]}, compressed to {MAX_BYTES / 1e6:g} MB", CORPORA, rows)


TABLES = [rates, latency, service, start, compression]
