"""The one way out: from tokens, through a model's logits and any repeats, to the answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sk_textgraph._data.hierarchy import Hierarchy
from sk_textgraph._data.repeats import Repeats, find_repeats
from sk_textgraph._data.shortlists import Logits
from sk_textgraph._data.target import Target
from sk_textgraph._data.training_data import TARGET_KINDS, LabeledTexts, TrainingData
from sk_textgraph._explanation.contributions import (
    Explainable,
    Question,
    as_explanations,
    of_classes,
)
from sk_textgraph._explanation.explanation import Explanation
from sk_textgraph._saved.format import from_plain, to_plain
from sk_textgraph._text.markup import rare_markup
from sk_textgraph._text.texts import TextSettings, TokenizedTexts
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._trust.summary import TrainingSummary
from sk_textgraph._trust.trials import Trials, decide_with_confidence
from sk_textgraph._utils.runtime import warn

_MOST_CLASSES = 4
_TEXTS_A_CLASS = 10
_LEAST_RANGE = 0.01  # of a log-odds over the texts; with less, any right answer is luck


class Model(ABC):
    """What one kind of classifier learns. It knows nothing of labels' names or of repeats."""

    vocabulary: Vocabulary

    @abstractmethod
    def logits(self, texts: TokenizedTexts) -> np.ndarray: ...

    def listed_logits(self, texts: TokenizedTexts) -> Logits:
        """Return the logits of just the texts' shortlists, if the model makes any."""
        return Logits(self.logits(texts))

    def deciding_logits(self, texts: TokenizedTexts, target: Target) -> Logits:
        """Return logits that need only be near enough to give the same decisions."""
        return self.listed_logits(texts)

    def chunks(self, texts: TokenizedTexts) -> Iterable[TokenizedTexts]:
        """Return the texts in runs that are small enough to score at once."""
        return [texts]

    def chunked_logits(self, texts: TokenizedTexts) -> np.ndarray:
        return np.vstack([self.logits(chunk) for chunk in self.chunks(texts)])


@dataclass(frozen=True, eq=False)
class FitResult:
    """What a classifier's ``_fit_model`` gives."""

    model: Model
    target: Target  # the training texts', with any thresholds
    attributes: dict[str, Any]  # public ones, such as history_
    # The model's, for rows of the training texts.
    training_logits: Callable[[np.ndarray], Logits]
    # For fit_predict_proba: every training text's logits, from a fit without its fold.
    cross_fitted_logits: Callable[[], np.ndarray] | None = None
    trials: Trials | None = None

    @classmethod
    def of_network(cls, data: TrainingData, model: Model, **attributes: Any) -> Self:
        """Return the result of a network that has no linear model to fall back on."""
        result = cls(
            model, data.target, attributes, lambda rows: model.listed_logits(data.train.texts[rows])
        )
        _warn_if_untrained(data.train, result.training_logits)
        return result


