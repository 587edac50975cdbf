"""Integrated gradients, on functions whose shares are known."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from sk_textgraph._nn.attribution import _integrated_gradients
from sk_textgraph._nn.tensors import Steps


@pytest.mark.parametrize("steepness", [3, 30, 3000])
def test_a_jump_is_shared_by_the_steps_that_add_up_to_it(steepness):
    def walk(x, steps, values):
        return torch.tanh(steepness * (steps.sum(x)[:, 0] - 1))

    steps = Steps(np.array([2, 0, 3]), torch.device("cpu"))
    x = steps.spread(np.float32([[1], [2], [6], [-2], [3]]))
    shares = _integrated_gradients(SimpleNamespace(walk=walk), x, steps)
    # Both walks rise from -1 to 1: one a third of the way along, and one a seventh.
    assert_allclose(shares[steps.real], [2 / 3, 4 / 3, 12 / 7, -4 / 7, 6 / 7], rtol=0.02)
