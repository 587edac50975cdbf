"""LinearDGoWClassifier, against its own description written out in plain Python."""

import math
import subprocess
import sys
from collections import Counter
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from corpora import X_NEW, X, noise, topical, y
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.svm import LinearSVC

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph._linear import prior

make = partial(LinearDGoWClassifier, random_state=0, n_jobs=1)

# The oracle has the settings for plenty of texts, which is 50 a class.
MORE, MORE_LABELS = topical(150)
# Some words share subwords, some are repeated, and some are never seen in training.
TEXTS = [*MORE, "oils oiled oil oil", "soups souped", "goals coaches", "matches coached"]
LABELS = np.array([*MORE_LABELS, "energy", "food", "sport", "sport"])
NEW = [*X_NEW, "oily oil oil the oil", "coaching", "zebra soups"]


def damped(counts):
    return {name: n if n < 1 else 1 + math.log(n) for name, n in counts.items()}


def words_of(text):
    return damped(Counter(text.split()))


def edges_of(text):
    pairs = pairwise(["", *text.split()])
    return damped(Counter(f"{source} → {target}".strip() for source, target in pairs))


def subwords_of(word):
    """Name the runs of 4 and 5 characters. Together they have length one."""
    padded = f" {word} "
    names = []
    for size in 4, 5:
        for start in range(len(padded) - size + 1):
            run = padded[start : start + size]
            names.append("…" * (run[0] != " ") + run.strip() + "…" * (run[-1] != " "))
    return dict.fromkeys(names, max(len(names), 1) ** -0.5)


class Oracle:
    """The features of a text, a word at a time, in the columns that the model names."""

    def __init__(self, model):
        self.names = model.get_feature_names_out().tolist()
        self.totals = self.count(TEXTS)
        self.idf = np.log((1 + len(TEXTS)) / (1 + self.totals)) + 1
        # An edge of one text is not weighed.
        self.idf[["→" in name for name in self.names] & (self.totals < 2)] = 0

    def row(self, values):
        return np.array([values.get(name, 0.0) for name in self.names])

    def spell(self, word):
        return self.row({name: n for name, n in subwords_of(word).items() if "…" in name})

    def count(self, texts):
        """How many texts hold each feature. A subword counts once for each word that has it."""
        rows = [self.row(words_of(text) | edges_of(text)) for text in texts]
        rows += [self.spell(word) for text in texts for word in words_of(text)]
        return np.count_nonzero(rows, axis=0)

    def parts(self, text):
        """Return the text's words, its edges, and a row of subwords for each distinct word."""
        words = self.row(words_of(text))
        edges = self.row(edges_of(text))
        spellings = np.array([n * self.spell(word) for word, n in words_of(text).items()])
        return [
            part * gain / math.hypot(1, 0.7, 1) / (np.linalg.norm(part * self.idf) or 1)
            for part, gain in [(words, 1), (edges, 0.7), (spellings, 1)]
        ]

    def features(self, text):
        words, edges, spellings = self.parts(text)
        return words + edges + spellings.sum(axis=0)

    def fit(self, is_in_class):
        """Return the weights and the intercept of NB-SVM, with log-odds as variances."""
        inside = self.count(np.array(TEXTS)[is_in_class])[self.idf > 0] + 0.3
        outside = self.count(np.array(TEXTS)[~is_in_class])[self.idf > 0] + 0.3
        variances = self.idf**2
        variances[self.idf > 0] *= np.abs(np.log(inside / inside.sum() * outside.sum() / outside))
        design = np.array([self.features(text) for text in TEXTS])
        scale = np.sqrt(variances / (design**2 @ variances).mean())
        svm = LinearSVC(tol=1e-6, intercept_scaling=0.1**0.5, dual=False)
        svm.fit(design * scale, is_in_class)
        return np.append(svm.coef_[0] * scale, svm.intercept_)


