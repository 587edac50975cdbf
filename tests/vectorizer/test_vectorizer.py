"""The vectoriser, against NetworkX."""

import copy
import math
from functools import partial

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from corpora import X_NEW, X, token_lists, y
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn import config_context, get_config
from sklearn.feature_extraction.text import TfidfVectorizer

from sk_textgraph import GraphOfWordsVectorizer
from sk_textgraph._saved import format_1
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._vectorizer.model import TermGraphs

plain = partial(
    GraphOfWordsVectorizer, weighting=None, sublinear_tf=False, lead_bonus=0, norm=None, b=0
)
windows, flags = st.integers(2, 6), st.booleans()


def slow_graph(texts, window, directed=False, weighted=False):
    graph = nx.DiGraph() if directed else nx.Graph()
    for tokens in texts:
        graph.add_nodes_from(tokens)
        for i, a in enumerate(tokens):
            for b in tokens[i + 1 : i + window]:
                if a != b:
                    before = graph.get_edge_data(a, b, {"weight": 0})["weight"]
                    graph.add_edge(a, b, weight=1 + before * weighted)
    return graph


def slow_cores(graph):
    """NetworkX's ignores weights."""
    graph, cores, level = graph.copy(), {}, 0
    while graph:
        node, degree = min(graph.degree(weight="weight"), key=lambda pair: pair[1])
        cores[node] = level = max(level, degree)
        graph.remove_node(node)
    return cores


def slow_centrality(graph, kind, weighted):
    if kind == "pagerank":
        if not graph:
            return {}
        # The ranks are the stationary distribution. Adding the ones makes them sum to one.
        moves = nx.google_matrix(graph)
        ranks = np.linalg.solve(np.eye(len(graph)) - moves.T + 1, np.ones(len(graph)))
        return dict(zip(graph, ranks, strict=True))
    if kind == "core":
        return slow_cores(graph) if weighted else nx.core_number(graph)
    return dict(getattr(graph, kind)(weight="weight"))


@pytest.mark.parametrize("kind", ["degree", "in_degree", "out_degree", "pagerank", "core"])
@settings(max_examples=30)
@given(token_lists, windows, flags, flags)
def test_centralities_equal_networkxs(kind, texts, window, directed, weighted):
    assume(any(texts))
    directed |= "_" in kind
    joined = [" ".join(text) for text in texts]
    tokens = tokenize(joined)
    graphs = TermGraphs(window, directed, weighted, kind).of_texts(tokens)
    raw = graphs.centrality(kind)
    model = plain(window=window, directed=directed, weighted=weighted, centrality=kind)
    matrix = model.fit_transform(joined)
    n_stored, values = np.diff(matrix.indptr), matrix.toarray()
    for row, text in enumerate(texts):
        expected = slow_centrality(slow_graph([text], window, directed, weighted), kind, weighted)
        nodes = np.flatnonzero(graphs.graph == row)
        found = {tokens.words[graphs.word[node]]: raw[node] for node in nodes}
        assert found == pytest.approx(expected, abs=1e-6)
        assert n_stored[row] == len(expected)
        for word, value in expected.items():
            value = value * len(expected) if kind == "pagerank" else max(value, 1)
            assert values[row, model.vocabulary_[word]] == pytest.approx(value, abs=1e-5)


def test_a_fitted_vectorizer_numbers_the_nodes_of_its_pyg_graphs():
    model = GraphOfWordsVectorizer().fit(["oil rose", "gas fell"])
    known, empty = model.to_pyg(["rose zebra gas", ""])
    assert dict(zip(known.words, known.x.tolist(), strict=True)) == {
        "gas": 1,
        "rose": 3,
        "zebra": 4,
    }
    assert empty.x.shape == (0,)


