"""``DGoWClassifier``'s state as older formats held it."""

from typing import Any

import numpy as np

from sk_textgraph._linear.migration import extractor_from_format_1, graphs_from_format_1

_SHARED_ARCHITECTURE = [
    "n_classes",
    "window",
    "gnn",
    "n_layers",
    "sequence_model",
    "n_sequence_layers",
    "aggregator",
    "hidden_size",
]
_GATED_FEATURES = [
    "relative_node_weight",
    "relative_edge_weight",
    "relative_subword_weight",
    "relative_log_odds",
    "relative_node_lift",
    "relative_edge_lift",
    "weight_lead",
]
_CONTEXT_FEATURES = [
    "node_weight",
    "edge_weight",
    "subword_weight",
    "count_share",
    "node_count",
    "node_total",
    "edge_count",
    "edge_total",
    "score",
    "relative_score",
    "margin",
    "class_prior",
    "within_4_of_start",
    "within_12_of_start",
    "within_50_of_start",
    "within_20_of_end",
    "position",
    "length",
]
_PROPAGATED_FEATURES = [
    "propagated_node_weight",
    "propagated_subword_weight",
    "propagated_log_odds",
    "propagated_count",
    "degree",
]


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    old = state["architecture"]
    architecture = {name: old[name] for name in _SHARED_ARCHITECTURE}
    state = {**state, "weights": _with_resets(state["weights"])}
    migrate = _default if old["node_features"] == "evidence" else _published
    model = {"loss": state["loss"], "log_prior": state["log_prior"], **migrate(state, architecture)}
    moved = ("architecture", "loss", "source", "weights")
    kept = {name: value for name, value in state.items() if name not in moved}
    return {**kept, "node_features": old["node_features"], "model": model}


def _with_resets(weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Give each LSTM the input that wipes its state between walks."""
    return {
        name: np.pad(array, [(0, 0), (0, 1)], constant_values=-1e4)
        if "weight_ih" in name
        else array
        for name, array in weights.items()
    }


def _published(state: dict[str, Any], architecture: dict[str, Any]) -> dict[str, Any]:
    return {
        "weights": state["weights"],
        "architecture": {**architecture, "n_nodes": state["architecture"]["n_nodes"]},
        "words": state["words"],
        "graphs": state["source"]["graphs"],
    }


def _default(state: dict[str, Any], architecture: dict[str, Any]) -> dict[str, Any]:
    source = state["source"]
    weights = dict(state["weights"])
    del weights["nodes.trust"], weights["nodes.reach"]
    is_propagated = architecture["gnn"] == "gcn" and architecture["n_layers"] == 1
    bias = np.zeros(architecture["n_classes"], np.float32)
    return {
        "weights": weights,
        "architecture": {
            **architecture,
            "gated_features": _GATED_FEATURES,
            "context_features": _CONTEXT_FEATURES + _PROPAGATED_FEATURES * is_propagated,
            "n_candidates": source["reading"]["n_candidates"],
            "largest_correction": 0.75 * source["reach"] * source["trust"],
            "n_embedded": len(weights["nodes.words"]) - 1,
        },
        "linear": {
            "extractor": extractor_from_format_1(source["space"], state["words"]),
            "graphs": graphs_from_format_1(source["graphs"]),
            "calibration": {"scales": bias + np.float32(source["trust"]), "bias": bias},
            "log_prior": state["log_prior"],
        },
        "node_features": source["graphs"]["nodes"],
        "ranks": source["space"]["ranks"],
    }
