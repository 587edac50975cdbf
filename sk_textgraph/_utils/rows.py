"""Taking rows out of whatever holds a user's texts."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np


def as_rereadable(values: Any) -> Any:
    """Return an iterator as a list. What is no sequence is left for its reader to refuse."""
    if hasattr(values, "shape") or isinstance(values, str | bytes | Mapping | Set):
        return values
    if hasattr(values, "to_pylist"):  # an Arrow column, which yields no plain values
        return values.to_pylist()
    return list(values) if isinstance(values, Iterable) else values


def take_rows(X: Any, rows: Iterable[int]) -> Any:
    """Return the rows at these positions, in a container like ``X``."""
    indices = np.fromiter(rows, np.intp)
    if isinstance(X, list):
        return [X[row] for row in indices]
    if hasattr(X, "iloc"):
        return X.iloc[indices]
    if nw.dependencies.is_into_dataframe(X):
        return nw.from_native(X, eager_only=True)[indices].to_native()
    return X[indices]
