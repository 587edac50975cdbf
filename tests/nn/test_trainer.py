"""The learning rate's schedule, and the ways in which training ends."""

import math
import re

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from skorch.callbacks import Callback
from torch import nn

from sk_textgraph._nn.trainer import Batch, Epochs, Training, train


def run(callback, validate=None, patience=1, verbose=0, **settings):
    """Train for two epochs of five steps."""
    batch = Batch([(torch.ones(1, 1), torch.ones(1, 1))], size=1)
    training = Training(
        device=torch.device("cpu"),
        learning_rate=1.0,
        weight_decay=0.0,
        max_epochs=2,
        n_iter_no_change=patience,
        callbacks=[callback],
        verbose=verbose,
        **settings,
    )
    epochs = Epochs(lambda: iter([batch] * 5), n_steps=5)
    return train(nn.Linear(1, 1), nn.MSELoss(), epochs, validate, training)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("one_cycle", [n / 16 for n in (4, 12, 15, 13, 11, 9, 7, 5, 3, 1)]),
        ("step", [1] * 2 + [0.1] * 3 + [0.01] * 3 + [0.001] * 2),
    ],
)
def test_the_learning_rate_follows_its_schedule(schedule, expected):
    rates = []

    class Watcher(Callback):
        def on_batch_begin(self, net, **kwargs):
            rates.append(net.optimizer_.param_groups[0]["lr"])

    run(Watcher(), lr_schedule=schedule)
    assert_allclose(rates, expected)


def test_averaging_shows_a_weighted_mean_and_leaves_the_steps_alone():
    def biases(is_averaged):
        seen = []

        class Watcher(Callback):
            def on_batch_end(self, net, **kwargs):
                seen.append(net.module_.bias.item())

        torch.manual_seed(0)
        run(Watcher(), is_averaged=is_averaged)
        return seen

    steps = biases(False)
    shares = [math.comb(step + 8, 8) for step in range(10)]
    expected = [np.average(steps[:n], weights=shares[:n]) for n in range(1, 11)]
    assert_allclose(biases(True), expected, atol=1e-5)


@pytest.mark.parametrize("event", ["on_train_begin", "on_epoch_end"])
def test_averaging_goes_on_from_a_weight_that_a_callback_sets(event):
    seen = []

    class Watcher(Callback):
        def on_batch_begin(self, net, **kwargs):
            seen.append(net.module_.bias.item())

    setattr(Watcher, event, lambda self, net, **kwargs: net.module_.bias.data.fill_(100))
    run(Watcher(), is_averaged=True)
    assert seen[0 if event == "on_train_begin" else 5] == 100
    assert seen.count(100) == 1


@pytest.mark.parametrize(("stopping", "n_checks"), [("no_gain", 3), ("decline", 6)])
def test_a_decline_is_a_check_below_each_of_those_before(stopping, n_checks):
    checks = ((accuracy, 1.0) for accuracy in [0.9, 0.5, 0.6, 0.7, 0.6, 0.55, 0.1])
    rows = run(Callback(), checks.__next__, 2, validation_interval=1, stopping=stopping)
    assert sum(len(row["checks"]) for row in rows) == n_checks


def test_stopping_within_an_epoch_still_ends_the_epoch_and_the_training():
    events = []

    class Watcher(Callback):
        def on_batch_end(self, net, **kwargs):
            events.append("batch")

        def on_epoch_end(self, net, **kwargs):
            events.append("epoch")

        def on_train_end(self, net, **kwargs):
            events.append("train")

    (row,) = run(Watcher(), validate=lambda: (0.5, 1.0), validation_interval=2)
    assert events == ["batch"] * 4 + ["epoch", "train"]
    assert "train_loss" in row


def test_the_bar_shows_the_time_left_and_a_check_within_an_epoch(capsys):
    run(Callback(), verbose=1)
    assert re.search(r"10/10 steps \[[\d:]+, 00:00 left, train_loss", capsys.readouterr().err)
    run(Callback(), lambda: (0.75, 1.0), validation_interval=2, verbose=1)
    shown = capsys.readouterr().err
    assert re.search(r"4/10 steps \[[\d:]+, at most [\d:]+ left, valid_acc=0.75", shown)


def test_ctrl_c_at_the_end_of_the_last_epoch_is_not_swallowed():
    class CtrlC(Callback):
        def on_epoch_end(self, net, **kwargs):
            if len(net.history) == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(CtrlC())
