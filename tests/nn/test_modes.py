"""The modes that a caller has switched on in torch change no result."""

import copy
from contextlib import contextmanager

import pytest
import torch
from corpora import X_NEW, X, y
from estimators import CLASSIFIERS, ON_TORCH, fit_once
from numpy.testing import assert_array_equal

from sk_textgraph import DiscriminativeGraphBuilder
from sk_textgraph.analysis import fastgae_embedding


@contextmanager
def every_mode():
    with torch.no_grad(), torch.inference_mode(), torch.autocast("cpu"):
        yield
        assert torch.is_inference_mode_enabled()
        assert torch.is_autocast_enabled("cpu")
        assert not torch.is_grad_enabled()


@pytest.mark.parametrize("make", ON_TORCH.values(), ids=ON_TORCH)
def test_fit_and_predict(make):
    with every_mode():
        inside = make().fit(X, y).predict_proba(X_NEW)
    assert_array_equal(inside, fit_once(make).predict_proba(X_NEW))


@pytest.mark.parametrize("mode", [every_mode, torch.no_grad])
@pytest.mark.parametrize("name", ["dgow", "dgow_paper"])
def test_explanations_inside_and_afterwards(name, mode):
    """Integrated gradients need gradients, through a network that is built at its first use."""

    def explained(model):
        return [why.totals.tolist() for why in model.explain(X_NEW[:2])], model.top_words(3)

    with mode():
        model = CLASSIFIERS[name](aggregator="avg", max_epochs=1).fit(X, y)
        inside = explained(model)
    assert inside == explained(model) == explained(copy.deepcopy(model))


def test_the_graph_autoencoder():
    builder = DiscriminativeGraphBuilder().fit(X, y)
    settings = {"max_epochs": 3, "device": "cpu", "random_state": 0}
    with every_mode():
        inside = fastgae_embedding(builder, **settings)
    assert_array_equal(inside, fastgae_embedding(builder, **settings))
