"""The ``partial_fit`` method."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.classes import Classes
from sk_textgraph._base.plain import from_plain
from sk_textgraph._base.task import Examples, Learned, Task
from sk_textgraph._data.weights import as_weights, mean_weight
from sk_textgraph._linear.classifier import EvidenceClassifier
from sk_textgraph._linear.incremental.batch import BatchLabels, grown_vocabulary
from sk_textgraph._linear.incremental.growth import Places
from sk_textgraph._linear.incremental.memory import Memory
from sk_textgraph._linear.incremental.past import RECENCY, Past
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.reading import as_read, same_setting, tokenize_texts
from sk_textgraph._text.tables.table import Table
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils.runtime import warn


def _can_add_batches(classifier: EvidenceClassifier) -> bool:
    classifier._require("partial_fit")  # its error is shown as the cause of the method's absence
    return True


class IncrementalClassifier(EvidenceClassifier):
    """A batch is a task like any other, whose ``rest`` is the past."""

    @available_if(_can_add_batches)
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add a batch of texts to the model, or start one. New words and classes are welcome.

        Give each text once: the graphs count it each time. A batch that fails, or is interrupted,
        leaves the model as it was.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The new texts. A table's columns are judged, and binned, by the first batch.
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
        for name in "encoder", "word_vectors", "validation_fraction":
            if getattr(self, name, None) is not None:
                raise ValueError(
                    f"partial_fit does not go with {name}, which is fitted to all the texts at "
                    "once. Leave it at None, or use fit."
                )
        task = self._batch_task(X, y, classes, sample_weight)
        if task.has_tags:
            self._require("tags")
        learned = self._train(task)
        with self._undone_on_failure():
            if task.rest is None:
                self._keep(task, learned)
            else:
                self._keep_with_past(task, learned)
        return self

    def _prepare(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Task:
        task = super()._prepare(X, y, sample_weight, groups)
        if sample_weight is None:
            return task
        weights = as_weights(sample_weight, len(task.texts))[task.train.rows]
        return replace(task, weight_unit=mean_weight(weights, task.train.y))

    def _batch_task(self, X: Any, y: Any, declared: Any, sample_weight: Any) -> Task:
        memory = self._incremental_memory() if self.__sklearn_is_fitted__() else None
        settings = self._settings_for(X) if memory is None else self._state["settings"]
        texts = tokenize_texts(as_read(X, settings), settings, self.n_jobs)
        if not len(texts):
            raise ValueError("X holds no texts.")
        if (table := Table.of(settings)) and (ignored := table.newly_filled(X)):
            warn(
                f"The columns {ignored!r:.200} are ignored, since they were empty in the first "
                "batch. To use them, start again from a batch in which they have values."
            )
        earlier = None if memory is None else Classes.saved(self.classes_, self._state)
        labels = BatchLabels.read(y, sample_weight, declared, len(texts), earlier)
        used = texts[labels.rows]
        n_classes = len(labels.classes.names)
        sizes = labels.members.sum(axis=0)

        past = None
        if memory is None or earlier is None:
            vocabulary = Vocabulary.select(
                used.tokens, settings["min_df"], settings["max_features"]
            )
            unit = mean_weight(labels.weights, labels.y)
            costs = labels.costs(self.class_weight, unit, sizes)
            log_prior = labels.log_prior(costs, np.full(n_classes, -np.inf), 0)
        else:
            linear = self._linear_model()
            places = Places(labels.classes.places(earlier), n_classes)
            past = Past(self._loaded(), linear, memory, places)
            svm = linear.graphs.svm
            vocabulary = grown_vocabulary(linear.vocabulary, used.tokens, settings)
            unit = memory.weight_unit
            costs = labels.costs(self.class_weight, unit, sizes + places.spread(svm.class_sizes))
            log_prior = labels.log_prior(
                costs, places.spread(linear.log_prior, -np.inf), svm.n_texts
            )

        copy_index = CopyIndex.build(used.tokens)
        copies = copy_index.groups()
        return Task(
            texts=texts,
            train=Examples(used, labels.y, costs, labels.rows, copies, copies),
            valid=None,
            copy_index=copy_index,
            vocabulary=vocabulary,
            classes=labels.classes.names,
            tag_form=labels.classes.tag_form,
            log_prior=log_prior,
            settings=settings,
            rng=rules.generator(self.random_state),
            n_jobs=self.n_jobs,
            weight_unit=unit,
            rest=past,
        )

    def _incremental_memory(self) -> Memory:
        """Return what the last fit kept for this one, if the parameters still agree with it."""
        if self._state.get("incremental") is None:
            raise ValueError(
                "This model lacks the counts that partial_fit adds to: it was saved by an earlier "
                "release, or compressed, or fitted with X_unlabeled, an encoder or other node "
                "features. Refit it with fit, or call partial_fit on a clone."
            )
        memory = from_plain(Memory, self._state["incremental"])
        params = self._params()
        changed = [
            name
            for name, value in memory.params.items()
            if not same_setting(name, params[name], value)
        ]
        if changed:
            raise ValueError(
                f"{changed[0]} has changed since this model was fitted, and partial_fit cannot "
                "follow that. Set it back, or refit with fit."
            )
        return memory

    def _keep_with_past(self, task: Task, learned: Learned) -> None:
        past: Past = task.rest
        old = self._state
        if learned.thresholds is not None:
            # Each tag's threshold moves as far as the batch's share of its texts warrants.
            has_taught = learned.state["incremental"]["n_held_out"] > past.memory.n_held_out
            added = RECENCY * task.train.y.sum(axis=0) * has_taught
            seen = past.classes.spread(past.linear.graphs.svm.class_sizes)
            start = past.classes.spread(old["thresholds"], np.median(old["thresholds"]))
            moves = (learned.thresholds - start) * added / np.maximum(added + seen, 1)
            learned = replace(learned, thresholds=start + moves)
        self._keep(task, learned)
        # Two indexes of repeats cannot be merged, so the one that knows more of them stays.
        if not task.has_tags or len(old["thresholds"]) == task.n_classes:
            self._state["repeats"] = max(self._state["repeats"], old["repeats"], key=_n_repeats)


def _n_repeats(saved: dict[str, Any] | None) -> int:
    return 0 if saved is None else len(saved["index"]["signatures"])
