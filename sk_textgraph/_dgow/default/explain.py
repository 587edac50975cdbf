"""Accounting for the default model: the linear model's shares, plus the network's."""

from dataclasses import replace

import numpy as np

from sk_textgraph._dgow.default.inputs import EvidenceTexts
from sk_textgraph._dgow.default.module import EvidenceNodes
from sk_textgraph._dgow.network.attribution import attribute
from sk_textgraph._dgow.network.module import DGoWNetwork
from sk_textgraph._explanation.contributions import Contributions
from sk_textgraph._linear.features import nearness


def with_network(
    linear: Contributions, network: DGoWNetwork, texts: EvidenceTexts
) -> Contributions:
    assert isinstance(network.nodes, EvidenceNodes)
    gain = network.nodes.log_gain.exp().item()
    class_bias = network.nodes.bias.detach().numpy()
    shares = attribute(network, texts, linear.classes)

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
