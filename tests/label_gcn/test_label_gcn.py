"""The Label GCN, against dense computations."""

import copy
import warnings
from functools import cache, partial

import numpy as np
import pytest
from corpora import TOPICS, X_NEW, Y_NEW, X, slow_pmi, y
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, rel_entr, softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from skorch.callbacks import Callback

from sk_textgraph import LabelGCNClassifier
from sk_textgraph._label_gcn import features
from sk_textgraph._label_gcn.features import GraphSettings, LabelGraph, word_edges
from sk_textgraph._label_gcn.training import LabelGCN
from sk_textgraph._nn import gnn as sparse
from sk_textgraph._text.tokenizer import tokenize

TOY = ["a b a c", "b c d", "d e e f", "f a", "e f g", "g a b"]  # the last has no label
LABELS = np.array([0, 0, 1, 1, 1])
WORDS = "abcdefg"
COUNTS = np.array([[text.split().count(word) for word in WORDS] for text in TOY], float)
MEMBERS = np.pad(np.eye(2)[LABELS], [(0, 1), (0, 0)]).T
PRIOR = np.array([0.4, 0.6])
HOLDERS = (MEMBERS @ (COUNTS > 0)).T
GIVEN = (HOLDERS + 2 * PRIOR) / (HOLDERS.sum(1, keepdims=True) + 2)
EDGES = ["text", "word", "both", None]
quick = partial(LabelGCNClassifier, learning_rate=0.1, max_epochs=12, random_state=0)


@cache
def fitted_with(label_edges):
    return quick(label_edges=label_edges).fit(X, y)


def dense_blocks(label_edges):
    pmi = np.zeros((7, 7))
    for (a, b), value in slow_pmi([text.split() for text in TOY], 3).items():
        pmi[WORDS.index(a), WORDS.index(b)] = value
    n = 2 if label_edges else 0
    to_words = np.maximum(GIVEN - PRIOR, 0).T[:n] * (label_edges != "text")
    return pmi + pmi.T, to_words, MEMBERS[:n] * (label_edges != "word"), np.zeros((n, n))


def dense_symmetric(label_edges, weight):
    pmi, to_words, to_texts, none = dense_blocks(label_edges)
    tfidf = COUNTS * np.log(6 / (COUNTS > 0).sum(0))
    a = np.block(
        [
            [pmi, weight * to_words.T, tfidf.T],
            [weight * to_words, none, weight * to_texts],
            [tfidf, weight * to_texts.T, np.zeros((6, 6))],
        ]
    )
    a += np.eye(len(a))
    return a / np.sqrt(np.outer(a.sum(1), a.sum(1)))


def build(**settings):
    tokens = tokenize(TOY).in_spelling_order()
    settings = GraphSettings(label_weight=0.7, window=3, **settings)
    word_word = word_edges(tokens, settings, n_jobs=1)
    return LabelGraph.build(word_word, tokens, np.arange(len(LABELS)), LABELS, 2, settings)


@pytest.mark.parametrize("label_edges", EDGES)
def test_the_posters_adjacency(label_edges):
    graph = build(propagation="symmetric", label_edges=label_edges, label_focus=0, n_neighbors=None)
    expected = dense_symmetric(label_edges, 0.7)
    assert_allclose(graph.adjacency.toarray(), expected, atol=1e-6)
    edges, own = graph.text_edges.attach(tokenize(TOY).in_spelling_order().take(np.array([5])))
    assert_allclose([*edges.toarray()[0], *own], [*expected[-1, :7], expected[-1, -1]])


