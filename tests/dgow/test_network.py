from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from gradients import assert_same_function
from torch import nn
from torch.func import functional_call
from torch.testing import assert_close
from torch_geometric.nn import GCNConv

from sk_textgraph._graph.adjacency import gcn_normalize
from sk_textgraph._nn import devices, lstm
from sk_textgraph._nn.batches import NegativeSamplingLoss, Targets, draw_negatives
from sk_textgraph._nn.gnn import GNN
from sk_textgraph._nn.tensors import Steps
from sk_textgraph._nn.walks import Convolution, Pooled, Product

LENGTHS = np.array([3, 0, 1, 40, 7, 2, 38, 4, 4, 5, 6, 3])
WANTED = np.array([2, 7, 29])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def graph():
    upper = sp.triu(sp.random_array((30, 30), density=0.1, rng=0), k=1)
    matrix = (upper + upper.T).tocoo()
    edges = torch.tensor(np.stack([matrix.row, matrix.col])).long()
    return gcn_normalize(matrix.tocsr()), edges, torch.tensor(matrix.data).float()


def walks(lengths=LENGTHS):
    """Steps, their matrix, and each walk apart. The blank rows hold noise, which must not count."""
    steps = Steps(lengths, torch.device("cpu"))
    x = torch.randn(steps.n_rows, 4, requires_grad=True)
    return steps, x, [x[start : start + n] for start, n in zip(steps.starts, lengths, strict=True)]


@pytest.mark.parametrize("n_layers", [1, 2, 3])
def test_gcn_on_a_neighbourhood_equals_pyg_on_the_whole_graph(graph, n_layers):
    normalised, edges, weights = graph
    x, gnn = torch.randn(30, 5, requires_grad=True), GNN("gcn", n_layers, 5, 5)
    expected = x
    for depth, layer in enumerate(gnn.layers):
        nn.init.normal_(layer.bias)
        conv = GCNConv(5, 5)
        conv.lin.weight, conv.bias = layer.linear.weight, layer.bias
        expected = conv(expected.relu() if depth else expected, edges, weights)
    inputs = [x, *gnn.parameters()]
    assert_same_function(gnn(x.__getitem__, normalised, WANTED), expected[WANTED], inputs, inputs)


def test_an_embedding_is_a_first_layer_on_one_hot_nodes(graph):
    normalised, edges, weights = graph
    conv = GCNConv(30, 5)
    ours = GNN("gcn", 1, None, 5)(conv.lin.weight.T.__getitem__, normalised, WANTED)
    theirs = conv(torch.eye(30), edges, weights)[WANTED]
    assert_same_function(ours, theirs, conv.lin.weight, conv.lin.weight)


@pytest.mark.parametrize("kind", ["gat", "gatv2", "sage", "gin"])
def test_other_layers_on_a_neighbourhood_equal_the_whole_graph(graph, kind):
    normalised, edges, _ = graph
    if kind.startswith("gat"):
        edges = torch.cat([edges, torch.arange(30).expand(2, -1)], dim=1)
    x, gnn = torch.randn(30, 5, requires_grad=True), GNN(kind, 2, 5, 5)
    expected = gnn.layers[1].conv(gnn.layers[0].conv(x, edges).relu(), edges)
    assert_same_function(gnn(x.__getitem__, normalised, WANTED), expected[WANTED], x, x)


@pytest.mark.parametrize("n_layers", [1, 2])
@pytest.mark.parametrize("lengths", [LENGTHS, np.array([2, 70, 0, 5])], ids=["tracks", "one track"])
@pytest.mark.parametrize("most_kept", [10**6, 0], ids=["kept", "computed again"])
def test_batched_bilstm_equals_torchs_on_one_text_at_a_time(
    n_layers, lengths, most_kept, monkeypatch
):
    monkeypatch.setattr(lstm, "_MOST_KEPT", most_kept)
    monkeypatch.setattr(lstm, "_ROWS_IN_A_SLICE", 64)  # several slices a walk
    steps, x, apart = walks(lengths)
    ours, theirs = lstm.BiLSTM(4, 4, n_layers), nn.LSTM(4, 4, n_layers, bidirectional=True)
    with torch.no_grad():
        ours.start()
    weights = {}
    for suffix, layers in ("", ours.ahead), ("_reverse", ours.back):
        for depth, layer in enumerate(layers):
            for name, weight in layer.named_parameters():
                shared = weight[:, :-1] if name == "weight_ih_l0" else weight  # less the reset
                weights[name.replace("l0", f"l{depth}{suffix}")] = shared
    expected = [functional_call(theirs, weights, walk)[0] for walk in apart if len(walk)]
    inputs = [x, *ours.parameters()]
    assert_same_function(ours(x, steps)[steps.real], torch.cat(expected), inputs, inputs)


