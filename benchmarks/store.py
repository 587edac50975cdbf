"""The stored results, from which a run resumes and the docs are written."""

import json
import multiprocessing
import os
import platform
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.measuring import timed

RESULTS = Path(__file__).parent / "results"
FIGURES = json.loads(Path(__file__).with_name("figures.json").read_text("utf-8"))  # others'


class Store:
    """One subject's measurements by name, in a JSON file."""

    asked = None  # see stored_only

    def __init__(self, name):
        self.name = name

    @property
    def path(self):
        return RESULTS / f"{self.name}.json"

    @property
    def data(self):
        return json.loads(self.path.read_text("utf-8")) if self.path.exists() else {}

    def get(self, key, measure, *args):
        """Return the stored result, or measure it in a process of its own."""
        full_key = f"{self.name}/{key}"
        if Store.asked is not None:
            Store.asked[full_key] = key in self.data
        elif PENDING.data.get(full_key, key not in self.data):
            context = multiprocessing.get_context("spawn")
            with ProcessPoolExecutor(1, mp_context=context) as pool:
                result, seconds = timed(pool.submit(measure, *args).result)
                self.update({"machine": pool.submit(describe_machine).result(), key: result})
            DURATIONS.update({full_key: round(seconds)})
            PENDING.write({other: True for other in PENDING.data if other != full_key})
        return self.data.get(key)

    def update(self, entries):
        self.write(self.data | entries)

    def write(self, data):
        rows = (f" {json.dumps(k)}: {json.dumps(v)}" for k, v in data.items())
        draft = self.path.with_suffix(f".{os.getpid()}")
        draft.write_text("{\n" + ",\n".join(rows) + "\n}\n")
        draft.replace(self.path)


DURATIONS = Store("durations")  # the seconds that each measurement last took
PENDING = Store("pending")  # those that are to be measured again, and stay stored until they are


@contextmanager
def stored_only():
    """Measure nothing: a missing result is None. Yields whether each that is asked for is there."""
    Store.asked = {}
    try:
        yield Store.asked
    finally:
        Store.asked = None


def figure(result, key):
    """Return one of a result's figures, or NaN, which a table shows as not run."""
    return np.nan if result is None else result[key]


def describe_machine():
    import torch

    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{platform.machine()}, {os.cpu_count()} cores{gpu}, torch {torch.__version__}"
