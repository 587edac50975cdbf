"""The default model: its step features, its training set, and the bounds on its network."""

import numpy as np
import pytest
from corpora import CODES, X_NEW, X, features_of, noise, slow_pmi, y
from estimators import CLASSIFIERS, fit_once
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import Callback

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph._data.classes import indicator
from sk_textgraph._dgow.default import fit as default
from sk_textgraph._dgow.default.inputs import EvidenceGraphs, node_features
from sk_textgraph._linear.fitting import in_memory
from sk_textgraph._linear.fitting.folds import SVMTrainer


def test_node_features_are_propagated_within_their_own_class():
    features = features_of(X, window=3)
    members = indicator(CODES, 3)
    fitter, rows = SVMTrainer(features, members, np.ones(len(X)), seed=0), np.arange(len(X))
    svm = fitter.svm(rows)
    graphs = fitter.graphs(svm, rows)
    architecture = CLASSIFIERS["dgow"](gnn="gcn").fit(X, y)._fitted().model.network.architecture
    evidence = EvidenceGraphs.build(graphs, features, architecture, ranks=None)

    words = features.extractor.vocabulary.words
    adjacency = np.eye(len(words))
    for (a, b), pmi in slow_pmi([text.split() for text in X[1::3]], 3).items():
        adjacency[words.index(a), words.index(b)] = adjacency[words.index(b), words.index(a)] = pmi
    scale = adjacency.sum(1) ** -0.5
    normalised = scale[:, None] * adjacency * scale

    nodes = graphs.find(np.arange(len(words)), np.ones(len(words), int))
    has = nodes >= 0
    expected = normalised[has][:, has] @ node_features(svm, features)[nodes[has]]
    assert_allclose(evidence.propagated[nodes[has]], expected, atol=1e-5)
    assert nodes[words.index("oil")] == -1 < nodes[words.index("soup")]


def test_a_rows_label_does_not_reach_its_own_step_features(monkeypatch):
    """Only the scale of the logits, one number for the whole corpus, is fitted to every label."""
    seen = []
    monkeypatch.setattr(in_memory, "assign_folds", lambda *_: np.arange(len(X)) % 5)

    train = default._train

    def watch(model, sets, *rest):
        seen.append(sets)
        return train(model, [], *rest)

    monkeypatch.setattr(default, "_train", watch)

    def first_text_of_each_fold(labels):
        DGoWClassifier(random_state=0).fit(X, labels)
        inputs = [fold.texts.read(np.array([0])) for fold in seen.pop()]
        return [np.append(each.steps.features, each.classes) for each in inputs]

    before = first_text_of_each_fold(CODES)
    after = first_text_of_each_fold(np.append(2, CODES[1:]))
    assert_array_equal(after[0], before[0])
    assert not np.array_equal(after[1], before[1])


def test_repeated_texts_do_not_breed_confidence():
    texts, labels = noise(150)

    def confidence(**params):
        model = DGoWClassifier(random_state=0, **params).fit(texts * 2, np.tile(labels, 2))
        return model.predict_proba(noise(150, seed=1)[0]).max(axis=1).mean()

    assert confidence() < 0.6 < confidence(cv=None)


def test_the_end_of_a_long_text_counts():
    model = fit_once(CLASSIFIERS["dgow"])
    endings = [" oil gas crude" * 9, " goal match coach" * 9]
    assert model.predict(["the a " * 5000 + end for end in endings]).tolist() == ["energy", "sport"]


def test_classes_that_are_not_candidates_are_still_ranked():
    model = DGoWClassifier(n_candidates=2, random_state=0)
    model.fit([f"w{i % 6} filler{i}" for i in range(60)], np.arange(60) % 6)
    (probabilities,) = model.predict_proba(["w0 w0 w0 w1 w1 w2"])
    assert probabilities[2] > probabilities[3:].max() > 0


def test_word_order_and_spelling_are_evidence():
    texts = [f"{words} x{i}" for i in range(20) for words in ("dog bites man", "man bites dog")]
    model = DGoWClassifier(random_state=0).fit(texts, ["dull", "news"] * 20)
    assert model.predict(["man bites dog", "dog bites man"]).tolist() == ["news", "dull"]
    model.fit(["walked", "walker", "singing", "singer"], [0, 0, 1, 1])
    assert model.predict(["walks", "sings"]).tolist() == [0, 1]
    assert model.history_ == []


def test_n_jobs_does_not_change_the_model():
    one, two = (CLASSIFIERS["dgow"](n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(one.predict_proba(X_NEW), two.predict_proba(X_NEW))


@pytest.mark.parametrize("n_texts", [9, 21, 33])
def test_texts_that_share_only_filler_are_remembered(n_texts):
    texts, labels = [f"w{i} please" for i in range(n_texts)], np.arange(n_texts) % 3
    model = DGoWClassifier(random_state=0).fit(texts * 10, np.tile(labels, 10))
    assert model.score(texts, labels) == 1


def test_the_network_cannot_overturn_a_sure_linear_score():
    class Contrarian(Callback):
        def on_train_end(self, net, **kwargs):
            net.module_.aggregator.gates.bias.data[:3] = -100  # reverses the evidence

    model = DGoWClassifier(callbacks=[Contrarian()], random_state=0)
    model.fit(X + ["thanks a lot"] * 50, [*y, *["food"] * 50])
    assert model.predict(["thanks a lot"]).tolist() == ["food"]
    assert model.score(["the oil soup soup of a new today"], ["food"]) == 0


def test_near_chance_the_network_does_not_invert_the_linear_score():
    """Held-out scores of balanced noise tend to point the wrong way."""
    for seed in range(4):
        texts, labels = noise(100, seed)
        new = noise(100, seed + 10)[0]
        whole = DGoWClassifier(random_state=seed).fit(texts, labels)
        linear = LinearDGoWClassifier(random_state=seed).fit(texts, labels)
        assert np.corrcoef(whole.decision_function(new), linear.decision_function(new))[0, 1] > 0.98


@pytest.mark.parametrize(
    ("n_words", "n_times", "n_vectors"), [(500, 4, 300), (500, 5, 500), (2500, 5, 2000)]
)
def test_words_that_are_seen_often_get_a_learned_vector(n_words, n_times, n_vectors):
    texts = [" ".join(f"w{i}" for i in range(row, n_words, 10)) for row in range(10)] * n_times
    model = DGoWClassifier(max_epochs=1, random_state=0).fit(texts, np.arange(len(texts)) % 2)
    assert len(model._fitted().model.network.weights["nodes.words"]) == n_vectors + 1
