"""Checking labels and weights."""

from collections.abc import Iterable, Mapping, Set
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import column_or_1d
from sklearn.utils.class_weight import compute_class_weight

_MOST_CLASSES = 10_000


def as_labels(y: Any, n_texts: int) -> np.ndarray:
    """Return ``y`` as a one-dimensional array of class labels, or say why it is not one."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str | Mapping | Set) or not (
        isinstance(y, Iterable) or hasattr(y, "__array__")
    ):
        raise TypeError(f"y must be a list with a label for each text; got a {type(y).__name__}.")
    if not hasattr(y, "__array__") and not hasattr(y, "nnz"):
        y = np.array(list(y), dtype=object)  # or NumPy would turn NaN among strings into "nan"
    y = y if hasattr(y, "nnz") else np.asarray(y)
    if hasattr(y, "nnz") or y.shape[1:] not in [(), (1,)]:
        raise ValueError(
            f"y is a label matrix of shape {y.shape}, but each text must have one label. For "
            "several, wrap the classifier in sklearn.multiclass.OneVsRestClassifier."
        )
    y = column_or_1d(y, warn=True)
    if len(y) != n_texts:
        raise ValueError(f"X and y differ in length: {n_texts} texts and {len(y)} labels.")
    values = y.tolist()
    for row, label in enumerate(values):
        if isinstance(label, list | tuple | set):
            raise ValueError(
                f"Row {row} of y holds several labels: {label!r:.60}. Use MultiLabelBinarizer, and "
                "wrap the classifier in sklearn.multiclass.OneVsRestClassifier."
            )
        if not isinstance(label, str | Real | np.bool_) or label != label:
            raise ValueError(
                f"The label in row {row} is missing, or is neither a string nor a number: "
                f"{label!r:.60}. Label that text or drop it."
            )
        if isinstance(label, str) != isinstance(values[0], str):
            raise ValueError(
                f"y mixes strings and numbers: row 0 is {values[0]!r} and row {row} is {label!r}. "
                "Convert the labels to one type."
            )
        if isinstance(label, float) and not label.is_integer():
            raise ValueError(
                f"Unknown label type: y is continuous (row {row} is {label}), but a classifier "
                "needs class labels."
            )
    if y.dtype != object:
        return y
    # A fixed-width array would cut a label that ends in NUL; scikit-learn refuses boxed numbers.
    return y if values and isinstance(values[0], str) else np.array(values)


def encode_labels(labels: np.ndarray, allow_one: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each label's index."""
    classes, y = np.unique(labels, return_inverse=True)
    if len(classes) > _MOST_CLASSES:
        raise ValueError(
            f"y holds {len(classes):,} classes, and the limit is {_MOST_CLASSES:,}. Check that it "
            "is not a column of identifiers, or merge the rare classes."
        )
    if len(classes) < 2 and not allow_one:
        raise ValueError(
            f"y must hold at least two classes, but it holds {len(classes)} class: "
            f"{classes.tolist()}."
        )
    return classes, y


def indicator(y: np.ndarray, n_classes: int) -> sp.csr_array:
    """Return a row a text, which is true in the column of its class."""
    return sp.csr_array((np.ones(len(y), bool), y, np.arange(len(y) + 1)), (len(y), n_classes))


def class_index(classes: np.ndarray, label: Any) -> int:
    labels = classes.tolist()
    if np.ndim(label) or label not in labels:
        raise ValueError(f"{label!r:.80} is not one of the classes: {labels!r:.200}.")
    return labels.index(label)


def as_weights(sample_weight: Any, n_texts: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_texts)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_texts, weights)
    if weights.shape != (n_texts,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_texts} texts.")
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero for all texts; at least one must have weight.")
    return weights


def weigh_classes(
    class_weight: Any, classes: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Multiply each text's weight by its class's, and scale the weights to a mean of one."""
    if class_weight == "balanced":
        factors = 1 / np.bincount(y, weights)
    else:
        factors = compute_class_weight(class_weight, classes=classes, y=classes[y])
    if not np.all(np.isfinite(factors) & (factors > 0)):
        raise ValueError(f"class_weight must hold positive numbers; got {class_weight!r:.80}.")
    weights = weights * factors[y]
    return weights / weights.mean()
