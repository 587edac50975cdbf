"""Refusing work that cannot finish, before it starts."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def check_memory(n_bytes: float, what: str, mend: str, gpu_bytes: int | None = None) -> None:
    """Raise if ``n_bytes`` exceeds all the memory of the GPU in use, or else of this process."""
    total: float
    if gpu_bytes is not None:
        total, holder = gpu_bytes, "the GPU has"
    else:
        total, holder = min(
            (psutil.virtual_memory().total, "this machine has"),
            (_container_limit(), "this container or job is limited to"),
        )
    if n_bytes > total:
        raise MemoryError(
            f"{what} needs at least {n_bytes / 1e9:,.1f} GB to train, but {holder} "
            f"{total / 1e9:,.1f} GB. {mend}"
        )


def _container_limit() -> float:
    """Return the bytes that Linux's control groups allow this process, or infinity."""
    limit = math.inf
    for file in _limit_files():
        with suppress(OSError, ValueError):  # a group with no limit has no file, or says "max"
            limit = min(limit, int(file.read_bytes()))
    return limit


def _limit_files() -> Iterator[Path]:
    try:
        lines = _OWN_CGROUPS.read_text("utf-8", "surrogateescape").splitlines()
    except OSError:  # not Linux
        return
    for line in lines:
        # Each line is "number:controllers:path". Version 2 names no controllers.
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers:
            root, name = _CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _CGROUP_ROOT / "memory", "memory.limit_in_bytes"
        else:
            continue
        # A parent's limit binds too, and a container may see its own group as the root.
        group = PurePosixPath(path.lstrip("/"))
        for folder in group, *group.parents:
            yield root / folder / name
