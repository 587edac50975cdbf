"""Noticing a network that has learnt nothing, and would otherwise fail in silence."""

from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sk_textgraph._base.task import Examples
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._utils.runtime import warn

_MOST_CLASSES = 4
_TEXTS_A_CLASS = 10
_LEAST_RANGE = 0.01  # of a log-odds over the texts; with less, any right answer is luck


def warn_if_untrained(train: Examples, score: Callable[[TokenizedTexts], np.ndarray]) -> None:
    """Warn if a few training texts of the largest classes are told apart no better than blindly."""
    classes = np.argsort(-np.bincount(train.y, train.weights), kind="stable")[:_MOST_CLASSES]
    by_class = [np.flatnonzero(train.y == label) for label in classes]
    rows = np.concatenate([each[:: len(each) // _TEXTS_A_CLASS + 1] for each in by_class])
    y = train.y[rows]
    scores = score(train.texts[rows])
    is_right = scores.argmax(axis=1) == y
    # Each class counts alike, so giving every text one class earns at most one.
    is_blind = (is_right / np.bincount(y)[y]).sum() < 1 + 1e-9
    if is_blind or np.ptp(scores - scores[:, :1], axis=0).max() < _LEAST_RANGE:
        warn(
            "The network has not learnt: it cannot tell the classes of its own training texts "
            "apart. Raise max_epochs, n_iter_no_change or hidden_size, or try another "
            "learning_rate.",
            ConvergenceWarning,
        )
