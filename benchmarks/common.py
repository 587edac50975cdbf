"""What the benchmarks share: the peers, and a store that lets a run resume."""

import json
import multiprocessing
import os
import platform
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

RESULTS = Path(__file__).parent / "results"
CORPORA = ["r8", "r52", "ohsumed", "mr", "20ng", "bbc", "imdb", "banking77"]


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


def calibration_error(probabilities, right, n_bins=15):
    """The mean gap between confidence and accuracy, over bins of equal width."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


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
        machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        self.data = json.loads(self.path.read_text()) if self.path.exists() else {}
        self.data.setdefault("machine", machine)

    def get(self, key, measure, *args):
        """Return the stored result, or measure it in a process of its own."""
        if key not in self.data:
            context = multiprocessing.get_context("spawn")
            with ProcessPoolExecutor(1, mp_context=context) as pool:
                self.data[key] = pool.submit(measure, *args).result()
            RESULTS.mkdir(exist_ok=True)
            rows = (f" {json.dumps(k)}: {json.dumps(v)}" for k, v in self.data.items())
            draft = self.path.with_suffix(".part")
            draft.write_text("{\n" + ",\n".join(rows) + "\n}\n")
            draft.replace(self.path)
        return self.data[key]
