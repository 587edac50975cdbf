"""Adam, which can leave alone the rows of a table that a step did not read."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class LazyAdam(torch.optim.Adam):
    """In a group with ``is_lazy``, a row without a gradient keeps its weights and its moments.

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