@pytest.mark.parametrize("label_edges", EDGES)
def test_the_directed_adjacency(label_edges):
    def unit(matrix, order=1):
        return matrix / np.maximum(np.linalg.norm(matrix, order, axis=1, keepdims=True), 1e-12)

    graph = build(propagation="directed", label_edges=label_edges, label_focus=0.5, n_neighbors=1)
    pmi, to_words, to_texts, none = dense_blocks(label_edges)
    strongest = np.eye(7)[pmi.argmax(1)] * pmi.any(1, keepdims=True)
    counts = np.zeros((6, 7))
    for row, text in enumerate(TOY):
        for position, word in enumerate(text.split()):
            counts[row, WORDS.index(word)] += 1 + 2 * np.exp(-position / 15)
    idf = TfidfVectorizer(analyzer=str.split).fit(TOY).idf_
    tfidf = (1 + np.log(np.maximum(counts, 1))) * (counts > 0) * idf
    texts = unit(tfidf * np.sqrt(rel_entr(GIVEN, PRIOR).sum(1) + 0.02), 2)
    expected = np.eye(13 + len(none)) + np.block(
        [
            [strongest, 0.7 * to_words.T, np.zeros((7, 6))],
            [0.7 * unit(to_words), none, 0.7 * unit(to_texts)],
            [texts, np.zeros((6, len(none) + 6))],
        ]
    )
    assert_allclose(graph.adjacency.toarray(), expected, atol=1e-6)
    features = np.vstack([np.eye(7 + len(none)), np.pad(texts, [(0, 0), (0, len(none))])])
    expected[-6:, -6:] = 0  # a text's first layer comes from its words alone, with no self-loop
    assert_allclose(graph.propagated_features.toarray(), expected @ features, atol=1e-6)


@pytest.mark.parametrize("label_edges", EDGES)
def test_the_posters_loss_and_transduction(label_edges):
    seen = []

    class Watch(Callback):
        def look(self, net, **kwargs):
            seen.append([weight.detach().cpu().numpy().copy() for weight in net.module_.weights])

        on_train_begin = on_train_end = look

    model = LabelGCNClassifier.from_paper(
        label_edges=label_edges,
        label_loss_weight=3 if label_edges else 1,
        window=3,
        dropout=0,
        callbacks=[Watch()],
    )
    model.set_params(max_epochs=4, validation_fraction=None, random_state=0)
    model.fit(TOY[:5], LABELS, X_unlabeled=TOY[5:])
    a = dense_symmetric(label_edges, 1)
    before, after = (a @ np.maximum(a @ w0, 0) @ w1 for w0, w1 in seen)
    losses = -log_softmax(before, axis=1)
    total = losses[-6:-1][range(5), LABELS].sum() + 3 * np.trace(losses[7:-6])
    assert model.history_[0]["train_loss"] == pytest.approx(total / 5, rel=1e-5)
    assert_allclose(model.label_distributions_, softmax(after[-1:], axis=1), atol=1e-5)
    assert_allclose(model.embed_words(2), after[:7], atol=1e-5)


@pytest.mark.parametrize("n_layers", [1, 2, 3])
def test_a_new_text_is_scored_as_a_node_would_be(n_layers):
    new = [*X_NEW, ""]
    model = quick(n_layers=n_layers, label_edges="both", validation_fraction=0.2)
    model.fit(X, y, X_unlabeled=iter(new))
    assert_allclose(model.label_distributions_, model.predict_proba(new), atol=1e-5)
    assert_array_equal(model.transduction_[:-1], Y_NEW)


@pytest.mark.parametrize("make", [quick, LabelGCNClassifier.from_paper])
def test_words_with_no_path_to_a_label_give_the_priors(make):
    model = make(max_epochs=2).fit(X, y == "food", X_unlabeled=["zebra gnu", "gnu"])
    both = [*model.label_distributions_, *model.predict_proba(["zebra"])]
    assert_allclose(both, [[2 / 3, 1 / 3]] * 3)
    with pytest.raises(TypeError, match=r"(?s)row 1 is None.*X_unlabeled"):
        model.fit(X, y, X_unlabeled=["a", None])


def test_the_posters_transduction_skips_its_validation_texts():
    model = LabelGCNClassifier.from_paper(hidden_size=32, learning_rate=0.1, random_state=0)
    model.set_params(max_epochs=20).fit(X, y, X_unlabeled=[*X_NEW, "oil zebra"])
    assert np.mean(model.transduction_[:-1] == Y_NEW) > 0.9
    assert "zebra" in model.words_
    assert model.set_params(max_epochs=1).fit(X, y).transduction_.shape == (0,)


