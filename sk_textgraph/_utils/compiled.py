"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, releasing the GIL so that folds can run on threads."""
    try:
        return numba.njit(nogil=True, fastmath=True, cache=True)(function)
    except RuntimeError:  # no folder is writable, as in a read-only container
        return numba.njit(nogil=True, fastmath=True)(function)