@given(token_lists, windows, flags, flags)
def test_graphs_and_keywords(texts, window, directed, weighted):
    model = plain(window=window, directed=directed, weighted=weighted)
    joined = [" ".join(text) for text in texts]
    outputs = model.to_networkx(joined), model.to_pyg(joined), model.keywords(joined)
    for text, graph, data, keywords in zip(texts, *outputs, strict=True):
        expected = slow_graph([text], window, directed, weighted)
        assert graph.is_directed() == directed
        assert nx.utils.graphs_equal(graph, expected)
        edges = zip(*data.edge_index.tolist(), data.edge_weight.tolist(), strict=True)
        assert {(data.words[a], data.words[b], weight) for a, b, weight in edges} == set(
            expected.to_directed().edges(data="weight")
        )
        cores = slow_centrality(expected, "core", weighted)
        main = [word for word in cores if cores[word] == max(cores.values())]
        assert keywords == sorted(main, key=lambda w: (-expected.degree(w, weight="weight"), w))


def test_tw_idf_by_hand():
    model = plain(window=2, weighting="idf", b=0.5, sublinear_tf=True).fit(["a b c", "a"])
    rare = math.log(3 / 2) + 1
    # "z" has no column, but it is a neighbour, and it lengthens the text to twice the mean.
    expected = np.array([[1, 2**0.75 * rare, 2**0.75 * rare]]) / 1.5
    assert_allclose(model.transform(["a b c z"]).toarray(), expected)
    reference = TfidfVectorizer(token_pattern=r"\w+", min_df=13).fit(X)
    model = GraphOfWordsVectorizer(min_df=13).fit(X)
    assert_allclose(model.idf_, reference.idf_)
    assert model.vocabulary_ == reference.vocabulary_


def test_a_words_first_position_sets_its_bonus():
    row = plain(window=2, lead_bonus=2).fit_transform(["c", "b a b"]).toarray()[1]
    assert_allclose(row, [1 + 2 * math.exp(-1 / 15), 3, 0])


@pytest.mark.parametrize("constant", ["_SUBLINEAR_POWER", "_LEAD_LENGTH"])
def test_a_fitted_model_keeps_the_constants_of_its_fit(constant, monkeypatch):
    model = GraphOfWordsVectorizer()
    expected = model.fit_transform(X_NEW).toarray()
    monkeypatch.setattr(f"sk_textgraph._vectorizer.model.{constant}", 0.5)
    assert_array_equal(copy.deepcopy(model).transform(X_NEW).toarray(), expected)
    assert not np.allclose(model.fit_transform(X_NEW).toarray(), expected)


@pytest.mark.parametrize(
    ("saved", "ranks"),
    [
        ({"damping": 0.5}, [5 / 18, 8 / 18, 5 / 18]),
        ({"tolerance": 0.9}, [23 / 120, 74 / 120, 23 / 120]),  # one step from equal ranks
    ],
)
def test_pagerank_uses_the_saved_constants(saved, ranks):
    model = plain(window=2, centrality="pagerank").fit(["a b c"])
    model._state["graphs"].update(saved)
    assert_allclose(model.transform(["a b c"]).toarray()[0] / 3, ranks, atol=1e-6)


@pytest.mark.parametrize("sublinear_tf", [True, False])
def test_format_1_is_given_the_constants_that_it_did_not_save(sublinear_tf):
    model = GraphOfWordsVectorizer(centrality="pagerank", sublinear_tf=sublinear_tf).fit(X_NEW)
    old = copy.deepcopy(model._state)
    del old["power"], old["lead_length"], old["graphs"]["damping"], old["graphs"]["tolerance"]
    assert_equal(format_1._vectorizer({**old, "sublinear_tf": sublinear_tf}), model._state)


def test_icw_and_its_supervised_form():
    texts = np.array([text.split() for text in X], dtype=object)
    whole = slow_graph(texts, 4)
    classes = [slow_graph(texts[y == label], 4) for label in set(y)]
    icw, icw_lw = (plain(weighting=name).fit(X, y) for name in ("icw", "icw_lw"))
    for word, column in icw.vocabulary_.items():
        ratio = 2 * whole.number_of_edges() / whole.degree(word)
        *others, best = sorted(graph.degree(word) if word in graph else 0 for graph in classes)
        assert icw.idf_[column] == pytest.approx(math.log(ratio))
        lean = (best + 1) / (np.mean(others) + 1)
        assert icw_lw.idf_[column] == pytest.approx(math.log(ratio * lean))


