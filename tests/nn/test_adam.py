"""Lazy Adam, against torch's two."""

import pytest
import torch
from torch.testing import assert_close

from sk_textgraph._nn.optimizer import LazyAdam


@pytest.mark.parametrize(
    ("is_lazy", "is_sparse", "kind"),
    [(True, False, "SparseAdam"), (True, True, "SparseAdam"), (False, False, "Adam")],
)
def test_it_is_sparse_adam_in_a_lazy_group_and_adam_elsewhere(
    is_lazy, is_sparse, kind, monkeypatch
):
    monkeypatch.setattr("sk_textgraph._nn.optimizer._WEIGHTS_IN_CACHE", 3)  # a row at a time
    torch.manual_seed(0)
    start = torch.randn(6, 3)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    optimizers = [
        LazyAdam([{"params": [ours], "is_lazy": is_lazy}], lr=0.1, fused=True),
        getattr(torch.optim, kind)([theirs], lr=0.1),
    ]
    for rows in [0, 1], [1, 2], [1], [0, 4]:
        gradient = torch.zeros(6, 3).index_copy(0, torch.tensor(rows), torch.randn(len(rows), 3))
        ours.grad = gradient.to_sparse(1) if is_sparse else gradient.clone()
        theirs.grad = gradient.to_sparse(1) if is_lazy else gradient
        for optimizer in optimizers:
            optimizer.step()
    assert_close(ours, theirs, atol=1e-4, rtol=0)
    assert not torch.equal(ours, start)
