"""Parallel tasks, memory limits, optional imports and warnings."""

import inspect
import math
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property, partial
from importlib import import_module
from itertools import starmap
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import psutil
from joblib import Parallel, delayed, effective_n_jobs

T = TypeVar("T")

_TASKS_PER_JOB = 4  # in one wave

_NOT_THE_USERS = ("sk_textgraph.", "contextlib")  # whose frames lie round a decorated fit
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")

_locks: dict[str, AbstractContextManager[Any]] = {}


def lock_for(job: str) -> AbstractContextManager[Any]:
    """Return this process's lock for a job that one thread may do at a time."""
    return _locks.setdefault(job, threading.RLock())


def at_fork(**hooks: Callable[[], Any]) -> None:
    if sys.platform != "win32":  # which cannot fork
        os.register_at_fork(**hooks)


def _renew_locks() -> None:
    """A forked child has none of the threads that would have released its parent's locks."""
    _locks.clear()
    # Before Python 3.12, each cached_property has a lock too, which all instances share.
    ours = [module for name, module in sys.modules.items() if name.startswith("sk_textgraph.")]
    kinds = {each for module in ours for each in vars(module).values() if isinstance(each, type)}
    for kind in kinds:
        for member in vars(kind).values():
            if isinstance(member, cached_property):
                vars(member)["lock"] = threading.RLock()


at_fork(after_in_child=_renew_locks)


def share_out(
    work: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    prefer: str = "threads",
) -> Iterator[T]:
    """Yield ``work(*task)`` in order, through whichever back end joblib is configured with.

    With one task, or with ``n_jobs=1``, the work runs in the calling thread.
    """
    if len(tasks) < 2 or n_jobs == 1:
        return starmap(work, tasks)
    return _in_waves(work, tasks, n_jobs, prefer)


def _in_waves(
    work: Callable[..., T], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None, prefer: str
) -> Iterator[T]:
    if n_jobs is None:
        # Given prefer="threads", Parallel itself would ignore the n_jobs of a parallel_config.
        n_jobs = effective_n_jobs(None)
    # Waves bound the results in memory. Parallel(return_as="generator") does not wait for a slow
    # consumer (198 of 200 results piled up, against 8), and the multiprocessing back end lacks it.
    wave_size = _TASKS_PER_JOB * effective_n_jobs(n_jobs)
    with Parallel(n_jobs, prefer=prefer, batch_size=1) as parallel:
        for start in range(0, len(tasks), wave_size):
            # partial hides the arguments from Dask, which would scatter them to a worker and
            # lose them if that worker died.
            wave = (partial(work, *task) for task in tasks[start : start + wave_size])
            yield from parallel(delayed(call)() for call in wave)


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


def require(module: str, purpose: str) -> Any:
    try:
        with warnings.catch_warnings():  # some packages add warning filters on import
            return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"{purpose} needs {package}: pip install {package}") from error


@contextmanager
def loading_bars(transformers: Any, verbose: int) -> Iterator[None]:
    """Hide the progress bars of the ``transformers`` module within the block, unless verbose."""
    logging = transformers.utils.logging
    with lock_for("progress bars"):  # their switch is global
        hides_bars = logging.is_progress_bar_enabled() and not verbose
        if hides_bars:
            logging.disable_progress_bar()
        try:
            yield
        finally:
            if hides_bars:
                logging.enable_progress_bar()


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USERS):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
