"""What the two classifiers that are built on the linear model can do, and the others cannot."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.plain import from_plain
from sk_textgraph._base.task import Learned, Task
from sk_textgraph._base.unlabeled import read_unlabeled
from sk_textgraph._linear.encoder.classifier import EncoderClassifier
from sk_textgraph._linear.model import LinearModel
from sk_textgraph._linear.serving.classifier import ServedClassifier
from sk_textgraph._linear.unlabeled.selection import with_unlabeled
from sk_textgraph._linear.unlabeled.sources import named_sources
from sk_textgraph._text.reading import stacked
from sk_textgraph._text.tables.table import Table, is_table
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._utils.runtime import warn

_NAMES = rules.Rule(
    "a list of column names",
    lambda value: not isinstance(value, str | dict) and hasattr(value, "__len__"),
)


class EvidenceClassifier(ServedClassifier, EncoderClassifier):
    """It takes tables, tags and unlabelled texts.

    A subclass gives ``_linear_model``, and may give ``_obstacle``.
    """

    _default_window = 2
    _needs_class_graphs = True
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **EncoderClassifier._rules,
        "text_columns": rules.one_of("auto") | _NAMES,
        "use_edges": rules.BOOLEAN,
        "use_subwords": rules.BOOLEAN,
    }

    text_columns: Any

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_unlabeled: Any = None,
    ) -> Self:
        """Build the graphs and fit the model.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The training texts, or a table.
        y : array-like of shape (n_texts,), or (n_texts, n_classes)
            A label for each text, or tags: an indicator matrix, dense or sparse, or a list or set
            of labels for each text. -1 is a label like any other.
        sample_weight : array-like of shape (n_texts,), default=None
            Each text's weight in the loss; only the ratios matter, and outliers are trimmed.
            Weights do not change the graphs' counts, except that a text of weight zero is left out.
        groups : array-like of shape (n_texts,), default=None
            Texts of one group, such as a thread or an author, are held out together. None groups
            copies and near-copies.
        X_unlabeled : iterable of str, data frame, or Unlabeled, default=None
            More texts or rows, with no labels. Labels are spread to them over a graph of texts,
            and count as far as held-out labelled texts bear them out. It does not go with tags.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        return self._fit(X, y, sample_weight, groups, X_unlabeled=X_unlabeled)

    def fit_predict_proba(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_unlabeled: Any = None,
    ) -> np.ndarray:
        """Fit the model, and give each training text probabilities that never saw its label.

        They are the linear model's, each from a fit without the text's fold, and blended with naive
        Bayes on that fit's counts. A label that gets a low probability may be wrong. The fitted
        model is the one that ``fit`` gives.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The training texts.
        y : array-like of shape (n_texts,), or (n_texts, n_classes)
            Their labels or tags, as in ``fit``.
        sample_weight : array-like of shape (n_texts,), default=None
            As in ``fit``. A text that is left out of training is scored by the fitted model.
        groups : array-like of shape (n_texts,), default=None
            As in ``fit``.
        X_unlabeled : iterable of str, data frame, or Unlabeled, default=None
            As in ``fit``.

        Returns
        -------
        probabilities : ndarray of shape (n_texts, n_classes)
            The rows follow ``X``, and the columns ``classes_``.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> texts = [f"{word} {day}" for word in ("crude oil", "late goal") for day in range(8)]
        >>> labels = [0] * 7 + [1] * 9
        >>> probabilities = LinearDGoWClassifier(random_state=0).fit_predict_proba(texts, labels)
        >>> texts[probabilities[range(16), labels].argmin()]
        'crude oil 7'
        """
        self._require("fit_predict_proba")
        task = self._prepare(X, y, sample_weight, groups)
        learned = self._train(task, X_unlabeled)
        assert learned.cross_fit is not None
        logits = np.empty((len(task.texts), task.n_classes))
        logits[task.train.rows] = learned.cross_fit()
        self._keep(task, learned)
        left_out = np.setdiff1d(np.arange(len(logits)), task.train.rows)
        if len(left_out):
            logits[left_out] = self._scores(task.texts[left_out])
        return self._as_probabilities(logits)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Say how well each text fits its best class. It is low for a text of no class.

        A probability only compares the classes with each other. This also counts how much of the
        text the best class's graph holds. Choose a cut-off from held-out texts.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts.

        Returns
        -------
        scores : ndarray of shape (n_texts,)
            Only their order has a meaning.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> model = LinearDGoWClassifier().fit(["oil rose", "a late goal"], ["energy", "sport"])
        >>> fits, strays = model.score_samples(["oil rose", "bake in oil for an hour"])
        >>> bool(fits > strays)
        True
        """
        check_is_fitted(self)
        self._linear_model()  # a model that has none says so before any work is shared out
        return stacked(*self._streamed(self._typicality, X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._obstacle("tags") is None
        return tags

    def _train(self, task: Task, X_unlabeled: Any = None) -> Learned:
        defaults = {}
        if X_unlabeled is not None:
            self._require("X_unlabeled")
            if task.has_tags:
                raise ValueError(
                    "X_unlabeled does not go with tags, since each text is guessed to be in one "
                    "class. Leave it out, or pass one label a text."
                )
            task = with_unlabeled(task, read_unlabeled(X_unlabeled, task))
            defaults = {"n_unlabeled_": len(task.unlabeled or []), "unlabeled_weight_": 0.0}
        if self.encoder is None:
            learned = self._train_graphs(task)
        else:
            self._require("an encoder")
            learned = self._train_with_encoder(task)
        state = {**learned.state, "words": task.vocabulary.words}
        return replace(learned, state=state, attributes={**defaults, **learned.attributes})

    def _learned_from(self, words: list[str]) -> dict[str, list[str]] | None:
        saved = self._state.get("neighbours")
        if saved is None:
            return None
        sources = self._cached("neighbours", lambda: from_plain(sp.csr_array, saved))
        return named_sources(sources, self._linear_model().vocabulary, words)

    def _linear_model(self) -> LinearModel:
        raise NotImplementedError

    def _obstacle(self, job: str) -> str | None:
        """Say which parameter rules out a job, such as "tables" or "tags", if one does."""
        return None

    def _require(self, job: str) -> None:
        if obstacle := self._obstacle(job):
            raise ValueError(f"This {type(self).__name__} does not support {job}: {obstacle}")

    def _rests_on_network(self) -> bool:
        return False

    def _takes_tags(self) -> bool:
        self._require("tags")
        return True

    def _settings_for(self, X: Any) -> dict[str, Any]:
        settings = super()._settings_for(X)
        if is_table(X):
            self._require("tables")
            return {**settings, **Table.learn(X, self.text_columns).settings}
        self._warn_of_text_columns(X)
        return settings

    def _warn_of_text_columns(self, X: Any) -> None:
        if not isinstance(self.text_columns, str) and list(self.text_columns) != _columns(X):
            warn("text_columns has no effect, since X is not a data frame of several columns.")

    def _keep(self, task: Task, learned: Learned) -> None:
        if table := Table.of(task.settings):
            kinds = {column.name: column.kind for column in table.columns}
            learned.attributes.update(column_kinds_=kinds, n_features_in_=len(kinds))
            if all(isinstance(name, str) for name in kinds):
                learned.attributes["feature_names_in_"] = np.array(list(kinds), dtype=object)
        if learned.thresholds is not None:
            learned.attributes["thresholds_"] = expit(learned.thresholds)
        super()._keep(task, learned)

    def _typicality(self, texts: TokenizedTexts) -> np.ndarray:
        return self._linear_model().typicality(texts.tokens)


def _columns(X: Any) -> list[Any]:
    return list(getattr(X, "columns", []))
