"""The one way in which work is shared between cores or machines."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs

T = TypeVar("T")

_TASKS_IN_HAND = 4  # for each job


def share_out(
    work: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    prefer: str = "threads",
) -> Iterator[T]:
    """Yield ``work(*task)`` in order, through whichever back end joblib is configured with.

    Only a few results wait at a time. A single task, like ``n_jobs=1``, never leaves this thread.
    """
    if len(tasks) < 2 or n_jobs == 1:
        yield from (work(*task) for task in tasks)
        return
    if n_jobs is None:
        # Given prefer="threads", Parallel itself would ignore the n_jobs of a parallel_config.
        n_jobs = effective_n_jobs(None)
    size = _TASKS_IN_HAND * effective_n_jobs(n_jobs)
    with Parallel(n_jobs, prefer=prefer, batch_size=1) as parallel:
        for start in range(0, len(tasks), size):
            # Bound, since Dask would scatter arguments, and lose them with a worker.
            wave = (partial(work, *task) for task in tasks[start : start + size])
            yield from parallel(delayed(call)() for call in wave)
