"""A model's answers and its best few labels, from one pass over the texts."""

from typing import Any, NamedTuple

import numpy as np

from sk_textgraph._data.shortlists import FEW_CLASSES


class Scores(NamedTuple):
    """Each array has a row a text. Its labels are all of the model's, or else its best."""

    columns: np.ndarray  # places in classes_, rising along a row
    probabilities: np.ndarray
    is_chosen: np.ndarray  # whether predict gives the label

    def best(self, k: int) -> np.ndarray:
        """Return where each row's most probable labels stand in it, best first."""
        return np.argsort(-self.probabilities, axis=1, kind="stable")[:, :k]


class Scorer:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.has_tags = hasattr(model, "thresholds_")
        self.has_many_labels = len(model.classes_) > FEW_CLASSES
        self._columns = {label: column for column, label in enumerate(model.classes_.tolist())}

    def width(self, k: int) -> int:
        """Return how many labels a text's scores hold, if its ``k`` best are wanted."""
        if not self.has_many_labels:
            return len(self._columns)
        # Each tag has its own threshold, so a text's tags need not be its very best.
        return min(max(k, FEW_CLASSES if self.has_tags else 1), len(self._columns))

    def score(self, X: Any, k: int = 1) -> Scores:
        if not self.has_many_labels:
            table = self.model.predict_proba(X)
            columns = np.broadcast_to(np.arange(table.shape[1]), table.shape)
            return Scores(columns, table, self.model.decide(table))
        labels, table = self.model.predict_top(X, self.width(k))
        columns = np.vectorize(self._columns.get, [np.intp])(labels)
        if self.has_tags:
            is_chosen = table > self.model.thresholds_[columns]
        else:
            is_chosen = columns == columns[:, :1]
        order = columns.argsort(axis=1)
        return Scores(*(np.take_along_axis(each, order, 1) for each in (columns, table, is_chosen)))
