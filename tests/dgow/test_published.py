"""What the published model takes from its authors: pairs, absent words and first weights."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from corpora import X, y
from estimators import NETWORKS
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from skorch.callbacks import Callback, GradientNormClipping

from sk_textgraph._dgow.published import training
from sk_textgraph._dgow.published.features import OneHotGraphs, OneHotTexts
from sk_textgraph._dgow.published.training import Pairs
from sk_textgraph._nn import devices, lstm
from sk_textgraph._text.tokenizer import tokenize


def test_every_epoch_has_the_same_pairs_in_another_order():
    labels = np.arange(30) % 3
    tokens = tokenize(f"w{i}" for i in range(30))
    texts = OneHotTexts(OneHotGraphs.build(tokens, labels, 3, 2), tokens)
    rng = np.random.default_rng(0)
    pairs = Pairs.draw(labels, 3, "uniform", rng)
    assert (pairs.others != labels).all()
    weights = np.arange(30.0)  # they tell the texts apart
    epochs = pairs.epochs(texts, weights, 1, 5, rng, torch.device("cpu"))

    def epoch():
        return [
            (round(10 * weight), *answer)
            for batch in epochs
            for _, (answers, shares) in batch.parts
            for weight, answer in zip(shares.tolist(), answers.tolist(), strict=True)
        ]

    first, second = epoch(), epoch()
    expected = [(i, labels[i], 1) for i in range(30)] + [(i, pairs.others[i], 0) for i in range(30)]
    assert sorted(first) == sorted(second) == sorted(expected)
    assert first != second


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_training_without_a_gain_goes_on_to_the_end_of_the_first_epoch():
    still = {"learning_rate": 1e-30, "validation_interval": 1, "n_iter_no_change": 1}
    (epoch,) = NETWORKS["dgow_paper"](batch_size=9, **still).fit(X, y).history_
    assert len(epoch["checks"]) == 0.9 * len(X) / 9


def test_an_absent_word_has_its_own_isolated_node_where_training_meets_it():
    tokens = tokenize(["oil gas", "goal", "soup"])
    graphs = OneHotGraphs.build(tokens, np.arange(3), 3, 2)
    graphs = graphs.with_absent(tokens, np.array([1, 0, 0]))
    oil = np.full(3, tokens.words.index("oil"))
    own, met, unmet = graphs.find(np.arange(3), oil)
    assert own < 4 <= unmet < 8 <= met < graphs.n_nodes == 12
    assert_array_equal(graphs.node_words[[own, met, unmet]], oil)
    assert_array_equal(graphs.adjacency[[met, unmet]].toarray(), np.eye(12)[[met, unmet]])


def test_the_ways_of_saving_memory_change_nothing(monkeypatch):
    """A callback makes the gradient dense, and has the averaged weights copied in and out."""
    make = partial(NETWORKS["dgow_paper"], max_epochs=2, validation_interval=3)
    expected = make(callbacks=[Callback()]).fit(X, y).decision_function(X)
    monkeypatch.setattr(training, "_NODES_AT_ONCE", 17)
    assert_allclose(make().fit(X, y).decision_function(X), expected, atol=1e-5)


def test_a_callback_can_clip_the_gradients():
    make = partial(NETWORKS["dgow_paper"], max_epochs=1)
    clipped = make(callbacks=[GradientNormClipping(1e-12)]).fit(X, y)
    assert clipped.history_[0]["train_loss"] != make().fit(X, y).history_[0]["train_loss"]


def test_a_network_that_has_not_learnt_warns():
    with pytest.warns(ConvergenceWarning, match="has not learnt") as caught:
        NETWORKS["dgow_paper"](learning_rate=1e-9, max_epochs=1).fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
def test_a_network_that_has_learnt_does_not_warn(make_network):
    assert make_network().fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_penalty_does_not_hold_the_nodes_vectors_at_zero(seed):
    model = NETWORKS["dgow_paper"](alpha=1.0, random_state=seed)
    assert model.fit(X, y).score(X, y) > 0.8


def test_mixed_precision_changes_training_and_prediction_a_little(monkeypatch):
    for module in lstm, devices:  # torch emulates it on any CPU
        monkeypatch.setattr(module, "has_bfloat16", lambda device: True)
    make = partial(NETWORKS["dgow_paper"], validation_fraction=None, max_epochs=2)
    plain, mixed = (make(mixed_precision=each).fit(X, y) for each in (False, True))
    assert 0 < abs(plain.history_[-1]["train_loss"] - mixed.history_[-1]["train_loss"]) < 0.03
    exact = plain.predict_proba(X)
    rounded = plain.set_params(mixed_precision=True).predict_proba(X)
    assert 0 < np.abs(exact - rounded).max() < 0.03


@pytest.mark.parametrize("gnn", ["gcn", "gat", "sage"])
def test_training_moves_every_weight_but_the_biases_of_the_gnn(gnn):
    still = []

    class Watcher(Callback):
        def on_train_begin(self, net, **kwargs):
            self.first = copy.deepcopy(net.module_.state_dict())

        def on_train_end(self, net, **kwargs):
            weights = net.module_.named_parameters()
            still.extend(name for name, now in weights if now.equal(self.first[name]))

    NETWORKS["dgow_paper"](gnn=gnn, callbacks=[Watcher()]).fit(X, y)
    assert len(still) == 2
    assert all(name.startswith("nodes.gnn") and name.endswith("bias") for name in still)
