"""How every part of a DGoW network is built and called, whether it is named or the user's own.

A callable builds the part from its widths, and from any offered keyword that it names. The network
calls it with a ``hop`` or with ``steps``. ``OwnPart`` also offers what other modules expect.
"""

import inspect
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, ClassVar
from zlib import crc32

import numpy as np
import torch
from torch import Tensor, nn

from sk_textgraph._base.parameters import draw_seed

Builder = Callable[..., nn.Module]

_CPU = torch.device("cpu")
_GENERATOR_LOCK = threading.RLock()  # threads share torch's global generator
if hasattr(os, "register_at_fork"):
    _release = _GENERATOR_LOCK.release
    os.register_at_fork(
        before=_GENERATOR_LOCK.acquire, after_in_parent=_release, after_in_child=_release
    )


def build_part(builder: Builder, widths: tuple[int, ...], offered: Mapping[str, Any]) -> nn.Module:
    """Call ``builder``. A keyword that a ``partial`` has fixed is left as it is."""
    fixed = builder.keywords if isinstance(builder, partial) else {}
    names = argument_names(builder)[len(widths) :]
    wanted = [name for name in names if name in offered and name not in fixed]
    return builder(*widths, **{name: offered[name] for name in wanted})


def argument_names(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


class OwnPart(nn.Module):
    """A user's module, with its own first weights. A subclass adapts it to one parameter's role."""

    parameter: ClassVar[str]
    contract: ClassVar[str]  # completes "It must ..."

    def __init__(
        self,
        builder: Builder,
        widths: tuple[int, ...],
        offered: Mapping[str, Any],
        seed: int,
        depth: int = 0,
    ) -> None:
        super().__init__()
        self.name = getattr(builder, "__name__", None) or f"{builder!r:.80}"
        self.rng = np.random.default_rng([seed, depth, crc32(self.parameter.encode())])
        # The rest of the network is built with no storage, and its weights are drawn afterwards.
        with _CPU, _seeded(draw_seed(self.rng), _CPU):
            try:
                module = build_part(builder, widths, offered)
            except (TypeError, ValueError) as error:
                raise self.error(f"could not be built from {widths}: {error}") from error
            if not isinstance(module, nn.Module):
                raise self.error(f"gave a {type(module).__name__}, and not a torch module")
            self.module = module.float()
            self.wanted = argument_names(module.forward)[1:]
            # A trial finds a wrong shape before training, and gives a lazy module its weights.
            self.eval()
            with torch.no_grad():
                self.try_out(*widths)
            self.train()

    def try_out(self, *widths: int) -> None:
        raise NotImplementedError

    def call(self, x: Any, offered: Mapping[str, Callable[[], Any]]) -> Any:
        """Run the module on ``x``, and on whichever of ``offered`` its ``forward`` names."""
        keywords = {name: make() for name, make in offered.items() if name in self.wanted}
        values = x if isinstance(x, Tensor) else x.data  # of a packed sequence
        seeded = _seeded(draw_seed(self.rng), values.device) if self.training else nullcontext()
        try:
            with seeded:
                return self.module(x, **keywords)
        except torch.OutOfMemoryError:
            raise
        except (AssertionError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise self.error(f"failed on x of shape {tuple(values.shape)}: {error}") from error

    def checked(self, output: Any, *shapes: tuple[int | None, ...]) -> Tensor:
        """Return the output, or a tuple's first item, if it has one of ``shapes``. None is any."""
        output = output[0] if isinstance(output, tuple) and output else output
        if not isinstance(output, Tensor):
            raise self.error(f"returned a {type(output).__name__}, and not a tensor")
        for shape in shapes:
            sizes = zip(shape, output.shape, strict=False)
            if len(shape) == output.ndim and all(want in (None, size) for want, size in sizes):
                return output
        expected = str(shapes[0]).replace("None", "any width")
        raise self.error(f"returned the shape {tuple(output.shape)}, and {expected} was expected")

    def error(self, fault: str) -> ValueError:
        return ValueError(
            f"{self.parameter}={self.name} {fault.rstrip('.')}. It must {self.contract}."
        )


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, which a user's module draws from, and then put them back."""
    gpus = [device.index] if device.type == "cuda" else []
    with _GENERATOR_LOCK, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for index in gpus:
            torch.cuda.default_generators[index].manual_seed(seed)
        yield
