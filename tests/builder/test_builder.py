import math
import pickle
import sys
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from corpora import edges_of, slow_pmi, token_lists, topical
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sk_textgraph import DiscriminativeGraphBuilder, LinearDGoWClassifier
from sk_textgraph._builder import estimator
from sk_textgraph._graph import windows


@settings(max_examples=100)
@given(st.integers(2, 20), token_lists)
def test_pmi_equals_the_oracle(window, texts):
    assume(any(texts))
    labels = np.arange(len(texts)) % 3
    # Few pairs at once, so that chunk borders fall inside texts.
    with mock.patch.object(windows, "_PAIRS_AT_ONCE", 50):
        builder = DiscriminativeGraphBuilder(window=window).fit(map(" ".join, texts), labels)
    for label in builder.classes_:
        matrix, words = builder.class_graph(label)
        assert edges_of(matrix, words) == pytest.approx(slow_pmi(texts[label::3], window))
        assert (matrix != matrix.T).nnz == 0
        assert set(words) == {word for text in texts[label::3] for word in text}
    mixed = DiscriminativeGraphBuilder(window=window, graph="mixed").fit(map(" ".join, texts))
    assert edges_of(mixed.adjacency(), mixed.node_words_) == pytest.approx(slow_pmi(texts, window))


def test_a_window_counts_a_repeated_word_once():
    builder = DiscriminativeGraphBuilder(window=3, graph="mixed").fit(["a b a", "c d"])
    assert builder.adjacency()[0, 1] == pytest.approx(math.log(2))


@pytest.fixture
def builder():
    return DiscriminativeGraphBuilder(window=3).fit(*topical(30))


def test_every_format_holds_the_same_graphs(builder):
    blocks = [builder.class_graph(label) for label in builder.classes_]
    whole = builder.adjacency().toarray()
    np.testing.assert_array_equal(whole, sp.block_diag([matrix for matrix, _ in blocks]).toarray())
    assert builder.node_words_.tolist() == [word for _, words in blocks for word in words]

    data = builder.to_pyg()
    dense = sp.coo_array((data.edge_weight.numpy(), data.edge_index.numpy()), whole.shape).toarray()
    np.testing.assert_allclose(dense, whole, rtol=1e-6)
    assert builder.classes_[data.y.numpy()].tolist() == builder.node_classes_.tolist()
    assert builder.to_pyg("food").words == blocks[1][1].tolist()
    vocabulary = np.unique(builder.node_words_)
    for each in data, builder.to_pyg("food"):
        assert vocabulary[each.x.numpy()].tolist() == each.words

    everything, food = builder.to_networkx(), builder.to_networkx("food")
    assert everything.number_of_edges() == np.count_nonzero(whole) / 2
    assert food.number_of_edges() == len(edges_of(*blocks[1])) > 0
    for (a, b), weight in edges_of(*blocks[1]).items():
        assert food[a][b]["weight"] == everything["food", a]["food", b]["weight"] == weight


@pytest.mark.parametrize("read", [DiscriminativeGraphBuilder.adjacency, pickle.dumps])
def test_the_builder_counts_its_graphs_only_when_they_are_read(read, builder):
    texts, labels = topical(30)
    with mock.patch.object(estimator, "count_windows", wraps=windows.count_windows) as count:
        pipeline = make_pipeline(DiscriminativeGraphBuilder(window=3), LinearDGoWClassifier())
        assert pipeline.fit(texts, labels).score(texts, labels) == 1
        assert count.call_count == 0
        lazy = pipeline[0].set_params(window=9)  # too late to change the fit
        read(lazy)
        assert count.call_count == 1
        loaded = pickle.loads(pickle.dumps(lazy))
        found = [lazy.adjacency(), loaded.adjacency()]
        assert count.call_count == 1
    for matrix in found:
        np.testing.assert_array_equal(matrix.toarray(), builder.adjacency().toarray())
    assert loaded.node_words_.tolist() == builder.node_words_.tolist()
    assert loaded.node_classes_.tolist() == builder.node_classes_.tolist()


def test_changing_a_returned_graph_leaves_the_builder_alone(builder):
    builder.adjacency().data[:] = 0
    assert builder.adjacency().data.min() > 0


def test_asking_for_a_graph_that_is_not_there(builder):
    with pytest.raises(ValueError, match="'art' is not one of the classes"):
        builder.class_graph("art")
    with pytest.raises(ValueError, match="mixed graph has no classes"):
        builder.set_params(graph="mixed").fit(["a b"]).to_networkx("food")


def test_missing_networkx_is_named(builder, monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(ImportError, match="pip install networkx"):
        builder.to_networkx()


def test_walks_keep_spellings_texts_and_settings_when_sliced(builder):
    texts = ["Oil Zebra", "", "soup", "goal goal"]
    walks = builder.transform(texts)
    assert list(walks) == [["oil", "zebra"], [], ["soup"], ["goal", "goal"]]
    assert list(walks[np.array([True, False, False, True])]) == [walks[0], walks[-1]]
    head, tail = train_test_split(walks, test_size=1, shuffle=False)
    assert (head.texts.tolist(), list(tail)) == (texts[:3], [["goal", "goal"]])
    assert tail.settings.window == 3
