"""Losses on a matrix of logits with a row a text and a column a class."""

from typing import NamedTuple

from torch import Tensor, nn


class Targets(NamedTuple):
    # (n_texts, 1 or 2): the true class, then the negative one if there is one.
    # For a pair, its class and whether that is the true one.
    # With tags, (n_texts, 1, n_classes) indicators.
    classes: Tensor
    weights: Tensor  # (n_texts,) each text's share of the batch's loss


class SoftmaxLoss(nn.Module):
    def __init__(self, smoothing: float = 0.0) -> None:
        super().__init__()
        self.smoothing = smoothing

    def forward(self, logits: Tensor, targets: Targets) -> Tensor:
        losses = nn.functional.cross_entropy(
            logits, targets.classes[:, 0], reduction="none", label_smoothing=self.smoothing
        )
        return (losses * targets.weights).sum()


class TagLoss(nn.Module):
    """Binary cross-entropy on every tag."""

    def forward(self, logits: Tensor, targets: Targets) -> Tensor:
        losses = nn.functional.binary_cross_entropy_with_logits(
            logits, targets.classes[:, 0].to(logits.dtype), reduction="none"
        )
        return (losses.sum(1) * targets.weights).sum()


class NegativeSamplingLoss(nn.Module):
    """Binary cross-entropy on each text's own class and on one other."""

    def forward(self, logits: Tensor, targets: Targets) -> Tensor:
        own, other = logits.gather(1, targets.classes).unbind(1)
        losses = (nn.functional.softplus(-own) + nn.functional.softplus(other)) / 2
        return (losses * targets.weights).sum()


LOSSES = {"softmax": SoftmaxLoss, "negative_sampling": NegativeSamplingLoss}
