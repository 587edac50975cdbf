"""Texts with no label, from the ``X_unlabeled`` that users pass to tokens."""

from collections.abc import Sized
from typing import Any

from sk_textgraph._base.task import Task
from sk_textgraph._text.reading import as_read, tokenize_texts
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._utils.pickling import PublicPickle
from sk_textgraph._utils.runtime import warn


class Unlabeled(PublicPickle):
    """Texts for ``fit``'s ``X_unlabeled`` that every fold of a search gets whole.

    scikit-learn's splitters slice any argument of ``fit`` that happens to be as long as ``X``.
    This has no length, so they never slice it.

    Parameters
    ----------
    X : list of str, or data frame
        The texts, in any form that the classifier's ``predict`` takes.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sk_textgraph import LinearDGoWClassifier, Unlabeled
    >>> texts = ["oil rose", "crude oil", "a late goal", "the first goal"]
    >>> more = Unlabeled(["crude rose", "oil fell", "a goal", "the late match"])
    >>> search = GridSearchCV(LinearDGoWClassifier(), {"window": [2, 3]}, cv=2)
    >>> search.fit(texts, [0, 0, 1, 1], X_unlabeled=more).predict(["oil"]).tolist()
    [0]
    """

    def __init__(self, X: Any) -> None:
        # An iterator would serve only the first fit.
        self.X = list(X) if hasattr(X, "__next__") else X


def read_unlabeled(X: Any, task: Task) -> TokenizedTexts:
    """Tokenise ``X_unlabeled`` as the task's own texts were."""
    if isinstance(X, Unlabeled):
        X = X.X
    elif isinstance(X, Sized) and not isinstance(X, str) and len(X) == len(task.texts):
        warn(
            "X_unlabeled is as long as X. A search or a cross-validation slices such an argument "
            "with its folds. Pass X_unlabeled=sk_textgraph.Unlabeled(texts), which stays whole."
        )
    try:
        return tokenize_texts(as_read(X, task.settings), task.settings, task.n_jobs)
    except (TypeError, ValueError) as error:
        error.add_note("Here X is the argument X_unlabeled.")
        raise
