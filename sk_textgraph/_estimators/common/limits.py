"""Refusing work that cannot finish, before it starts."""

from typing import TYPE_CHECKING

import psutil

if TYPE_CHECKING:
    from sk_textgraph._network.devices import Device


def check_memory(n_bytes: float, what: str, mend: str, device: "Device | None" = None) -> None:
    """Raise if ``n_bytes`` is more than the whole of the memory of the machine or the GPU."""
    total, holder = psutil.virtual_memory().total, "this machine"
    if device is not None and device.type == "cuda":
        from sk_textgraph._network.devices import gpu_memory

        total, holder = gpu_memory(device), "the GPU"
    if n_bytes > total:
        raise MemoryError(
            f"{what} needs at least {n_bytes / 1e9:,.1f} GB to train, but {holder} has "
            f"{total / 1e9:,.1f} GB. {mend}"
        )