@pytest.fixture(scope="module")
def model():
    return make().fit(TEXTS, LABELS)


def test_the_names_are_the_words_then_the_edges_then_the_shared_subwords(model):
    words = sorted({word for text in TEXTS for word in text.split()})
    edges = {edge for text in TEXTS for edge in edges_of(text)}
    spellers = Counter(name for word in words for name in subwords_of(word))
    names = model.get_feature_names_out().tolist()
    n_direct = len(words) + len(edges)
    assert names[: len(words)] == words
    assert set(names[len(words) : n_direct]) == edges
    assert sorted(names[n_direct:]) == sorted(name for name, n in spellers.items() if n > 1)
    assert model.vocabulary_ == {name: column for column, name in enumerate(names)}
    assert make(use_edges=False).fit(TEXTS, LABELS).vocabulary_.keys() == set(names) - edges
    assert list(make(use_subwords=False).fit(TEXTS, LABELS).vocabulary_) == names[:n_direct]


@pytest.mark.parametrize(("labels", "n_rows"), [(LABELS, 3), (np.isin(LABELS, "food"), 1)])
def test_the_decision_is_the_features_times_coef_plus_the_intercept(labels, n_rows):
    model = make().fit(TEXTS, labels)
    oracle = Oracle(model)
    assert sp.issparse(model.coef_)
    assert model.coef_.shape == (n_rows, len(model.vocabulary_))
    assert model.intercept_.shape == (n_rows,)
    expected = [model.coef_ @ oracle.features(text) + model.intercept_ for text in NEW]
    assert_allclose(model.decision_function(NEW), np.squeeze(expected), atol=1e-4)


def test_coef_is_a_multiple_of_the_weights_that_liblinear_finds(monkeypatch):
    patient = prior.PLENTIFUL._replace(n_passes=100)
    monkeypatch.setattr("sk_textgraph._linear.svm.prior_for", lambda *sizes: patient)
    model = make().fit(TEXTS, LABELS)
    oracle = Oracle(model)
    expected = np.array([oracle.fit(label == LABELS) for label in model.classes_])
    found = np.column_stack([model.coef_.toarray(), model.intercept_])
    logit_scale = np.linalg.norm(found) / np.linalg.norm(expected)
    assert_allclose(found / logit_scale, expected, atol=0.03)


def test_an_explanation_gives_each_word_and_edge_its_features_times_coef(model):
    oracle = Oracle(model)
    coef = dict(zip(model.classes_, model.coef_.toarray(), strict=True))
    intercept = dict(zip(model.classes_, model.intercept_, strict=True))
    for text, why in zip(NEW, model.explain(NEW), strict=True):
        lead = coef[why.label] - coef[why.against]
        words, edges, spellings = oracle.parts(text)
        by_name = Counter(dict(zip(oracle.names, (words + edges) * lead, strict=True)))
        by_name.update(dict(zip(words_of(text), spellings @ lead, strict=True)))

        # Repeats share a feature equally, and the first word takes the edge from the start.
        tokens = text.split()
        steps = [f"{source} → {target}" for source, target in pairwise(tokens)]
        word_scores = [by_name[token] / tokens.count(token) for token in tokens]
        word_scores[0] += by_name[f"→ {tokens[0]}"]
        edge_scores = [by_name[step] / steps.count(step) for step in steps]
        assert_allclose(why.word_scores, word_scores, atol=1e-4)
        assert_allclose(why.edge_scores, edge_scores, atol=1e-4)
        assert why.bias == pytest.approx(intercept[why.label] - intercept[why.against], abs=1e-5)


