"""What the benchmarks share: the peers, and a store that lets a run resume."""

import json
import multiprocessing
import os
import pickle
import platform
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from sk_textgraph.datasets import fetch_corpus

RESULTS = Path(__file__).parent / "results"
CORPORA = ["r8", "r52", "ohsumed", "mr", "20ng", "bbc", "imdb", "banking77"]
SEEDS = [0, 1, 2]
# The words of NLTK's English stop list that have no apostrophe.
STOP_WORDS = """
a about above after again against ain all am an and any are aren as at be because been before
being below between both but by can couldn d did didn do does doesn doing don down during each
few for from further had hadn has hasn have haven having he her here hers herself him himself
his how i if in into is isn it its itself just ll m ma me mightn more most mustn my myself needn
no nor not now o of off on once only or other our ours ourselves out over own re s same shan she
should shouldn so some such t than that the their theirs them themselves then there these they
this those through to too under until up ve very was wasn we were weren what when where which
while who whom why will with won wouldn y you your yours yourself yourselves
""".split()  # noqa: SIM905


def word_svm():
    return make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=0))


def word_and_character_svm():
    words = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))
    pieces = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(3, 5), min_df=2)
    return make_pipeline(make_union(words, pieces), LinearSVC(random_state=0))


def timed(function, *args, **kwargs):
    """Return the result of a call and the seconds it took."""
    started = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - started


def peak_gb():
    """This process's peak resident memory."""
    unit = 1 if platform.system() == "Darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def warm_up(model, corpus):
    """Pay for imports and compilation, which happen once a process. Return the seconds."""
    return timed(model.fit, corpus.X_train[::150], corpus.y_train[::150])[1]


def measure_on_one_thread(name, model):
    """For runs of an hour, which may share the machine: the times are processor seconds."""
    import torch

    torch.set_num_threads(1)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    corpus = fetch_corpus(name)
    started = time.process_time()
    model.set_params(device="cpu", n_jobs=1).fit(corpus.X_train, corpus.y_train)
    fitted = time.process_time()
    return {
        "accuracy": 100 * model.score(corpus.X_test, corpus.y_test),
        "fit_s": fitted - started,
        "texts_per_s": len(corpus.X_test) / (time.process_time() - fitted),
        "peak_gb": peak_gb(),
        "saved_mb": len(pickle.dumps(model)) / 1e6,
    }


def spread(values):
    return f"{np.mean(values):.2f} ± {np.std(values, ddof=1):.2f}"


def calibration_error(probabilities, right, n_bins=15):
    """The mean gap between confidence and accuracy, over bins of equal width."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def run(*parts):
    """Run the parts that the command line names, or all of them."""
    parts = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or parts:
        parts[name]()


def table(title, columns, rows):
    """Print a Markdown table."""
    print(f"| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(map(str, cells))} |")
    print(flush=True)


class Store:
    """Measurements by name, in a JSON file. Delete an entry, or the file, to measure again."""

    def __init__(self, name):
        self.path = RESULTS / f"{name}.json"

    @property
    def data(self):
        return json.loads(self.path.read_text()) if self.path.exists() else {}

    def get(self, key, measure, *args):
        """Return the stored result, or measure it in a process of its own."""
        if key not in self.data:
            context = multiprocessing.get_context("spawn")
            with ProcessPoolExecutor(1, mp_context=context) as pool:
                result = pool.submit(measure, *args).result()
                machine = self.data.get("machine") or pool.submit(describe_machine).result()
            data = {"machine": machine, **self.data, key: result}
            rows = (f" {json.dumps(k)}: {json.dumps(v)}" for k, v in data.items())
            draft = self.path.with_suffix(f".{os.getpid()}")
            draft.write_text("{\n" + ",\n".join(rows) + "\n}\n")
            draft.replace(self.path)
        return self.data[key]


def describe_machine():
    import torch

    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{platform.machine()}, {os.cpu_count()} cores{gpu}, torch {torch.__version__}"
