"""Torch modules, their batches and their training."""

import warnings

# These add warning filters as they load, which a fit must not do to its caller.
with warnings.catch_warnings():
    import skorch  # noqa: F401
    import torch_geometric.nn  # noqa: F401
