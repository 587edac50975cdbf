"""Bringing a saved Label GCN up from older formats."""

from typing import Any


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Add the constants that format 1 was trained with, but did not save."""
    text_edges = {**state["text_edges"], "lead_bonus": 2, "lead_length": 15}
    return {**state, "text_edges": text_edges}
