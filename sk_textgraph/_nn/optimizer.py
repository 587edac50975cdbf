"""Adam that skips a table's unread rows, and the averaging of weights over steps."""

from collections.abc import Callable
from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import Callback
from torch import Tensor
from torch.optim.adam import adam

# Step t has a weight of about t ** _POWER in the average, so the last fifth of the steps dominates.
_POWER = 8


class LazyAdam(torch.optim.Adam):
    """Adam that, in a parameter group with ``is_lazy``, updates only rows that have a gradient.

    Plain Adam goes on moving a rarely read row for dozens of steps after each gradient.
    ``SparseAdam`` does not, but its sparse gradients cannot be clipped.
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
        rows = gradient.any(dim=1).nonzero()[:, 0]
        wholes = table, state["exp_avg"], state["exp_avg_sq"]
        weights, means, squares = parts = [whole.index_select(0, rows) for whole in wholes]
        adam(
            [weights],
            [gradient.index_select(0, rows)],
            [means],
            [squares],
            [],
            [state["step"]],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            **{key: group[key] for key in ("lr", "weight_decay", "eps", "fused")},
            amsgrad=False,
            maximize=False,
        )
        for whole, part in zip(wholes, parts, strict=True):
            whole.index_copy_(0, rows, part)


class Averaging(Callback):
    """Polynomial-decay averaging (Shamir and Zhang, 2013).

    Between steps the module holds the averaged weights, so validation, later callbacks and the
    caller see only those. If a callback changes a weight, training continues from the new value.

    torch's ``AveragedModel`` keeps the average in a copy of the module, so skorch's ``Checkpoint``
    and ``EarlyStopping`` would save the raw weights. It could replace only the ``lerp_`` below.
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
