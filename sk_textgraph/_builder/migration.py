"""``DiscriminativeGraphBuilder``'s state as older formats held it."""

from typing import Any

from sk_textgraph._linear.migration import extractor_from_format_1, graphs_from_format_1


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    migrated = {name: state[name] for name in ("settings", "counts")}
    if "evidence" in state:
        migrated["scorer"] = {
            "extractor": extractor_from_format_1(state["space"], state["words"]),
            "graphs": graphs_from_format_1(state["evidence"]),
        }
    return migrated
