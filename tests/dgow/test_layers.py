"""The default network's forward kernel and backward pass, against the torch module."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from corpora import X_NEW, X, y
from estimators import small
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import Callback

from sk_textgraph._base import networks as batches
from sk_textgraph._data.classes import Classes
from sk_textgraph._data.labels import TagForm
from sk_textgraph._data.tags import Tags
from sk_textgraph._dgow.default.inputs import EvidenceTexts
from sk_textgraph._dgow.default.layers import Layers
from sk_textgraph._dgow.default.module import default_network
from sk_textgraph._dgow.default.numpy_training import add_gradient
from sk_textgraph._nn.attribution import attribute
from sk_textgraph._nn.batches import SoftmaxLoss, TagLoss, Targets, score
from sk_textgraph._nn.tensors import restore_module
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
    model = small(max_epochs=1, cv=2, **request.param).fit(X, y)._fitted().model
    rng = np.random.default_rng(0)
    shapes = {name: array.shape for name, array in model.network.weights.items()}
    weights = {name: rng.normal(0, 0.2, shape).astype(np.float32) for name, shape in shapes.items()}
    return replace(model, network=replace(model.network, weights=weights))


def scored_and_module(model):
    network = model.network
    scored = model.scorer.score(tokenize(TEXTS))
    module = restore_module(lambda: default_network(network.architecture), network.weights)
    return scored, EvidenceTexts.of(network.evidence, scored), module


def test_logits_and_shares_are_the_modules(model):
    scored, texts, module = scored_and_module(model)
    assert_allclose(model.network.logits(scored), score(module, texts), atol=1e-5)
    classes = np.resize([0, 1, 2, 2, 0], (2, len(TEXTS)))
    ours = model.network.runner.shares(texts, classes)
    assert np.abs(ours.edges).max() > 0.01
    for found, expected in zip(ours, attribute(module, texts, classes), strict=True):
        assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("has_tags", [False, True])
def test_gradients_are_autograds(model, has_tags):
    rng = np.random.default_rng(0)
    labels = rng.random((len(TEXTS), 3)) < 0.5 if has_tags else rng.integers(3, size=len(TEXTS))
    shares = rng.random(len(TEXTS), np.float32)
    _, texts, module = scored_and_module(model)
    inputs = texts.read(np.arange(len(TEXTS)))
    targets = Targets(torch.tensor(labels[:, None]).long(), torch.tensor(shares))
    expected = (TagLoss() if has_tags else SoftmaxLoss())(module(inputs), targets)
    expected.backward()

    names = np.arange(3)
    target = (Tags(names, TagForm("array")) if has_tags else Classes(names)).with_y(labels)
    gradient, as_vector = Layers.zeros(model.network.architecture)
    loss = add_gradient(model.network.runner.layers, inputs, target, shares, gradient)
    # The zeros that pad the layers to whole tiles must get no gradient.
    assert np.count_nonzero(as_vector) == sum(map(np.count_nonzero, gradient.as_weights().values()))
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


def test_scoring_each_batch_anew_and_splitting_it_change_nothing(monkeypatch):
    def scores():
        return small(max_epochs=2, cv=2, alpha=1.0).fit(X, y).decision_function(TEXTS)

    expected = scores()
    monkeypatch.setattr("sk_textgraph._dgow.default.inputs.MOST_WORD_WEIGHTS", 0)
    assert_array_equal(scores(), expected)
    monkeypatch.setattr(batches, "_TRAINING_ACTIVATIONS", 1000)
    assert_allclose(scores(), expected, atol=1e-3)