def test_the_top_words_and_edges_have_the_largest_weights_in_coef(model):
    oracle = Oracle(model)
    for label, coef in zip(model.classes_, model.coef_.toarray(), strict=True):
        own_words = set(" ".join(np.array(TEXTS)[label == LABELS]).split())
        words = {(word,): coef @ (oracle.row({word: 1}) + oracle.spell(word)) for word in own_words}
        edges = {
            tuple(name.split(" → ")): weight
            for name, weight in zip(oracle.names, coef, strict=True)
            if " → " in name
        }
        for top, weights in (model.top_words, words), (model.top_edges, edges):
            ranking = top(1000)[label]
            positive = {term: weight for term, weight in weights.items() if weight > 0}
            # They are in margins, and coef_ is in logits.
            logit_scale = max(positive.values()) / ranking[0][-1]
            found = {row[:-1]: logit_scale * row[-1] for row in ranking}
            assert found == pytest.approx(positive, abs=1e-4)
            assert list(found.values()) == sorted(found.values(), reverse=True)
            assert top(3)[label] == ranking[:3]


WITHOUT_TORCH = """
import pickle, sys
from sk_textgraph import LinearDGoWClassifier

texts = [f"word{i % 2} other{i}" for i in range(30)]  # enough to calibrate on
model = pickle.loads(pickle.dumps(LinearDGoWClassifier().fit(texts, [0, 1] * 15)))
model.predict_proba(texts), model.explain(texts)[0].to_html(), model.top_words(), model.top_edges()
model.coef_, model.intercept_, model.vocabulary_
print(sorted({"numba", "skorch", "torch", "torch_geometric"} & sys.modules.keys()))
"""


def test_it_never_imports_torch():
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH], text=True)
    assert printed.strip() == "['numba']"


@pytest.mark.parametrize("name", ["coef_", "intercept_", "vocabulary_"])
def test_a_learned_attribute_needs_a_fit_and_follows_a_refit(name):
    model = make()
    with pytest.raises(NotFittedError):
        getattr(model, name)
    first = repr(getattr(model.fit(*noise(20)), name))
    second = repr(getattr(model.fit(X, y), name))
    assert first != second == repr(getattr(make().fit(X, y), name))


@pytest.mark.parametrize("params", [{}, {"window": 4, "use_subwords": False, "cv": 3}], ids=str)
def test_it_is_the_default_model_without_its_network(params):
    linear = make(**params).fit(TEXTS, LABELS)
    default = DGoWClassifier(random_state=0, max_epochs=1, **params)
    expected = linear.decision_function(NEW)
    assert np.abs(default.fit(TEXTS, LABELS).decision_function(NEW) - expected).max() > 1e-3
    default.set_params(learning_rate=1e-12).fit(TEXTS, LABELS)  # the network stays at zero
    assert_allclose(default.decision_function(NEW), expected, atol=1e-5)
    for ours, theirs in zip(linear.explain(NEW), default.explain(NEW), strict=True):
        assert_allclose(ours.totals, theirs.totals, atol=1e-5)
    assert linear.top_words() == default.top_words()
    assert linear.top_edges() == default.top_edges()


def test_probabilities_are_as_sure_as_held_out_texts_allow():
    texts, labels = noise(150)
    guessing = make().fit(texts * 2, np.tile(labels, 2))
    assert guessing.predict_proba(noise(150, seed=1)[0]).max(axis=1).mean() < 0.6
    assert make().fit(X, y).predict_proba(X_NEW).max(axis=1).mean() > 0.95


def test_the_window_is_refused_only_when_there_are_no_edges_to_read_it():
    def scores(**params):
        return make(**params).fit(X, y).decision_function(X_NEW)

    assert not np.allclose(scores(window=4), scores())
    with pytest.raises(ValueError, match="window=4 needs use_edges=True"):
        scores(window=4, use_edges=False)


def test_few_texts_keep_features_that_were_seen_once():
    model = make().fit(["activate it", "refund it"], [0, 1])
    assert model.predict(["activation", "refunded"]).tolist() == [0, 1]
    assert {"it", "‹it›", "acti…"} <= model.vocabulary_.keys()
    assert len(model.vocabulary_) == model.coef_.shape[1]
