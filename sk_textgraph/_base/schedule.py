"""What both trainers share: the learning rate's schedule, and how they report."""

from typing import Any

History = list[dict[str, Any]]  # a row an epoch

_WARM_UP = 0.2  # the share of the steps in which a one-cycle learning rate rises
_DROPS = (0.2, 0.5, 0.8)  # the shares of the steps after which a step schedule falls tenfold


def rate_factor(step: int, n_steps: int, schedule: str) -> float:
    """Return what multiplies the learning rate at a step."""
    # Unlike OneCycleLR, this takes the rate at each step's middle, so that even one step learns.
    done = (step + 0.5) / n_steps
    if schedule == "one_cycle":
        return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
    return 0.1 ** sum(done > drop for drop in _DROPS) if schedule == "step" else 1


def divergence(sign: str, epoch: int, learning_rate: float) -> FloatingPointError:
    return FloatingPointError(
        f"Training diverged: {sign} in epoch {epoch}. "
        f"Lower learning_rate, which is {learning_rate}."
    )
