"""The corpora that ``fetch_corpus`` lacks, and draws of few labels."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from sk_textgraph.datasets import fetch_corpus

CORPORA = ["r8", "r52", "ohsumed", "mr", "20ng", "bbc", "imdb", "banking77"]  # fetch_corpus's


def read_corpus(name):
    """Read a corpus from ``fetch_corpus``'s folder, where it must be already.

    Returns the training rows and their labels, then the test rows and theirs.
    """
    folder = os.environ.get("SK_TEXTGRAPH_DATA") or "~/sk_textgraph_data"
    path = Path(folder, f"{name}.jsonl.xz").expanduser()
    frame = pd.read_json(path, lines=True, dtype=False, convert_dates=False)
    parts = [frame[frame["split"] == split] for split in ("train", "test")]
    return [x for part in parts for x in (part.drop(columns=["label", "split"]), part["label"])]


def read_texts(name):
    """As ``read_corpus``, for any corpus of plain texts, in lists."""
    if name in CORPORA:
        corpus = fetch_corpus(name)
        return corpus.X_train, corpus.y_train.tolist(), corpus.X_test, corpus.y_test.tolist()
    X, y, X_test, y_test = read_corpus(name)
    return [column.tolist() for column in (X["text"], y, X_test["text"], y_test)]


def draw(y, n_labels, seed):
    """Return the rows of so many texts from each class."""
    rng = np.random.default_rng(seed)
    return np.concatenate(
        [rng.permutation(np.flatnonzero(y == c))[:n_labels] for c in np.unique(y)]
    )
