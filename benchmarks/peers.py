"""The classifiers that ours are compared with."""

import re
import tempfile
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC


def word_svm(random_state=0):
    return make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=random_state))


def words_and_characters():
    words = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))
    runs = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(3, 5), min_df=2)
    return make_union(words, runs)


def word_and_character_svm(random_state=0):
    return make_pipeline(words_and_characters(), LinearSVC(random_state=random_state))


def best_cost(make_svm, features, y, scoring):
    """Choose C by three-fold cross-validation. The features use no labels, so are made once."""
    folds = KFold(3, shuffle=True, random_state=0)

    def score(cost):
        return cross_val_score(make_svm(cost), features, y, cv=folds, scoring=scoring).mean()

    return max([0.03, 0.1, 0.3, 1.0], key=score)


class FastText:
    """fastText with word pairs, and one setting for every corpus. Needs the bench extra."""

    def __init__(self, random_state=0):
        self.seed = random_state

    def fit(self, X, y):
        import fasttext

        self.classes_, codes = np.unique(y, return_inverse=True)
        order = np.random.default_rng(self.seed).permutation(len(y))  # corpora come sorted
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "train")
            path.write_text("".join(f"__label__{codes[i]} {_line(X[i])}\n" for i in order), "utf-8")
            # With fewer than ten threads it leaves weights uninitialised, and can reach NaN.
            self.model = fasttext.train_supervised(
                str(path), **SETTINGS, thread=10, seed=self.seed, verbose=0
            )
        return self

    def predict(self, X):
        labels = self.model.predict([_line(text) for text in X])[0]
        return self.classes_[[int(label.removeprefix("__label__")) for (label,) in labels]]

    def __getstate__(self):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save_model(f"{folder}/model")
            return {**vars(self), "model": Path(folder, "model").read_bytes()}

    def __setstate__(self, state):
        import fasttext

        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model").write_bytes(state["model"])
            vars(self).update(state, model=fasttext.load_model(f"{folder}/model"))


SETTINGS = {"dim": 50, "epoch": 50, "lr": 1.0, "wordNgrams": 2, "bucket": 500_000}


def _line(text):
    return " ".join(re.findall(r"[^\W_]+|[^\w\s]", text.lower()))
