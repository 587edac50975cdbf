"""A fitted classifier and the rows that it is judged on, whatever holds either of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._explanation.explanation import Explanation
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._utils.rows import as_rereadable, take_rows
from sk_textgraph._utils.wrappers import transform_for, unwrap

_CHARACTERS_IN_A_SAMPLE = 6_000_000
_SMALLEST_SAMPLE = 500


@dataclass(frozen=True, eq=False)
class Subject:
    classifier: Any  # out of any pipeline or search
    inputs: Any  # X as it reaches the classifier
    readable: Any  # the inputs, or X itself if a pipeline has made numbers of it

    @classmethod
    def of(cls, model: Any, X: Any) -> Self:
        _, classifier = unwrap(model)
        if not hasattr(classifier, "predict_proba"):
            raise TypeError(
                f"evaluate needs a fitted classifier with predict_proba; got {classifier!r:.80}."
            )
        check_is_fitted(classifier)
        inputs = as_rereadable(transform_for(model, X))
        is_numeric = sp.issparse(inputs) or (
            isinstance(inputs, np.ndarray) and inputs.dtype.kind in "biuf"
        )
        return cls(classifier, inputs, X if is_numeric else inputs)

    @property
    def n_rows(self) -> int:
        return self.inputs.shape[0] if hasattr(self.inputs, "shape") else len(self.inputs)

    @property
    def column_kinds(self) -> dict[Any, str]:
        """How the classifier reads a table. It is empty for plain texts."""
        return getattr(self.classifier, "column_kinds_", {})

    @property
    def thresholds(self) -> Any:
        """The probabilities above which tags are given, or None for one class a text."""
        if getattr(self.classifier, "multilabel_", False):  # a OneVsRestClassifier
            return 0.5
        return getattr(self.classifier, "thresholds_", None)

    def take(self, rows: Iterable[int]) -> Any:
        return take_rows(self.inputs, rows)

    def texts(self, rows: Iterable[int]) -> list[str]:
        """Return some rows as a person would read them. A table's row has a line a column."""
        taken = take_rows(self.readable, rows)
        if isinstance(taken, TokenizedTexts):
            return taken.texts.tolist()
        if not nw.dependencies.is_into_dataframe(taken):
            return [str(row[0] if np.shape(row) == (1,) else row) for row in taken]
        names = list(getattr(taken, "column_names", taken.columns))
        records = np.asarray(taken, dtype=object).tolist()
        if len(names) == 1:
            return [str(cell) for (cell,) in records]
        # A column that the model does not read may be the label, or private.
        kinds = self.column_kinds or dict.fromkeys(names, "text")
        return [
            "\n".join(
                f"{name}: {' '.join(str(cell).split())}"
                for name, cell in zip(names, record, strict=True)
                if kinds.get(name, "ignore") != "ignore"
            )
            for record in records
        ]

    def explain(self, rows: Iterable[int], label: Any, against: Any) -> list[Explanation] | None:
        """Return the rows' explanations, if the classifier can give them."""
        if not hasattr(self.classifier, "explain"):
            return None
        try:
            return self.classifier.explain(self.take(rows), against, label=label)
        except ValueError:  # a few rows of a table are refused if most hold a stray cell
            return None

    def sample(self, most: int) -> np.ndarray:
        """Return at most so many rows, and fewer of long texts. Each call draws the same ones."""
        order = np.random.default_rng(0).permutation(self.n_rows)
        length = np.mean([len(text) + 1 for text in self.texts(order[:100])])
        affordable = max(_SMALLEST_SAMPLE, int(_CHARACTERS_IN_A_SAMPLE / length))
        return np.sort(order[: min(most, affordable)])
