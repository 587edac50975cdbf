"""The default model's features, linear fit and cross-fitting."""

import math
from collections import Counter
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from corpora import noise, slow_pmi, token_lists, topical
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from skorch.callbacks import Callback

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder
from sk_textgraph._base.folds import assign_folds, cross_fit, hold_out
from sk_textgraph._dgow.default.features import EvidenceWalks
from sk_textgraph._linear import evidence as linear
from sk_textgraph._linear import solver
from sk_textgraph._linear.features import FeatureSpace
from sk_textgraph._linear.graphs import EvidenceGraphs
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils import lookup

X, y = topical(90)
X_NEW, Y_NEW = topical(30, seed=1)
CODES = np.unique(y, return_inverse=True)[1]


def encode(texts, window=2, new=None):
    tokens = tokenize(texts)
    vocabulary = Vocabulary.select(tokens, 1, None)
    space = FeatureSpace.learn(tokens, vocabulary, window)
    return space.encode(tokenize(new or texts), vocabulary)


def sparse(shape, seed):
    return lookup.compact(sp.random_array(shape, density=0.3, rng=seed))


@given(st.integers(0, 1000))
def test_lookups_equal_dense_indexing(seed):
    rng, matrix, left = np.random.default_rng(seed), sparse((6, 9), seed), sparse((4, 20), seed)
    dense = np.pad(matrix.toarray(), (0, 1))  # -1 reads a zero
    rows, columns = rng.integers(-1, 6, 20), rng.integers(-1, 9, (3, 20))
    assert_array_equal(lookup.entries(matrix, rows, columns), dense[rows, columns])
    assert_allclose(lookup.dense_product(left, matrix, rows), left @ dense[rows, :-1], rtol=1e-5)


@given(token_lists, st.integers(2, 5))
def test_edges_are_damped_counts_of_ordered_pairs(texts, window):
    assume(any(texts))
    features = encode(list(map(" ".join, texts)), window)
    names, found = [*features.tokens.words, "^"], features.edges.toarray()
    edges = [divmod(key - 1, len(names) - 1) for key in features.space.edge_keys]
    for row, tokens in enumerate(texts):
        counts = Counter({("^", first): 1 for first in tokens[:1]})
        for gap in range(1, window):
            for pair in zip(tokens, tokens[gap:], strict=False):
                counts[pair] += 1 / gap
        expected = {pair: n if n < 1 else 1 + math.log(n) for pair, n in counts.items()}
        ours = {(names[a], names[b]): v for (a, b), v in zip(edges, found[row], strict=True) if v}
        assert ours == pytest.approx(expected, rel=1e-5)


def test_an_unseen_word_has_the_pieces_that_known_words_share():
    features = encode(["walked walker talked"], new=["walks"])
    # " wal", "walk" and " walk", out of its seven pieces
    assert_allclose(features.spelling.data, [7**-0.5] * 3, rtol=1e-6)
    assert features.word_ids.tolist() == [-1]


def test_the_solver_converges_to_liblinears_svm(monkeypatch):
    monkeypatch.setattr(solver, "_N_PASSES", 400)
    rng, n_classes = np.random.default_rng(0), 11
    direct = sp.hstack([sparse((60, 12), 0), sp.csr_array((60, 7))], "csr")
    words, spelling = (
        sparse((60, 9), 1),
        sp.hstack([sp.csr_array((9, 12)), sparse((9, 7), 2)], "csr"),
    )
    labels, costs = np.arange(60) % n_classes, rng.uniform(0.5, 2, 60)
    variances = rng.uniform(0.2, 2, (19, n_classes))
    weights, intercepts = solver.solve(direct, words, spelling, labels, costs, variances, 0)
    for c in range(n_classes):
        scale = np.sqrt(variances[:, c])
        svm = LinearSVC(tol=1e-8, intercept_scaling=solver._INTERCEPT_VARIANCE**0.5, dual=False)
        svm.fit((direct + words @ spelling).toarray() * scale, labels == c, sample_weight=costs)
        assert_allclose(weights[:, c], svm.coef_[0] * scale, atol=0.02)
        assert intercepts[c] == pytest.approx(svm.intercept_[0], abs=0.02)


def test_classes_can_be_fitted_a_few_at_a_time(monkeypatch):
    def scores():
        graphs = EvidenceGraphs.build(encode(X), CODES, np.ones(len(X)), 0, np.arange(len(X)))
        return EvidenceWalks(graphs, encode(X), 4, None, 1).linear

    together = scores()
    monkeypatch.setattr(linear, "_CLASSES_AT_ONCE", 2)
    assert_allclose(scores(), together, atol=1e-4)


def test_a_node_hears_its_neighbours_in_its_own_class():
    texts = encode(X, window=3)
    graphs = EvidenceGraphs.build(texts, CODES, np.ones(len(X)), 0, np.arange(len(X)))
    words, adjacency = texts.tokens.words, np.eye(len(texts.tokens.words))
    for (a, b), pmi in slow_pmi([text.split() for text in X[1::3]], 3).items():
        adjacency[words.index(a), words.index(b)] = adjacency[words.index(b), words.index(a)] = pmi
    scale = adjacency.sum(1) ** -0.5
    nodes = graphs.find(texts.word_ids, np.ones(len(words), int))
    expected = (scale[:, None] * adjacency * scale) @ lookup.pick(graphs.nodes, nodes)
    assert_allclose(lookup.pick(graphs.heard, nodes), expected, atol=1e-5)
    assert nodes[words.index("oil")] == -1 < nodes[words.index("soup")]


