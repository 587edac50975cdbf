"""The authors' negative sampling: pairs of a text and a class, drawn once and then shuffled."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._base.batches import EncodedTexts, training_passes
from sk_textgraph._nn.batches import Targets, class_shares, draw_negatives
from sk_textgraph._nn.tensors import tensor
from sk_textgraph._nn.trainer import Batch, Epochs


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each text with its own class, and with one other."""

    y: np.ndarray
    others: np.ndarray

    @classmethod
    def draw(
        cls, y: np.ndarray, n_classes: int, negatives: str, rng: np.random.Generator
    ) -> "Pairs":
        return cls(y, draw_negatives(y, class_shares(y, n_classes, negatives), rng))

    def shuffled(self, n_batches: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return an epoch's batches. Text ``i`` is in pairs ``i`` and ``n_texts + i``."""
        return np.array_split(rng.permutation(2 * len(self.y)), n_batches)

    def epochs(
        self,
        texts: EncodedTexts,
        weights: np.ndarray,
        width: int,
        batch_size: int,
        rng: np.random.Generator,
        device: torch.device,
    ) -> Epochs:
        """A batch has two pairs for each of ``batch_size`` texts."""
        n_batches = -(-len(self.y) // batch_size)

        def parts(pairs: np.ndarray) -> Iterator[tuple[object, Targets]]:
            is_other, rows = np.divmod(pairs, len(self.y))
            classes = np.where(is_other, self.others[rows], self.y[rows])
            answers = np.column_stack([classes, 1 - is_other])
            shares = weights[rows] / len(pairs)
            for part in training_passes(width, texts.lengths[rows]):
                targets = Targets(tensor(answers[part], device), tensor(shares[part], device))
                yield texts.read(rows[part], classes[part, None]), targets

        def draw() -> Iterator[Batch]:
            return (Batch(parts(pairs), len(pairs)) for pairs in self.shuffled(n_batches, rng))

        return Epochs(draw, n_batches)


class PairLoss(nn.Module):
    """Binary cross-entropy. A target is a class, and whether it is the text's own."""

    def forward(self, logits: Tensor, targets: Targets) -> Tensor:
        classes, is_own = targets.classes.split(1, dim=1)
        return nn.functional.binary_cross_entropy_with_logits(
            logits.gather(1, classes), is_own.float(), targets.weights[:, None], reduction="sum"
        )
