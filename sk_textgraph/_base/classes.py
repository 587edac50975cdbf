"""Labels that come in parts, as batches or partitions, each of which may lack any class."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from sk_textgraph._base.links import indicator
from sk_textgraph._base.tags import CONTAINERS, TagForm, encode_tags, holds_tags, materialized
from sk_textgraph._data.labels import as_labels, encode_labels

_ABSENT = 0.1  # what a class that has no text counts as, in the priors


class Classes(NamedTuple):
    """The classes that some labels name, and the form of the labels if they are tags."""

    names: np.ndarray
    tag_form: TagForm | None

    @classmethod
    def saved(cls, names: np.ndarray, state: dict[str, Any]) -> "Classes":
        """Return a fitted classifier's."""
        return cls(names, None if state["tag_form"] is None else TagForm(**state["tag_form"]))

    @property
    def kind(self) -> str:
        """Parts go together only if they are of one kind."""
        if self.tag_form is None:
            return "one label a text"
        if self.tag_form.container in CONTAINERS:
            return "lists of tags"
        return "a frame of tags" if self.tag_form.is_frame else "a matrix of tags"

    @property
    def are_columns(self) -> bool:
        return self.tag_form is not None and self.tag_form.container not in CONTAINERS

    def united(self, other: "Classes") -> "Classes":
        """Add the classes of a later part. Those already here keep their order."""
        if self.kind != other.kind:
            raise ValueError(f"y holds {other.kind}, but earlier it held {self.kind}.")
        if not len(self.names) or not len(other.names):
            return self._replace(names=max(self.names, other.names, key=len))
        ours, theirs = self.names.tolist(), other.names.tolist()
        if self.are_columns:
            if missing := [name for name in ours if name not in theirs]:
                raise ValueError(f"y lacks the columns {missing!r:.200}, which it had earlier.")
            names = list(dict.fromkeys(chain(ours, theirs)))
            return self._replace(names=np.array(names, other.names.dtype))
        if isinstance(ours[0], str) != isinstance(theirs[0], str):
            raise ValueError(
                f"y mixes strings and numbers: it holds {theirs[0]!r}, and earlier it held "
                f"{ours[0]!r}. Convert the labels to one type."
            )
        both = np.concatenate([self.names, other.names])
        return self._replace(names=encode_labels(both, allow_one=True)[0])

    def places(self, part: "Classes") -> np.ndarray:
        """Return where each of a part's classes is among these."""
        index = {name: place for place, name in enumerate(self.names.tolist())}
        return np.array([index[name] for name in part.names.tolist()], np.int32)

    def members(self, part: "Classes", members: sp.csr_array) -> sp.csr_array:
        """Give a part's members a column for each of these classes."""
        columns = self.places(part)[members.indices]
        shape = (members.shape[0], len(self.names))
        return sp.csr_array((members.data, columns, members.indptr), shape).sorted_indices()

    def log_prior(self, masses: np.ndarray, total: float) -> np.ndarray:
        """As ``links.prior_logits``, from the weights of each class's texts and of all."""
        if self.tag_form is not None:
            return logit((np.minimum(masses, total) + 0.5) / (total + 1))
        masses = np.where(masses > 0, masses, _ABSENT)
        return np.log(masses / masses.sum())

    def encoded(self, members: sp.csr_array) -> np.ndarray:
        """Return the labels as a fit takes them."""
        return members.indices.astype(np.int64) if self.tag_form is None else members.toarray()


def read_labels(
    y: Any, n_texts: int, rows: np.ndarray, earlier: Classes | None = None
) -> tuple[Classes, sp.csr_array]:
    """Return the classes of ``rows``, and a matrix of which texts are members of which."""
    # After lists of tags, a few lists that happen to look like a matrix are still lists.
    follows_lists = earlier is not None and earlier.kind == "lists of tags" and isinstance(y, list)
    y = np.fromiter(y, object) if follows_lists else materialized(y)
    if holds_tags(y):
        names, matrix, form = encode_tags(y, n_texts)
        return Classes(names, form), sp.csr_array(matrix[rows])
    names, codes = encode_labels(as_labels(y, n_texts)[rows], allow_one=True)
    return Classes(names, None), indicator(codes, len(names))
