"""Labels and predictions as sparse matrices with the same columns, for classes and tags alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.labels import CONTAINERS, as_labels, encode_tags, holds_tags, materialize
from sk_textgraph._data.shortlists import FEW_CLASSES
from sk_textgraph._report.subject import Subject
from sk_textgraph._utils.rows import as_rereadable


class Members(NamedTuple):
    """Which texts have which labels: a pair for each label of each text."""

    rows: np.ndarray
    labels: list[Any]

    def as_matrix(self, n_rows: int, names: list[Any]) -> sp.csr_array:
        index = {name: column for column, name in enumerate(names)}
        columns = np.array([index[label] for label in self.labels], np.intp)
        ones = np.ones(len(columns), np.int32)
        return sp.csr_array((ones, (self.rows, columns)), (n_rows, len(names)))


class Ranking(NamedTuple):
    """Each text's classes, best first: all of them, or the best few of many."""

    columns: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def of(cls, classifier: Any, X: Any) -> Self:
        classes = classifier.classes_
        if len(classes) > FEW_CLASSES and hasattr(classifier, "predict_top"):
            labels, probabilities = classifier.predict_top(X, FEW_CLASSES)
            index = {name: column for column, name in enumerate(classes.tolist())}
            return cls(np.vectorize(index.get, [np.intp])(labels), probabilities)
        table = classifier.predict_proba(X)
        columns = np.argsort(-table, axis=1, kind="stable")
        return cls(columns, np.take_along_axis(table, columns, axis=1))

    def probability_of(self, rows: Any, columns: Any) -> np.ndarray:
        """A class that is not among a text's best has none."""
        is_it = self.columns[rows] == np.asarray(columns)[..., None]
        return (self.probabilities[rows] * is_it).sum(axis=-1)

    def best(self, k: int, n_columns: int) -> sp.csr_array:
        return self._as_matrix(np.indices(self.columns.shape)[1] < k, n_columns)

    def decide(self, thresholds: Any, n_columns: int) -> sp.csr_array:
        """Return what ``predict`` would, without a second pass over the texts."""
        if thresholds is None:
            return self.best(1, n_columns)
        own = thresholds[self.columns] if np.ndim(thresholds) else thresholds
        return self._as_matrix(self.probabilities > own, n_columns)

    def _as_matrix(self, is_given: np.ndarray, n_columns: int) -> sp.csr_array:
        rows = np.nonzero(is_given)[0]
        entries = np.ones(len(rows), np.int32), (rows, self.columns[is_given])
        return sp.csr_array(entries, (len(is_given), n_columns))


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each matrix has a row a text and a column for each of ``names``, and holds ones."""

    names: list[Any]  # the model's classes, and then those that it lacks
    n_known: int  # how many of those the model has
    has_tags: bool
    ranking: Ranking
    predicted: sp.csr_array
    truth: sp.csr_array  # all zeros without labels
    rival: sp.csr_array  # another model's predictions, or all zeros

    @classmethod
    def make(cls, subject: Subject, y: Any, rival_answer: Any) -> Self:
        classes = subject.classifier.classes_.tolist()
        has_tags = subject.thresholds is not None
        ranking = Ranking.of(subject.classifier, subject.inputs)

        truth = rival = Members(np.arange(0), [])
        if y is not None:
            # As in score, a model that was fitted to lists never takes lists for a matrix.
            as_lists = has_tags and isinstance(subject.classifier.predict(subject.take([0])), list)
            truth = _read_members(as_rereadable(y), subject, as_lists, "y")
        if rival_answer is not None:
            as_lists = isinstance(rival_answer, list)
            rival = _read_members(rival_answer, subject, as_lists, "The prediction of against")
        names = list(dict.fromkeys([*classes, *truth.labels, *rival.labels]))
        return cls(
            names,
            len(classes),
            has_tags,
            ranking,
            ranking.decide(subject.thresholds, len(names)),
            truth.as_matrix(subject.n_rows, names),
            rival.as_matrix(subject.n_rows, names),
        )

    @cached_property
    def is_right(self) -> np.ndarray:
        return rows_agree(self.truth, self.predicted)

    @cached_property
    def missed(self) -> sp.csr_array:
        """The labels that were not predicted."""
        return self.truth > self.predicted

    @cached_property
    def mistaken(self) -> sp.csr_array:
        """The predictions that are not labels."""
        return self.predicted > self.truth

    def spell(self, matrix: sp.csr_array, row: int) -> Any:
        """Return a row's class, or the list of its tags."""
        labels = [self.names[column] for column in _columns_of(matrix, row)]
        return labels if self.has_tags else labels[0]


def rows_agree(one: sp.csr_array, other: sp.csr_array) -> np.ndarray:
    return (one != other).sum(axis=1) == 0


def _columns_of(matrix: sp.csr_array, row: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def _read_members(y: Any, subject: Subject, as_lists: bool, source: str) -> Members:
    classes = subject.classifier.classes_.tolist()
    y = materialize(y, as_lists)
    if subject.thresholds is None:
        if holds_tags(y):
            raise ValueError(f"{source} holds tags, but the model was fitted to one label a text.")
        members = Members(np.arange(subject.n_rows), as_labels(y, subject.n_rows).tolist())
    elif holds_tags(y):
        members = _read_tags(y, subject.n_rows, classes, source)
    else:
        raise ValueError(f"{source} holds one label a text, but the model was fitted to tags.")

    # Otherwise "1" against 1 would be reported as a model that is always wrong.
    types = {isinstance(name, str) for name in classes}
    if members.labels and isinstance(members.labels[0], str) not in types:
        raise ValueError(
            f"{source} holds labels such as {members.labels[0]!r:.60}, but the model's are such "
            f"as {classes[0]!r:.60}. Convert them to one type."
        )
    return members


def _read_tags(y: Any, n_rows: int, classes: list[Any], source: str) -> Members:
    tags, matrix, form = encode_tags(y, n_rows)
    names = tags.tolist()
    by_name = form.container in CONTAINERS or (form.is_frame and set(classes) <= set(names))
    if not by_name:
        both_have_names = form.is_frame and classes != list(range(len(classes)))
        if both_have_names or len(names) != len(classes):
            raise ValueError(f"{source} does not have the model's tags, {classes!r:.200}.")
        names = classes
    rows, columns = matrix.nonzero()
    return Members(rows, [names[column] for column in columns])
