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
from importlib import import_module
from pathlib import Path
from typing import ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from sk_textgraph.datasets import fetch_corpus

RESULTS = Path(__file__).parent / "results"
CORPORA = ["r8", "r52", "ohsumed", "mr", "20ng", "bbc", "imdb", "banking77"]
SEEDS = [0, 1, 2]
NOT_RUN = "–"
FIGURES = json.loads(Path(__file__).with_name("figures.json").read_text("utf-8"))  # others'
ABLATIONS = Path(__file__).parents[1] / "examples" / "ablations"

sys.path.append(str(ABLATIONS))  # its scripts import their shared module
STOP_WORDS = import_module("paper_split").STOP_WORDS


def timed(function, *args, **kwargs):
    """Return the result of a call and the seconds it took."""
    started = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - started


def processor_timed(function, *args, **kwargs):
    """As ``timed``, in processor seconds and on one thread."""
    import torch

    torch.set_num_threads(1)
    with threadpool_limits(1):
        started = time.process_time()
        result = function(*args, **kwargs)
        return result, time.process_time() - started


def read_corpus(name):
    """Read a corpus that ``fetch_corpus`` lacks, from the same folder and in the same format.

    Returns the training rows and their labels, then the test rows and theirs.
    """
    import pandas as pd

    path = Path(os.environ["SK_TEXTGRAPH_DATA"], f"{name}.jsonl.xz")
    frame = pd.read_json(path, lines=True, dtype=False, convert_dates=False)
    parts = [frame[frame["split"] == split] for split in ("train", "test")]
    return [x for part in parts for x in (part.drop(columns=["label", "split"]), part["label"])]


def draw(y, n_labels, seed):
    """Return the rows of so many texts from each class."""
    rng = np.random.default_rng(seed)
    return np.concatenate(
        [rng.permutation(np.flatnonzero(y == c))[:n_labels] for c in np.unique(y)]
    )


def peak_gb():
    """This process's peak resident memory."""
    unit = 1 if platform.system() == "Darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def warm_up(model, corpus):
    """Pay for imports and compilation, which happen once a process."""
    model.fit(corpus.X_train[::150], corpus.y_train[::150])
    model.predict(["warm up"] * 5000)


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
    deviation = f" ± {np.std(values, ddof=1):.2f}" if len(values) > 1 else ""
    return f"{np.mean(values):.2f}{deviation}"


def mean_of(runs, key, digits=1):
    return f"{np.mean([one[key] for one in runs]):.{digits}f}"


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
        shown = [NOT_RUN if cell in ("nan", "+nan") else cell for cell in map(str, cells)]
        print(f"| {name} | {' | '.join(shown)} |")
    print(flush=True)


class Store:
    """Measurements by name, in a JSON file. Delete an entry, or the file, to measure again."""

    measures = True  # otherwise what is not stored is None
    asked: ClassVar[dict] = {}  # the store of each key that has been asked for

    def __init__(self, name):
        self.name = name
        self.path = RESULTS / f"{name}.json"

    @property
    def data(self):
        return json.loads(self.path.read_text("utf-8")) if self.path.exists() else {}

    def get(self, key, measure, *args):
        """Return the stored result, or measure it in a process of its own."""
        self.asked[f"{self.name}/{key}"] = self, key
        if self.measures and key not in self.data:
            context = multiprocessing.get_context("spawn")
            with ProcessPoolExecutor(1, mp_context=context) as pool:
                result, seconds = timed(pool.submit(measure, *args).result)
                machine = self.data.get("machine") or pool.submit(describe_machine).result()
            self.write({"machine": machine, **self.data, key: result})
            DURATIONS.write({**DURATIONS.data, f"{self.name}/{key}": round(seconds)})
        return self.data.get(key)

    def forget(self, key):
        self.write({other: value for other, value in self.data.items() if other != key})

    def write(self, data):
        rows = (f" {json.dumps(k)}: {json.dumps(v)}" for k, v in data.items())
        draft = self.path.with_suffix(f".{os.getpid()}")
        draft.write_text("{\n" + ",\n".join(rows) + "\n}\n")
        draft.replace(self.path)


DURATIONS = Store("durations")  # the seconds that each measurement last took


def figure(result, key):
    """Return one of a result's figures, or NaN, which a table shows as not run."""
    return np.nan if result is None else result[key]


def describe_machine():
    import torch

    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{platform.machine()}, {os.cpu_count()} cores{gpu}, torch {torch.__version__}"