@dataclass(frozen=True, eq=False)
class FittedClassifier:
    """All that a classifier predicts with. It is finished before it is stored."""

    settings: TextSettings
    target: Target
    model: Model
    repeats: Repeats | None
    # Formats 1 and 2 lack these two, and only a cross-fitted model has trials.
    summary: TrainingSummary | None
    trials: Trials | None
    hierarchy: Hierarchy | None

    @classmethod
    def of(cls, data: TrainingData, result: FitResult) -> Self:
        # Only the finished model can say how sure it is of repeats.
        # Copies always get the same guess, which says nothing of how often it is right.
        repeats = None
        if not data.is_guessed:
            repeats = find_repeats(data, result.target, result.training_logits)
        settings = data.settings
        if settings.tokenizer is None:  # a user's own decides what a word is
            rare = rare_markup(data.train.texts.texts, data.target.members)
            settings = replace(settings, skipped_markup=rare)
        summary = TrainingSummary.of(data, result.model.vocabulary)
        if summary.leaking_columns:
            warn(
                f"The label can be told from each of the columns {summary.leaking_columns!r:.200} "
                "alone. If such a column is filled in only once the label is known, the model will "
                "fail in use: leave it out, or set column_kinds={name: 'ignore'}."
            )
        target = result.target.without_texts()
        return cls(settings, target, result.model, repeats, summary, result.trials, data.hierarchy)

    @property
    def attributes(self) -> dict[str, Any]:
        """What the classifier shows of its target, and of a table."""
        attributes = self.target.attributes
        if table := self.settings.table:
            kinds = {column.name: column.kind for column in table.columns}
            attributes |= {"column_kinds_": kinds, "n_features_in_": len(kinds)}
            if all(isinstance(name, str) for name in kinds):
                attributes["feature_names_in_"] = np.array(list(kinds), dtype=object)
            if self.summary is not None:
                attributes["leaking_columns_"] = list(self.summary.leaking_columns)
        elif isinstance(self.settings.column, str):
            attributes["feature_names_in_"] = np.array([self.settings.column], dtype=object)
        return attributes

    def to_state(self) -> dict[str, Any]:
        return {
            "settings": to_plain(self.settings),
            "target": {"kind": self.target.kind, **to_plain(self.target)},
            "model": to_plain(self.model),
            "repeats": to_plain(self.repeats),
            "summary": to_plain(self.summary),
            "trials": to_plain(self.trials),
            "hierarchy": to_plain(self.hierarchy),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], classes: np.ndarray, model: Model) -> Self:
        (kind,) = (kind for kind in TARGET_KINDS if kind.kind == state["target"]["kind"])
        return cls(
            settings=from_plain(TextSettings, state["settings"]),
            target=from_plain(kind, state["target"], names=classes),
            model=model,
            repeats=from_plain(Repeats, state["repeats"]),
            summary=from_plain(TrainingSummary, state.get("summary")),
            trials=from_plain(Trials, state.get("trials")),
            hierarchy=from_plain(Hierarchy, state.get("hierarchy")),
        )

    def logits(self, texts: TokenizedTexts) -> Logits:
        return self.rescale_repeats(texts, self.model.listed_logits(texts))

    def rescale_repeats(self, texts: TokenizedTexts, logits: Logits) -> Logits:
        if self.repeats is None:
            return logits
        factors, offsets = self.repeats.rescaling(texts.tokens)
        return logits._replace(values=logits.listing.rescale(logits.values, factors) + offsets)

    def predict_proba(self, texts: TokenizedTexts) -> np.ndarray:
        return self.target.probabilities(self.logits(texts).by_class())

    def predict_top(self, texts: TokenizedTexts, k: int) -> np.ndarray:
        """Return each text's best classes in one row, and their probabilities in a second."""
        return np.stack(self.target.top(self.logits(texts), k), axis=1)

    def decision_function(self, texts: TokenizedTexts) -> np.ndarray:
        return self.target.decision_function(self.logits(texts).by_class())

    def decide(self, texts: TokenizedTexts) -> np.ndarray:
        """Return the encoded labels."""
        logits = self.model.deciding_logits(texts, self.target)
        # Rescaling a repeat keeps the order of classes, but can move a tag past its threshold.
        if self.repeats is not None and not self.target.is_exclusive:
            rows = np.flatnonzero(self.repeats.index.holds(texts.tokens))
            if len(rows):
                logits.values[rows] = self.logits(texts[rows]).values
        return self.target.decide_by_class(logits)

    def decide_with_confidence(self, texts: TokenizedTexts) -> tuple[Target, np.ndarray]:
        return decide_with_confidence(self.target, self.logits(texts))

    def explain(self, texts: TokenizedTexts, question: Question) -> list[Explanation]:
        model = cast(Explainable, self.model)
        factors, offsets = np.ones((len(texts), 1)), np.zeros(1)
        if self.repeats is not None:
            factors, offsets = self.repeats.rescaling(texts.tokens)
        parts = model.contributions(
            texts, lambda logits: question.choose(factors * logits + offsets)
        )
        offsets = np.broadcast_to(offsets, (len(texts), self.target.n_classes))
        parts = parts.rescale(factors[:, 0], of_classes(offsets, parts.classes))
        return as_explanations(parts, model, question, texts)


def _warn_if_untrained(train: LabeledTexts, logits_of: Callable[[np.ndarray], Logits]) -> None:
    """Warn if a few training texts of the largest classes are told apart no better than blindly."""
    labels = train.target.y
    if np.ptp(labels) == 0:  # the other classes have only keywords
        return
    classes = np.argsort(-np.bincount(labels, train.weights), kind="stable")[:_MOST_CLASSES]
    by_class = [np.flatnonzero(labels == label) for label in classes]
    rows = np.concatenate([each[:: len(each) // _TEXTS_A_CLASS + 1] for each in by_class])
    y = labels[rows]
    logits = logits_of(rows).values
    is_right = logits.argmax(axis=1) == y
    # Each class counts alike, so giving every text one class earns at most one.
    is_blind = (is_right / np.bincount(y)[y]).sum() < 1 + 1e-9
    if is_blind or np.ptp(logits - logits[:, :1], axis=0).max() < _LEAST_RANGE:
        warn(
            "The network has not learnt: it cannot tell the classes of its own training texts "
            "apart. Raise max_epochs, n_iter_no_change or hidden_size, or try another "
            "learning_rate.",
            ConvergenceWarning,
        )
