"""Accounting for the default model: the linear model's shares, plus the network's."""

from dataclasses import replace

import numpy as np

from sk_textgraph._base.networks import Shares
from sk_textgraph._explanation.contributions import Contributions
from sk_textgraph._linear.features import nearness


def with_network(
    linear: Contributions, shares: Shares, weights: dict[str, np.ndarray]
) -> Contributions:
    gain = float(np.exp(weights["nodes.log_gain"]))
    class_bias = weights["nodes.bias"]

    # The network sees the edges into a step as one sum, in which the nearer count for more.
    # A walk's first step has one edge too: that from the text's start.
    back = np.arange(linear.edges.shape[2])
    portions = nearness(back) * (back < np.maximum(linear.positions, 1)[:, None])
    portions /= portions.sum(axis=1, keepdims=True)
    return replace(
        linear,
        words=gain * linear.words + shares.words,
        edges=gain * linear.edges + shares.edges[..., None] * portions,
        bias=gain * linear.bias + class_bias[linear.classes] + shares.constants,
    )
