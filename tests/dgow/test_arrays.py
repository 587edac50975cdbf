"""The default network as arrays, against the torch module."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from corpora import X_NEW, X, y
from estimators import small
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import Callback

from sk_textgraph import DGoWClassifier
from sk_textgraph._base import batches
from sk_textgraph._base.networks import shares_of
from sk_textgraph._dgow.default.steps import StepRows
from sk_textgraph._nn.attribution import attribute
from sk_textgraph._nn.batches import SoftmaxLoss, TagLoss, Targets, score
from sk_textgraph._text.tokenizer import tokenize

TEXTS = [*X_NEW[:6], "", "oil", "unseen words only", " ".join(X[:9])]
TAGS = [[label] + ["long"] * (len(text) > 35) for text, label in zip(X, y, strict=True)]


@pytest.fixture(
    scope="module",
    params=[{}, {"n_sequence_layers": 2, "hidden_size": 5}, {"sequence_model": None, "gnn": "gcn"}],
    ids=str,
)
def model(request):
    """Its weights are all far from zero, as a short training would not leave them."""
    model = small(max_epochs=1, cv=2, **request.param).fit(X, y)._loaded()
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.2, array.shape) for name, array in model.weights.items()}
    return replace(model, weights={name: w.astype(np.float32) for name, w in weights.items()})


def test_logits_and_shares_are_the_modules(model):
    texts = model.encode(tokenize(TEXTS))
    module = model.network("cpu")
    assert_allclose(model.logits(texts), score(module, texts), atol=1e-5)
    classes = np.resize([0, 1, 2, 2, 0], (2, len(TEXTS)))
    ours = shares_of(model.arrays.split, 16, texts, classes)
    assert np.abs(ours.edges).max() > 0.01
    for found, expected in zip(ours, attribute(module, texts, classes), strict=True):
        assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("has_tags", [False, True])
def test_gradients_are_autograds(model, has_tags):
    rng = np.random.default_rng(0)
    labels = rng.random((len(TEXTS), 3)) < 0.5 if has_tags else rng.integers(3, size=len(TEXTS))
    shares = rng.random(len(TEXTS), np.float32)
    inputs = model.encode(tokenize(TEXTS)).read(np.arange(len(TEXTS)))
    module = replace(model).network("cpu")
    targets = Targets(torch.tensor(labels[:, None]).long(), torch.tensor(shares))
    expected = (TagLoss() if has_tags else SoftmaxLoss())(module(inputs), targets)
    expected.backward()

    steps = StepRows.of(inputs, model.architecture)
    batch = array_training.Batch(steps, inputs.classes, inputs.logits)
    _, gradient = array_training._in_one_vector(model.architecture)
    loss = array_training.add_gradient(model.arrays, batch, labels, shares, gradient)
    assert_allclose(loss, expected.item(), rtol=1e-5)
    for name, found in gradient.as_weights().items():
        assert_allclose(found, module.get_parameter(name).grad, atol=1e-4, rtol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    ("labels", "params"), [(y, {"alpha": 1.0}), (TAGS, {"lr_schedule": "constant", "alpha": 0.1})]
)
def test_training_takes_the_steps_that_skorch_takes(labels, params):
    ours, theirs = (
        small(max_epochs=2, cv=2, callbacks=callbacks, **params).fit(X, labels)
        for callbacks in (None, [Callback()])
    )
    assert_allclose(ours.decision_function(TEXTS), theirs.decision_function(TEXTS), atol=5e-3)
    for row, expected in zip(ours.history_, theirs.history_, strict=True):
        assert {**row, "dur": 0} == pytest.approx({**expected, "dur": 0}, rel=1e-3)


def test_keeping_the_step_features_and_splitting_a_batch_change_nothing(monkeypatch):
    def scores():
        return small(max_epochs=2, cv=2, alpha=1.0).fit(X, y).decision_function(TEXTS)

    expected = scores()
    monkeypatch.setattr(readers, "_BYTES_KEPT", 0)
    assert_allclose(scores(), expected, atol=1e-3)
    monkeypatch.setattr(readers, "MOST_WORD_WEIGHTS", 0)
    assert_array_equal(scores(), expected)
    monkeypatch.setattr(batches, "_TRAINING_ACTIVATIONS", 1000)
    assert_allclose(scores(), expected, atol=1e-3)


@pytest.mark.parametrize("params", [{}, {"gnn": "gcn", "window": 3}, {"n_candidates": 2}])
def test_the_kernels_read_a_training_batch_as_the_definition_does(params, monkeypatch):
    spy = mock.Mock(wraps=readers.readers_of)
    monkeypatch.setattr(array_training, "readers_of", spy)
    DGoWClassifier(max_epochs=1, cv=2, random_state=0, **params).fit([*X, ""], [*y, y[0]])
    one, other = spy.call_args.args[0]
    for texts in one.texts, other.texts:
        rows = np.r_[2, 2, np.arange(len(texts.lengths))[::-1]]
        found, expected = readers._compiled_reader(texts)(rows), readers._read(texts, rows)
        for pair in zip([*found.steps, *found[1:]], [*expected.steps, *expected[1:]], strict=True):
            assert_allclose(*pair, atol=1e-4)
