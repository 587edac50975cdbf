"""Which class each column of a table of scores stands for.

With a few classes, column ``c`` is class ``c``. With many, each text is scored only in a shortlist
of its likeliest classes, and its logits have one more column for all the rest together.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp

from sk_textgraph._data.labels import MOST_WITHOUT_SHORTLISTS, check_n_classes

FEW_CLASSES = 200  # up to so many, every text is scored in every class
_USUAL_SIZE = 32
_PLACES_A_TAG = 1.5  # at least, for all but one text in a hundred


def shortlist_size_for(members: sp.csr_array, can_shortlist: bool) -> int:
    """Return the classes that each of these texts is to be scored in, or zero for all."""
    n_classes = members.shape[1]
    if not can_shortlist:
        check_n_classes(n_classes, MOST_WITHOUT_SHORTLISTS, " with an encoder or unlabelled texts")
    if not can_shortlist or n_classes <= FEW_CLASSES:
        return 0
    needed = math.ceil(_PLACES_A_TAG * np.quantile(np.diff(members.indptr), 0.99))
    return min(max(_USUAL_SIZE, needed), n_classes - 1)


class EveryClass:
    """The columns are the classes. See ``Shortlists`` for what each method does."""

    def take(self, rows: np.ndarray) -> Self:
        return self

    def pick(self, by_class: np.ndarray) -> np.ndarray:
        return by_class

    def sum_by_class(self, table: np.ndarray) -> np.ndarray:
        return table.sum(axis=0)

    def classes_at(self, columns: np.ndarray) -> np.ndarray:
        return columns

    def columns_at(self, classes: np.ndarray) -> np.ndarray:
        return classes

    def members_by_class(self, members: np.ndarray) -> np.ndarray:
        return members

    def with_rest(self, table: np.ndarray, rest: float) -> np.ndarray:
        return table

    def priors(self, log_prior: np.ndarray) -> np.ndarray:
        return log_prior

    def with_floor(self, logits: np.ndarray) -> np.ndarray:
        return logits

    def rescale(self, logits: np.ndarray, factors: np.ndarray | float) -> np.ndarray:
        return factors * logits

    def fill(self, table: np.ndarray, others: Any) -> np.ndarray:
        return table

    def spread(self, logits: np.ndarray) -> np.ndarray:
        return logits


EVERY_CLASS = EveryClass()


@dataclass(frozen=True, eq=False)
class Shortlists:
    classes: np.ndarray  # (n_texts, size)
    n_classes: int

    @property
    def size(self) -> int:
        return self.classes.shape[1]

    @property
    def log_n_rest(self) -> float:
        return math.log(self.n_classes - self.size)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.classes[rows], self.n_classes)

    def pick(self, by_class: np.ndarray) -> np.ndarray:
        """Return the value of each text's classes, given a value for each class."""
        return by_class[self.classes]

    def sum_by_class(self, table: np.ndarray) -> np.ndarray:
        """Add up a table's entries by their class, leaving out any column for the rest."""
        return np.bincount(self.classes.ravel(), table[:, : self.size].ravel(), self.n_classes)

    def classes_at(self, columns: np.ndarray) -> np.ndarray:
        """Return the classes in some columns, which have a row a text."""
        return np.take_along_axis(self.classes, columns, axis=1)

    def columns_at(self, classes: np.ndarray) -> np.ndarray:
        """Undo ``classes_at``. A class that is not on its text's shortlist is among the rest."""
        is_match = classes[:, :, None] == self.classes[:, None]
        return np.where(is_match.any(axis=2), is_match.argmax(axis=2), self.size)

    def members_by_column(self, members: sp.csr_array) -> sp.csr_array:
        """Return a matrix of labels with a column for each logit, and not for each class."""
        rows, classes = members.nonzero()
        columns = self.take(rows).columns_at(classes[:, None])[:, 0]
        shape = (members.shape[0], self.size + 1)
        return sp.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)

    def members_by_class(self, members: np.ndarray) -> sp.csr_array:
        """Return a column for each class, given Booleans for the shortlists' columns."""
        rows, columns = members.nonzero()
        entries = (np.ones(len(rows), bool), (rows, self.classes[rows, columns]))
        return sp.csr_array(entries, (len(self.classes), self.n_classes))

    def with_rest(self, table: np.ndarray, rest: float) -> np.ndarray:
        """Return a table with a last column of this value."""
        return np.column_stack([table, np.full(len(table), rest, table.dtype)])

    def priors(self, log_prior: np.ndarray) -> np.ndarray:
        """Return the logits of texts about which nothing is known."""
        listed = log_prior[self.classes]
        total = logsumexp(log_prior)
        share_of_rest = np.maximum(1 - np.exp(listed - total).sum(axis=1), 1e-12)
        return np.column_stack([listed, total + np.log(share_of_rest)])

    def with_floor(self, logits: np.ndarray) -> np.ndarray:
        """Share the odds of the rest among all the classes, so that each listed one is ahead."""
        floor = logits[:, -1:] - math.log(self.n_classes)
        return np.hstack([np.logaddexp(logits[:, :-1], floor), floor + self.log_n_rest])

    def rescale(self, logits: np.ndarray, factors: np.ndarray | float) -> np.ndarray:
        """Return the logits with that of every class multiplied, among the rest too."""
        pooling = np.append(np.zeros(self.size), self.log_n_rest)
        return factors * (logits - pooling) + pooling

    def fill(self, table: np.ndarray, others: Any) -> np.ndarray:
        """Return a table with a column for every class, and ``others`` in those not listed."""
        filled = np.full((len(table), self.n_classes), others, table.dtype)
        np.put_along_axis(filled, self.classes, table, axis=1)
        return filled

    def spread(self, logits: np.ndarray) -> np.ndarray:
        """Return a logit for every class. The rest have equal shares of their odds."""
        return self.fill(logits[:, :-1], logits[:, -1:] - self.log_n_rest)


Listing = EveryClass | Shortlists


class Logits(NamedTuple):
    """Some texts' logits, with the classes that their columns stand for."""

    values: np.ndarray
    listing: Listing = EVERY_CLASS

    def take(self, rows: np.ndarray) -> "Logits":
        return Logits(self.values[rows], self.listing.take(rows))

    def with_room_for(self, k: int) -> "Logits":
        """Return the same logits with ``k`` classes listed at least. The rest all tie."""
        values, listing = self
        if not isinstance(listing, Shortlists) or k <= listing.size:
            return self
        if k >= listing.n_classes:
            return Logits(self.by_class())
        is_listed = np.zeros((len(values), k + 1), bool)
        np.put_along_axis(is_listed, np.minimum(listing.classes, k), True, axis=1)
        added = np.argsort(is_listed[:, :k], axis=1, kind="stable")[:, : k - listing.size]
        wider = Shortlists(np.hstack([listing.classes, added]), listing.n_classes)
        of_one = values[:, -1:] - listing.log_n_rest
        parts = values[:, :-1], np.broadcast_to(of_one, added.shape), of_one + wider.log_n_rest
        return Logits(np.hstack(parts), wider)

    def by_class(self) -> np.ndarray:
        return self.listing.spread(self.values)

    @classmethod
    def stack(cls, parts: list["Logits"]) -> Self:
        values = np.vstack([part.values for part in parts])
        lists = [part.listing for part in parts if isinstance(part.listing, Shortlists)]
        if not lists:
            return cls(values)
        return cls(
            values, Shortlists(np.vstack([each.classes for each in lists]), lists[0].n_classes)
        )
