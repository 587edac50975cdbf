"""The classifiers that ours are compared with."""

import re
import tempfile
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

TOKEN = r"[^\W_]+|[^\w\s]"
# With fewer than ten threads fastText leaves weights uninitialised, and can reach NaN.
FASTTEXT = {"dim": 50, "epoch": 50, "lr": 1.0, "wordNgrams": 2, "bucket": 500_000, "thread": 10}


def word_svm(random_state=0):
    return make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=random_state))


def words_and_characters():
    words = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))
    runs = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(3, 5), min_df=2)
    return make_union(words, runs)


def word_and_character_svm(random_state=0):
    return make_pipeline(words_and_characters(), LinearSVC(random_state=random_state))


def search_cost(svm, costs, parameter="C", **options):
    """Choose C in three training folds. The features use no labels, so they are made only once."""
    folds = KFold(3, shuffle=True, random_state=0)
    return GridSearchCV(svm, {parameter: costs}, cv=folds, **options)


def tuned_svm(random_state=0):
    search = search_cost(LinearSVC(random_state=random_state), [0.1, 0.3, 1.0, 3.0])
    return make_pipeline(words_and_characters(), search)


class NBSVM(ClassifierMixin, BaseEstimator):
    """Wang and Manning (2012), for each class against the rest.

    They have C = 1, and blend the weights with naive Bayes's. On held-out training texts of five of
    our corpora, C = 0.1 with no blend was better on average.
    """

    def __init__(self, C=0.1, random_state=0):
        self.C = C
        self.random_state = random_state

    def fit(self, X, y):
        self.classes_, codes = np.unique(y, return_inverse=True)
        positives = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        weights, self.intercept_ = zip(*(self._fit(X, codes == c) for c in positives), strict=True)
        self.coef_ = np.column_stack(weights)
        return self

    def _fit(self, X, is_in):
        inside, outside = (1 + X.T @ rows.astype(float) for rows in (is_in, ~is_in))
        ratios = np.log(inside / inside.sum()) - np.log(outside / outside.sum())
        scaled = X.astype(float)
        scaled.data *= ratios[scaled.indices]
        svm = LinearSVC(C=self.C, random_state=self.random_state).fit(scaled, is_in)
        return svm.coef_[0] * ratios, svm.intercept_[0]

    def predict(self, X):
        scores = X @ self.coef_ + self.intercept_
        return self.classes_[scores.argmax(1) if scores.shape[1] > 1 else 1 * (scores[:, 0] > 0)]


def nb_svm(random_state=0):
    """On the presence of words and word pairs, with punctuation as in that paper."""
    presence = CountVectorizer(ngram_range=(1, 2), token_pattern=TOKEN, binary=True)
    return make_pipeline(presence, NBSVM(random_state=random_state))


class FastText:
    """fastText with word pairs, and one setting for every corpus. Needs the bench extra."""

    def __init__(self, random_state=0):
        self.seed = random_state

    def fit(self, X, y):
        import fasttext

        self.classes_, codes = np.unique(y, return_inverse=True)
        order = np.random.default_rng(self.seed).permutation(len(y))  # corpora come sorted
        lines = [f"__label__{codes[i]} {_line(X[i])}\n" for i in order]
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(lines)
            file.flush()
            self.model = fasttext.train_supervised(file.name, **FASTTEXT, seed=self.seed, verbose=0)
        return self

    def predict(self, X):
        labels = self.model.predict([_line(text) for text in X])[0]
        return self.classes_[[int(label.removeprefix("__label__")) for (label,) in labels]]

    def __getstate__(self):
        if not hasattr(self, "model"):
            return vars(self)
        with tempfile.TemporaryDirectory() as folder:
            self.model.save_model(f"{folder}/model")
            return {**vars(self), "model": Path(folder, "model").read_bytes()}

    def __setstate__(self, state):
        import fasttext

        vars(self).update(state)
        if "model" in state:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "model").write_bytes(state["model"])
                self.model = fasttext.load_model(f"{folder}/model")


def _line(text):
    return " ".join(re.findall(TOKEN, text.lower()))
