"""Torch modules, their batches and their training. Import this before anything that uses torch."""

from sk_textgraph._utils.runtime import require

# These add warning filters as they load, which ``require`` keeps from the caller.
for module in "torch", "skorch", "torch_geometric.nn":
    require(module, "This model, or this use of it,")
