"""A classifier whose every answer a test dictates, and a drift summary to go with it."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from sk_textgraph import evaluate


class Scripted(ClassifierMixin, BaseEstimator):
    """The text "3" gets row 3 of the probabilities."""

    def __init__(self, classes, probabilities, **attributes):
        self.classes = classes
        self.probabilities = probabilities
        self.classes_ = np.array(classes)
        vars(self).update(attributes)

    @classmethod
    def answering(cls, answers, classes, **attributes):
        return cls(classes, np.equal.outer(list(answers), classes).astype(float), **attributes)

    @property
    def texts(self):
        return [str(row) for row in range(len(self.probabilities))]

    def fit(self, X, y):
        raise NotImplementedError

    def predict_proba(self, X):
        return np.array(self.probabilities)[list(map(int, X))]

    def predict(self, X):
        probabilities = self.predict_proba(X)
        if hasattr(self, "thresholds_"):
            return [self.classes_[row].tolist() for row in probabilities > self.thresholds_]
        return self.classes_[probabilities.argmax(axis=1)]

    def report(self, y=None, **options):
        return evaluate(self, self.texts, y, **options)

    def data(self, y=None, **options):
        return self.report(y, **options).to_dict()


def drift_summary(name="new"):
    """What ``compare_with_training`` might give, with ``name`` wherever a user's text can be."""
    return {
        "n_texts": 200,
        "n_training_texts": 1000,
        "n_repeats": 50,
        "has_drifted": True,
        "measures": [
            {"name": "length", "training": 12.0, "now": 31.0, "has_drifted": True},
            {"name": "unknown_words", "training": 0.05, "now": 0.06, "has_drifted": False},
            {"name": "confidence", "training": 0.9, "now": 0.7, "has_drifted": True},
        ],
        "classes": [
            {"label": "a", "training": 0.5, "now": 0.45, "has_drifted": False},
            {"label": name, "training": 0.1, "now": 0.3, "has_drifted": True},
        ],
        "new_words": [{"word": name, "training": 0.0, "now": 0.25}],
        "rising_words": [{"word": "vaccine", "training": 0.01, "now": 0.2}],
        "falling_words": [],
        "new_categories": [{"column": name, "value": name, "now": 0.125}],
    }


def findings_of(data):
    return {each["kind"]: each["text"] for each in data["findings"]}
