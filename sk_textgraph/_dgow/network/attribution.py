"""Sharing a walk's result out among its steps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sk_textgraph._dgow.default.features import EDGE_VALUES
from sk_textgraph._dgow.network.aggregators import Gated
from sk_textgraph._dgow.network.module import DGoWNetwork, EvidenceNodes
from sk_textgraph._dgow.network.steps import Steps
from sk_textgraph._nn.batches import EncodedTexts, scoring_batches
from sk_textgraph._utils.ragged import offsets_of, ranges

_PATH_POINTS = 32  # of integrated gradients


def attribute(
    network: DGoWNetwork, texts: EncodedTexts, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split what the walks add to the logits of ``classes``, which has a column a text.

    Returns the shares of each step's word and of the edges into it, and each text's share of
    no step. All have a row for each row of ``classes``.
    """
    offsets, n_walks = offsets_of(texts.lengths), len(classes) if texts.separable else texts.n_walks
    shares = np.zeros((2, len(classes), offsets[-1]))
    constants = np.zeros(classes.shape)
    for rows in scoring_batches(network.width * n_walks, texts.lengths):
        reading, lengths = texts.read(rows, classes.T[rows]), texts.lengths[rows]
        of_steps, of_walks = _split(network, reading)
        # A class that was not walked matches none, and gets nothing.
        matches = classes[:, None, rows] == reading.classes.T
        constants[:, rows] = np.einsum("cwt,wt->ct", matches, of_walks)
        at = ranges(offsets[rows], lengths)
        shares[..., at] = np.einsum("cws,kws->kcs", np.repeat(matches, lengths, axis=2), of_steps)
    return shares[0], shares[1], constants


@torch.no_grad()
def _split(network: DGoWNetwork, reading: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return shares of shape (2, n_walks, n_steps), and constants of shape (n_walks, n_texts)."""
    n_walks, nodes = reading.classes.shape[1], network.nodes
    steps = Steps(np.tile(reading.lengths, n_walks), torch.device("cpu"))
    x, values = nodes(reading, steps)
    shares, constants = x.new_zeros(2, steps.n_rows), x.new_zeros(len(steps.lengths))
    if isinstance(network.aggregator, Gated):
        terms = network.aggregator.terms(network.sequence(x, steps), steps, values)
        if isinstance(nodes, EvidenceNodes):
            shares[1] = terms[:, EDGE_VALUES].sum(1)
        shares[0] = terms.sum(1) - shares[1]
        walked = steps.sum(shares.sum(0)[:, None])[:, 0]
    else:
        x = x * steps.mask
        walked, constants = (network.walk(each, steps, values) for each in (x, 0 * x))
        shares[0] = (x * sum(_gradients_along(network, x, steps))).sum(1)
    shares = shares[:, steps.real].view(2, n_walks, int(reading.lengths.sum()))
    walked, constants = walked.view(n_walks, -1), constants.view(n_walks, -1)
    if isinstance(nodes, EvidenceNodes):
        # The bound is not linear, so every share of a walk shrinks as their sum does.
        walked, constants, shares = (nodes.mixed(each, -2) for each in (walked, constants, shares))
        factors = torch.where(walked == 0, 1, nodes.bounded(walked) / walked)
        constants = constants * factors
        shares = shares * factors.repeat_interleave(torch.from_numpy(reading.lengths), dim=1)
    return shares.numpy(), constants.numpy()


def _gradients_along(network: DGoWNetwork, x: Tensor, steps: Steps) -> Iterator[Tensor]:
    """The terms of integrated gradients (Sundararajan et al., 2017), from zero to ``x``."""
    points, weights = np.polynomial.legendre.leggauss(_PATH_POINTS)
    for point, weight in zip((points + 1) / 2, weights / 2, strict=True):
        with torch.enable_grad():
            scaled = (x * point).requires_grad_()
            (gradient,) = torch.autograd.grad(network.walk(scaled, steps, None).sum(), scaled)
        yield gradient * weight