def test_a_rows_label_does_not_reach_its_own_features():
    texts, folds = encode(X), np.arange(len(X)) % 5

    def read(labels, row):
        _, held_out = cross_fit(
            partial(EvidenceGraphs.build, texts, labels, np.ones(len(X)), 0), len(X), folds, 2
        )
        rows, graphs = held_out[folds[row]]
        walks = EvidenceWalks(graphs, texts.take(rows), 2, "gcn", 1)
        reading = walks.read(np.flatnonzero(rows == row), wanted=labels[[[row]]])
        return np.concatenate([x.ravel() for x in (reading.steps, reading.linear, reading.classes)])

    changed = CODES.copy()
    changed[0] = 2
    assert_array_equal(read(changed, 0), read(CODES, 0))
    assert not np.array_equal(read(changed, 1), read(CODES, 1))


def test_copies_stay_together_and_classes_are_spread():
    rng, tokens = np.random.default_rng(0), tokenize([*X, *(f" {text.upper()}" for text in X)])
    folds = assign_folds(tokens, np.tile(CODES, 2), 5, rng).reshape(2, -1)
    held = hold_out(tokens, np.tile(CODES, 2), 0.2, rng).reshape(2, -1)
    assert_array_equal(folds[0], folds[1])
    assert_array_equal(held[0], held[1])
    assert np.bincount(folds[0] * 3 + CODES).tolist() == [6] * 15
    assert np.bincount(CODES[held[0]]).tolist() == [6] * 3


def test_repeated_texts_do_not_breed_confidence():
    texts, labels = noise(150)

    def confidence(**params):
        model = DGoWClassifier(random_state=0, **params).fit(texts * 2, np.tile(labels, 2))
        return model.predict_proba(noise(150, seed=1)[0]).max(axis=1).mean()

    assert confidence() < 0.6 < confidence(cv=None)


def test_the_end_of_a_long_text_counts():
    model = DGoWClassifier(random_state=0).fit(X, y)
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
    one, two = (DGoWClassifier(n_jobs=n, random_state=0, device="cpu").fit(X, y) for n in (1, 2))
    assert_array_equal(one.predict_proba(X_NEW), two.predict_proba(X_NEW))


def test_scores_equal_a_hand_computation():
    builder = DiscriminativeGraphBuilder(output="scores")
    builder.fit(["a b", "c d", "e f", "a c", "b d"], ["x", "x", "x", "z", "z"])
    first, empty = builder.transform(["b a c new d", ""])
    found = dict(zip(builder.get_feature_names_out(), first, strict=True))
    assert found["edge_share_x"] == found["edge_share_z"] == 1 / 4
    assert found["mean_pmi_x"] == pytest.approx(math.log(3) / 4)
    assert found["mean_pmi_z"] == pytest.approx(math.log(2) / 4)
    assert not empty.reshape(2, 3)[:, 1:].any()
    assert builder.transform([]).shape == (0, 6)


def test_only_fit_transform_is_cross_fitted():
    texts, labels = noise(300)
    builder = DiscriminativeGraphBuilder(output="scores", random_state=0)
    crossed, leaky = builder.fit_transform(texts * 2, np.tile(labels, 2)), builder.transform(texts)
    for column in 3, 4, 5:
        assert abs(roc_auc_score(labels, crossed[:300, column]) - 0.5) < 0.1
        assert roc_auc_score(labels, leaky[:, column]) > 0.99
    assert_array_equal(builder.fit(texts * 2, np.tile(labels, 2)).transform(texts), leaky)


def test_scores_feed_any_estimator():
    builder = DiscriminativeGraphBuilder(output="scores", window=3, random_state=0)
    assert make_pipeline(builder, LogisticRegression()).fit(X, y).score(X_NEW, Y_NEW) > 0.9
    with pytest.raises(ValueError, match="needs a graph for each class"):
        builder.set_params(graph="mixed").fit(X, y)


def test_scores_but_not_walks_become_data_frames():
    with config_context(transform_output="pandas"):
        frame = DiscriminativeGraphBuilder(output="scores").fit_transform(X, y)
        walks = DiscriminativeGraphBuilder().fit_transform(X, y)
    assert frame.columns[3:6].tolist() == ["walk_score_food", "edge_share_food", "mean_pmi_food"]
    assert walks[0] == X[0].split()


@pytest.mark.parametrize("n_texts", [9, 21, 33])
def test_texts_that_share_only_filler_are_remembered(n_texts):
    texts, labels = [f"w{i} please" for i in range(n_texts)], np.arange(n_texts) % 3
    model = DGoWClassifier(random_state=0).fit(texts * 10, np.tile(labels, 10))
    assert model.score(texts, labels) == 1


def test_scores_of_a_few_texts_are_not_inverted():
    texts, labels = ["good film", "bad film"] * 25, [1, 0] * 25
    pipeline = make_pipeline(DiscriminativeGraphBuilder(output="scores"), LogisticRegression())
    assert pipeline.fit(texts, labels).score(texts, labels) == 1
    with pytest.raises(TypeError, match="output='scores'"):
        pipeline.set_params(discriminativegraphbuilder__output="walks").fit(texts, labels)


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
        linear = DGoWClassifier(random_state=seed, learning_rate=1e-9).fit(texts, labels)
        assert np.corrcoef(whole.decision_function(new), linear.decision_function(new))[0, 1] > 0.98
