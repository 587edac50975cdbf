"""Sharing what a walk adds to a logit among its steps."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from sk_textgraph._base.networks import EncodedTexts, NetworkInput, Shares, shares_of
from sk_textgraph._nn.devices import default_modes
from sk_textgraph._nn.tensors import Steps
from sk_textgraph._nn.walks import DGoWNetwork, Gated

_EVEN_POINTS = 17  # of integrated gradients
_ADDED_POINTS = 47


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
        words = _integrated_gradients(network, x, steps)
        edges = torch.zeros_like(words)
        results = network.walk(x, steps, values)
        constants = network.walk(torch.zeros_like(x), steps, values)

    def by_walk(flat: Tensor) -> Tensor:
        return nodes.mix_walks(flat.view(inputs.n_walks, len(flat) // inputs.n_walks), 0)

    # A bound is not linear, so every share of a walk shrinks as their sum does.
    results = by_walk(results)
    factors = torch.where(results == 0, 1, nodes.bound_results(results) / results)
    step_factors = factors.repeat_interleave(torch.from_numpy(inputs.lengths), dim=1)
    return Shares(
        (by_walk(words[steps.real]) * step_factors).numpy(),
        (by_walk(edges[steps.real]) * step_factors).numpy(),
        (by_walk(constants) * factors).numpy(),
    )


def _integrated_gradients(network: DGoWNetwork, x: Tensor, steps: Steps) -> Tensor:
    """Return each row's share, on the path from zero to ``x`` (Sundararajan et al., 2017).

    An LSTM's result can jump within a thousandth of the path, which fixed points would miss. So
    each walk halves, again and again, the interval whose trapezoid is furthest from its change.
    """
    even = torch.linspace(0, 1, _EVEN_POINTS)[:, None].expand(-1, len(steps.lengths))
    points = [_point(network, x, steps, scales) for scales in even]
    while True:
        scales, results, slopes = map(torch.stack, zip(*points, strict=True))
        scales, order = scales.sort(dim=0)
        slopes = slopes.gather(0, order[:, steps.walk])
        shares = scales.diff(dim=0)[:, steps.walk] * (slopes[:-1] + slopes[1:]) / 2
        if len(points) == _EVEN_POINTS + _ADDED_POINTS:
            return shares.sum(0)
        errors = results.gather(0, order).diff(dim=0) - steps.sum(shares.T).T
        worst = errors.abs().argmax(0)
        ends = scales.gather(0, torch.stack([worst, worst + 1]))
        points.append(_point(network, x, steps, ends.mean(0)))


def _point(
    network: DGoWNetwork, x: Tensor, steps: Steps, scales: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the walks' scales, their results there, and each row's slope along the path."""
    with torch.enable_grad():
        scaled = (x * scales[steps.walk, None]).requires_grad_()
        results = network.walk(scaled, steps, None)
        (gradient,) = torch.autograd.grad(results.sum(), scaled)
    return scales, results.detach(), (x * gradient).sum(1)
