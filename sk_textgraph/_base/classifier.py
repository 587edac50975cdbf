"""What every classifier shares: ``fit``, and the methods that predict."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.estimator import BaseTextEstimator
from sk_textgraph._base.model import FitResult, FittedClassifier, Model
from sk_textgraph._data.classes import Classes
from sk_textgraph._data.labels import MOST_WITHOUT_SHORTLISTS, check_n_classes
from sk_textgraph._data.target import Target
from sk_textgraph._data.training_data import (
    DataOptions,
    TrainingData,
    WholeCorpus,
    prepare,
    prepare_with_keywords,
    refuse_dask,
    without_empty_labels,
)
from sk_textgraph._data.weights import as_weights
from sk_textgraph._text.reading import rows_as_texts, stack_rows, stream, texts_of, tokenize_texts
from sk_textgraph._text.texts import TextSettings, TokenizedTexts
from sk_textgraph._trust.drift import MOST_COMPARED, NewTexts, compare, count_repeats
from sk_textgraph._trust.summary import sample_rows

T = TypeVar("T")


class BaseTextClassifier(ClassifierMixin, BaseTextEstimator):
    """A subclass gives ``_fit_model``, and ``_load_model`` to make that model again from a file."""

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **rules.TEXT_RULES,
        "window": rules.WINDOW | rules.NONE,
        "class_weight": rules.instance("a dict", dict) | rules.one_of("balanced") | rules.NONE,
        "random_state": rules.RANDOM_STATE,
        "n_jobs": rules.N_JOBS,
    }
    # Those that _load_model reads. When one is set after the fit, the model is loaded again.
    _prediction_params: ClassVar[tuple[str, ...]] = ()
    # Otherwise groups that are meant for a splitter alone would be an error.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    classes_: np.ndarray
    class_keywords: Any = None
    class_weight: Any
    hierarchy: Any = None
    random_state: Any
    validation_fraction: float | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Build the graphs and fit the model.

        Parameters
        ----------
        X : iterable of str, or the output of a DiscriminativeGraphBuilder
            The training texts.
        y : array-like of shape (n_texts,)
            A label for each text.
        sample_weight : array-like of shape (n_texts,), default=None
            Each text's weight in the loss; only the ratios matter, and outliers are trimmed.
            Weights do not change the graphs' counts, except that a text of weight zero is left out.
        groups : array-like of shape (n_texts,), default=None
            Texts of one group, such as a thread or an author, are held out together. None groups
            copies and near-copies.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        return self._fit(X, y, sample_weight, groups)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Score each text in each class.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts.

        Returns
        -------
        scores : ndarray of shape (n_texts, n_classes), or (n_texts,) with two classes
            Scores whose softmax is ``predict_proba``. With two classes, the second's less the
            first's. With tags, each one's logit less its threshold. A classifier that can be fitted
            on Dask answers a Dask collection with a lazy frame or series.
        """
        return self._predict(FittedClassifier.decision_function, X)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Estimate each class's probability. An empty text gets the classes' priors.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts.

        Returns
        -------
        probabilities : ndarray of shape (n_texts, n_classes)
            The columns follow ``classes_``. With tags, a row need not add up to one. A classifier
            that can be fitted on Dask answers a Dask collection with a lazy frame.
        """
        return self._predict(FittedClassifier.predict_proba, X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each text its most probable class, or each tag that passes its threshold.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts.

        Returns
        -------
        labels : ndarray of shape (n_texts,)
            Values from ``classes_``. Tags come in the form that ``y`` had in ``fit``. A classifier
            that can be fitted on Dask answers a Dask collection with a lazy series or frame.
        """
        return self._predict(FittedClassifier.decide, X, self._fitted().target.answer)

    def predict_top(self, X: ArrayLike, k: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """Give each text its most probable classes or tags, best first.

        They are the largest entries of ``predict_proba``, but no table of all the classes is made.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts.
        k : int, default=5
            How many to give. A model with fewer classes gives them all.

        Returns
        -------
        labels : ndarray of shape (n_texts, k)
            Values from ``classes_``.
        probabilities : ndarray of shape (n_texts, k)
            Their probabilities.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> texts = ["crude oil", "olive oil and bread", "a late goal"]
        >>> model = LinearDGoWClassifier().fit(texts, ["energy", "food", "sport"])
        >>> labels, probabilities = model.predict_top(["oil for the bread"], k=2)
        >>> labels.tolist(), probabilities.shape
        ([['food', 'energy']], (1, 2))
        """
        self._check_fitted()
        rules.check_value("k", k, rules.integer(1))
        refuse_dask("For lazy answers, call predict_top in X.map_partitions.", X=X)
        best = self._predict(partial(FittedClassifier.predict_top, k=int(k)), X)
        return self.classes_[best[:, 0].astype(np.intp)], best[:, 1].copy()

    def decide(self, probabilities: ArrayLike) -> np.ndarray:
        """Mark the class or the tags that ``predict`` gives, without scoring the texts again.

        Parameters
        ----------
        probabilities : array-like of shape (n_texts, n_classes)
            The result of ``predict_proba``.

        Returns
        -------
        is_chosen : ndarray of shape (n_texts, n_classes)
            Booleans, whose columns follow ``classes_``. Without tags, one in each row is true.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> model = LinearDGoWClassifier().fit(["crude oil", "late goal"], ["energy", "sport"])
        >>> model.decide(model.predict_proba(["a goal"])).tolist()
        [[False, True]]
        """
        target = self._fitted().target
        matrix = np.asarray(probabilities, dtype=float)
        if matrix.shape[1:] != (len(self.classes_),):
            raise ValueError(
                f"probabilities must have a column for each of the {len(self.classes_)} classes, "
                f"as predict_proba gives them; got the shape {matrix.shape}."
            )
        return target.are_chosen(matrix)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy. With tags, a text is right only if all of its tags are.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts.
        y : array-like of shape (n_texts,), or (n_texts, n_classes)
            Their labels, in any form that ``fit`` takes.
        sample_weight : array-like of shape (n_texts,), default=None
            Each text's weight.

        Returns
        -------
        accuracy : float
            The share of the texts that are right.
        """
        refuse_dask("This score runs in one process.", X=X, y=y, sample_weight=sample_weight)
        is_right = self._fitted().target.matches(self.predict(X), y)
        return float(np.average(is_right, weights=as_weights(sample_weight, len(is_right))))

    def compare_with_training(self, X: ArrayLike) -> dict[str, Any]:
        """Measure drift: how texts, and the answers to them, differ from the training texts.

        It needs no labels. ``evaluate(model, X)`` presents the result as a report.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The new texts. Of more than 20,000, a sample is read.

        Returns
        -------
        drift : dict
            ``has_drifted``, ``n_texts``, ``n_training_texts``, and ``n_repeats``: the copies of
            training texts in ``X``, or None after a fit on Dask. ``measures``, ``classes``,
            ``new_words``, ``rising_words``, ``falling_words`` and ``new_categories`` are lists
            of dicts, each with its value in ``training`` and ``now``, and its own ``has_drifted``.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> texts = [f"{word} {day}" for word in ("crude oil", "late goal") for day in range(50)]
        >>> model = LinearDGoWClassifier().fit(texts, ["energy"] * 50 + ["sport"] * 50)
        >>> drift = model.compare_with_training([f"solar {day}" for day in range(50)])
        >>> drift["has_drifted"], drift["new_words"][0]["word"]
        (True, 'solar')
        """
        fitted = self._fitted()
        if fitted.summary is None:
            raise missing_record("a summary of its training texts")
        refuse_dask("The comparison runs in one process.", X=X)
        texts = texts_of(rows_as_texts(X, fitted.settings))
        if not texts:
            raise ValueError("X holds no texts.")
        rows = sample_rows(len(texts), MOST_COMPARED)
        sample = tokenize_texts([texts[row] for row in rows], fitted.settings, self.n_jobs)
        _, chunks = self._stream(FittedClassifier.decide_with_confidence, sample)
        decided, confidence = zip(*chunks, strict=True)
        answers = fitted.target.with_texts_of(list(decided))
        new = NewTexts(sample.tokens, answers, np.concatenate(confidence))
        vocabulary = fitted.model.vocabulary
        return {
            "n_texts": len(texts),
            "n_training_texts": fitted.summary.n_texts,
            "n_repeats": count_repeats(texts, fitted.summary),
            **compare(new, fitted.summary, fitted.trials, vocabulary, fitted.settings.table),
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = not isinstance(self.class_keywords, Mapping)
        return tags

    def _fit_model(self, data: TrainingData, rng: np.random.Generator) -> FitResult:
        raise NotImplementedError

    def _load_model(self, saved: dict[str, Any]) -> Model:
        raise NotImplementedError

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, X_unlabeled: Any = None
    ) -> Self:
        self._check_params()
        rng = rules.generator(self.random_state)
        data = self._prepare(X, y, sample_weight, groups, X_unlabeled, rng, self._settings_for)
        check_n_classes(data.target.n_classes, MOST_WITHOUT_SHORTLISTS, " for this classifier")
        result = self._fit_model(data, rng)
        return self._store(FittedClassifier.of(data, result), result.attributes)

    def _prepare(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        X_unlabeled: Any,
        rng: np.random.Generator,
        settings_for: Callable[[Any], TextSettings],
        kinds: tuple[type[Target], ...] = (Classes,),
    ) -> TrainingData:
        """Read the arguments of a fit that has all of its texts in this process."""
        if self.class_keywords is None:
            options = self._data_options(settings_for(X))
            corpus = WholeCorpus(kinds)
            return prepare(X, y, sample_weight, groups, X_unlabeled, corpus, options, rng)
        X, y, X_unlabeled = without_empty_labels(X, y, X_unlabeled)
        options = self._data_options(settings_for(X))
        return prepare_with_keywords(
            X, y, sample_weight, groups, X_unlabeled, self.class_keywords, options, rng
        )

    def _data_options(self, settings: TextSettings) -> DataOptions:
        return DataOptions(
            settings, self.class_weight, self.validation_fraction, self.n_jobs, self.hierarchy
        )

    def _store(self, fitted: FittedClassifier, attributes: dict[str, Any]) -> Self:
        self._commit(fitted.to_state(), **fitted.attributes, **attributes)
        self._cache["fitted"] = fitted
        return self

    def _fitted(self) -> FittedClassifier:
        return self._cached("fitted", self._load)

    def _load(self) -> FittedClassifier:
        model = self._load_model(self._state["model"])
        return FittedClassifier.from_state(self._state, self.classes_, model)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in self._prediction_params and self.__sklearn_is_fitted__():
            self._cache.pop("fitted", None)

    def _predict(
        self,
        method: Callable[[FittedClassifier, TokenizedTexts], np.ndarray],
        X: Any,
        convert: Callable[[np.ndarray], Any] = np.asarray,
    ) -> Any:
        """Return ``method``'s rows for all of ``X``, as ``convert`` presents them."""
        return convert(stack_rows(*self._stream(method, X)))

    def _stream(
        self, method: Callable[[FittedClassifier, TokenizedTexts], T], X: Any
    ) -> tuple[int, Iterator[T]]:
        """Return the number of texts, and ``method``'s result for each chunk of them."""
        settings = self._fitted().settings
        # Other processes are sent the estimator, whose pickle holds only the saved state.
        work = partial(self._apply, method)
        texts = rows_as_texts(X, settings)
        width = min(len(self.classes_), MOST_WITHOUT_SHORTLISTS)
        n_texts, results = stream(work, texts, settings, width, self.n_jobs)
        return n_texts, chain.from_iterable(results)

    def _apply(
        self, method: Callable[[FittedClassifier, TokenizedTexts], T], texts: TokenizedTexts
    ) -> list[T]:
        fitted = self._fitted()
        return [method(fitted, chunk) for chunk in fitted.model.chunks(texts)]


def missing_record(what: str) -> ValueError:
    return ValueError(
        f"This model lacks {what}: it was saved by an earlier release, or compressed. Refit it "
        "with fit, or use the model that it was compressed from."
    )
