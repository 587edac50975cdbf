"""One model's fit and predictions, in a new process that has one core. Linux only."""

import base64
import copy
import json
import os
import pickle
import subprocess
import sys
import time

import numpy as np

from benchmarks import ROOT
from benchmarks.measuring import calibration_error, peak_gb, timed, warm_up

N_SINGLE_TEXTS = 300


def in_new_process(model, data, **environment):
    """Return the accuracy, and the costs in time and memory.

    ``data`` is the training texts and labels, and the test texts and labels.
    """
    job = pickle.dumps((model, data))
    core = min(os.sched_getaffinity(0))
    command = ["taskset", "-c", str(core), sys.executable, "-m", __name__, str(time.time())]
    printed = subprocess.check_output(command, input=job, cwd=ROOT, env=os.environ | environment)
    return json.loads(printed.splitlines()[-1])


def are_right(result):
    """Return whether each test text got its label."""
    packed = np.frombuffer(base64.b64decode(result["right"]), np.uint8)
    return np.unpackbits(packed, count=result["n_texts"]).astype(bool)


def graded(right):
    packed = base64.b64encode(np.packbits(right)).decode()
    return {"accuracy": 100 * right.mean(), "n_texts": len(right), "right": packed}


def lead(result, other):
    """Return 1 or -1 if a paired bootstrap's 95% interval puts ``result`` ahead or behind, or 0."""
    differences = are_right(result).astype(int) - are_right(other)
    shares = np.bincount(differences + 1, minlength=3) / len(differences)
    # A resample of the texts is known by how many of them are losses, ties and wins.
    sums = np.random.default_rng(0).multinomial(len(differences), shares, 10_000) @ [-1, 0, 1]
    low, high = np.quantile(sums, [0.025, 0.975])
    return int(low > 0) - int(high < 0)


def main(launched):
    model, (X, y, X_test, y_test) = pickle.load(sys.stdin.buffer)
    warm_up(copy.deepcopy(model), X, y)
    result = {"fit_s": timed(model.fit, X, y)[1], "new_s": time.time() - launched}
    result |= {"peak_gb": peak_gb(), "saved_mb": len(pickle.dumps(model)) / 1e6}
    model.predict(["warm up"] * 5000)
    predicted, result["predict_s"] = timed(model.predict, X_test)
    score = getattr(model, "predict_proba", None) or model.decision_function
    singles = X_test[:: len(X_test) // N_SINGLE_TEXTS + 1]
    result["one_text_s"] = np.median([timed(score, [text])[1] for text in singles])
    right = predicted == np.array(y_test)
    if hasattr(model, "predict_proba"):
        result["ece"] = calibration_error(model.predict_proba(X_test), right)
    print(json.dumps(result | graded(right)))


if __name__ == "__main__":
    main(float(sys.argv[1]))
