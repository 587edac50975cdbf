"""The interchangeable parts of DGoWClassifier."""

from functools import cache
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from corpora import VECTORS, X_NEW, Y_NEW, X, y
from estimators import PARTS, small
from numpy.testing import assert_allclose
from processes import on_processes
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder
from sk_textgraph._base import networks as batches
from sk_textgraph._data.classes import Classes
from sk_textgraph._dgow.published.features import OneHotGraphs, OneHotTexts
from sk_textgraph._nn.batches import training_epochs
from sk_textgraph._text.tokenizer import tokenize

EVIDENCE_PARTS = [{"use_edges": False}, {"use_subwords": False}, {"cv": None}, {"n_candidates": 2}]
NODES = {
    "evidence": {"cv": 2, "max_epochs": 2},
    "one_hot": {"node_features": "one_hot"},
    "vectors": {"node_features": "vectors", "word_vectors": VECTORS},
}


@cache
def scores(node_features, **params):
    model = small(batch_size=24, learning_rate=0.04, **NODES[node_features] | params)
    more = {"": "food", "oils oiled": "energy", "oiling oiled": "energy"}
    if node_features == "evidence":  # wrong labels, or the network would have nothing to correct
        more |= {"oil gas goal": "food", "soup oven gas": "sport"}
    model.fit([*X, *more], [*y, *more.values()])
    # Chance is a third. "mlp" alone reads two words, and a vector does not say which class has it.
    assert model.score(X_NEW, Y_NEW) > (
        0.45 if params.get("aggregator") == "mlp" and node_features == "vectors" else 0.65
    )
    return model.decision_function(X_NEW)


@pytest.mark.parametrize(
    ("node_features", "part"),
    [
        *(("evidence", part) for part in PARTS + EVIDENCE_PARTS if part != {"gnn": None}),
        *(("one_hot", part) for part in PARTS if part != {"gnn": "gcn"}),
        *(("vectors", part) for part in PARTS if part.get("gnn", "") not in ("gcn", None)),
    ],
    ids=str,
)
def test_each_part_learns_and_takes_effect(node_features, part):
    assert not np.allclose(scores(node_features, **part), scores(node_features))


@pytest.mark.parametrize(
    ("node_features", "params", "gnn"),
    [("evidence", {}, None), ("evidence", {"use_edges": False}, None), ("one_hot", {}, "gcn")],
)
def test_the_gnn_is_on_only_where_it_is_needed(node_features, params, gnn):
    assert np.allclose(scores(node_features, **params), scores(node_features, **params, gnn=gnn))


@pytest.mark.parametrize("node_features", ["evidence", "one_hot"])
def test_the_parts_combine(node_features):
    parts = product(["bilstm", None], [("mlp", None), ("prod", 3)], ["gat", None])
    found = [
        scores(node_features, window=window, sequence_model=model, aggregator=aggregator, gnn=gnn)
        for model, (aggregator, window), gnn in parts
    ]
    assert len(np.unique(found, axis=0)) == 8


@on_processes
def test_grid_search_over_window_and_aggregator():
    grid = {"window": [2, 5], "aggregator": ["avg", "prod"]}
    search = GridSearchCV(
        small(cv=2, max_epochs=1), grid, cv=2, scoring="neg_log_loss", n_jobs=2, error_score="raise"
    )
    assert len(set(search.fit(X, y).cv_results_["mean_test_score"])) == 4


def test_what_cannot_be_honoured_is_refused():
    with pytest.raises(ValueError, match="needs a graph for each class"):
        make_pipeline(DiscriminativeGraphBuilder(graph="mixed"), small()).fit(X, y)
    with pytest.raises(ValueError, match=r"aggregator must be one of .*'avg'.*got 'mean'"):
        small(aggregator="mean").fit(X, y)
    with pytest.raises(ValueError, match="cv=3 needs node_features='evidence'"):
        small(node_features="one_hot", cv=3).fit(X, y)


def test_a_word_that_a_class_lacks_is_an_isolated_node():
    graphs = OneHotGraphs.build(tokenize(["a b", "a a", "c d", "c"]), np.array([0, 1, 0, 1]), 2, 2)
    a_in_0, b_in_0, a_in_1, b_in_1 = graphs.find(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]))
    matrix = graphs.adjacency.toarray()
    assert len({a_in_0, b_in_0, a_in_1, b_in_1}) == 4
    assert matrix[a_in_0, b_in_0] == pytest.approx(0.5)  # a weight of one, and two self-loops
    assert matrix[b_in_1, b_in_1] == matrix[b_in_1].sum() == 1


@pytest.mark.parametrize(("negatives", "share"), [("frequency", 0.9), ("uniform", 0.5)])
def test_negatives_are_drawn_anew_each_epoch(negatives, share):
    labels = np.repeat([0, 1, 2], [400, 90, 10])
    tokens = tokenize(f"w{i}" for i in range(500))
    graphs = OneHotGraphs.build(tokens, labels, 3, 2)
    weights = np.arange(500.0)  # they tell the texts apart
    epochs = training_epochs(
        [
            batches.TrainingSet(
                OneHotTexts(graphs, tokens), Classes(np.arange(3), labels), weights, np.ones(500)
            )
        ],
        SimpleNamespace(n_classes=3, width=1),
        batch_size=500,
        negatives=negatives,
        rng=np.random.default_rng(0),
        device=torch.device("cpu"),
    )
    drawn = []
    for _ in range(2):
        ((_, targets),) = next(iter(epochs)).parts
        drawn.append(targets.classes[targets.weights.argsort(), 1].numpy())
    assert (drawn[0] != drawn[1]).sum() > 20
    assert np.mean(drawn[0][:400] == 1) == pytest.approx(share, abs=0.07)


def test_splitting_a_long_batch_gives_the_same_step(monkeypatch):
    whole = small(max_epochs=1).fit(X, y).decision_function(X_NEW)
    monkeypatch.setattr(batches, "_TRAINING_ACTIVATIONS", 1000)
    assert_allclose(small(max_epochs=1).fit(X, y).decision_function(X_NEW), whole, atol=1e-3)


def test_validation_is_checked_within_epochs():
    model = DGoWClassifier.from_paper(
        hidden_size=4,
        batch_size=8,
        validation_fraction=0.2,
        validation_interval=4,
        max_epochs=2,
        n_iter_no_change=None,
    ).fit(X, y)
    assert [[c["step"] for c in row["checks"]] for row in model.history_] == [[4, 8], [12, 16, 18]]


def test_texts_are_drawn_at_their_rates():
    rng, rates = np.random.default_rng(0), np.array([1, 0, 0.25, 0.75, 1])
    drawn = np.concatenate([batches._sample(rates, 3, rng) for _ in range(2000)])
    assert_allclose(np.bincount(drawn) / 2000, rates, atol=0.03)
    assert sorted(batches._sample(np.ones(9), 9, rng)) == list(range(9))


def test_numpy_scalars_are_as_good_as_pythons():
    one, other = (
        small(sequence_model="bilstm", hidden_size=kind(8), max_epochs=kind(1), window=kind(3))
        for kind in (int, np.int64)
    )
    assert_allclose(
        one.fit(X, y).predict_proba(X_NEW), other.fit(X, y).predict_proba(X_NEW), atol=1e-6
    )
