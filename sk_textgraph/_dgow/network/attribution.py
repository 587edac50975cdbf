"""Sharing what a walk adds to a logit among its steps."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sk_textgraph._base.batches import EncodedTexts
from sk_textgraph._dgow.network.aggregators import Gated
from sk_textgraph._dgow.network.inputs import NetworkInput
from sk_textgraph._dgow.network.module import DGoWNetwork
from sk_textgraph._dgow.network.shares import Shares, shares_of
from sk_textgraph._nn.modes import default_modes
from sk_textgraph._nn.steps import Steps

_PATH_POINTS = 32  # of integrated gradients


def attribute(network: DGoWNetwork, texts: EncodedTexts, classes: np.ndarray) -> Shares:
    """Split what the walks add to the logits of ``classes``, which has a column a text."""
    return shares_of(partial(_split, network), network.width, texts, classes)


@default_modes()
@torch.no_grad()
def _split(network: DGoWNetwork, inputs: NetworkInput) -> Shares:
    nodes = network.nodes
    steps = network.steps_of(inputs)
    x, values = nodes(inputs, steps)
    if isinstance(network.aggregator, Gated):
        terms = network.aggregator.terms(network.sequence(x, steps), steps, values)
        edges = terms[:, list(nodes.edge_values)].sum(1)
        words = terms.sum(1) - edges
        results = steps.sum(terms).sum(1)
        constants = torch.zeros_like(results)
    else:
        x = x * steps.mask
        words = (x * sum(_gradients_along(network, x, steps))).sum(1)
        edges = torch.zeros_like(words)
        results = network.walk(x, steps, values)
        constants = network.walk(torch.zeros_like(x), steps, values)

    def by_walk(flat: Tensor) -> Tensor:
        return nodes.mixed(flat.view(inputs.n_walks, len(flat) // inputs.n_walks), 0)

    # A bound is not linear, so every share of a walk shrinks as their sum does.
    results = by_walk(results)
    factors = torch.where(results == 0, 1, nodes.bounded(results) / results)
    step_factors = factors.repeat_interleave(torch.from_numpy(inputs.lengths), dim=1)
    return Shares(
        (by_walk(words[steps.real]) * step_factors).numpy(),
        (by_walk(edges[steps.real]) * step_factors).numpy(),
        (by_walk(constants) * factors).numpy(),
    )


def _gradients_along(network: DGoWNetwork, x: Tensor, steps: Steps) -> Iterator[Tensor]:
    """The terms of integrated gradients (Sundararajan et al., 2017), from zero to ``x``."""
    points, weights = np.polynomial.legendre.leggauss(_PATH_POINTS)
    for point, weight in zip((points + 1) / 2, weights / 2, strict=True):
        with torch.enable_grad():
            scaled = (x * point).requires_grad_()
            (gradient,) = torch.autograd.grad(network.walk(scaled, steps, None).sum(), scaled)
        yield gradient * weight
