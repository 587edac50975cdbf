"""A batch's labels and vocabulary, with the old model's classes and words."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from sk_textgraph._base.classes import Classes, read_labels
from sk_textgraph._data.labels import as_labels, encode_labels, warn_of_spellings
from sk_textgraph._data.weights import as_weights, class_factors, trimmed_weights
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary, document_frequency


@dataclass(frozen=True, eq=False)
class BatchLabels:
    classes: Classes  # the earlier ones too
    rows: np.ndarray  # those of some weight
    members: sp.csr_array
    weights: np.ndarray  # as given

    @classmethod
    def read(
        cls, y: Any, sample_weight: Any, declared: Any, n_texts: int, earlier: Classes | None
    ) -> "BatchLabels":
        weights = as_weights(sample_weight, n_texts)
        rows = np.flatnonzero(weights)
        own, members = read_labels(y, n_texts, rows, earlier)
        classes = own if earlier is None else earlier.united(own)
        if declared is not None:
            classes = classes.united(_declared(declared, own))
        if not len(classes.names):
            raise ValueError("y holds no tags: every text's list is empty.")
        if earlier is None or len(classes.names) > len(earlier.names):
            warn_of_spellings(classes.names)
        return cls(classes, rows, classes.members(own, members), weights[rows])

    @property
    def y(self) -> np.ndarray:
        return self.classes.encoded(self.members)

    def costs(self, class_weight: Any, unit: float, sizes: np.ndarray) -> np.ndarray:
        """Return the texts' weights in the loss. ``sizes`` counts every batch's texts by class."""
        weights = trimmed_weights(self.weights, class_weight, self.y) / unit
        if class_weight is None:
            return weights
        if isinstance(class_weight, dict):  # it may name classes that are yet to come
            names = set(self.classes.names.tolist())
            class_weight = {name: value for name, value in class_weight.items() if name in names}
        factors = class_factors(class_weight, self.classes.names, np.maximum(sizes, 1))
        return weights * factors[self.y] / np.average(factors, weights=sizes)

    def log_prior(self, costs: np.ndarray, earlier: np.ndarray, n_earlier: int) -> np.ndarray:
        """``earlier`` is the old model's priors, and minus infinity for a new class."""
        if self.classes.tag_form is None:
            masses = np.exp(earlier) * n_earlier
        else:
            masses = np.maximum(expit(earlier) * (n_earlier + 1) - 0.5, 0)
        return self.classes.log_prior(masses + costs @ self.members, n_earlier + costs.sum())


def grown_vocabulary(old: Vocabulary, tokens: Tokens, settings: dict[str, Any]) -> Vocabulary:
    """Add the words that pass ``min_df`` in this batch, as far as ``max_features`` leaves room."""
    min_df = settings["min_df"]
    least = min_df if isinstance(min_df, Integral) else min_df * len(tokens)
    is_new = (tokens.lookup(old.index) < 0) & (document_frequency(tokens) >= max(least, 1))
    new = np.flatnonzero(is_new)
    if settings["max_features"] is not None:
        room = max(settings["max_features"] - len(old), 0)
        new = new[np.argsort(-tokens.counts[new], kind="stable")[:room]]
    return old.extended([tokens.words[i] for i in new.tolist()])


def _declared(declared: Any, own: Classes) -> Classes:
    is_list = np.iterable(declared) and not isinstance(declared, str)
    if not is_list:
        raise TypeError(f"classes must be a list of labels; got {declared!r:.60}.")
    listed = list(declared)
    names, _ = encode_labels(as_labels(listed, len(listed)), allow_one=True)
    known = set(names.tolist())
    if others := [name for name in own.names.tolist() if name not in known]:
        raise ValueError(
            f"y holds {others!r:.200}, which classes lacks. List them, or leave classes out."
        )
    return own._replace(names=names)
