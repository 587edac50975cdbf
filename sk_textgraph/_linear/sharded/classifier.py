"""What ``fit`` and the predictions do with a Dask collection."""

from contextlib import closing
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sk_textgraph._base.classes import Classes
from sk_textgraph._base.estimator import TextEstimator
from sk_textgraph._linear.classifier import EvidenceClassifier
from sk_textgraph._utils.runtime import warn


def is_dask(value: Any) -> bool:
    """Whether it is a Dask series, frame, array or bag."""
    return hasattr(type(value), "to_delayed")


class ShardedClassifier(EvidenceClassifier):
    """A sample is a task like any other, whose ``rest`` is on the workers."""

    def predict(self, X: ArrayLike) -> np.ndarray | Any:
        """Give each text its most probable class, or each tag that passes its threshold.

        Parameters
        ----------
        X : iterable of str, data frame, Dask collection, or a DiscriminativeGraphBuilder's output
            The texts.

        Returns
        -------
        labels : ndarray of shape (n_texts,)
            Values from ``classes_``. Tags come in the form that ``y`` had in ``fit``. A Dask
            collection gives a lazy Dask series, or a frame for a matrix of tags.
        """
        return self._lazily("predict", X) if is_dask(X) else super().predict(X)

    def predict_proba(self, X: ArrayLike) -> np.ndarray | Any:
        """Estimate each class's probability. An empty text gets the classes' priors.

        Parameters
        ----------
        X : iterable of str, data frame, Dask collection, or a DiscriminativeGraphBuilder's output
            The texts.

        Returns
        -------
        probabilities : ndarray of shape (n_texts, n_classes)
            The columns follow ``classes_``. With tags, a row need not add up to one. A Dask
            collection gives a lazy Dask frame.
        """
        return self._lazily("predict_proba", X) if is_dask(X) else super().predict_proba(X)

    def decision_function(self, X: ArrayLike) -> np.ndarray | Any:
        """Score each text in each class.

        Parameters
        ----------
        X : iterable of str, data frame, Dask collection, or a DiscriminativeGraphBuilder's output
            The texts.

        Returns
        -------
        scores : ndarray of shape (n_texts, n_classes), or (n_texts,) with two classes
            Scores whose softmax is ``predict_proba``. With two classes, the second's less the
            first's. With tags, each one's logit less its threshold. A Dask collection gives a lazy
            Dask frame, or series.
        """
        return self._lazily("decision_function", X) if is_dask(X) else super().decision_function(X)

    def score_samples(self, X: ArrayLike) -> np.ndarray | Any:
        return self._lazily("score_samples", X) if is_dask(X) else super().score_samples(X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        if is_dask(X) and is_dask(y) and (sample_weight is None or is_dask(sample_weight)):
            from sk_textgraph._linear.sharded.prediction import accuracy

            self._check_fitted()
            return accuracy(self, X, y, sample_weight)
        return super().score(_gathered(X), _gathered(y), _gathered(sample_weight))

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, **more_data: Any) -> Self:
        if not is_dask(X):
            return super()._fit(X, y, sample_weight, groups, **more_data)
        for name, value in {"encoder": self.encoder, **more_data}.items():
            if value is not None:
                raise ValueError(
                    f"{name} does not go with a Dask collection, since it needs all the texts in "
                    "one process. Leave it out, or pass X.compute()."
                )
        if reason := self._need_to_gather(y, sample_weight, groups):
            warn(f"X is gathered into this process, and not fitted where it lies: {reason}")
            return super()._fit(*map(_gathered, (X, y, sample_weight, groups)), **more_data)

        from sk_textgraph._linear.sharded.progress import Progress
        from sk_textgraph._linear.sharded.task import sharded_task

        self._check_params()
        if len(getattr(X, "columns", [])) > 1:
            self._require("tables")
        else:
            self._warn_of_text_columns(X)
        settings = TextEstimator._settings_for(self, X)  # a table's are added from a sample
        params = self._params()
        with closing(Progress(params["verbose"])) as progress:
            task = sharded_task(X, y, sample_weight, settings, params, progress)
            if task.has_tags:
                self._require("tags")
            self._keep(task, self._train(task))
        return self

    def _need_to_gather(self, y: Any, sample_weight: Any, groups: Any) -> str | None:
        if not is_dask(y):
            return "y is not a Dask collection."
        if sample_weight is not None and not is_dask(sample_weight):
            return "sample_weight is not a Dask collection."
        if groups is not None:
            return "groups need all the texts at once. Near-copies are grouped without them."
        if getattr(self, "validation_fraction", None) is not None:
            return self._obstacle("Dask") or "validation_fraction needs all the texts at once."
        return self._obstacle("Dask")

    def _lazily(self, method: str, X: Any) -> Any:
        from sk_textgraph._linear.sharded.prediction import lazily

        self._check_fitted()
        return lazily(self, method, X, Classes.saved(self.classes_, self._state))


def _gathered(value: Any) -> Any:
    return value.compute() if is_dask(value) else value
