"""What a classifier makes of each candidate: how far it doubts, and between which classes."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from sk_textgraph._utils.rows import take_rows

_MOST_PROBABILITIES = 5_000_000  # at once, however many the classes
_N_LIKELIEST = 20


class Opinions(NamedTuple):
    doubts: np.ndarray  # (n_texts,) zero where the model is certain
    leanings: sp.csr_array  # (n_texts, n_classes) the roots of the top probabilities; of length one


def ask_opinions(model: Any, X: Any, rows: np.ndarray) -> Opinions:
    size = _MOST_PROBABILITIES // max(len(getattr(model, "classes_", [])), 1) + 1
    batches = (take_rows(X, rows[start : start + size]) for start in range(0, len(rows), size))
    doubts, leanings = zip(*(_opinions(model.predict_proba(each)) for each in batches), strict=True)
    return Opinions(np.concatenate(doubts), sp.vstack(leanings, "csr"))


def _opinions(answer: Any) -> Opinions:
    probabilities = _as_matrix(answer)
    n_texts, n_classes = probabilities.shape
    n_kept = min(_N_LIKELIEST, n_classes)
    likeliest = np.argpartition(-probabilities, n_kept - 1, axis=1)[:, :n_kept]
    top = np.take_along_axis(probabilities, likeliest, axis=1)
    if np.allclose(probabilities.sum(axis=1), 1, atol=1e-3):
        # One less the margin between the two likeliest classes.
        doubts = 1 - np.diff(np.sort(top, axis=1), prepend=0)[:, -1]
    else:
        # Tags: the number that the model expects to get wrong.
        doubts = np.minimum(probabilities, 1 - probabilities).sum(axis=1)
    parts = np.sqrt(top.ravel()), likeliest.ravel(), np.arange(n_texts + 1) * n_kept
    return Opinions(doubts, normalize(sp.csr_array(parts, probabilities.shape)))


def _as_matrix(answer: Any) -> np.ndarray:
    if isinstance(answer, list) and np.ndim(answer[0]) == 2:  # a forest has an array for each tag
        answer = np.column_stack([1 - each[:, 0] for each in answer])
    probabilities = np.asarray(answer.toarray() if sp.issparse(answer) else answer, np.float32)
    if probabilities.ndim != 2 or not np.isfinite(probabilities).all():
        raise ValueError("The model's predict_proba must give a row of finite numbers a text.")
    return probabilities.clip(0, 1)
