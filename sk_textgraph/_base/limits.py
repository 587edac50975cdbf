"""Refusing work that cannot finish, before it starts."""

import psutil


def check_memory(n_bytes: float, what: str, mend: str, gpu_bytes: int | None = None) -> None:
    """Raise if ``n_bytes`` is more than the whole memory of the machine, or of the GPU in use."""
    holder = "this machine" if gpu_bytes is None else "the GPU"
    total = psutil.virtual_memory().total if gpu_bytes is None else gpu_bytes
    if n_bytes > total:
        raise MemoryError(
            f"{what} needs at least {n_bytes / 1e9:,.1f} GB to train, but {holder} has "
            f"{total / 1e9:,.1f} GB. {mend}"
        )
