"""Refusing work that cannot finish, before it starts."""

from typing import TYPE_CHECKING

import psutil

if TYPE_CHECKING:
    import torch

MOST_CLASSES = 10_000


def check_memory(n_bytes: float, what: str, mend: str, device: "torch.device") -> None:
    """Raise if ``n_bytes`` is more than the whole of the memory that ``device`` has."""
    import torch

    total, holder = psutil.virtual_memory().total, "this machine"
    if device.type == "cuda":
        total, holder = torch.cuda.get_device_properties(device).total_memory, "the GPU"
    if n_bytes > total:
        raise MemoryError(
            f"{what} needs at least {n_bytes / 1e9:,.1f} GB to train, but {holder} has "
            f"{total / 1e9:,.1f} GB. {mend}"
        )
