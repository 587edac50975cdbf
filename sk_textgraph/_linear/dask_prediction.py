"""Predicting a Dask collection lazily, a partition at a time."""

import copy
import uuid
from collections.abc import Callable
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import scipy.sparse as sp
from dask.delayed import Delayed, delayed

from sk_textgraph._linear.fitting.dask.partitions import (
    check_indexes,
    name_partition_in_errors,
    partitions_of,
    zip_partitions,
)
from sk_textgraph._linear.fitting.dask.tasks import call, compute


def predict_lazily(model: Any, predict: Callable[[Any, Any], Any], X: Any, empty: Any) -> Any:
    """Return a Dask series or frame of ``predict(model, partition)``.

    ``empty`` is its answer for no texts, which shows the form of every answer.
    """
    meta = _meta(empty, model.classes_)
    shared = _share(model)
    answer = _Answer(predict, meta)
    # Otherwise Dask would turn each list of tags into a string.
    with dask.config.set({"dataframe.convert-string": False}):
        if isinstance(X, dd.Series | dd.DataFrame):
            return X.map_partitions(answer, shared, meta=meta, enforce_metadata=False)
        parts = enumerate(partitions_of(X))
        tasks = [call(answer, x, shared, partition_info={"number": i}) for i, x in parts]
        return dd.from_delayed(tasks, meta, verify_meta=False)


def accuracy_on_workers(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    shared = _share(model)
    parts = enumerate(zip_partitions(X, y=y, sample_weight=sample_weight))
    n_right, n_texts = np.sum(
        compute([call(_grade, shared, *each, number=i) for i, each in parts]), axis=0
    )
    if not n_texts:
        raise ValueError("X holds no texts, or sample_weight is zero for all of them.")
    return float(n_right / n_texts)


class _Answer:
    """Calls a model's method on a partition, and gives the result that partition's index."""

    def __init__(self, predict: Callable[[Any, Any], Any], meta: pd.Series | pd.DataFrame) -> None:
        self.__name__ = "predict"
        self.predict = predict
        self.meta = meta

    def __call__(self, X: Any, model: Any, partition_info: Any = None) -> pd.Series | pd.DataFrame:
        with name_partition_in_errors(partition_info["number"], X):
            answer = self.predict(model, X)
        index = X.index if isinstance(X, pd.Series | pd.DataFrame) else None
        if isinstance(self.meta, pd.Series):
            return pd.Series(answer, index, self.meta.dtype)
        return pd.DataFrame(_as_array(answer), index, self.meta.columns, self.meta.dtypes.iloc[0])


def _share(model: Any) -> Delayed:
    """Make the model, as it is now, one key of the graph. Dask copies that to each worker once."""
    twin = copy.copy(model).set_params(n_jobs=1)
    return delayed(twin, name=f"{type(model).__name__}-{uuid.uuid4().hex}", traverse=False)


def _meta(empty: Any, classes: np.ndarray) -> pd.Series | pd.DataFrame:
    if isinstance(empty, list):  # of each text's tags
        return pd.Series(dtype=object)
    values = _as_array(empty)
    if values.ndim == 2:
        return pd.DataFrame(columns=classes.tolist(), dtype=values.dtype)
    # Labels get the type that pandas would give them.
    return pd.Series(classes.tolist())[:0] if values.dtype == classes.dtype else pd.Series(values)


def _as_array(answer: Any) -> np.ndarray:
    return answer.toarray() if sp.issparse(answer) else np.asarray(answer)


def _grade(model: Any, X: Any, y: Any, sample_weight: Any, number: int) -> tuple[float, float]:
    """Return the weight of the texts that are right, and of all."""
    total = len(X) if sample_weight is None else np.sum(sample_weight)
    with name_partition_in_errors(number, X):
        check_indexes(X, y=y, sample_weight=sample_weight)
        return (total * model.score(X, y, sample_weight) if total else 0), total
