"""A user's sequence model or aggregator, which reads walks as a batch of sequences."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from sk_textgraph._nn.parts import OwnPart
from sk_textgraph._nn.tensors import Steps, tensor

_TRIAL_LENGTHS = np.array([5, 7, 7])  # they share a padded batch


class _OwnWalkPart(OwnPart):
    def batches(self, x: Tensor, steps: Steps) -> Iterator[tuple[np.ndarray, np.ndarray, Tensor]]:
        """Yield some walks, their rows in ``x`` with -1 for padding, and their vectors.

        A module that is not told the lengths cannot skip padding, so its walks are of one length.
        Any other's are within a factor of two, which bounds the padding. No walk is empty.
        """
        walks = np.flatnonzero(steps.lengths)
        lengths = steps.lengths[walks]
        can_skip = isinstance(self.module, nn.RNNBase) or {"lengths", "mask"} & {*self.wanted}
        keys = np.ceil(np.log2(lengths)) if can_skip else lengths
        groups = [walks[keys == key] for key in np.unique(keys)]
        rows = [_padded_rows(steps, group) for group in groups]
        if not groups:
            return
        # One gather serves all the batches, since each gather's gradient is as large as x.
        index = np.concatenate([each.ravel() for each in rows]) % len(x)  # the last row is blank
        gathered = (x * steps.mask).index_select(0, tensor(index, x.device))
        parts = gathered.split([each.size for each in rows])
        for group, each, part in zip(groups, rows, parts, strict=True):
            yield group, each, part.view(*each.shape, -1)

    def call_on_batch(self, batch: Tensor, rows: np.ndarray) -> Any:
        mask = torch.from_numpy(rows >= 0)
        lengths = mask.sum(1)  # on the CPU, as torch's packing needs them
        if not isinstance(self.module, nn.RNNBase) or self.wanted[:1] != ["hx"]:
            offered = {"lengths": lambda: lengths, "mask": lambda: mask.to(batch.device)}
            return self.call(batch, offered)
        packed = pack_padded_sequence(batch, lengths, batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(self.call(packed, {})[0], batch_first=True)

    def try_on_walks(self, n_in: int, run: Callable[[Tensor, Steps], Tensor]) -> Tensor:
        """Return the result for a walk, and raise if its batch changes that."""
        together = Steps(_TRIAL_LENGTHS, torch.device("cpu"))
        alone = Steps(_TRIAL_LENGTHS[:1], torch.device("cpu"))
        x = torch.randn(together.n_rows, n_in, dtype=torch.float32)
        found = run(x, together)
        expected = run(x[: alone.n_rows], alone)[: _TRIAL_LENGTHS[0]]
        if not torch.allclose(found[: len(expected)], expected, rtol=1e-3, atol=1e-4):
            raise self.error(
                "gives a walk another result beside other walks than alone. Check that it takes "
                "the batch first, and skips the padding"
            )
        return expected


def _padded_rows(steps: Steps, walks: np.ndarray) -> np.ndarray:
    lengths = steps.lengths[walks, None]
    positions = np.arange(lengths.max())
    return np.where(positions < lengths, steps.starts[walks, None] + positions, -1)


_INPUTS = (
    "whose forward takes x of shape (n_walks, n_steps, n_in), and lengths or mask if it is to be "
    "given padding"
)


class OwnSequence(_OwnWalkPart):
    parameter = "sequence_model"
    contract = (
        f"be called as sequence_model(n_in, n_out), and give a module {_INPUTS}, and returns "
        "(n_walks, n_steps, any width)"
    )
    n_out: int | None = None  # until the trial

    def try_out(self, *widths: int) -> None:
        self.n_out = self.try_on_walks(widths[0], self).shape[1]

    def forward(self, x: Tensor, steps: Steps) -> Tensor:
        if "steps" in self.wanted:
            return self.checked(self.call(x, {"steps": lambda: steps}), (len(x), self.n_out))
        outputs, places = [], []
        for _, rows, batch in self.batches(x, steps):
            output = self.checked(self.call_on_batch(batch, rows), (*rows.shape, self.n_out))
            real = np.flatnonzero(rows >= 0)
            outputs.append(output.flatten(0, 1).index_select(0, tensor(real, x.device)))
            places.append(rows.ravel()[real])
        if not outputs:
            return (0 * x[:, :1]).expand(-1, self.n_out or 1)  # zeros that have a gradient
        index = tensor(np.concatenate(places), x.device)
        return x.new_zeros(len(x), outputs[0].shape[1]).index_copy(0, index, torch.cat(outputs))


class OwnAggregator(_OwnWalkPart):
    parameter = "aggregator"
    contract = (
        f"be called as aggregator(n_in), and give a module {_INPUTS}, and returns one score a "
        "walk: (n_walks,) or (n_walks, 1)"
    )

    def try_out(self, *widths: int) -> None:
        self.try_on_walks(widths[0], self)

    def forward(self, x: Tensor, steps: Steps, values: Tensor | None = None) -> Tensor:
        n_walks = len(steps.lengths)
        if "steps" in self.wanted:
            output = self.call(x, {"steps": lambda: steps})
            return self.checked(output, (n_walks,), (n_walks, 1)).flatten()
        results = 0 * x[:n_walks, 0]  # an empty walk's: zeros that have a gradient
        for walks, rows, batch in self.batches(x, steps):
            output = self.checked(self.call_on_batch(batch, rows), (len(walks),), (len(walks), 1))
            results = results.index_copy(0, tensor(walks, x.device), output.flatten())
        return results
