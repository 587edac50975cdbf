"""Node embeddings and class separation, against dense and looped oracles."""

from functools import partial
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pytest
from corpora import TOPICS, X_NEW, Y_NEW, X, noise, y
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder, analysis

GRAPHS = ["discriminative", "mixed"]


@pytest.mark.parametrize("graph", GRAPHS)
def test_spectral_vectors_are_the_dense_solvers(graph):
    texts, labels = noise(100)  # large enough for the sparse solver
    builder = DiscriminativeGraphBuilder(graph=graph, window=3)
    builder.fit([*texts, "an island"], [*labels, 0])
    vectors, whole = analysis.spectral_embedding(builder), nx.Graph(builder.adjacency())
    largest = sorted(nx.connected_components(whole), key=len)[-1 - (graph != "mixed") :]
    nodes = sorted(set().union(*largest))
    laplacian = nx.normalized_laplacian_matrix(whole, nodes).toarray()
    assert_allclose(vectors.T @ vectors, np.eye(16), atol=1e-6)
    assert_allclose(
        laplacian @ vectors[nodes], vectors[nodes] * np.linalg.eigvalsh(laplacian)[:16], atol=1e-5
    )
    assert not vectors[builder.node_words_ == "island"].any()


def test_fastgae_reconstructs_the_edges():
    builder = DiscriminativeGraphBuilder().fit(*noise(30))
    embed = partial(
        analysis.fastgae_embedding, builder, n_components=32, n_samples=100, device="cpu"
    )
    vectors = embed(max_epochs=200, random_state=0)
    is_edge = builder.adjacency().toarray() > 0
    assert roc_auc_score(is_edge.ravel(), (vectors @ vectors.T).ravel()) > 0.97
    first, again, other = (embed(max_epochs=3, random_state=seed) for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("graph", GRAPHS)
def test_delta_is_the_mean_cosine_of_distinct_texts(graph):
    builder = DiscriminativeGraphBuilder(graph=graph).fit(X, y)
    vectors = np.random.default_rng(0).normal(size=(len(builder.node_words_), 3))
    units = []
    for text, label in zip(X_NEW, Y_NEW, strict=True):
        own = getattr(builder, "node_classes_", label) == label
        total = sum(vectors[own & (builder.node_words_ == word)].sum(0) for word in text.split())
        units.append(total / np.linalg.norm(total))
    rows = [np.flatnonzero(label == Y_NEW) for label in sorted(TOPICS)]
    expected = [
        [np.mean([units[i] @ units[j] for i, j in product(p, q) if i != j]) for q in rows]
        for p in rows
    ]
    texts, labels = [*X_NEW, "zebra"], [*Y_NEW, "food"]
    assert_allclose(analysis.class_similarity(builder, vectors, texts, labels), expected)
    sampled = analysis.class_similarity(builder, vectors, texts, labels, n_texts=5)
    assert not np.allclose(sampled, expected)


def test_random_labels_are_apart_by_construction_but_not_when_held_out():
    (texts, labels), held_out = noise(200), noise(200, seed=1)
    builder = DiscriminativeGraphBuilder().fit(texts, labels)
    delta = analysis.class_similarity(builder, analysis.spectral_embedding(builder), texts, labels)
    assert delta[0, 1] == 0 < delta.diagonal().min()
    assert np.ptp(analysis.edge_shares(builder, *held_out)) < 0.01


def test_edge_shares_count_steps():
    builder = DiscriminativeGraphBuilder().fit(X, y)
    expected = np.zeros((3, 3))
    for (p, own), (q, label) in product(enumerate(builder.classes_), repeat=2):
        graph, texts = builder.to_networkx(label), np.array(X_NEW)[own == Y_NEW]
        steps = [[graph.has_edge(*step) for step in pairwise(text.split())] for text in texts]
        expected[p, q] = np.mean([np.mean(each) for each in steps])
    assert_allclose(analysis.edge_shares(builder, [*X_NEW, "oil"], [*Y_NEW, "food"]), expected)
    assert np.isnan(analysis.edge_shares(builder, ["oil"], ["tea"])).all()


def test_what_cannot_work_is_refused():
    builder = DiscriminativeGraphBuilder().fit(X, y)
    with pytest.raises(ValueError, match="n_components must be an integer of 3 or more"):
        analysis.spectral_embedding(builder, n_components=2)
    with pytest.raises(ValueError, match="a row for each of the builder's 42 nodes"):
        analysis.class_similarity(builder, np.ones((5, 2)), X, y)
    with pytest.raises(ValueError, match="'tea' is not one of the classes"):
        analysis.class_similarity(builder, np.ones((42, 2)), ["oil"], ["tea"])
    with pytest.raises(TypeError, match="must be a DiscriminativeGraphBuilder"):
        analysis.spectral_embedding(DGoWClassifier())
    with pytest.raises(ValueError, match="no edges"):
        analysis.fastgae_embedding(DiscriminativeGraphBuilder().fit(["a", "b"], [0, 1]))