@pytest.mark.parametrize(("directed", "edge", "value"), [(False, "a -- b", 3), (True, "b -> a", 2)])
def test_edges_as_features(directed, edge, value):
    model = plain(window=2, use_edges=True, weighted=True, directed=directed).fit(["b a c", "b a"])
    assert model.get_feature_names_out().tolist() == ["a", "b", "c", edge]
    matrix = model.transform(["b a b a", "c", ""])
    assert matrix[:, 3].toarray().ravel().tolist() == [value, 0, 0]
    for held in matrix, matrix.toarray():
        terms = [each.tolist() for each in model.inverse_transform(held)]
        assert terms == [["a", "b", edge], ["c"], []]


@pytest.mark.parametrize(("norm", "order"), [("l1", 1), ("l2", 2)])
def test_the_output_is_as_tfidfvectorizers(norm, order):
    model = GraphOfWordsVectorizer(norm=norm, dtype=np.float32, use_edges=True)
    matrix = model.fit_transform(X)
    assert isinstance(matrix, sp.csr_matrix)
    assert (matrix.dtype, matrix.indices.dtype) == (np.float32, np.int32)
    assert_allclose(np.linalg.norm(matrix.toarray(), order, axis=1), 1, rtol=1e-5)
    assert_array_equal(matrix.toarray(), model.transform(X).toarray())
    assert model.transform([]).shape == (0, matrix.shape[1])
    assert model.transform(["", "zzz"]).nnz == 0


@pytest.mark.skipif("sparse_interface" not in get_config(), reason="scikit-learn is too old")
@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_the_sparse_interface_is_scikit_learns(interface):
    model = GraphOfWordsVectorizer(use_edges=True)
    expected = model.fit_transform(X_NEW)
    with config_context(sparse_interface=interface):
        kind = type(TfidfVectorizer().fit_transform(X_NEW))
        matrices = [model.transform(X_NEW), model.fit_transform(X_NEW)]
    for matrix in matrices:
        assert type(matrix) is kind
        assert matrix.indices.dtype == np.int32
        assert_array_equal(matrix.toarray(), expected.toarray())


def test_a_scikit_learn_without_that_setting_gets_a_matrix(monkeypatch):
    monkeypatch.setattr("sk_textgraph._vectorizer.estimator.get_config", dict)
    assert type(plain().fit_transform(X_NEW)) is sp.csr_matrix


@pytest.mark.parametrize("make", [GraphOfWordsVectorizer, TfidfVectorizer])
def test_the_output_is_never_a_data_frame(make):
    assert not hasattr(make(), "set_output")
    with config_context(transform_output="pandas"):
        assert sp.issparse(make().fit_transform(X_NEW))


@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_b_is_refused_when_a_norm_cancels_it(norm):
    GraphOfWordsVectorizer(norm=None, b=0.5).fit(X_NEW)
    with pytest.raises(ValueError, match=r"b=0\.5 needs norm=None"):
        GraphOfWordsVectorizer(norm=norm, b=0.5).fit(X_NEW)


def test_what_cannot_work_is_refused():
    with pytest.raises(ValueError, match="needs directed=True"):
        plain(centrality="in_degree").fit(X)
    with pytest.raises(ValueError, match="requires y"):
        plain(weighting="icw_lw").fit(X)
    with pytest.raises(ValueError, match=r"dtype must be numpy\.float64"):
        plain(dtype=int).fit(X)
    with pytest.raises(ValueError, match="2 columns, but there are 26 terms"):
        plain().fit(X_NEW + X).inverse_transform(np.ones((1, 2)))