def test_a_long_text_among_short_ones_is_not_padded():
    sizes = np.array([5, 20_000, 9, 300])
    *_, n_tracks, n_times = lstm._plan_tracks(sizes)
    assert n_tracks * n_times == sizes.sum()


@pytest.mark.parametrize("most_kept", [10**6, 0], ids=["kept", "computed again"])
def test_bilstm_in_bfloat16_is_near_single_precision_in_values_and_gradients(
    most_kept, monkeypatch
):
    monkeypatch.setattr(lstm, "_MOST_KEPT", most_kept)
    for module in lstm, devices:  # torch emulates it on any CPU
        monkeypatch.setattr(module, "has_bfloat16", lambda device: True)
    steps, x, _ = walks(np.tile(LENGTHS, 3))
    model, found = lstm.BiLSTM(4, 4, 2), []
    with torch.no_grad():
        model.start()
    for model.mixed_precision in False, True:
        h = model(x, steps)[steps.real]
        found.append([h, *torch.autograd.grad(h.sum(), [x, *model.parameters()])])
    for exact, rounded in zip(*found, strict=True):
        assert 0 < (rounded - exact).norm() < 0.03 * exact.norm()


def test_convolution_does_not_read_across_walks():
    steps, x, apart = walks()
    ours, expected = Convolution(4, 4, 2), []
    inputs = [x, *ours.parameters()]
    for h in filter(len, apart):
        for layer in ours.layers:
            h = h + nn.functional.conv1d(h.T, layer.weight, layer.bias, padding=2).T.relu()
        expected.append(h)
    assert_same_function(ours(x, steps)[steps.real], torch.cat(expected), inputs, inputs)


@pytest.mark.parametrize(
    ("kind", "pool"),
    [
        ("avg", lambda h: h.mean(0)),
        ("sum", lambda h: h.sum(0)),
        ("mlp", lambda h: h[[0, -1]].ravel()),
    ],
)
def test_pooled_aggregators(kind, pool):
    steps, x, apart = walks()
    ours = Pooled(kind, 4, 12)
    expected = torch.cat([ours.head(pool(walk)) for walk in apart if len(walk)])
    assert_close(ours(x, steps)[LENGTHS > 0], expected)


@pytest.mark.parametrize("window", [2, 4])
def test_product_aggregator_does_not_underflow(window):
    steps, x, apart = walks()
    ours, expected = Product(4, 12, window), []
    for walk in filter(len, apart):
        h = ours.project(walk).double()
        pairs = [(i, j) for i, j in combinations(range(len(h)), 2) if j - i < window] or [(0, 0)]
        expected.append(torch.stack([(h[i] @ h[j]).sigmoid() for i, j in pairs]).prod().log())
    found = nn.functional.logsigmoid(ours(x, steps))[LENGTHS > 0]
    assert_close(found, torch.stack(expected).float())
    assert ours(100 * x, steps).isfinite().all()


def test_negative_sampling_loss_is_binary_cross_entropy():
    logits = torch.tensor([[0.5, 9.0, -1.0]])
    loss = NegativeSamplingLoss()(logits, Targets(torch.tensor([[2, 0]]), torch.tensor([3.0])))
    expected = nn.BCEWithLogitsLoss()(torch.tensor([-1.0, 0.5]), torch.tensor([1.0, 0.0]))
    assert_close(loss, 3 * expected)


@pytest.mark.parametrize(
    ("shares", "expected"),
    [([6, 3, 1, 1], [0.75, 0, 0.125, 0.125]), ([1] * 4, [1 / 3, 0, 1 / 3, 1 / 3])],
)
def test_negatives_follow_the_other_classes_shares(shares, expected):
    drawn = draw_negatives(np.ones(20_000, int), np.array(shares), np.random.default_rng(0))
    assert 1 not in drawn
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), expected, atol=0.01)
