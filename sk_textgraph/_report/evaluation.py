"""``evaluate``, which gathers a report's data."""

import math
from collections.abc import Sized
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sk_textgraph._data.training_data import refuse_dask
from sk_textgraph._report import examples, scores
from sk_textgraph._report.columns import judge_columns
from sk_textgraph._report.confidence import judge_confidence, try_is_confident
from sk_textgraph._report.findings import list_findings
from sk_textgraph._report.predictions import Predictions
from sk_textgraph._report.report import Report
from sk_textgraph._report.subject import Subject, as_rereadable
from sk_textgraph._utils.wrappers import unwrap

_DRIFT_SAMPLE = 5000
_N_TOP_WORDS = 8
# Every report has every part, so a program can read one without asking whether it is there.
_PARTS = (
    "majority_label",
    "scores",
    "at_k",
    "classes",
    "confusion_matrix",
    "confusions",
    "confidence",
    "is_confident",
    "doubtful_labels",
    "top_words",
    "table",
    "drift",
    "comparison",
)


def evaluate(
    model: Any, X: ArrayLike, y: ArrayLike | None = None, *, against: Any = None
) -> Report:
    """Report how good a fitted classifier is or, without labels, whether its texts have drifted.

    The report quotes some of the texts, so share it only with those who may read them.

    Parameters
    ----------
    model : classifier
        Any of this package's, fitted. It may be inside pipelines and searches. The parts that
        need a method which it lacks, such as ``explain``, are left out.
    X : iterable of str, or data frame
        Texts or rows that the model was not fitted to.
    y : array-like of shape (n_texts,), or (n_texts, n_classes), default=None
        Their labels or tags, in any form that ``fit`` takes. With None, the report says how the
        texts differ from the training texts.
    against : classifier, default=None
        Another fitted model, to compare with on the same rows. It needs only ``predict``.

    Returns
    -------
    report : Report
        It prints as text, shows in a notebook, and gives HTML and JSON. The same arguments give
        the same report.

    Examples
    --------
    >>> from sk_textgraph import LinearDGoWClassifier, evaluate
    >>> model = LinearDGoWClassifier().fit(["oil rose", "a late goal"], ["energy", "sport"])
    >>> texts = ["oil fell", "what a goal", "oil on the pitch", "fresh oil and bread"]
    >>> data = evaluate(model, texts, ["energy", "sport", "sport", "food"]).to_dict()
    >>> data["scores"]["accuracy"]["value"]
    0.5
    >>> [(each["label"], each["predicted"]) for each in data["confusions"]]
    [('sport', 'energy'), ('food', 'energy')]
    """
    refuse_dask("evaluate runs in one process.", X=X, y=y)
    if against is not None and not hasattr(against, "predict"):
        raise TypeError(f"against must be a fitted classifier; got {against!r:.80}.")
    X = as_rereadable(X)
    if isinstance(X, Sized) and not len(X):
        raise ValueError("X holds no texts.")
    subject = Subject.of(model, X)
    data: dict[str, Any] = dict.fromkeys(_PARTS)

    if y is None:
        data["drift"] = _measure_drift(subject)
    if y is not None or against is not None:
        predictions = Predictions.make(subject, y, None if against is None else against.predict(X))
    if y is not None:
        data |= _judge(subject, predictions)
    if against is not None:
        data["comparison"] = {
            "model": type(unwrap(against)[1]).__name__,
            **({} if y is None else scores.paired_scores(predictions)),
            **examples.find_differences(subject, predictions, has_y=y is not None),
        }

    about = {
        "model": type(subject.classifier).__name__,
        "n_texts": subject.n_rows,
        "has_tags": subject.thresholds is not None,
    }
    data = _as_json(data)
    findings = list_findings(about | data, getattr(subject.classifier, "leaking_columns_", []))
    return Report({**about, "findings": findings, **data})


def _measure_drift(subject: Subject) -> dict[str, Any]:
    if not hasattr(subject.classifier, "compare_with_training"):
        raise TypeError(
            f"A {type(subject.classifier).__name__} keeps no summary of its training texts, so "
            "evaluate needs y."
        )
    return subject.classifier.compare_with_training(subject.inputs)


def _judge(subject: Subject, predictions: Predictions) -> dict[str, Any]:
    """Return the parts of a report with labels."""
    classifier = subject.classifier
    classes = scores.class_scores(predictions)
    parts = {
        **scores.headline_scores(predictions),
        "at_k": scores.scores_at_k(predictions),
        "classes": classes,
        "confusion_matrix": examples.confusion_matrix(predictions),
        "confusions": examples.find_confusions(subject, predictions),
        "confidence": judge_confidence(predictions, classes),
        "is_confident": try_is_confident(subject, predictions),
        "doubtful_labels": examples.find_doubtful_labels(subject, predictions),
        "table": judge_columns(subject, predictions),
    }
    if hasattr(classifier, "top_words"):
        parts["top_words"] = [
            {"label": label, "words": [word for word, weight in pairs if weight > 0]}
            for label, pairs in classifier.top_words(_N_TOP_WORDS).items()
        ]
    if hasattr(classifier, "compare_with_training"):
        sample = subject.take(subject.sample(_DRIFT_SAMPLE))
        with suppress(ValueError):  # an older file, or a compressed one, has no summary
            parts["drift"] = classifier.compare_with_training(sample)
    return parts


def _as_json(value: Any) -> Any:
    """Return a value in the types of strict JSON, where what is undefined is None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_json(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or type(value) in (bool, int, str) else str(value)
