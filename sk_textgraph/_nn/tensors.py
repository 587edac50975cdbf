"""Moving between NumPy and torch, and building modules without the global generator."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

M = TypeVar("M", bound=nn.Module)


def tensor(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Return floats as float32, and anything else as int64."""
    dtype = np.float32 if array.dtype.kind == "f" else np.int64
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device)


def dropout(x: torch.Tensor, rate: float, rng: np.random.Generator) -> torch.Tensor:
    """Dropout from our own generator, alike on every device. The rate is rounded to 256ths."""
    dropped = min(round(256 * rate), 255)
    if not dropped:
        return x
    words = rng.bit_generator.random_raw(-(-x.numel() // 4)).astype(np.uint32)
    draws = torch.from_numpy(words.view(np.uint8)[: x.numel()]).to(x.device).view(x.shape)
    return x * (draws >= dropped).to(x.dtype).mul_(256 / (256 - dropped))


def initialized(build: Callable[[], M], seed: int) -> M:
    """Build a module with Glorot matrices and zero vectors, then call each part's ``start``."""
    module = _empty(build)
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for weight in module.parameters():
            if weight.ndim > 1:
                nn.init.xavier_uniform_(weight, generator=generator)
            else:
                weight.zero_()
        for part in module.modules():
            if callable(start := getattr(part, "start", None)):
                start()
    return module


def restored(build: Callable[[], M], weights: dict[str, np.ndarray]) -> M:
    module = _empty(build)
    module.load_state_dict(
        {name: tensor(array, torch.device("cpu")) for name, array in weights.items()}
    )
    return module.eval()


def set_buffer(module: nn.Module, name: str, values: ArrayLike) -> None:
    module.get_buffer(name).copy_(torch.from_numpy(np.asarray(values)))


def weights_of(module: nn.Module) -> dict[str, np.ndarray]:
    return {
        name: value.detach().cpu().numpy().copy() for name, value in module.state_dict().items()
    }


def _empty(build: Callable[[], M]) -> M:
    # Constructors draw from torch's global generator, except on the meta device.
    with torch.device("meta"):
        module = build()
    return module.to_empty(device="cpu").float()
