"""Reading labels and tags in the forms that users hold them in, and answering in the same form."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from itertools import chain, pairwise
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.utils import column_or_1d

from sk_textgraph._text.tokenizer import normalize
from sk_textgraph._utils.runtime import warn

MOST_CLASSES = 200_000
MOST_WITHOUT_SHORTLISTS = 10_000
_SUSPECT_CLASSES = 200  # past so many, labels may be identifiers or prices
_LEAST_TEXTS_A_CLASS = 1.5  # on average, unless they are identifiers
_PRICE = re.compile(r"[^\w\s]?\s?\d[\d,. ]*[.,]\d\d\s?[^\w\s]?")
_FOR_SEVERAL = (
    "DGoWClassifier() and LinearDGoWClassifier take several. Any other classifier can be wrapped "
    "in sklearn.multiclass.OneVsRestClassifier, with y from MultiLabelBinarizer."
)
# A CSV file holds a tag's flag, or a list of tags, as a string.
_FLAGS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
_BRACKETED = re.compile(r"\[.*\]|\(.*\)|\{.*\}", re.DOTALL)
_LIST_OF_STRINGS = re.compile(r"""[\[({](np\.str_\()?['"].*['"][,)]?[\])}]""", re.DOTALL)
_SEVERAL_ITEMS = re.compile(r",|\d\.?\s+\d")

CONTAINERS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_SPARSE = {"csr_array": sp.csr_array, "csr_matrix": sp.csr_matrix}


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
    # NumPy's StringDType can hold a missing value, and scikit-learn's metrics refuse it.
    y = column_or_1d(y.astype(object) if y.dtype.kind == "T" else y, warn=True)
    if len(y) != n_texts:
        raise ValueError(f"X and y differ in length: {n_texts} texts and {len(y)} labels.")
    if y.dtype.kind in "biu":  # every one is a label, and of one type
        return y
    values = y.tolist()
    if set(map(type, values)) == {str} and all(map(str.strip, set(values))):
        _refuse_written_lists(list(dict.fromkeys(values)))
        return y  # as it is, since a fixed-width array would cut a label that ends in NUL
    for row, label in zip(range(len(y)) if rows is None else rows, values, strict=True):
        if isinstance(label, list | tuple | set):
            raise ValueError(f"Row {row} of y holds several labels: {label!r:.60}. {_FOR_SEVERAL}")
        is_blank = isinstance(label, str) and not label.strip()
        if is_blank or not isinstance(label, str | Real | np.bool_) or label != label:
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
    return np.array(values) if y.dtype == object else y  # scikit-learn refuses boxed numbers


def _refuse_written_lists(labels: list[str]) -> None:
    """Refuse lists of tags that have become strings, each of which would be a class."""
    labels = [label.strip() for label in labels]
    written = list(filter(_LIST_OF_STRINGS.fullmatch, labels))
    # Without quotes, one label could be a range such as "[0, 10]" or a name such as "(none)".
    if all(map(_BRACKETED.fullmatch, labels)):
        written += filter(_SEVERAL_ITEMS.search, labels)
    if written:
        raise ValueError(
            f"The label {written[0]!r:.60} is a list that was written as a string. Parse the "
            "labels, as with y.map(ast.literal_eval), or take off the brackets if each is one "
            "class. Dask keeps lists after dask.config.set({'dataframe.convert-string': False})."
        )


def encode_labels(labels: np.ndarray, allow_one: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each label's index."""
    classes, y = np.unique(labels, return_inverse=True)
    check_n_classes(len(classes))
    if len(classes) < 2 and not allow_one:
        raise ValueError(
            f"y must hold at least two classes, but it holds {len(classes)} class: "
            f"{classes.tolist()}."
        )
    return classes, y


def check_n_classes(n_classes: int, limit: int = MOST_CLASSES, reason: str = "") -> None:
    if n_classes > limit:
        raise ValueError(
            f"y holds {n_classes:,} classes, and the limit is {limit:,}{reason}. Check that it "
            "is not a column of identifiers, or merge the rare classes."
        )


def warn_if_not_classes(classes: np.ndarray, n_texts: int) -> None:
    """Warn of many labels that look like identifiers or prices."""
    if len(classes) <= _SUSPECT_CLASSES or not n_texts:
        return
    labels = classes.tolist()
    # Codes such as 01.11 have one width, and prices do not.
    are_prices = all(_PRICE.fullmatch(str(each)) for each in labels) and (
        len({len(each) for each in labels}) > 1
    )
    if are_prices or classes.dtype.kind == "f" or n_texts < _LEAST_TEXTS_A_CLASS * len(labels):
        warn(
            f"y holds {len(labels):,} classes for {n_texts:,} texts, such as {labels[-1]!r:.60}. "
            "Check that it is not a column of identifiers or prices: each value is learnt as a "
            "class of its own."
        )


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


@dataclass(frozen=True)
class TagForm:
    """How ``fit`` was given its tags."""

    container: str  # "array", or the name of a sparse class, a text's collection or a frame library
    dtype: str = "int64"

    def answer(self, given: np.ndarray | sp.csr_array, classes: np.ndarray) -> Any:
        """Put a Boolean matrix in this form."""
        if self.container in CONTAINERS:
            return list(map(CONTAINERS[self.container], _lists_of(given, classes)))
        matrix = given.astype(self.dtype)
        if self.container in _SPARSE:
            return _SPARSE[self.container](matrix)
        matrix = matrix.toarray() if isinstance(matrix, sp.csr_array) else matrix
        if self.container == "array":
            return matrix
        columns = dict(zip(classes.tolist(), matrix.T, strict=True))
        return nw.from_dict(columns, backend=self.container).to_native()  # type: ignore[arg-type]

    def match(self, answer: Any, classes: np.ndarray, y: Any) -> np.ndarray:
        """Whether each text of an ``answer`` has just the tags that ``y`` has for it."""
        takes_lists = self.container in CONTAINERS
        given = answer
        if not takes_lists:
            given = _lists_of(answer if sp.issparse(answer) else np.asarray(answer), classes)
        y = materialize(y, takes_lists)
        if not holds_tags(y):
            raise ValueError("This model was fitted to tags, so y must hold each text's tags too.")
        names, matrix, form = encode_tags(y, len(given))
        if form.container in CONTAINERS:
            is_readable = takes_lists or set(names.tolist()) <= set(classes.tolist())
        elif form.is_frame and (self.is_frame or takes_lists):
            is_readable = set(names.tolist()) == set(classes.tolist())
        else:  # one side's columns have no names
            is_readable = len(names) == len(classes)
            names = classes
        if not is_readable:
            raise ValueError(f"y does not have the model's tags, {classes.tolist()!r:.200}.")
        pairs = zip(given, _lists_of(matrix, names), strict=True)
        return np.array([set(tags) == set(truth) for tags, truth in pairs])

    @property
    def is_frame(self) -> bool:
        return self.container not in ("array", *_SPARSE, *CONTAINERS)


def _lists_of(matrix: Any, classes: np.ndarray) -> list[list[Any]]:
    """Return the tags in each row of a matrix, dense or sparse."""
    rows, columns = matrix.nonzero()
    tags = classes[columns].tolist()
    starts = np.searchsorted(rows, np.arange(matrix.shape[0] + 1)).tolist()
    return [tags[start:stop] for start, stop in pairwise(starts)]


def materialize(y: Any, holds_lists: bool = False) -> Any:
    """Return ``y`` as an array, a sparse matrix or a frame, so that it can be looked at twice.

    With ``holds_lists``, a few lists that happen to look like a matrix are still lists.
    """
    if sp.issparse(y) or isinstance(y, str | Mapping | Set):
        return y
    if nw.dependencies.is_into_dataframe(y) and not _is_one_column(y):
        return y
    if hasattr(y, "__array__"):
        y = np.asarray(y)
    elif isinstance(y, Iterable):
        y = np.fromiter(y, object)
        if not holds_lists and _width(y) == 1:  # a column vector, as scikit-learn reads it
            return np.array(y.tolist(), dtype=object)
    else:
        return y
    if holds_lists or y.dtype != object or not _is_one_column(y):
        return y
    # Rows of zeros and ones are an indicator matrix, whatever holds them.
    rows = _column(y)
    if _width(rows) > 1 and all(map(_is_flag, chain.from_iterable(rows))):
        return np.array(rows.tolist())
    return y


def _width(rows: np.ndarray) -> int:
    """Return the length of the rows if all are sequences of one length, and otherwise zero."""
    if not all(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, rows))):
        return 0
    widths = set(map(len, rows))
    return widths.pop() if len(widths) == 1 else 0


def holds_tags(y: Any) -> bool:
    """Whether a materialised ``y`` gives a text any number of labels, and not just one."""
    if sp.issparse(y):
        return True
    n_dimensions = len(getattr(y, "shape", ()))
    if n_dimensions == 0 or not _is_one_column(y):
        return n_dimensions == 2
    one_of_each_type = {type(value): value for value in _column(y)}.values()
    return any(map(_is_collection, one_of_each_type))


def encode_tags(y: Any, n_texts: int) -> tuple[np.ndarray, sp.csr_array, TagForm]:
    """Return the tags, a Boolean matrix with a column for each, and the form that ``y`` has."""
    if y.shape[0] != n_texts:
        raise ValueError(f"X and y differ in length: {n_texts} texts and {y.shape[0]} labels.")
    if _is_one_column(y):
        return _from_collections(_column(y))
    if len(y.shape) != 2 or y.shape[1] < 2:
        raise ValueError(f"A sparse y needs a column for each of two tags or more; got {y.shape}.")
    check_n_classes(y.shape[1])
    classes = np.arange(y.shape[1])
    if sp.issparse(y):
        values = sp.coo_array(y, copy=True)
        values.sum_duplicates()
        for at in np.flatnonzero(~np.isin(values.data, [0, 1])):
            raise _not_a_flag(values.row[at], values.col[at], values.data[at].item())
        container = "csr_matrix" if sp.isspmatrix(y) else "csr_array"
        return classes, values.tocsr() != 0, TagForm(container, y.dtype.name)

    matrix = np.asarray(y)
    is_numeric = matrix.dtype.kind in "biuf"
    is_flag = np.isin(matrix, [0, 1]) if is_numeric else np.vectorize(_is_flag, [bool])(matrix)
    for row, column in np.argwhere(~is_flag):
        raise _not_a_flag(row, column, matrix[row].tolist()[column])
    container = "array"
    if nw.dependencies.is_into_dataframe(y):
        frame = nw.from_native(y)
        classes = np.array(
            frame.columns,
            dtype=object if any(isinstance(name, str) for name in frame.columns) else None,
        )
        container = frame.implementation.value
    if is_numeric:
        return classes, sp.csr_array(matrix.astype(bool)), TagForm(container, matrix.dtype.name)
    return classes, sp.csr_array(np.vectorize(_parse_flag, [bool])(matrix)), TagForm(container)


def _not_a_flag(row: int, column: int, value: Any) -> ValueError:
    return ValueError(
        f"A matrix of tags must hold zeros and ones, but row {row}, column {column} is "
        f"{value!r:.60}. Mend it, or give a list of labels a text."
    )


def _from_collections(rows: np.ndarray) -> tuple[np.ndarray, sp.csr_array, TagForm]:
    for row, tags in enumerate(rows):
        if not _is_collection(tags):
            raise ValueError(
                f"y gives its texts several labels, but row {row} is {tags!r:.60}. Give that text "
                "a list too: [label], or [] for none."
            )
    owners = np.repeat(np.arange(len(rows)), [len(tags) for tags in rows])
    flat = np.fromiter(chain.from_iterable(rows), object, len(owners))
    classes, columns = encode_labels(as_labels(flat, len(flat), owners), allow_one=True)
    matrix = sp.csr_array((np.ones(len(flat), bool), (owners, columns)), (len(rows), len(classes)))
    if matrix.nnz < len(flat) and all(map(_is_flag, classes.tolist())):
        raise ValueError(
            "y looks like rows of zeros and ones, but they are not read as a matrix: they differ "
            "in length, or earlier tags came as lists of labels. Give every row a flag for each "
            "tag, or list each text's labels once."
        )
    kind = type(rows[0]).__name__
    return classes, matrix, TagForm(kind if kind in CONTAINERS else "list")


def _is_one_column(y: Any) -> bool:
    return not sp.issparse(y) and y.shape[1:] in [(), (1,)]


def _column(y: Any) -> np.ndarray:
    return np.asarray(y).ravel()


def _is_collection(value: Any) -> bool:
    return isinstance(value, list | tuple | Set | np.ndarray)


def _parse_flag(value: Any) -> Any:
    """Return the Boolean that a string spells, or None. Any other value is left as it is."""
    return _FLAGS.get(value.strip().lower()) if isinstance(value, str) else value


def _is_flag(value: Any) -> bool:
    value = _parse_flag(value)
    return isinstance(value, Real | np.bool_) and value in (0, 1)
