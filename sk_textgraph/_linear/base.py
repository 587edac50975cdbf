"""What the two classifiers that are built on the linear model can do, and the others cannot."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.classifier import BaseTextClassifier, missing_record
from sk_textgraph._base.mixins import ExplainMixin
from sk_textgraph._base.model import FitResult, FittedClassifier
from sk_textgraph._base.parameters import Need, unmet_need
from sk_textgraph._data.shortlists import shortlist_size_for
from sk_textgraph._data.training_data import (
    TARGET_KINDS,
    TrainingData,
    is_dask,
    prepare,
    refuse_dask,
)
from sk_textgraph._linear.confidence import are_confident, find_sure_paths, score_typicality
from sk_textgraph._linear.encoder import ENCODER_RULES, Encoder, EncoderHead
from sk_textgraph._linear.fitting.folds import LinearFitter, LinearOptions
from sk_textgraph._linear.fitting.in_memory import fit_in_memory
from sk_textgraph._linear.fitting.incremental import EarlierFit, GrowingCorpus, changed_parameter
from sk_textgraph._linear.fitting.keywords import temper
from sk_textgraph._linear.fitting.plan import Planner
from sk_textgraph._linear.model import EvidenceModel
from sk_textgraph._linear.shrinking import compress_classifier
from sk_textgraph._saved.format import from_plain
from sk_textgraph._text.reading import tokenize_texts
from sk_textgraph._text.tables.columns import KINDS
from sk_textgraph._text.tables.table import Table, is_table
from sk_textgraph._text.texts import UNSET, TextSettings, TokenizedTexts, same_setting
from sk_textgraph._utils.runtime import warn

_NAMES = rules.Rule(
    "a list of column names",
    lambda value: not isinstance(value, str | dict) and hasattr(value, "__len__"),
)
_KINDS = rules.Rule(
    f"a dict from column names to kinds, which are {KINDS}",
    lambda value: isinstance(value, dict) and all(kind in KINDS for kind in value.values()),
)
_HIERARCHY = rules.Rule(
    "a dict from each class to its parent, or the separator in the labels",
    lambda value: bool(value) if isinstance(value, str) else hasattr(value, "items"),
)
_PRECISION = rules.Rule(
    "a share above 0 and below 1, such as 0.95",
    lambda value: isinstance(value, Real) and 0 < float(value) < 1,
)
_FIXED_PARAMS = ("use_edges", "use_subwords", *UNSET)  # which no later batch may change


class BaseEvidenceClassifier(ExplainMixin):
    """It takes tables, tags, unlabelled texts, batches and Dask collections."""

    _default_window = 2
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **BaseTextClassifier._rules,
        **ENCODER_RULES,
        "class_keywords": rules.CLASS_KEYWORDS,
        "text_columns": rules.one_of("auto") | _NAMES,
        "column_kinds": _KINDS | rules.NONE,
        "hierarchy": _HIERARCHY | rules.NONE,
        "use_edges": rules.BOOLEAN,
        "use_subwords": rules.BOOLEAN,
    }
    _needs: ClassVar[Sequence[Need]] = [
        Need(
            "partial_fit Dask",
            "encoder=None, since an encoder is fitted to all the texts at once",
            lambda model: model.encoder is None,
        ),
        Need(
            "partial_fit Dask tags",
            "class_keywords=None, since keywords vote among all the texts for one class each",
            lambda model: model.class_keywords is None,
        ),
        Need("predict_path", "a hierarchy", lambda model: model.hierarchy is not None),
        Need(
            "tags",
            "hierarchy=None, since a text has one path down a hierarchy",
            lambda model: model.hierarchy is None,
        ),
    ]
    _prediction_params: ClassVar[tuple[str, ...]] = ("encoder", "memory", "device")

    use_edges: bool
    use_subwords: bool
    cv: int | None
    encoder: Any
    memory: Any
    text_columns: Any
    column_kinds: dict[Any, str] | None
    verbose: int
    device = "auto"
    word_vectors: Any = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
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
        y : array-like of shape (n_texts,), or (n_texts, n_classes), default=None
            A label for each text, or tags: an indicator matrix, dense or sparse, or a list or set
            of labels for each text. -1 is a label like any other. None needs ``class_keywords``.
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
        self._check_params()
        rng = rules.generator(self.random_state)
        if is_dask(X):
            data, result = self._fit_on_workers(X, y, sample_weight, groups, X_unlabeled, rng)
        else:
            data, result = self._fit_in_process(X, y, sample_weight, groups, X_unlabeled, rng)
        return self._store(FittedClassifier.of(data, result), result.attributes)

    @rules.available_if_supported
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
        self._check_params()
        rng = rules.generator(self.random_state)
        data, result = self._fit_in_process(X, y, sample_weight, groups, X_unlabeled, rng)
        if data.is_guessed or result.cross_fitted_logits is None:
            raise ValueError("fit_predict_proba needs labels to hold out. Call fit, then predict.")
        logits = np.empty((len(data.texts), data.target.n_classes))
        logits[data.train.rows] = result.cross_fitted_logits()
        left_out = np.setdiff1d(np.arange(len(logits)), data.train.rows)
        if len(left_out):
            logits[left_out] = result.model.chunked_logits(data.texts[left_out])
        self._store(FittedClassifier.of(data, result), result.attributes)
        return data.target.probabilities(logits)

    @rules.available_if_supported
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add a batch of texts to the model, or start one. New words and classes are welcome.

        The graphs count a text each time that it is given. A batch that fails, or is interrupted,
        leaves the model as it was.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The new texts. A table's column is judged again when a batch shows much more of it.
        y : array-like of shape (n_texts,), or (n_texts, n_classes)
            Their labels or tags, in the form of the earlier ones. One class is enough.
        classes : array-like of shape (n_classes,), default=None
            Never needed. It gives classes a column in ``predict_proba`` before they have a text.
        sample_weight : array-like of shape (n_texts,), default=None
            Each text's weight in the loss, on the scale of the first batch's.

        Returns
        -------
        self : object
            The classifier.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> model = LinearDGoWClassifier().fit(["oil rose", "a late goal"], ["energy", "sport"])
        >>> model = model.partial_fit(["bake the bread"], ["food"])
        >>> model.predict(["fresh bread", "what a goal"]).tolist()
        ['food', 'sport']
        """
        self._check_params()
        rng = rules.generator(self.random_state)
        earlier = self._earlier_fit() if self.__sklearn_is_fitted__() else None
        settings = self._settings_for(X) if earlier is None else self._fitted().settings
        settings = replace(settings, skipped_markup=())  # this batch may give it a meaning
        if is_table(X) and (earlier is None or settings.table):
            table = Table.learn_batch(X, self.text_columns, self.column_kinds, settings.table)
            settings = replace(settings, table=table)
        corpus = GrowingCorpus(earlier, classes)
        data = prepare(X, y, sample_weight, None, None, corpus, self._data_options(settings), rng)
        self._require(data.target.kind)
        if earlier is None:
            result = self._fit_model(data, rng)
            return self._store(FittedClassifier.of(data, result), result.attributes)
        result = self._fit_model(data, rng, earlier.fit_batch, earlier=earlier)
        return self._store(earlier.finish(data, result), result.attributes)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        if not (is_dask(X) and is_dask(y) and (sample_weight is None or is_dask(sample_weight))):
            return super().score(X, y, sample_weight)
        from sk_textgraph._linear.dask_prediction import accuracy_on_workers

        self._check_fitted()
        return accuracy_on_workers(self, X, y, sample_weight)

    @rules.available_if_supported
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
        self._evidence_model()
        return self._predict(score_typicality, X)

    @rules.available_if_supported
    def is_confident(self, X: ArrayLike, precision: ArrayLike = 0.95) -> np.ndarray:
        """Mark the predictions that can be taken unchecked at a precision.

        The cut-offs come from training texts that were held out in the fit, and so hold for texts
        like those. Nothing is marked if they were too few to show the precision. A text that is
        less typical than 99% of them, by ``score_samples``, is never marked.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts.
        precision : float or list of float, default=0.95
            The share of the marked predictions that should be right, above 0 and below 1. With
            tags, a prediction is right if all of its tags are.

        Returns
        -------
        is_confident : ndarray of shape (n_texts,), or (n_texts, n_precisions)
            Booleans.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> from sk_textgraph.datasets import load_docstrings
        >>> corpus = load_docstrings()
        >>> model = LinearDGoWClassifier(random_state=0).fit(corpus.X_train, corpus.y_train)
        >>> model.is_confident([corpus.X_train[0], "Где моя посылка?"], precision=0.9).tolist()
        [True, False]
        """
        self._evidence_model()
        trials = self._fitted().trials
        if trials is None:
            raise missing_record("the held-out scores that is_confident needs")
        precisions = np.asarray(precision, dtype=object)
        for each in precisions.ravel():
            rules.check_value("precision", each, _PRECISION)
        cut_offs = np.vectorize(trials.least_confidence, [float])(precisions)
        return self._predict(partial(are_confident, cut_offs, trials.least_typicality), X)

    @rules.available_if_supported
    def predict_path(self, X: ArrayLike, precision: float = 0.95) -> list[list[Any]]:
        """Place each text as deep in the hierarchy as is sure enough.

        A path goes on to the likeliest child for as long as that child's classes, together, are
        probable enough. The cut-off comes from held-out training texts, as in ``is_confident``.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts.
        precision : float, default=0.95
            The share of the paths that are not empty which should be right to their ends.

        Returns
        -------
        paths : list of list
            For each text, its ancestors from the top down, and lastly its class if that is sure
            too. It is empty for a text that cannot be placed.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> from sk_textgraph.datasets import load_docstrings
        >>> corpus = load_docstrings()
        >>> parents = dict.fromkeys(corpus.y_train, "other") | {"linalg": "algebra"}
        >>> model = LinearDGoWClassifier(hierarchy=parents, random_state=0)
        >>> model = model.fit(corpus.X_train, corpus.y_train)
        >>> model.predict_path(["Compute the eigenvalues of a matrix.", "Где посылка?"], 0.9)
        [['algebra', 'linalg'], []]
        """
        self._evidence_model()
        rules.check_value("precision", precision, _PRECISION)
        trials, hierarchy = self._fitted().trials, self._fitted().hierarchy
        if hierarchy is None:
            raise ValueError("This model was fitted without a hierarchy. Refit it.")
        if trials is None or trials.of_paths is None:
            raise missing_record("the held-out scores that predict_path needs")
        cut_off = trials.of_paths.least_confidence(precision)
        place = partial(find_sure_paths, hierarchy, cut_off, trials.least_typicality)
        return self._predict(place, X, hierarchy.spell)

    @rules.available_if_supported
    def compress(self, max_bytes: int) -> Self:
        """Return a copy that takes at most so many bytes when saved.

        The nodes, edges and subwords that matter least are dropped, and the weights of the others
        are rounded. It needs no texts. The copy predicts and explains, but cannot learn from
        further batches, and holds none of ``word_vectors`` but what its network has learnt.

        Parameters
        ----------
        max_bytes : int
            The most that ``joblib.dump`` or ``pickle.dump`` may write, with no compression of
            their own. A model that is small enough already loses no weight.

        Returns
        -------
        model : object
            A fitted classifier of the same class. This one is left as it was.

        Examples
        --------
        >>> import pickle
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> texts = [f"{word} {day}" for word in ("crude oil", "late goal") for day in range(200)]
        >>> model = LinearDGoWClassifier().fit(texts, ["energy"] * 200 + ["sport"] * 200)
        >>> small = model.compress(max_bytes=6000)
        >>> len(pickle.dumps(small)) <= 6000 < len(pickle.dumps(model))
        True
        >>> small.predict(["a goal"]).tolist()
        ['sport']
        """
        model = self._evidence_model()
        rules.check_value("max_bytes", max_bytes, rules.POSITIVE)
        return compress_classifier(self, model, max_bytes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = unmet_need(self, "tags", self._needs) is None
        return tags

    def _fit_model(
        self,
        data: TrainingData,
        rng: np.random.Generator,
        fit_linear: LinearFitter = fit_in_memory,
        encoder: Encoder | None = None,
        earlier: EarlierFit | None = None,
    ) -> FitResult:
        raise NotImplementedError

    def _fit_in_process(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        X_unlabeled: Any,
        rng: np.random.Generator,
    ) -> tuple[TrainingData, FitResult]:
        data = self._prepare(
            X, y, sample_weight, groups, X_unlabeled, rng, self._settings_with_table, TARGET_KINDS
        )
        self._require(data.target.kind)
        if data.unlabeled is not None:
            self._require("X_unlabeled")
        encoder = self._make_encoder()
        planner = Planner(self.class_keywords, self.class_weight, encoder, self.memory)
        data, fitter, attributes = planner.plan(data, self._linear_options(data, math.inf), rng)
        result = self._fit_model(data, rng, fitter, encoder)
        if data.is_guessed:
            result = temper(data, result)
        return data, replace(result, attributes=attributes | result.attributes)

    def _fit_on_workers(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        X_unlabeled: Any,
        rng: np.random.Generator,
    ) -> tuple[TrainingData, FitResult]:
        from sk_textgraph._linear.fitting.dask.corpus import Progress, ShardedCorpus

        obstacle = None
        if groups is not None or X_unlabeled is not None:
            obstacle = "groups and X_unlabeled need all the texts in one process."
        if not is_dask(y) or not (sample_weight is None or is_dask(sample_weight)):
            obstacle = "A fit on the workers needs y and any sample_weight as Dask collections too."
        if obstacle := unmet_need(self, "Dask", self._needs) or obstacle:
            refuse_dask(obstacle, X=X)
        self._check_table(X, len(getattr(X, "columns", [])) > 1)
        # The client's share of the work is small, and so is its memory.
        options = replace(self._data_options(self._own_settings(X)), n_jobs=1)
        with closing(Progress(self.verbose)) as progress:
            corpus = ShardedCorpus.read(
                X, y, sample_weight, options, self._learn_table, progress, rng
            )
            options = replace(options, settings=corpus.settings)
            weights = corpus.sample.weights
            data = prepare(corpus.sample_texts, None, weights, None, None, corpus, options, rng)
            self._require(data.target.kind)
            return data, self._fit_model(data, rng, corpus.fit)

    def _linear_options(self, data: TrainingData, n_to_hold_out: float) -> LinearOptions:
        # Guesses and an encoder may favour classes that a text's own words would not shortlist.
        can_shortlist = data.unlabeled is None and self.encoder is None and not data.is_guessed
        return LinearOptions(
            shortlist_size=shortlist_size_for(data.target.members, can_shortlist),
            use_edges=self.use_edges,
            use_subwords=self.use_subwords,
            cv=self.cv,
            # An encoder's head is cross-fitted too, and cannot be fitted to a spare fold later.
            n_to_hold_out=n_to_hold_out if data.vectors is None else math.inf,
            fixed_params={name: getattr(self, name) for name in _FIXED_PARAMS},
        )

    def _settings_for(self, X: Any) -> TextSettings:
        settings = super()._settings_for(X)
        if settings.graph == "mixed":
            raise ValueError(
                f"{type(self).__name__} needs a graph for each class, but the builder before it "
                "has graph='mixed'. Use graph='discriminative'."
            )
        self._check_table(X, is_table(X))
        return settings

    def _settings_with_table(self, X: Any) -> TextSettings:
        settings = self._settings_for(X)
        return replace(settings, table=self._learn_table(X)) if is_table(X) else settings

    def _learn_table(self, X: Any) -> Table:
        return Table.learn(X, self.text_columns, self.column_kinds)

    def _check_table(self, X: Any, has_several_columns: bool) -> None:
        if has_several_columns:
            self._require("tables")
            return
        columns = list(getattr(X, "columns", []))
        if not isinstance(self.text_columns, str) and list(self.text_columns) != columns:
            warn("text_columns has no effect, since X is not a data frame of several columns.")
        if self.column_kinds and self.column_kinds != dict.fromkeys(columns, "text"):
            raise ValueError("column_kinds needs X to be a data frame of several columns.")

    def _make_encoder(self) -> Encoder | None:
        return (
            None
            if self.encoder is None
            else Encoder(self.encoder, self.memory, self.device, verbose=self.verbose)
        )

    def _load_evidence_model(self, saved: dict[str, Any], **given: Any) -> EvidenceModel:
        head = from_plain(EncoderHead, saved["encoder"], encoder=self._make_encoder())
        return from_plain(EvidenceModel, saved, head=head, **given).unpack()

    def _evidence_model(self) -> EvidenceModel:
        model = self._fitted().model
        if not isinstance(model, EvidenceModel):  # node_features was set after the fit
            raise ValueError("This model was not fitted with node_features='evidence'. Refit it.")
        return model

    def _earlier_fit(self) -> EarlierFit:
        """Return the model for a batch to be added to, if the parameters still agree with it."""
        fitted = self._fitted()
        model = self._evidence_model()
        if model.incremental is None:
            raise ValueError(
                "This model lacks the counts that partial_fit adds to: it was saved by an earlier "
                "release, or compressed, or fitted with X_unlabeled, an encoder or keywords. Refit "
                "it with fit, or call partial_fit on a clone."
            )
        for name, value in model.incremental.params.items():
            if not same_setting(name, getattr(self, name), value):
                raise changed_parameter(name)
        return EarlierFit(model, model.incremental, fitted)

    def _predict(
        self,
        method: Callable[[FittedClassifier, TokenizedTexts], np.ndarray],
        X: Any,
        convert: Callable[[np.ndarray], Any] = np.asarray,
    ) -> Any:
        if not is_dask(X):
            return super()._predict(method, X, convert)
        from sk_textgraph._linear.dask_prediction import predict_lazily

        fitted = self._fitted()
        empty = convert(method(fitted, tokenize_texts([], fitted.settings)))
        return predict_lazily(self, partial(_predict_partition, method, convert), X, empty)


def _predict_partition(method: Any, convert: Any, model: BaseEvidenceClassifier, X: Any) -> Any:
    return model._predict(method, X, convert)
