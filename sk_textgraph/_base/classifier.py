"""What every classifier shares: the way from texts and labels to a fit, and on to predictions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._base import links
from sk_textgraph._base import parameters as rules
from sk_textgraph._base.convergence import warn_if_untrained
from sk_textgraph._base.estimator import TextEstimator
from sk_textgraph._base.plain import from_plain, to_plain
from sk_textgraph._base.repeats import Repeats, Sharpening, find_repeats
from sk_textgraph._base.tags import TagForm, encode_tags, holds_tags, materialized
from sk_textgraph._base.task import Examples, Learned, Task
from sk_textgraph._data.folds import as_groups, hold_out
from sk_textgraph._data.labels import as_labels, encode_labels, warn_of_spellings
from sk_textgraph._data.weights import as_weights, combine_weights
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.reading import as_read, stacked, stream, tokenize_texts
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary

T = TypeVar("T")


class Predictor(Protocol):
    """A quicker way to a classifier's ``_scores``."""

    def takes(self, tokens: Tokens) -> bool: ...

    def logits(self, tokens: Tokens) -> np.ndarray: ...

    def deciding_logits(self, tokens: Tokens, thresholds: np.ndarray | None) -> np.ndarray:
        """Return logits that are only near enough to give the same class, or the same tags."""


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
    # Otherwise groups that are meant for a splitter alone would be an error.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    classes_: np.ndarray
    class_weight: Any
    random_state: Any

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
            first's. With tags, each one's logit less its threshold.
        """
        return self._predicted(X, self._as_decisions)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Estimate each class's probability. An empty text gets the classes' priors.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts.

        Returns
        -------
        probabilities : ndarray of shape (n_texts, n_classes)
            The columns follow ``classes_``. With tags, a row need not add up to one.
        """
        return self._predicted(X, self._as_probabilities)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each text its most probable class, or each tag that passes its threshold.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts.

        Returns
        -------
        labels : ndarray of shape (n_texts,)
            Values from ``classes_``. Tags come in the form that ``y`` had in ``fit``.
        """
        decided = stacked(*self._streamed(self._decided, X))
        if self._thresholds is None:
            return self.classes_[decided]
        return TagForm(**self._state["tag_form"]).answer(decided, self.classes_)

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
        check_is_fitted(self)
        if self._thresholds is None:
            predicted = self.predict(X)
            labels = as_labels(y, len(predicted))
            return accuracy_score(labels, predicted, sample_weight=sample_weight)
        form = TagForm(**self._state["tag_form"])
        right = form.match(stacked(*self._streamed(self._decided, X)), self.classes_, y)
        return float(np.average(right, weights=as_weights(sample_weight, len(right))))

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, **more_data: Any) -> Self:
        task = self._prepare(X, y, sample_weight, groups)
        self._keep(task, self._train(task, **more_data))
        return self

    def _train(self, task: Task) -> Learned:
        raise NotImplementedError

    def _scores(self, texts: TokenizedTexts) -> np.ndarray:
        """Return the logits, as they would be if no text were a repeat."""
        raise NotImplementedError

    def _predictor(self) -> Predictor | None:
        """Only predictions use it, so that a fit never waits for it to be compiled."""
        return None

    def _rests_on_network(self) -> bool:
        """Whether it has no linear model to fall back on, should its network fail to learn."""
        return True

    def _takes_tags(self) -> bool:
        """It may raise instead, to say which parameter stands in the way."""
        return False

    def _settings_for(self, X: Any) -> dict[str, Any]:
        is_mixed = isinstance(X, TokenizedTexts) and X.settings["graph"] == "mixed"
        if is_mixed and self._needs_class_graphs:
            raise ValueError(
                f"{type(self).__name__} needs a graph for each class, but the builder before it "
                "has graph='mixed'. Use graph='discriminative'."
            )
        return super()._settings_for(X)

    def _prepare(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Task:
        self._check_params()
        rng = rules.generator(self.random_state)
        settings = self._settings_for(X)
        texts = tokenize_texts(as_read(X, settings), settings, self.n_jobs)
        if not len(texts):
            raise ValueError("X holds no texts.")

        weights = as_weights(sample_weight, len(texts))
        rows = np.flatnonzero(weights)
        classes, y, tag_form = self._encode(materialized(y), len(texts), rows)
        weights = combine_weights(weights[rows], self.class_weight, classes, y)
        used = texts[rows]
        copy_index = CopyIndex.build(used.tokens)
        copies = copy_index.groups()
        groups = copies if groups is None else as_groups(groups, len(texts))[rows]
        examples = Examples(used, y, weights, rows, copies, groups)

        held = hold_out(groups, y, getattr(self, "validation_fraction", 0) or 0, rng)
        kept = np.flatnonzero(~held)
        train = examples.take(kept)
        return Task(
            texts=texts,
            train=train,
            valid=examples.take(np.flatnonzero(held)) if held.any() else None,
            copy_index=copy_index.take(kept),
            vocabulary=Vocabulary.select(
                train.tokens, settings["min_df"], settings["max_features"]
            ),
            classes=classes,
            tag_form=tag_form,
            log_prior=links.prior_logits(y, weights),
            settings=settings,
            rng=rng,
            n_jobs=self.n_jobs,
        )

    def _encode(
        self, y: Any, n_texts: int, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, TagForm | None]:
        """Return the classes, the encoded labels of ``rows``, and the form of tags if they are."""
        tag_form = None
        if holds_tags(y) and self._takes_tags():
            classes, encoded, tag_form = encode_tags(y, n_texts)
            encoded = encoded[rows]
            if not len(classes):
                raise ValueError("y holds no tags: every text's list is empty.")
        else:
            classes, encoded = encode_labels(as_labels(y, n_texts)[rows])
        warn_of_spellings(classes)
        return classes, encoded, tag_form

    def _keep(self, task: Task, learned: Learned) -> None:
        state = {
            "settings": task.settings,
            "words": task.vocabulary.words,
            "log_prior": task.log_prior,
            "tag_form": to_plain(task.tag_form),
            "thresholds": learned.thresholds,
            "repeats": None,
            **learned.state,
        }
        with self._undone_on_failure():
            self._commit(state, classes_=task.classes, **learned.attributes)
            # Only the finished model can say how sure it is of repeats.
            repeats = find_repeats(task.train, task.copy_index, self._scores, learned.thresholds)
            state["repeats"] = to_plain(repeats)
            if self._rests_on_network():
                warn_if_untrained(task.train, self._scores)

    @property
    def _thresholds(self) -> np.ndarray | None:
        """Each tag's, in logits. A model of one label a text has none."""
        return self._state["thresholds"]

    def _sharpening(self, texts: TokenizedTexts) -> Sharpening:
        saved = self._state["repeats"]
        if saved is None:
            return Sharpening.none(len(texts))
        return self._cached("repeats", partial(from_plain, Repeats, saved)).sharpening(texts.tokens)

    def _predicted(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Score a chunk at a time, and keep only what ``finish`` makes of the logits."""
        return stacked(*self._streamed(partial(self._finished, finish), X))

    def _finished(
        self, finish: Callable[[np.ndarray], np.ndarray], texts: TokenizedTexts
    ) -> np.ndarray:
        predictor = self._predictor()
        if predictor and predictor.takes(texts.tokens):
            logits = predictor.logits(texts.tokens)
        else:
            logits = self._scores(texts)
        has_repeats = self._state["repeats"] is not None
        return finish(self._sharpening(texts).apply(logits) if has_repeats else logits)

    def _decided(self, texts: TokenizedTexts) -> np.ndarray:
        """Return the encoded labels."""
        thresholds = self._thresholds
        if thresholds is not None:  # sharpening can move a tag, but keeps the order of classes
            thresholds = self._sharpening(texts).undo(thresholds)
        predictor = self._predictor()
        if predictor and predictor.takes(texts.tokens):
            return links.decide(predictor.deciding_logits(texts.tokens, thresholds), thresholds)
        return links.decide(self._scores(texts), thresholds)

    def _streamed(self, work: Callable[[TokenizedTexts], T], X: Any) -> tuple[int, Iterator[T]]:
        self._check_fitted()
        settings = self._state["settings"]
        return stream(work, as_read(X, settings), settings, len(self.classes_), self.n_jobs)

    def _as_decisions(self, logits: np.ndarray) -> np.ndarray:
        if self._thresholds is not None:
            return logits - self._thresholds
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def _as_probabilities(self, logits: np.ndarray) -> np.ndarray:
        return links.probabilities(logits, are_tags=self._thresholds is not None)
