"""Checking and encoding one label a text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from sk_textgraph._text.tokenizer import normalize
from sk_textgraph._utils.runtime import warn

_MOST_CLASSES = 10_000
_FOR_SEVERAL = (
    "DGoWClassifier() and LinearDGoWClassifier take several. Any other classifier can be wrapped "
    "in sklearn.multiclass.OneVsRestClassifier, with y from MultiLabelBinarizer."
)


def as_labels(y: Any, n_texts: int, rows: np.ndarray | None = None) -> np.ndarray:
    """Return ``y`` as a one-dimensional array of class labels, or say why it is not one.

    ``rows`` says which of the user's rows each label is from, where that is not its index.
    """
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
            f"y is a label matrix of shape {y.shape}, but each text must have one label. "
            + _FOR_SEVERAL
        )
    y = column_or_1d(y, warn=True)
    if len(y) != n_texts:
        raise ValueError(f"X and y differ in length: {n_texts} texts and {len(y)} labels.")
    if y.dtype.kind in "Ubiu":  # every one is a label, and of one type
        return y
    values = y.tolist()
    for row, label in zip(range(len(y)) if rows is None else rows, values, strict=True):
        if isinstance(label, list | tuple | set):
            raise ValueError(f"Row {row} of y holds several labels: {label!r:.60}. {_FOR_SEVERAL}")
        if not isinstance(label, str | Real | np.bool_) or label != label:
            raise ValueError(
                f"The label in row {row} is missing, or is neither a string nor a number: "
                f"{label!r:.60}. Label that text or drop it."
            )
        if isinstance(label, str) != isinstance(values[0], str):
            raise ValueError(
                f"y mixes strings and numbers: it begins with {values[0]!r}, and row {row} is "
                f"{label!r}. Convert the labels to one type."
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


def warn_of_spellings(classes: np.ndarray) -> None:
    """Warn of labels that are probably one label, typed in two ways."""
    alike = defaultdict(list)
    for label in classes.tolist():
        if isinstance(label, str):
            alike["".join(normalize(label, lowercase=True).casefold().split())].append(label)
    if clashes := [labels for labels in alike.values() if len(labels) > 1]:
        # Two Unicode forms print alike, unless they are escaped.
        shown = [" and ".join(map(repr, labels)) for labels in clashes[:5]]
        escaped = [" and ".join(map(ascii, labels)) for labels in clashes[:5]]
        warn(
            f"Some labels differ only in letter case, spaces or Unicode form: {'; '.join(shown)}"
            + (f" (escaped: {'; '.join(escaped)})" if escaped != shown else "")
            + ". They are kept apart. If they are one class, spell them alike."
        )


def class_index(classes: np.ndarray, label: Any) -> int:
    labels = classes.tolist()
    if np.ndim(label) or label not in labels:
        raise ValueError(f"{label!r:.80} is not one of the classes: {labels!r:.200}.")
    return labels.index(label)