@pytest.mark.parametrize(
    "change",
    [
        *({"label_edges": edges} for edges in ["text", "word", None]),
        {"label_weight": 3},
        {"label_loss_weight": 0},
        {"label_focus": 0},
        {"propagation": "symmetric"},
        {"window": 2},
        {"n_neighbors": 2},
        {"n_layers": 3},
        {"hidden_size": np.int64(9)},
        {"dropout": 0},
        {"label_smoothing": 0},
        {"batch_size": 40},
    ],
    ids=str,
)
def test_each_parameter_learns_and_takes_effect(change):
    usual = fitted_with("both")
    changed = quick(**{"label_edges": "both", **change}).fit(X, y)
    assert changed.score(X_NEW, Y_NEW) > 0.9
    assert not np.allclose(changed.decision_function(X_NEW), usual.decision_function(X_NEW))


@pytest.mark.parametrize("layer", [1, 2])
@pytest.mark.parametrize("label_edges", EDGES[:3])
def test_texts_words_and_labels_share_a_space(label_edges, layer):
    model = fitted_with(label_edges)
    texts, labels = model.embed_texts(X_NEW, layer), model.embed_labels(layer)
    assert_array_equal(model.classes_[(texts @ (labels - labels.mean(0)).T).argmax(1)], Y_NEW)
    nearest = model.nearest_words(6, layer)
    assert {label: set(words) for label, words in nearest.items()} == {
        label: set(words) for label, words in TOPICS.items()
    }
    assert_allclose(model.embed_texts(X_NEW, 2), model.decision_function(X_NEW))


def test_embeddings_that_do_not_exist_are_refused():
    model = fitted_with(None)
    assert not hasattr(model, "nearest_words")
    with pytest.raises(ValueError, match="layer must be an integer from 1 to 2; got 0"):
        model.embed_texts(X, layer=0)


def test_the_short_cuts_for_large_graphs_change_nothing(monkeypatch):
    def losses():
        model = LabelGCNClassifier.from_paper(max_epochs=5, random_state=0, device="cpu")
        return [row["train_loss"] for row in model.fit(X, y).history_]

    monkeypatch.setattr(sparse, "_MANY_ENTRIES", 0)
    with_short_cuts = losses()
    monkeypatch.undo()
    monkeypatch.setattr(
        LabelGCN, "_first_layer", lambda self: self.propagated_features @ self.weights[0]
    )
    assert_allclose(with_short_cuts, losses(), rtol=1e-6)


@pytest.mark.parametrize("constant", ["_LEAD_BONUS", "_LEAD_LENGTH"])
def test_a_fitted_model_keeps_the_constants_of_its_fit(constant, monkeypatch):
    model = quick(max_epochs=1).fit(TOY[:5], LABELS)
    expected = model.decision_function(TOY)
    monkeypatch.setattr(features, constant, 5)
    assert_array_equal(copy.deepcopy(model).decision_function(TOY), expected)
    assert not np.allclose(model.fit(TOY[:5], LABELS).decision_function(TOY), expected)


@pytest.mark.parametrize("make", [LabelGCNClassifier, LabelGCNClassifier.from_paper])
@pytest.mark.parametrize(
    ("name", "value", "cause", "setting"),
    [
        ("label_weight", 3, "label_edges", None),
        ("label_loss_weight", 3, "label_edges", None),
        ("hidden_size", 7, "n_layers", 1),
        ("dropout", 0.1, "n_layers", 1),
    ],
)
def test_a_parameter_that_has_no_effect_is_refused(make, name, value, cause, setting):
    model = make(max_epochs=2, random_state=0, **{cause: setting})
    expected = model.fit(TOY[:5], LABELS).decision_function(TOY)
    with pytest.raises(ValueError, match=f"{name}={value} needs .*{cause}"):
        model.set_params(**{name: value}).fit(TOY[:5], LABELS)
    assert_array_equal(model.decision_function(TOY), expected)


@pytest.mark.parametrize("make", [LabelGCNClassifier, LabelGCNClassifier.from_paper])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"label_weight": 3, "label_loss_weight": 3, "hidden_size": 7, "dropout": 0.1},
        {"validation_fraction": 0.5, "n_iter_no_change": 1},
        {"validation_fraction": None, "n_iter_no_change": None},
    ],
    ids=str,
)
def test_presets_and_parameters_that_have_an_effect_are_accepted(make, params):
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "The network has not learnt")
        make(max_epochs=1, **params).fit(TOY[:5], LABELS)
