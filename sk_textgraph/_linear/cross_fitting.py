"""Fitting the SVMs to all the texts, and again without each fold, whose texts they then score."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.folds import Split, cross_fit
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.svm import LinearScores, LinearSVM, fit_svm
from sk_textgraph._utils.jobs import share_out


@dataclass(frozen=True, eq=False)
class Fold:
    """Some training texts, as an SVM that never saw them scores them."""

    rows: np.ndarray
    other_rows: np.ndarray  # those that the SVM was fitted to
    svm: LinearSVM
    features: Features
    linear: LinearScores


def cross_fit_svm(
    features: Features,
    members: sp.csr_array,
    weights: np.ndarray,
    splits: list[Split],
    seed: int,
    n_jobs: int | None,
) -> tuple[LinearSVM, list[Fold]]:
    """Return the SVM of all the texts, and a fold for each pair of training and held-out rows."""
    fit = partial(_fit_rows, features, members, weights, seed)
    whole, svms = cross_fit(fit, len(weights), splits, n_jobs)
    return whole, [_fold(features, *pair) for pair in zip(splits, svms, strict=True)]


def fit_folds(
    features: Features,
    members: sp.csr_array,
    weights: np.ndarray,
    splits: list[Split],
    seed: int,
    n_jobs: int | None,
) -> Iterator[Fold]:
    """Yield each split's fold in turn, so that only a few SVMs are held at a time."""
    fit = partial(_fit_rows, features, members, weights, seed)
    svms = share_out(fit, [(other_rows,) for other_rows, _ in splits], n_jobs)
    for split, svm in zip(splits, svms, strict=True):
        yield _fold(features, split, svm)


def _fold(features: Features, split: Split, svm: LinearSVM) -> Fold:
    other_rows, rows = split
    held_out = features.take(rows)
    return Fold(rows, other_rows, svm, held_out, svm.score(held_out))


def _fit_rows(
    features: Features, members: sp.csr_array, weights: np.ndarray, seed: int, rows: np.ndarray
) -> LinearSVM:
    return fit_svm(features.take(rows), members[rows], weights[rows], seed)
