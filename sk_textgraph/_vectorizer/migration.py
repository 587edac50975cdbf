"""Bringing a saved vectoriser up from older formats."""

from typing import Any


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Add the constants that format 1 was fitted with, but did not save."""
    upgraded = dict(state)
    sublinear_tf = upgraded.pop("sublinear_tf")
    upgraded["power"] = 0.75 if sublinear_tf else 1
    upgraded["lead_length"] = 15
    upgraded["graphs"] = {**state["graphs"], "damping": 0.85, "tolerance": 1e-7}
    return upgraded
