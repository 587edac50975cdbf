"""What every classifier shares: the way from texts and labels to a fit, and on to predictions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.estimator import TextEstimator
from sk_textgraph._base.folds import hold_out
from sk_textgraph._base.labels import (
    as_labels,
    as_weights,
    encode_labels,
    weigh_classes,
)
from sk_textgraph._text.texts import stacked, stream, tokenize_texts
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Examples:
    walks: TokenizedTexts
    y: np.ndarray
    weights: np.ndarray

    @property
    def tokens(self) -> Tokens:
        return self.walks.tokens

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.walks[rows], self.y[rows], self.weights[rows])

    def grade(self, scores: np.ndarray) -> tuple[float, float]:
        """Return the accuracy and the log loss of scores whose softmax is a probability."""
        losses = -log_softmax(scores, axis=1)[np.arange(len(self.y)), self.y]
        mean = partial(np.average, weights=self.weights)
        return float(mean(scores.argmax(1) == self.y)), float(mean(losses))


@dataclass(frozen=True, eq=False)
class Task:
    """Checked training data. The vocabulary comes from ``train`` alone."""

    train: Examples
    valid: Examples | None
    vocabulary: Vocabulary
    classes: np.ndarray
    log_prior: np.ndarray
    settings: dict[str, Any]
    rng: np.random.Generator
    n_jobs: int | None

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def seed(self) -> int:
        return int(self.rng.integers(2**31))

    def validator(
        self, score: Callable[[Tokens], np.ndarray]
    ) -> Callable[[], tuple[float, float]] | None:
        """Return what grades ``score`` on the validation texts, or None if there are none."""
        valid = self.valid
        return None if valid is None else lambda: valid.grade(score(valid.tokens))


@dataclass(frozen=True, eq=False)
class Learned:
    """What a classifier's training adds to the state, and to the public attributes."""

    state: dict[str, Any]
    attributes: dict[str, Any]


class TextClassifier(ClassifierMixin, TextEstimator):
    """A subclass gives ``_train``, ``_load`` and ``_scores``."""

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **rules.TEXT_RULES,
        "window": rules.WINDOW | rules.NONE,
        "class_weight": rules.instance("a dict", dict) | rules.one_of("balanced") | rules.NONE,
        "random_state": rules.RANDOM_STATE,
        "n_jobs": rules.N_JOBS,
    }

    _needs_class_graphs: ClassVar[bool] = False

    classes_: np.ndarray
    class_weight: Any
    random_state: Any

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Build the graphs and fit the model.

        Parameters
        ----------
        X : iterable of str, or the output of a DiscriminativeGraphBuilder
            The training texts.
        y : array-like of shape (n_texts,)
            A label for each text.
        sample_weight : array-like of shape (n_texts,), default=None
            Each text's weight in the loss; only the ratios matter. Weights do not change the
            graphs' counts, except that a text of weight zero is left out altogether.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        return self._fit(X, y, sample_weight)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Score each text in each class.

        Parameters
        ----------
        X : iterable of str, or the output of a DiscriminativeGraphBuilder
            The texts.

        Returns
        -------
        scores : ndarray of shape (n_texts, n_classes), or (n_texts,) with two classes
            Scores whose softmax is ``predict_proba``. With two classes, the second's less the
            first's.
        """
        return self._predicted(X, _as_decisions)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Estimate each class's probability. An empty text gets the classes' priors.

        Parameters
        ----------
        X : iterable of str, or the output of a DiscriminativeGraphBuilder
            The texts.

        Returns
        -------
        probabilities : ndarray of shape (n_texts, n_classes)
            The columns follow ``classes_``.
        """
        return self._predicted(X, partial(softmax, axis=1))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each text its most probable class.

        Parameters
        ----------
        X : iterable of str, or the output of a DiscriminativeGraphBuilder
            The texts.

        Returns
        -------
        labels : ndarray of shape (n_texts,)
            Values from ``classes_``.
        """
        best = self._predicted(X, methodcaller("argmax", axis=1))
        return self.classes_[best]

    def _fit(self, X: Any, y: Any, sample_weight: Any, **more_data: Any) -> Self:
        task = self._prepare(X, y, sample_weight)
        learned = self._train(task, **more_data)
        state = {
            "settings": task.settings,
            "words": task.vocabulary.words,
            "log_prior": task.log_prior,
            **learned.state,
        }
        self._commit(state, classes_=task.classes, **learned.attributes)
        return self

    def _train(self, task: Task) -> Learned:
        raise NotImplementedError

    def _settings_for(self, X: Any) -> dict[str, Any]:
        is_mixed = isinstance(X, TokenizedTexts) and X.settings["graph"] == "mixed"
        if is_mixed and self._needs_class_graphs:
            raise ValueError(
                f"{type(self).__name__} needs a graph for each class, but the builder before it "
                "has graph='mixed'. Use graph='discriminative'."
            )
        return super()._settings_for(X)

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> Task:
        self._check_params()
        rng = rules.generator(self.random_state)
        settings = self._settings_for(X)
        walks = tokenize_texts(X, settings, self.n_jobs)
        if not len(walks):
            raise ValueError("X holds no texts.")
        labels, weights = as_labels(y, len(walks)), as_weights(sample_weight, len(walks))
        used = np.flatnonzero(weights)
        classes, y = encode_labels(labels[used])
        weights = weigh_classes(self.class_weight, classes, y, weights[used])
        examples = Examples(walks[used], y, weights)
        held = hold_out(examples.tokens, y, getattr(self, "validation_fraction", 0) or 0, rng)
        train = examples.take(np.flatnonzero(~held))
        valid = examples.take(np.flatnonzero(held)) if held.any() else None
        vocabulary = Vocabulary.select(train.tokens, settings["min_df"], settings["max_features"])
        log_prior = np.log(np.bincount(y, weights) / len(y))
        return Task(train, valid, vocabulary, classes, log_prior, settings, rng, self.n_jobs)

    def _predicted(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Score a chunk at a time, and keep only what ``finish`` makes of the scores."""
        return stacked(*self._streamed(partial(self._score, finish), X))

    def _score(
        self, finish: Callable[[np.ndarray], np.ndarray], walks: TokenizedTexts
    ) -> np.ndarray:
        return finish(self._scores(walks))

    def _scores(self, texts: TokenizedTexts) -> np.ndarray:
        raise NotImplementedError

    def _streamed(self, work: Callable[[TokenizedTexts], T], X: Any) -> tuple[int, Iterator[T]]:
        check_is_fitted(self)
        return stream(work, X, self._state["settings"], len(self.classes_), self.n_jobs)


def _as_decisions(scores: np.ndarray) -> np.ndarray:
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
