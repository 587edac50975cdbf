"""``select_to_label``."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sk_textgraph._base import parameters as rules
from sk_textgraph._data.training_data import refuse_dask
from sk_textgraph._labeling.coverage import choose_varied
from sk_textgraph._labeling.doubt import ask_opinions
from sk_textgraph._labeling.pool import Pool, read_texts
from sk_textgraph._utils.rows import as_rereadable, take_rows
from sk_textgraph._utils.runtime import warn
from sk_textgraph._utils.wrappers import unwrap

_STRAY_SHARE = 0.1  # of a batch, which goes to texts that may belong to no class yet
_ODDEST_SHARE = 0.1  # of the candidates, among which those are sought
_LEAST_DOUBT = 1e-3  # so that a model which is sure of everything still gets a varied batch


def select_to_label(
    texts: ArrayLike,
    n: int,
    model: Any = None,
    *,
    exclude: ArrayLike | None = None,
    random_state: Any = None,
) -> np.ndarray:
    """Return the positions of the texts that are most worth labelling next.

    With no model, they are typical of the texts and unlike each other. With one, they are a varied
    batch of those that it is least sure of, and a tenth are texts that may belong to no class yet.
    It picks no empty text, and no two near-copies. If fewer than ``n`` are left, it warns and
    returns them all.

    Parameters
    ----------
    texts : iterable of str, or data frame
        The texts or rows to choose from, in a form that ``model`` takes. Of more than 30,000, or
        fewer if they are long, a random sample is read.
    n : int
        How many to choose.
    model : classifier, default=None
        Any fitted classifier with ``predict_proba``, of classes or of tags. It may be a pipeline or
        a search.
    exclude : array-like of int or bool, default=None
        The positions of the texts that are labelled already, or a mask of them. Neither they nor
        their near-copies are chosen.
    random_state : int, Generator or RandomState, default=None
        Seeds the sample, and breaks ties.

    Returns
    -------
    rows : ndarray of shape (n,)
        Positions, the most useful first. In pandas they are for ``iloc``, whatever the index.

    Examples
    --------
    >>> from sk_textgraph import LinearDGoWClassifier, select_to_label
    >>> texts = ["oil rose", "crude oil", "oil", "a late goal", "first goal", "goal", "goal or oil"]
    >>> first = select_to_label(texts[:6], 2, random_state=0)
    >>> sorted(texts[row] for row in first)
    ['goal', 'oil']
    >>> model = LinearDGoWClassifier().fit(["oil", "goal"], ["energy", "sport"])
    >>> [texts[row] for row in select_to_label(texts, 1, model, exclude=first)]
    ['goal or oil']
    """
    rules.check_value("n", n, rules.integer(1))
    rules.check_value("random_state", random_state, rules.RANDOM_STATE)
    if model is not None and not hasattr(model, "predict_proba"):
        raise TypeError(
            f"model must be a fitted classifier with predict_proba; got {model!r:.80}. "
            "scikit-learn's CalibratedClassifierCV gives one to a classifier that lacks it."
        )
    refuse_dask("select_to_label runs in one process.", texts=texts)
    X = as_rereadable(texts)
    strings = read_texts(X, unwrap(model)[1])
    excluded = _as_positions(exclude, len(strings))
    pool = Pool.draw(strings, excluded, n, rules.generator(random_state))

    if len(pool.candidates) < n:
        warn(
            f"Only {len(pool.candidates):,} of the {n:,} texts could be chosen. Any others are "
            "empty, excluded, or near-copies."
        )
        n = len(pool.candidates)
    if model is None or not n:
        return pool.rows[_choose_typical(pool, pool.candidates, n, pool.excluded)]
    doubtful = _choose_doubtful(model, X, pool, n - round(_STRAY_SHARE * n))
    strays = _choose_strays(model, X, pool, n - len(doubtful), doubtful)
    return pool.rows[np.append(doubtful, strays)]


def _choose_typical(pool: Pool, queue: np.ndarray, n: int, known: np.ndarray) -> np.ndarray:
    return choose_varied([pool.vectors], np.ones(len(pool.rows), np.float32), queue, n, known)


def _choose_doubtful(model: Any, X: Any, pool: Pool, n: int) -> np.ndarray:
    """Texts are alike if they share their words, and the classes that the model wavers between."""
    doubts, leanings = ask_opinions(model, X, pool.rows[pool.candidates])
    queue = np.argsort(-doubts, kind="stable")
    views = [pool.vectors[pool.candidates], leanings]
    # The model's doubts already allow for the labelled texts.
    return pool.candidates[choose_varied(views, doubts + _LEAST_DOUBT, queue, n, known=queue[:0])]


def _choose_strays(model: Any, X: Any, pool: Pool, n: int, chosen: np.ndarray) -> np.ndarray:
    """A model may be sure of a text whose class it has never met, so its doubts play no part."""
    queue = np.setdiff1d(pool.candidates, chosen)
    if n and hasattr(model, "score_samples"):
        fits = model.score_samples(take_rows(X, pool.rows[queue]))
        oddest = np.argsort(fits, kind="stable")[: max(n, int(_ODDEST_SHARE * len(queue)))]
        queue = queue[np.sort(oddest)]
    return _choose_typical(pool, queue, n, np.append(pool.excluded, chosen))


def _as_positions(exclude: Any, n_texts: int) -> np.ndarray:
    if exclude is None:
        return np.arange(0)
    given = np.asarray(list(exclude) if isinstance(exclude, Iterable) else exclude)
    if given.dtype == bool and given.shape == (n_texts,):
        return np.flatnonzero(given)
    is_valid = given.ndim == 1 and given.dtype.kind in "iu"
    if given.size and not (is_valid and 0 <= given.min() <= given.max() < n_texts):
        raise ValueError(
            f"exclude must hold positions from 0 to {n_texts - 1:,}, or a Boolean for each text; "
            f"got {given.tolist()!r:.80}. For the labels of a pandas index, pass "
            "texts.index.isin(labels)."
        )
    return given.astype(np.intp)
