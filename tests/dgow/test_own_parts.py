"""A user's own GNN, sequence model and aggregator."""

import pickle
from functools import cache, partial

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from corpora import X_NEW, Y_NEW, X, y
from estimators import BASELINES, NETWORKS, fit_once
from gradients import assert_same_function
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_expit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from torch import nn
from torch.testing import assert_close
from torch_geometric import nn as pyg

from sk_textgraph._graph.adjacency import gcn_normalize
from sk_textgraph._nn.gnn import GNN, GCNLayer
from sk_textgraph._nn.own_walks import OwnAggregator, OwnSequence
from sk_textgraph._nn.tensors import Steps
from sk_textgraph._nn.walks import Convolution, Pooled

LENGTHS = np.array([3, 0, 1, 20, 7, 2, 4, 4, 5])


class NoisyGRU(nn.Module):
    """It is not told the lengths. It has dropout, and a random tensor that is not saved."""

    def __init__(self, n_in, n_out):
        super().__init__()
        self.gru = nn.GRU(n_in, n_out, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(0.1)
        self.register_buffer("gains", 1 + torch.rand(2 * n_out), persistent=False)

    def forward(self, x):
        return self.dropout(self.gru(x)[0]) * self.gains


class Attention(nn.Module):
    def __init__(self, n_in):
        super().__init__()
        self.linear = nn.Linear(n_in, 2)

    def forward(self, x, mask):
        keys, values = self.linear(x).unbind(2)
        return (keys.masked_fill(~mask, -torch.inf).softmax(1) * values).sum(1)


class Last(nn.Module):
    def __init__(self, n_in):
        super().__init__()
        self.linear = nn.LazyLinear(1)

    def forward(self, x, lengths):
        return self.linear(x[torch.arange(len(x)), lengths - 1])


class Returns(nn.Module):
    def __init__(self, function, *widths):
        super().__init__()
        self.function = function

    def forward(self, x, edge_index=None, lengths=None):
        return self.function(x)


OWN = {"gnn": pyg.TransformerConv, "sequence_model": NoisyGRU, "aggregator": Attention}
MODELS = {
    "default": partial(NETWORKS["dgow"], max_epochs=1, cv=2, hidden_size=8),
    "paper": partial(NETWORKS["dgow_paper"], max_epochs=3, hidden_size=8, loss="softmax"),
}


@cache
def fit(kind):
    return MODELS[kind](**OWN).fit(X, y)


@pytest.mark.parametrize(
    ("builder", "weights"),
    [
        (pyg.GCNConv, "edge_weight"),  # by a sparse product
        (partial(pyg.GCNConv, improved=True), "edge_weight"),  # it reads its neighbours' degrees
        (pyg.TAGConv, "edge_weight"),  # it goes three hops
        (pyg.GraphConv, "edge_weight"),
        (pyg.TransformerConv, "edge_attr"),
        (pyg.GATConv, "edge_attr"),
        (pyg.GATv2Conv, "edge_attr"),
        (pyg.ResGatedGraphConv, "edge_attr"),
        (partial(pyg.TransformerConv, edge_dim=None), None),
        (pyg.SAGEConv, None),
        (pyg.GeneralConv, None),
    ],
)
def test_a_pyg_layer_gives_what_it_would_on_the_whole_weighted_graph(builder, weights):
    upper = sp.triu(sp.random_array((40, 40), density=0.08, rng=0), k=1)
    matrix = (upper + upper.T).tocoo()
    edges = torch.tensor(np.stack([matrix.row, matrix.col])).long()
    values = torch.tensor(matrix.data).float()
    given = {weights: values[:, None] if weights == "edge_attr" else values} if weights else {}
    x = torch.randn(40, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    gnn, wanted = GNN(builder, 2, 3, 4), np.array([2, 7, 29])
    first, second = (layer.module for layer in gnn.layers)
    expected = second(first(x, edges, **given).relu(), edges, **given)[wanted]
    assert_same_function(gnn(x.__getitem__, gcn_normalize(matrix.tocsr()), wanted), expected, x, x)


def walks(lengths=LENGTHS):
    """Steps, their matrix, and each walk as a batch. The blank rows hold noise."""
    steps = Steps(lengths, torch.device("cpu"))
    x = torch.randn(steps.n_rows, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    return (
        steps,
        x,
        [x[None, at : at + n] for at, n in zip(steps.starts, lengths, strict=True) if n],
    )


@pytest.mark.parametrize(
    "builder", [NoisyGRU, partial(nn.LSTM, bidirectional=True, batch_first=True)]
)
def test_a_sequence_model_reads_each_walk_as_if_alone(builder):
    steps, x, apart = walks()
    part = OwnSequence(builder, (4, 3), {}, seed=0).eval()
    outputs = [part.module(walk) for walk in apart]
    expected = torch.cat([each[0] if isinstance(each, tuple) else each for each in outputs], 1)[0]
    assert part.n_out == 6
    assert_same_function(part(x, steps)[steps.real], expected, x, x)
    steps, x, _ = walks(np.array([0, 0]))
    assert_close(part(x, steps), torch.zeros(len(x), 6))


def test_an_aggregator_reads_each_walk_as_if_alone():
    steps, x, apart = walks()
    attention, last = (OwnAggregator(each, (4,), {}, seed=0) for each in (Attention, Last))
    masks = [torch.ones(walk.shape[:2], dtype=bool) for walk in apart]
    expected = torch.cat(list(map(attention.module, apart, masks)))
    assert_same_function(attention(x, steps)[LENGTHS > 0], expected, x, x)
    expected = torch.cat([last.module.linear(walk[0, -1]) for walk in apart])
    assert_close(last(x, steps)[LENGTHS > 0], expected)
    assert last(x, steps)[1] == 0


def test_the_named_parts_keep_the_same_contract():
    make = partial(MODELS["paper"], max_epochs=1, n_sequence_layers=2)
    named = make(gnn="gcn", sequence_model="conv", aggregator="mlp").fit(X, y)
    own = make(gnn=GCNLayer, sequence_model=Convolution, aggregator=partial(Pooled, "mlp")).fit(
        X, y
    )
    with torch.no_grad():
        for ours, theirs in zip(own.module_.parameters(), named.module_.parameters(), strict=True):
            ours.copy_(theirs)
    assert_array_equal(own.predict_proba(X_NEW), named.predict_proba(X_NEW))


@pytest.mark.parametrize("kind", MODELS)
def test_such_a_model_learns_saves_and_explains(kind):
    model = fit(kind)
    assert model.score(X_NEW, Y_NEW) > 0.8
    texts = [*X_NEW[:3], "", "zebra"]
    scores = model.decision_function(texts)
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(texts), scores)
    assert_allclose(model.decision_function(texts[1:2]), scores[1:2], atol=1e-5)
    for why, row in zip(model.explain(texts), np.sort(scores), strict=True):
        lead = row[-1] - row[-2]
        assert why.totals.sum() + why.bias == pytest.approx(lead, rel=0.005, abs=0.02)


@pytest.mark.parametrize("kind", MODELS)
def test_random_state_alone_decides_it_and_the_global_generator_is_left_alone(kind):
    expected = fit(kind).predict_proba(X_NEW)
    before = torch.manual_seed(123).get_state()
    assert_array_equal(clone(fit(kind)).fit(X, y).predict_proba(X_NEW), expected)
    assert torch.get_rng_state().equal(before)


@pytest.mark.parametrize("kind", MODELS)
def test_a_module_keeps_its_own_first_weights(kind):
    def readout(n_in):
        module = Attention(n_in)
        nn.init.uniform_(module.linear.bias, 5, 6)
        module.start = None if module.linear.bias.is_meta else pytest.fail  # not ours to call
        return module

    def bias(seed):
        model = MODELS[kind](aggregator=readout, learning_rate=1e-12, max_epochs=1)
        return model.set_params(random_state=seed).fit(X, y).module_.aggregator.module.linear.bias

    first, second = bias(0), bias(1)
    assert min(*first, *second) >= 5
    assert not first.allclose(second)


def test_the_fitted_module_holds_every_weight_of_the_trained_layers():
    still = clone(fit("paper")).set_params(learning_rate=1e-12, max_epochs=1).fit(X, y)
    trained, first = (each.module_.nodes.gnn.layers[0].module for each in (fit("paper"), still))
    assert isinstance(trained, pyg.TransformerConv)
    for name in "lin_skip.bias", "lin_value.weight", "lin_edge.weight":
        assert not trained.get_parameter(name).allclose(first.get_parameter(name), atol=1e-3)


def test_a_users_gnn_on_one_hot_nodes_trains_at_a_tenth_of_the_rate():
    """Adam's first step moves a weight by its rate, unless the gradient is tiny."""

    def biases(rate):
        one_step = {"max_epochs": 1, "batch_size": len(X), "loss": "negative_sampling"}
        model = MODELS["paper"](gnn=pyg.GCNConv, learning_rate=rate, **one_step).fit(X, y)
        return model.module_.nodes.gnn.layers[-1].module.bias.detach()

    for rate in 0.01, 0.05:
        assert float(biases(rate).abs().max()) == pytest.approx(rate / 10, rel=0.01)


def test_partial_fit_goes_on_with_a_saved_models_own_parts():
    model = MODELS["default"](sequence_model=partial(nn.GRU, bias=False)).partial_fit(
        X[:45], y[:45]
    )
    before = model.module_.sequence.layers[0].module.weight_hh_l0
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[45:], y[45:])
    assert 0 < (model.module_.sequence.layers[0].module.weight_hh_l0 - before).abs().max() < 0.1


@pytest.mark.slow
def test_a_search_in_two_processes_gives_the_same_scores():
    grid = {"gnn": [pyg.GCNConv, lambda n_in, n_out: pyg.SAGEConv(n_in, n_out, aggr="max")]}
    search = partial(GridSearchCV, MODELS["paper"](**OWN), grid, cv=2, scoring="neg_log_loss")
    one, two = (search(n_jobs=n).fit(X, y).cv_results_["mean_test_score"] for n in (1, 2))
    assert_allclose(one, two, atol=1e-3)


@pytest.mark.parametrize(
    ("parameter", "builder", "message"),
    [
        ("gnn", pyg.GCNConv(8, 8), "not a module that is built already"),
        ("gnn", pyg.GINConv, r"gnn=GINConv .*It must be called as gnn\(n_in, n_out\)"),
        ("gnn", partial(pyg.GATConv, heads=2), r"shape \(4, 16\), and \(4, 8\) was expected"),
        ("gnn", partial(pyg.GCNConv, cached=True), "has cached=True"),
        ("gnn", max, "could not be built"),
        ("gnn", lambda *widths: widths, "gave a tuple, and not a torch module"),
        ("sequence_model", partial(nn.Conv1d, kernel_size=1), r"failed on x of shape \(1, 5, 8\)"),
        ("sequence_model", partial(Returns, len), "returned a int, and not a tensor"),
        ("sequence_model", partial(Returns, lambda x: x.mean(1)), r"\(3, 7, any width\) was"),
        ("sequence_model", partial(Returns, lambda x: x.flip(1)), "skips the padding"),
        ("aggregator", partial(Returns, lambda x: x.mean((1, 2))), "skips the padding"),
        ("aggregator", partial(Returns, lambda x: x[:, 0]), r"\(3, 8\), and \(3,\) was expected"),
        ("aggregator", nn.Linear, r"could not be built.*called as aggregator\(n_in\)"),
    ],
)
def test_a_wrong_module_is_told_what_was_expected(parameter, builder, message):
    with pytest.raises(ValueError, match=message):
        MODELS["paper"](**{"sequence_model": None, parameter: builder}).fit(X, y)


@pytest.mark.parametrize("name", ["dgow", "dgow_paper"])
def test_the_fitted_module_gives_the_models_logits(name):
    model = fit_once(NETWORKS[name])
    logits = model.module_(model.module_input(X_NEW))
    assert logits.requires_grad
    assert model.module_ is model.module_
    found = logits.detach().numpy()
    found = log_expit(found) if name == "dgow_paper" else found
    assert_allclose(found, model.decision_function(X_NEW), atol=1e-4)
    with pytest.raises(ValueError, match="holds no texts"):
        model.module_input([])
    with pytest.raises(NotFittedError):
        NETWORKS[name]().module_  # noqa: B018


def test_a_hook_on_a_baselines_module_sees_its_predictions():
    model, seen = fit_once(BASELINES["bilstm"]), []
    with model.module_.register_forward_hook(lambda module, inputs, output: seen.append(output)):
        expected = model.decision_function(X_NEW[:1])
    assert_allclose(seen[0], expected, atol=1e-6)
