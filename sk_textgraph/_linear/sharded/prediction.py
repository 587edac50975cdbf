"""Predicting a Dask collection lazily, a partition at a time."""

import copy
import uuid
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import scipy.sparse as sp
from dask.delayed import Delayed, delayed

from sk_textgraph._base.classes import Classes
from sk_textgraph._linear.sharded.partitions import aligned, located, partitions_of
from sk_textgraph._linear.sharded.tasks import call, fetched


def lazily(model: Any, method: str, X: Any, classes: Classes) -> Any:
    """Return a Dask series or frame of what ``method`` makes of each partition."""
    meta = _meta(method, classes)
    shared = _shared(model)
    # Otherwise Dask would turn each list of tags into a string.
    with dask.config.set({"dataframe.convert-string": False}):
        if isinstance(X, dd.Series | dd.DataFrame):
            options = {"meta": meta, "enforce_metadata": False}
            return X.map_partitions(_Answer(method, meta), shared, **options)
        parts = enumerate(partitions_of(X))
        tasks = [
            call(_Answer(method, meta), x, shared, partition_info={"number": i}) for i, x in parts
        ]
        return dd.from_delayed(tasks, meta, verify_meta=False)


def accuracy(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    shared = _shared(model)
    parts = enumerate(aligned(X, y=y, sample_weight=sample_weight))
    n_right, n_texts = np.sum(
        fetched([call(_graded, shared, *each, number=i) for i, each in parts]), axis=0
    )
    if not n_texts:
        raise ValueError("X holds no texts, or sample_weight is zero for all of them.")
    return float(n_right / n_texts)


class _Answer:
    """Calls a model's method on a partition, and gives the result that partition's index."""

    def __init__(self, method: str, meta: pd.Series | pd.DataFrame) -> None:
        self.__name__ = method
        self.meta = meta

    def __call__(self, X: Any, model: Any, partition_info: Any = None) -> pd.Series | pd.DataFrame:
        with located(partition_info["number"], X):
            answer = getattr(model, self.__name__)(X)
        index = X.index if isinstance(X, pd.Series | pd.DataFrame) else None
        if isinstance(self.meta, pd.Series):
            return pd.Series(answer, index, self.meta.dtype)
        values = answer.toarray() if sp.issparse(answer) else np.asarray(answer)
        return pd.DataFrame(values, index, self.meta.columns, self.meta.dtypes.iloc[0])


def _shared(model: Any) -> Delayed:
    """Make the model, as it is now, one key of the graph. Dask copies that to each worker once."""
    twin = copy.copy(model).set_params(n_jobs=1)
    return delayed(twin, name=f"{type(model).__name__}-{uuid.uuid4().hex}", traverse=False)


def _meta(method: str, classes: Classes) -> pd.Series | pd.DataFrame:
    form = classes.tag_form
    is_binary = form is None and len(classes.names) == 2
    if method == "score_samples" or (method == "decision_function" and is_binary):
        return pd.Series(dtype=float)
    if method != "predict":
        return pd.DataFrame(columns=classes.names.tolist(), dtype=float)
    if form is None:
        return pd.Series(classes.names.tolist())[:0]
    if classes.are_columns:
        return pd.DataFrame(columns=classes.names.tolist(), dtype=form.dtype)
    return pd.Series(dtype=object)


def _graded(model: Any, X: Any, y: Any, sample_weight: Any, number: int) -> tuple[float, float]:
    """Return the weight of the texts that are right, and of all."""
    total = len(X) if sample_weight is None else np.sum(sample_weight)
    with located(number, X):
        return (total * model.score(X, y, sample_weight) if total else 0), total
