"""Moving between NumPy and torch, and building modules without the global generator."""

import warnings
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import nn

M = TypeVar("M", bound=nn.Module)


def resolve_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {name!r}.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={name!r} was asked for, but torch sees {torch.cuda.device_count()} GPUs. "
            "Use device='auto', or install a CUDA build of torch on a machine with a GPU."
        )
    return device


def scoring_device(name: str | torch.device) -> torch.device:
    """As ``resolve_device``, but a model that was fitted on a GPU still works without one."""
    if str(name).startswith("cuda") and not torch.cuda.is_available():
        warnings.warn(
            f"device={name!r}, but there is no GPU, so the CPU predicts. "
            "set_params(device='auto') silences this.",
            stacklevel=2,
        )
        return torch.device("cpu")
    return resolve_device(name)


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


def weights_of(module: nn.Module) -> dict[str, np.ndarray]:
    return {
        name: value.detach().cpu().numpy().copy() for name, value in module.state_dict().items()
    }


def _empty(build: Callable[[], M]) -> M:
    # Constructors draw from torch's global generator, except on the meta device.
    with torch.device("meta"):
        module = build()
    return module.to_empty(device="cpu").float()
