"""Noticing a network that has learnt nothing, and would otherwise fail in silence."""

from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sk_textgraph._base.task import Examples
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._utils.warn import warn

_MOST_CLASSES = 4
_TEXTS_A_CLASS = 10


def warn_if_untrained(train: Examples, score: Callable[[TokenizedTexts], np.ndarray]) -> None:
    """Warn if a few training texts of the largest classes are told apart no better than blindly."""
    classes = np.argsort(-np.bincount(train.y, train.weights), kind="stable")[:_MOST_CLASSES]
    by_class = [np.flatnonzero(train.y == label) for label in classes]
    rows = np.concatenate([each[:: len(each) // _TEXTS_A_CLASS + 1] for each in by_class])
    y = train.y[rows]
    is_right = score(train.texts[rows]).argmax(axis=1) == y
    # Each class counts alike, so giving every text one class earns at most one.
    if (is_right / np.bincount(y)[y]).sum() < 1 + 1e-9:
        warn(
            "The network has not learnt: on its own training texts it does no better than giving "
            "them all one class. Raise max_epochs, n_iter_no_change or hidden_size, or try another "
            "learning_rate.",
            ConvergenceWarning,
        )
