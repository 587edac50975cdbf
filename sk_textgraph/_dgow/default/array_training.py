"""Only until resuming.py imports from the new place."""

from sk_textgraph._dgow.default.arrays.training import History

__all__ = ["History"]
