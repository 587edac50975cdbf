"""What a classifier makes of each candidate: how far it doubts, and between which classes."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from sk_textgraph._data.shortlists import FEW_CLASSES
from sk_textgraph._utils.rows import take_rows

_MOST_PROBABILITIES = 5_000_000  # at once, however many the classes
_N_LIKELIEST = 20


class Opinions(NamedTuple):
    doubts: np.ndarray  # (n_texts,) zero where the model is certain
    leanings: sp.csr_array  # (n_texts, n_classes) the roots of the top probabilities; of length one


def ask_opinions(model: Any, X: Any, rows: np.ndarray) -> Opinions:
    n_classes = len(getattr(model, "classes_", []))
    if n_classes > FEW_CLASSES and hasattr(model, "predict_top"):
        labels, top = model.predict_top(take_rows(X, rows), _N_LIKELIEST)
        columns = np.unique(labels, return_inverse=True)[1]
        return _from_top(columns, top, n_classes, has_tags=hasattr(model, "thresholds_"))
    size = _MOST_PROBABILITIES // max(n_classes, 1) + 1
    batches = (take_rows(X, rows[start : start + size]) for start in range(0, len(rows), size))
    doubts, leanings = zip(*(_from_all(model.predict_proba(each)) for each in batches), strict=True)
    return Opinions(np.concatenate(doubts), sp.vstack(leanings, "csr"))


def _from_all(answer: Any) -> Opinions:
    probabilities = _as_matrix(answer)
    n_classes = probabilities.shape[1]
    n_kept = min(_N_LIKELIEST, n_classes)
    columns = np.argpartition(-probabilities, n_kept - 1, axis=1)[:, :n_kept]
    top = np.take_along_axis(probabilities, columns, axis=1)
    has_tags = not np.allclose(probabilities.sum(axis=1), 1, atol=1e-3)
    return _from_top(columns, top, n_classes, has_tags)


def _from_top(columns: np.ndarray, top: np.ndarray, n_classes: int, has_tags: bool) -> Opinions:
    """``top`` holds each text's largest probabilities, and ``columns`` their classes."""
    n_texts, n_kept = top.shape
    if has_tags:
        # How many of those tags the model expects to get wrong.
        doubts = np.minimum(top, 1 - top).sum(axis=1)
    else:
        # One less the margin between the two likeliest classes.
        doubts = 1 - np.diff(np.sort(top, axis=1), prepend=0)[:, -1]
    parts = np.sqrt(top.ravel()), columns.ravel(), np.arange(n_texts + 1) * n_kept
    return Opinions(doubts, normalize(sp.csr_array(parts, (n_texts, n_classes), np.float32)))


def _as_matrix(answer: Any) -> np.ndarray:
    if isinstance(answer, list) and np.ndim(answer[0]) == 2:  # a forest has an array for each tag
        answer = np.column_stack([1 - each[:, 0] for each in answer])
    probabilities = np.asarray(answer.toarray() if sp.issparse(answer) else answer, np.float32)
    if probabilities.ndim != 2 or not np.isfinite(probabilities).all():
        raise ValueError("The model's predict_proba must give a row of finite numbers a text.")
    return probabilities.clip(0, 1)
