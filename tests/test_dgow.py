"""The interchangeable parts of DGoWClassifier."""

from functools import partial

import numpy as np
import pytest
import torch
from corpora import topical
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder
from sk_textgraph._graph.one_hot import OneHotGraphs
from sk_textgraph._network import batches
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._text.vocabulary import Vocabulary

X, y = topical(90)
X_NEW, Y_NEW = topical(30, seed=1)
PARTS = [
    *({"gnn": gnn} for gnn in ["gat", "gatv2", "sage", "gin", None]),
    *({"sequence_model": model} for model in ["bilstm", None]),
    *({"aggregator": aggregator} for aggregator in ["mlp", "prod", "sum"]),
    {"window": 4},
    {"n_layers": 2},
    {"n_sequence_layers": 2},
]
small = partial(
    DGoWClassifier,
    node_features="one_hot",
    sequence_model="conv",
    aggregator="avg",
    loss="negative_sampling",
    learning_rate=0.02,
    batch_size=8,
    max_epochs=8,
    random_state=0,
)


@pytest.mark.parametrize("part", [*PARTS, {"loss": "softmax"}], ids=str)
def test_each_part_learns_and_takes_effect(part):
    model = small(**part).fit([*X, ""], [*y, "food"])
    assert model.score(X_NEW, Y_NEW) > 0.8
    plain = small().fit([*X, ""], [*y, "food"])
    assert not np.allclose(model.decision_function(X_NEW), plain.decision_function(X_NEW))


def test_grid_search_over_window_and_aggregator():
    grid = {"window": [2, 5], "aggregator": ["avg", "prod"]}
    search = GridSearchCV(
        small(), grid, cv=2, scoring="neg_log_loss", n_jobs=2, error_score="raise"
    )
    assert len(set(search.fit(X, y).cv_results_["mean_test_score"])) == 4


def test_what_cannot_be_honoured_is_refused():
    with pytest.raises(ValueError, match="needs a graph for each class"):
        make_pipeline(DiscriminativeGraphBuilder(graph="mixed"), small()).fit(X, y)
    with pytest.raises(ValueError, match=r"aggregator must be one of .*'avg'.*got 'mean'"):
        small(aggregator="mean").fit(X, y)


def test_a_word_that_a_class_lacks_is_an_isolated_node():
    graphs = OneHotGraphs.build(
        tokenize(["a b", "a a", "c d", "c"]), np.array([0, 1, 0, 1]), 2, 2, 1
    )
    a_in_0, b_in_0, a_in_1, b_in_1 = graphs.find(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]))
    matrix = graphs.adjacency.toarray()
    assert len({a_in_0, b_in_0, a_in_1, b_in_1}) == 4
    assert matrix[a_in_0, b_in_0] == pytest.approx(0.5)  # a weight of one, and two self-loops
    assert matrix[b_in_1, b_in_1] == matrix[b_in_1].sum() == 1


@pytest.mark.parametrize(("negatives", "share"), [("frequency", 0.9), ("uniform", 0.5)])
def test_negatives_are_drawn_anew_each_epoch(negatives, share):
    labels = np.repeat([0, 1, 2], [400, 90, 10])
    tokens = tokenize(f"w{i}" for i in range(500))
    graphs = OneHotGraphs.build(tokens, labels, 3, 2, 0)
    epochs = batches.training_epochs(
        graphs.describe(tokens, Vocabulary(tokens.words)),
        labels,
        np.arange(500.0),  # the weights tell the texts apart
        batch_size=500,
        width=1,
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
    model = small(validation_fraction=0.2, validation_interval=4, max_epochs=2).fit(X, y)
    assert [[c["step"] for c in row["checks"]] for row in model.history_] == [[4, 8], [12, 16, 18]]
