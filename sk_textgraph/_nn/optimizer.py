"""Adam that skips a table's unread rows, and the averaging of weights over steps."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import Callback
from torch import Tensor
from torch.optim.adam import adam

# Step t has a weight of about t ** _POWER in the average, so the last fifth of the steps dominates.
_POWER = 8
_WEIGHTS_IN_CACHE = 2**17  # a table is updated in blocks, so that no copy of its rows is large


class LazyAdam(torch.optim.Adam):
    """Adam that, in a parameter group with ``is_lazy``, updates only rows that have a gradient.

    Plain Adam goes on moving a rarely read row for dozens of steps after each gradient.
    ``SparseAdam`` does not, but it refuses dense gradients, and sparse ones cannot be clipped.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            for table in group["params"] if group.get("is_lazy") else []:
                if table.grad is not None:
                    self._step_rows(table, table.grad, group)
                table.grad = None  # so that Adam skips it
        super().step()
        return loss

    @torch.no_grad()
    def _step_rows(self, table: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[table]
        if not state:
            state.update(exp_avg=torch.zeros_like(table), exp_avg_sq=torch.zeros_like(table))
            state["step"] = table.new_zeros(())
        wholes = table, state["exp_avg"], state["exp_avg_sq"]
        for rows, values in _nonzero_rows(gradient):
            weights, means, squares = parts = [whole.index_select(0, rows) for whole in wholes]
            adam(
                [weights],
                [values],
                [means],
                [squares],
                [],
                [state["step"].clone()],  # each call counts a step
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                **{key: group[key] for key in ("lr", "weight_decay", "eps", "fused")},
                amsgrad=False,
                maximize=False,
            )
            for whole, part in zip(wholes, parts, strict=True):
                whole.index_copy_(0, rows, part)
        state["step"] += 1


def _nonzero_rows(gradient: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the indices and values of a dense or sparse gradient's rows that are not all zero."""
    if gradient.is_sparse:
        gradient = gradient.coalesce()
        rows, values = gradient.indices()[0], gradient.values()
    else:
        rows, values = torch.arange(len(gradient), device=gradient.device), gradient
    n_rows = max(_WEIGHTS_IN_CACHE // values.shape[1] if values.is_cpu else len(rows), 1)
    for some_rows, some_values in zip(rows.split(n_rows), values.split(n_rows), strict=True):
        is_kept = some_values.abs().amax(dim=1) != 0
        if is_kept.all():
            yield some_rows, some_values.contiguous()
        else:
            yield some_rows[is_kept], some_values[is_kept]


class Averaging(Callback):
    """Polynomial-decay averaging (Shamir and Zhang, 2013).

    Between steps the module holds the averaged weights, so validation, later callbacks and the
    caller see only those. With ``is_watched``, if a callback changes a weight, training continues
    from the new value. Noticing that takes another copy of the weights.

    torch's ``AveragedModel`` keeps the average in a copy of the module, so skorch's ``Checkpoint``
    and ``EarlyStopping`` would save the raw weights. It could replace only the ``lerp_`` below.
    """

    def __init__(self, is_watched: bool) -> None:
        self.is_watched = is_watched

    def on_train_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        self.n_steps = 0
        self.weights = list(net.module_.parameters())
        # The means during a step, and the latest weights between steps.
        self.aside = [weight.detach().clone() for weight in self.weights]
        self.shown = [each.clone() for each in self.aside] if self.is_watched else []

    @torch.no_grad()
    def on_batch_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        for weight, latest, shown in zip(self.weights, self.aside, self.shown, strict=False):
            if not weight.equal(shown):
                latest.copy_(latest.where(weight == shown, weight))
        self._swap()

    @torch.no_grad()
    def on_batch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.n_steps += 1
        rate = (_POWER + 1) / (_POWER + self.n_steps)
        for weight, mean in zip(self.weights, self.aside, strict=True):
            mean.lerp_(weight, rate)
        self._swap()
        for weight, shown in zip(self.weights, self.shown, strict=False):
            shown.copy_(weight)

    def _swap(self) -> None:
        for weight, other in zip(self.weights, self.aside, strict=True):
            # A callback may hold a view of a weight, and cuDNN keeps an LSTM's in one block.
            if self.is_watched or not weight.is_cpu:
                held = weight.clone()
                weight.copy_(other)
                other.copy_(held)
            else:
                weight.data, other.data = other.data, weight.data
