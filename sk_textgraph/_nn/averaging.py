"""Averaging a network's weights over its steps."""

from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import Callback

_POWER = 8  # a step counts as about its number to this power, so the last fifth outweighs the rest


class Averaging(Callback):
    """Polynomial-decay averaging (Shamir and Zhang, 2013).

    Between steps the module holds the means, so later callbacks and the caller see only those.
    A weight that a callback changes there goes on from its new value.
    """

    def on_train_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        self.n_steps = 0
        self.latest = [weight.detach().clone() for weight in net.module_.parameters()]
        self.means = [weight.clone() for weight in self.latest]

    @torch.no_grad()
    def on_batch_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        weights = net.module_.parameters()
        for weight, latest, mean in zip(weights, self.latest, self.means, strict=True):
            if not weight.equal(mean):
                latest.copy_(latest.where(weight == mean, weight))
                mean.copy_(weight)
            weight.copy_(latest)

    @torch.no_grad()
    def on_batch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.n_steps += 1
        rate = (_POWER + 1) / (_POWER + self.n_steps)
        weights = net.module_.parameters()
        for weight, latest, mean in zip(weights, self.latest, self.means, strict=True):
            latest.copy_(weight)
            weight.copy_(mean.lerp_(latest, rate))
