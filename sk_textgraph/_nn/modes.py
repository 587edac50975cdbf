"""Shielding our use of torch from the modes that a caller has switched on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def default_modes() -> Iterator[None]:
    """Run as a fresh thread would: with gradients, without autocast, and on the CPU by default.

    It goes round the whole of a model's fit, and round whatever runs a fitted network. As a
    decorator, it goes above ``torch.no_grad()`` or ``torch.inference_mode()``.

    These modes belong to the thread. The default dtype belongs to the process, and so is left
    alone: name the dtype of each tensor instead.
    """
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for device_type in "cpu", "cuda":
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        # A device context intercepts every call to torch, so it is entered only if needed.
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield
