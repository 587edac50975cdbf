"""Comparing a torch module with an oracle."""

import torch
from torch.testing import assert_close


def assert_same_function(ours, theirs, our_inputs, their_inputs):
    """Compare outputs, and gradients along a random direction."""
    assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
    direction = torch.randn_like(ours)
    assert_close(
        torch.autograd.grad(ours, our_inputs, direction),
        torch.autograd.grad(theirs, their_inputs, direction),
        atol=1e-4,
        rtol=1e-4,
    )
