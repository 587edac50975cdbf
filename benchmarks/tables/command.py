"""What the sk-textgraph command costs beside the Python call that it wraps.

The default model is fitted to a corpus's training split, and the test split is repeated to fill a
CSV file of ids and texts. The command's time is its whole process: imports, loading the model,
reading, predicting and writing CSV. The Python call is predict_proba on the same texts in a list,
with the model loaded and warm. Times are processor seconds, with one thread of prediction.
"""

import csv
import os
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import joblib

from benchmarks import ROOT
from benchmarks.corpora import read_texts
from benchmarks.markdown import table
from benchmarks.measuring import processor_timed
from benchmarks.store import Store, figure
from sk_textgraph import DGoWClassifier

CORPORA = ["banking77", "r8"]  # of short texts and of long ones
N_ROWS = 1_000_000
N_FEWER_ROWS = 100_000
N_STARTS = 5
# A process reads its own peak, since the peak that its parent is told includes the parent's.
COMMAND_THEN_PEAK = """
from sk_textgraph._cli.main import main
main(standalone_mode=False)
from benchmarks.measuring import peak_gb
print(peak_gb())
"""

store = Store("command")


def run_python(*arguments):
    """Return a new process's processor seconds, and what it printed."""
    before = os.times()
    command = [sys.executable, *map(str, arguments)]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    printed = subprocess.run(command, check=True, capture_output=True, cwd=ROOT, env=one_thread)
    after = os.times()
    seconds = after.children_user + after.children_system
    return seconds - before.children_user - before.children_system, printed.stdout


def run_predict(folder, texts):
    with open(folder / "in.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    arguments = ["predict", folder / "model.joblib", folder / "in.csv", "-o", folder / "out.csv"]
    seconds, peak = run_python("-c", COMMAND_THEN_PEAK, *arguments)
    return seconds, float(peak)


def measure_predict(name, n_rows=N_ROWS, n_fewer_rows=N_FEWER_ROWS):
    X, y, X_test, _ = read_texts(name)
    model = DGoWClassifier(random_state=0, n_jobs=1).fit(X, y)
    model.predict_proba(X_test)
    texts = list(islice(cycle(X_test), n_rows))
    python_s = processor_timed(model.predict_proba, texts)[1]
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump(model, Path(folder, "model.joblib"))
        _, fewer_gb = run_predict(Path(folder), texts[:n_fewer_rows])
        command_s, peak_gb = run_predict(Path(folder), texts)
    return {"python_s": python_s, "command_s": command_s, "fewer_gb": fewer_gb, "gb": peak_gb}


def predict():
    rows = {}
    for name in CORPORA:
        run = store.get(f"predict/{name}", measure_predict, name)
        python_s, command_s, fewer_gb, gb = (
            figure(run, key) for key in ("python_s", "command_s", "fewer_gb", "gb")
        )
        rows[name] = [
            *(f"{python_s:.1f}", f"{command_s:.1f}", f"{command_s / python_s:.2f}"),
            *(f"{fewer_gb:.2f}", f"{gb:.2f}", f"{gb / fewer_gb:.2f}"),
        ]
    times = ["Python, s", "command, s", "ratio"]
    peaks = [f"peak at {N_FEWER_ROWS:,} rows, GB", "peak, GB", "ratio"]
    table(f"`predict` on {N_ROWS:,} rows", [*times, *peaks], rows)


def measure_start():
    cases = {"help_s": ["-m", "sk_textgraph", "--help"], "sklearn_s": ["-c", "import sklearn"]}
    return {
        key: min(run_python(*arguments)[0] for _ in range(N_STARTS))
        for key, arguments in cases.items()
    }


def start():
    run = store.get("start", measure_start)
    ours, theirs = figure(run, "help_s"), figure(run, "sklearn_s")
    cells = [f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"]
    columns = ["`--help`, s", "`import sklearn`, s", "ratio"]
    table("A new process", columns, {f"the best of {N_STARTS}": cells})


TABLES = [predict, start]
