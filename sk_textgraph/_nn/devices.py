"""Where a network runs, and in which of torch's modes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Generic, TypeVar

import torch
from torch import nn

from sk_textgraph._utils.runtime import warn


@contextmanager
def default_modes() -> Iterator[None]:
    """Set torch's default modes: gradients on, autocast off, and the CPU as default device.

    Wrap every fit in it, and all code that runs a fitted network. As a decorator, put it
    above ``torch.no_grad()`` or ``torch.inference_mode()``.

    These modes are thread-local. The default dtype is global to the process, so it is not
    changed: give each tensor an explicit dtype instead.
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


M = TypeVar("M", bound=nn.Module)


def resolve_device(name: str | torch.device) -> torch.device:
    """Return the device that an estimator's ``device`` parameter names, or say why it cannot."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {name!r}.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={name!r} was asked for, but torch sees {torch.cuda.device_count()} GPUs. "
            "Use device='auto', or install a CUDA build of torch on a machine with a GPU."
        )
    return device


def scoring_device(name: str | torch.device) -> torch.device:
    """Return the device to predict on, which is the CPU if a GPU is named and there is none."""
    if str(name).startswith("cuda") and not torch.cuda.is_available():
        warn(
            f"device={name!r}, but there is no GPU, so the CPU predicts. "
            "set_params(device='auto') silences this."
        )
        return torch.device("cpu")
    return resolve_device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the device has native bfloat16. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if not hasattr(torch.cpu, "get_capabilities"):  # an older torch has no public way to ask
        return False
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def autocast(device: torch.device, enabled: bool) -> torch.autocast:
    """Return a bfloat16 autocast context, which is active only if the device supports it."""
    enabled = enabled and has_bfloat16(device)
    # Inside a caller's autocast, cached weights would outlive the step that changes them.
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def gpu_memory(device: torch.device) -> int | None:
    """Return the bytes that a GPU has, or None for the CPU."""
    return torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else None


class ByDevice(Generic[M]):
    """A cache of one fitted network per device. Each copy is built on first use."""

    def __init__(self, build: Callable[[], M]) -> None:
        self.build = build
        self.built: dict[torch.device, M] = {}

    @default_modes()  # otherwise the cache could keep inference-mode tensors
    def __call__(self, name: str) -> M:
        device = scoring_device(name)
        if device not in self.built:
            self.built[device] = self.build().to(device).eval()
        return self.built[device]
