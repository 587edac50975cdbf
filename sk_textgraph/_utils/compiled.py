"""How the kernels are compiled. Importing numba takes half a second, so it waits for a kernel."""

import threading
from collections.abc import Callable
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from xxhash import xxh3_64_hexdigest

from sk_textgraph._utils.runtime import at_fork

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Counting references to arrays takes most of a small kernel's time, and numba has no public way to
# turn it off. So pyproject.toml admits only the releases of numba that a test has passed with.
NO_ALLOCATION: dict[str, Any] = {"_nrt": False}

_definitions: list[Callable[[], None]] = []  # those that numba has yet to be told of

# A fork waits for numba, whose own locks and half-done imports a child could never get past.
_LOCK = threading.RLock()
at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release)


def _digest_of_sources() -> str:
    """Return a hash of the files that have compiled code, and of those that they import from."""
    sources = {path: path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))}
    code = b"".join(source for source in sources.values() if b"_utils.compiled" in source)
    # A constant from another file is compiled in too.
    imported = (each for path, each in sources.items() if f".{path.stem} import".encode() in code)
    return xxh3_64_hexdigest(code + b"".join(imported))


_SOURCES = _digest_of_sources()  # at import, since an upgrade may come while a process runs


class Kernel:
    """A function that numba compiles when it is first needed. It releases the GIL."""

    # The interpreter scores a process's first tokens sooner than numba could be made ready.
    n_tokens_to_interpret = 4000

    def __init__(self, function: Callable[..., Any], can_wait: bool, **options: bool) -> None:
        update_wrapper(self, function)
        # numba's cache watches only a kernel's own file, but keeps each name's code apart.
        function.__qualname__ += f"_{_SOURCES}"
        self.function = function
        self._can_wait = can_wait
        self._options = {**_OPTIONS, **options}
        self._dispatcher: Any = None

    def __call__(self, *args: Any) -> Any:
        if self._dispatcher is not None:
            return self._dispatcher(*args)
        if self._can_wait and self.is_interpreting():
            return self.interpret(*args)
        return self.load()(*args)

    @classmethod
    def count_tokens(cls, n_tokens: int) -> None:
        """Note that so many tokens are about to be scored."""
        cls.n_tokens_to_interpret -= n_tokens

    @classmethod
    def stop_interpreting(cls) -> None:
        cls.n_tokens_to_interpret = -1

    @classmethod
    def is_interpreting(cls) -> bool:
        return cls.n_tokens_to_interpret >= 0

    @property
    def is_loaded(self) -> bool:
        return self._dispatcher is not None

    def interpret(self, *args: Any) -> Any:
        with np.errstate(over="ignore"):  # hashes are meant to wrap
            return self.function(*args)

    def load(self) -> Any:
        """Return the compiled function, which every later call then uses."""
        with _LOCK:
            if self._dispatcher is None:
                import numba

                while _definitions:
                    _definitions.pop(0)()
                jit = partial(numba.njit, nogil=True, **self._options)
                try:
                    dispatcher = jit(cache=True)(self.function)
                except RuntimeError:  # no folder is writable, as in a read-only container
                    dispatcher = jit()(self.function)
                if numba.extending.is_jitted(dispatcher):  # not under NUMBA_DISABLE_JIT
                    # numba compiles later, at the first call with each set of types.
                    dispatcher.compile = partial(_with_lock, dispatcher.compile)
                self._dispatcher = dispatcher
        return self._dispatcher


def _with_lock(function: Callable[..., Any], *args: Any) -> Any:
    with _LOCK:
        return function(*args)


def compiled(function: Callable[..., Any]) -> Kernel:
    """Make a kernel whose sums the compiler may reorder."""
    return Kernel(function, can_wait=False, fastmath=True)


def compiled_exactly(function: Callable[..., Any]) -> Kernel:
    """Make a kernel that rounds as the interpreter does. It may not allocate."""
    return Kernel(function, can_wait=False, **NO_ALLOCATION)


def compiled_when_busy(function: Callable[..., Any]) -> Kernel:
    """As ``compiled_exactly``, but interpreted for a process's first tokens.

    It must name the type of every number that it computes with, so that both give the same bits.
    """
    return Kernel(function, can_wait=True, **NO_ALLOCATION)


def before_compiling(define: Callable[[], None]) -> None:
    """Put off a definition that needs numba until a kernel does."""
    _definitions.append(define)


def inlined(function: F) -> F:
    """Let kernels call a plain function, which may not allocate, at no cost."""

    @before_compiling
    def register() -> None:
        from numba.extending import register_jitable

        register_jitable(forceinline=True, **NO_ALLOCATION, **_OPTIONS)(function)

    return function
