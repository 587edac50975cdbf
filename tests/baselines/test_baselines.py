"""The three baselines, against their papers' formulas on one dense text at a time."""

from itertools import combinations

import numpy as np
import pytest
import torch
from corpora import VECTORS, X_NEW, Y_NEW, X, token_lists, y
from estimators import BASELINES
from gradients import assert_same_function
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from torch.nn.functional import leaky_relu

from sk_textgraph._text.reading import tokenize_texts
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._text.vocabulary import vector_table
from sk_textgraph.baselines._hypergat.module import DualAttention, Sentences, incidence
from sk_textgraph.baselines._module import TextNodes
from sk_textgraph.baselines._texting.module import text_graphs

TEXTS = ["oil the oil crude of gas the", "goal", "soup and bread and soup"]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def dense_graph(words, window):
    """The normalised adjacency of a text's distinct words, in sorted order."""
    nodes = sorted(set(words))
    joined = np.zeros((len(nodes),) * 2, np.float32)
    for (i, one), (j, other) in combinations(enumerate(words), 2):
        if j - i < window and one != other:
            joined[nodes.index(one), nodes.index(other)] = 1
            joined[nodes.index(other), nodes.index(one)] = 1
    scale = np.maximum(joined.sum(axis=1), 1) ** -0.5
    return scale[:, None] * joined * scale


@given(token_lists, st.integers(2, 5))
def test_each_text_has_a_graph_of_its_own(texts, window):
    tokens = tokenize(" ".join(text) for text in texts)
    nodes = TextNodes.of(tokens)
    adjacency = text_graphs(tokens, nodes, window).toarray()
    for row, ids in enumerate(np.split(tokens.ids, tokens.offsets[1:-1])):
        own = nodes.texts == row
        assert_allclose(adjacency[own][:, own], dense_graph(ids.tolist(), window), atol=1e-6)
        assert not adjacency[own][:, ~own].any()


def test_texting_follows_its_paper():
    model = BASELINES["texting"]().fit(X, y)
    net, index = model._fitted().model.network("cpu"), model._fitted().model.vocabulary.index
    update, reset = (
        lambda pair, k=k: net.step.gates(pair).chunk(2, dim=1)[k].sigmoid() for k in (0, 1)
    )
    for text, logits in zip(TEXTS, model.decision_function(TEXTS), strict=True):
        ids = [index[word] for word in text.split()]
        h = net.project(net.table[sorted(set(ids))]).tanh()
        for _ in range(2):
            a = torch.tensor(dense_graph(ids, 3)) @ h
            z, r = update(torch.cat([a, h], 1)), reset(torch.cat([a, h], 1))
            h = z * net.step.propose(torch.cat([a, r * h], 1)).tanh() + (1 - z) * h
        h = net.attend(h).sigmoid() * net.describe(h).tanh()
        assert_allclose(logits, net.classify(h.mean(0) + h.amax(0)).detach(), atol=1e-4)


@pytest.mark.parametrize("transforms", [False, True])
def test_dual_attention_equals_the_dense_form(transforms):
    layer = DualAttention(6, 6, transforms)
    for weight in layer.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    x = torch.randn(5, 6, requires_grad=True)
    holds = torch.tensor([[1, 1, 1, 0, 0], [0, 1, 0, 1, 1], [0, 0, 0, 0, 1]]).bool()

    def shares(left, right, vector, is_joined):
        pairs = torch.cat(torch.broadcast_tensors(left[:, None], right[None]), dim=2)
        scores = leaky_relu(pairs @ vector.ravel(), 0.2)
        return scores.masked_fill(~is_joined, -torch.inf).softmax(dim=1)

    keys = layer.node_key(x)
    edges = shares(layer.context.expand(3, -1), keys, layer.to_nodes, holds) @ layer.value(x)
    expected = shares(keys, layer.edge_key(edges), layer.to_edges, holds.T) @ edges
    inputs = [x, *layer.parameters()]
    assert_same_function(layer(x, holds.nonzero().T, lambda h: h), expected, inputs, inputs)


@pytest.mark.parametrize(
    ("text", "window", "topics", "expected"),
    [
        ("Oil and gas. Oil goal! Soup", 20, [], ["and gas oil", "goal oil", "soup"]),
        ("oil gas oil goal soup", 2, [], ["gas oil", "goal oil", "soup"]),
        ("oil. gas goal", 20, ["oil gas", "soup oven"], ["oil", "gas goal", "gas oil"]),
    ],
)
def test_hyperedges_are_sentences_runs_and_topics(text, window, topics, expected):
    model = BASELINES["hypergat"](max_epochs=1).fit(X, y)
    vocabulary = model._fitted().model.vocabulary
    sentences = Sentences.split(tokenize_texts([text], model._settings), vocabulary, window)
    nodes = TextNodes.of(sentences)
    ids = np.array([[vocabulary.index[word] for word in topic.split()] for topic in topics])
    edges, members = incidence(sentences, nodes, ids if topics else None)
    words = np.array(vocabulary.words)[nodes.words[members]]
    assert [" ".join(sorted(words[edges == edge])) for edge in np.unique(edges)] == expected


def test_topics_come_from_the_training_texts_and_change_the_model():
    plain, topical = (BASELINES["hypergat"](n_topics=n).fit(X, y) for n in (None, 3))
    assert topical._fitted().model.network("cpu").architecture.topics.shape == (3, 10)
    assert topical.score(X_NEW, Y_NEW) > 0.8
    assert not np.allclose(plain.decision_function(X_NEW), topical.decision_function(X_NEW))


@pytest.mark.parametrize("name", BASELINES)
def test_pretrained_vectors_stay_frozen(name):
    model = BASELINES[name](word_vectors=VECTORS)
    model.set_params(embedding_size=type(model)().embedding_size, max_epochs=12).fit(X, y)
    loaded = model._fitted().model
    scale = 0.1 / 3**0.5 if name == "hypergat" else 1  # the deviation of a uniform on ±0.1
    expected = scale * vector_table(VECTORS, loaded.vocabulary.words)
    assert_array_equal(loaded.network("cpu").table, expected)
    assert model.score(X_NEW, Y_NEW) > 0.7
