"""How the kernels are compiled. Importing numba takes half a second, so it waits for a kernel."""

import threading
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_LOCK = threading.RLock()
_definitions: list[Callable[[], None]] = []  # those that numba has yet to be told of


class Kernel:
    """A function that is compiled at its first call, and releases the GIL."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        update_wrapper(self, function)
        self.interpreted = function
        self._options = {**_OPTIONS, **options}
        self._dispatcher: Any = None

    def __call__(self, *args: Any) -> Any:
        return (self._dispatcher or self.dispatcher())(*args)

    @property
    def is_loaded(self) -> bool:
        return self._dispatcher is not None

    def dispatcher(self) -> Any:
        with _LOCK:
            if self._dispatcher is None:
                import numba

                while _definitions:
                    _definitions.pop(0)()
                jit = partial(numba.njit, nogil=True, **self._options)
                try:
                    self._dispatcher = jit(cache=True)(self.interpreted)
                except RuntimeError:  # no folder is writable, as in a read-only container
                    self._dispatcher = jit()(self.interpreted)
        return self._dispatcher


def compiled(function: Callable[..., Any]) -> Kernel:
    """Make a kernel whose sums the compiler may reorder."""
    return Kernel(function, fastmath=True)


def compiled_exactly(function: Callable[..., Any]) -> Kernel:
    """Make a kernel that rounds as the interpreter does, so that either may run it.

    It may not allocate. That spares it counting references, which can take most of its time.
    """
    return Kernel(function, _nrt=False)


def before_compiling(define: Callable[[], None]) -> None:
    """Put off a definition that needs numba until a kernel does."""
    _definitions.append(define)


def inlined(function: F) -> F:
    """Let kernels call a plain function, which may not allocate, at no cost.

    numba's cache watches only a kernel's own file, so save that too after editing one elsewhere.
    """

    @before_compiling
    def register() -> None:
        from numba.extending import register_jitable

        register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function)

    return function


@before_compiling
def _let_kernels_call_kernels() -> None:
    from numba.extending import typeof_impl

    typeof_impl.register(Kernel)(lambda kernel, context: typeof_impl(kernel.dispatcher(), context))
