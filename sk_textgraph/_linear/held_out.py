"""Logits for the training texts that never saw their labels, as ``fit_predict_proba`` gives."""

from itertools import chain

import numpy as np

from sk_textgraph._base.task import Task
from sk_textgraph._data.folds import shares_of_one
from sk_textgraph._linear.calibration import fit_mix
from sk_textgraph._linear.cross_fitting import Fold
from sk_textgraph._linear.training import LinearFit, has_classmates
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import dense_product
from sk_textgraph._utils.runtime import warn


def cross_fitted_logits(task: Task, fit: LinearFit) -> np.ndarray:
    """Score every fold, fitting now those that the model did not need."""
    train = task.train
    logits = np.tile(task.log_prior, (len(train.y), 1))
    bayes = np.zeros_like(logits)
    is_judged = np.zeros(len(logits), dtype=bool)
    for fold in chain(fit.folds, fit.spare_folds()):
        logits[fold.rows] = fit.model.logits(fold.linear)
        bayes[fold.rows] = _naive_bayes(fold)
        is_judged[fold.rows] = has_classmates(task, fold)
    if is_judged.mean() <= 0.9:
        warn(
            "Many texts were held out along with all the rest of their class, so their labels "
            "will look wrong. Such a class is one text, one group or near-copies of one text. "
            "To judge each copy by the others, pass groups=range(len(X))."
        )
    if task.has_tags:
        return logits
    return _blended(logits, bayes, train.y, train.weights * shares_of_one(train.copies) * is_judged)


def _naive_bayes(fold: Fold) -> np.ndarray:
    """Return the log-likelihood of each held-out text's words in each class, up to a constant."""
    counts = fold.svm.nodes.counts
    is_known = fold.svm.nodes.totals > 0
    words = fold.features.nodes
    lengths = (words @ is_known)[:, None]
    # Dividing through by the smoothing leaves a word that a class lacks at zero, and so sparse.
    seen = sparse.with_data(counts, np.log1p(counts.data / fold.svm.smoothing))
    normalizers = np.log(counts.sum(axis=0) / fold.svm.smoothing + max(is_known.sum(), 1))
    # Words are not independent, so a long text must not be that much surer.
    return (dense_product(words, seen) - lengths * normalizers) / np.sqrt(np.maximum(lengths, 1))


def _blended(
    logits: np.ndarray, bayes: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Mix in naive Bayes, as far as the labels bear it out.

    An SVM bends to each wrong label, and counts barely notice one.
    """
    mix = fit_mix((logits, bayes), y, weights, usual=np.array([1.0, 0.0]), spread=0.5)
    return mix[0] * logits + mix[1] * bayes
