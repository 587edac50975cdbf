"""Migrating a fitted state from format 1 to format 2."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._saved.format import from_plain, to_plain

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


def migrate(estimator: str, attributes: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of an estimator of that class, as format 2 would have held them."""
    if "_state" not in attributes:
        return attributes
    attributes = dict(attributes)
    state = attributes["_state"]
    # Format 1 knew one tokeniser, and so did not say which. It had no tags and no repeats.
    settings = {**state["settings"], "tokenizer_version": 1}
    state = {**state, "settings": settings, "tag_form": None, "thresholds": None, "repeats": None}
    attributes["_state"] = _BY_ESTIMATOR[estimator](state)
    if "node_words_" in attributes:
        attributes["_state"]["node_words"] = attributes.pop("node_words_")
        attributes.pop("node_classes_", None)
    return attributes


def _dgow(state: dict[str, Any]) -> dict[str, Any]:
    old = state["architecture"]
    architecture = {name: old[name] for name in _SHARED_ARCHITECTURE}
    state = {**state, "weights": _add_reset_inputs(state["weights"])}
    migrate = _default_model if old["node_features"] == "evidence" else _published_model
    model = {"loss": state["loss"], "log_prior": state["log_prior"], **migrate(state, architecture)}
    moved = ("architecture", "loss", "source", "weights")
    kept = {name: value for name, value in state.items() if name not in moved}
    return {**kept, "node_features": old["node_features"], "model": model}


def _add_reset_inputs(weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Give each LSTM the input that wipes its state between walks."""
    return {
        name: np.pad(array, [(0, 0), (0, 1)], constant_values=-1e4)
        if "weight_ih" in name
        else array
        for name, array in weights.items()
    }


def _published_model(state: dict[str, Any], architecture: dict[str, Any]) -> dict[str, Any]:
    return {
        "weights": state["weights"],
        "architecture": {**architecture, "n_nodes": state["architecture"]["n_nodes"]},
        "words": state["words"],
        "graphs": state["source"]["graphs"],
    }


def _default_model(state: dict[str, Any], architecture: dict[str, Any]) -> dict[str, Any]:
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
            "extractor": _extractor(source["space"], state["words"]),
            "graphs": _graphs(source["graphs"]),
            "calibration": {"scales": bias + np.float32(source["trust"]), "bias": bias},
            "log_prior": state["log_prior"],
        },
        "node_features": source["graphs"]["nodes"],
        "ranks": source["space"]["ranks"],
    }


def _label_gcn(state: dict[str, Any]) -> dict[str, Any]:
    """Add the constants that format 1 was trained with, but did not save."""
    text_edges = {**state["text_edges"], "lead_bonus": 2, "lead_length": 15}
    return {**state, "text_edges": text_edges}


def _rgcn_bert(state: dict[str, Any]) -> dict[str, Any]:
    """Rename the parts, and add the constants that format 1 was trained with but did not save."""
    state = dict(state)
    source = state.pop("source")
    extractor = None
    svm = None
    if source["space"] is not None:
        extractor = _extractor(source["space"], state["words"])
        # Format 1 did not keep the classes' sizes here, and RGCN-BERT never uses them.
        class_sizes = np.zeros(len(state["log_prior"]), np.int64)
        svm = _svm(source["graph"]["linear"], class_sizes)
    graph = None
    if source["graph"] is not None:
        graph = {"edges": source["graph"]["edges"], "svm": svm}
    state["graph_stage"] = {"graph": graph, "extractor": extractor, "n_layers": source["n_layers"]}

    architecture = dict(state["architecture"])
    architecture["logit_scale"] = architecture.pop("trust")
    architecture["constants"] = {
        "lead_lengths": (4.0, 16.0, 64.0),
        "lead_scale": 4.0,
        "text_scale": 0.25,
        "node_scale": 4.0,
        "head_share": 0.5,
        "linear_share": 0.7,
    }
    state["architecture"] = architecture

    weights = dict(state["weights"])
    weights["project_subwords.weight"] = weights.pop("pieces.weight")
    state["weights"] = weights
    state["encoder"] = {**state["encoder"], "revision": None}
    return state


def _builder(state: dict[str, Any]) -> dict[str, Any]:
    migrated = {name: state[name] for name in ("settings", "counts")}
    if "evidence" in state:
        migrated["scorer"] = {
            "extractor": _extractor(state["space"], state["words"]),
            "graphs": _graphs(state["evidence"]),
        }
    return migrated


def _vectorizer(state: dict[str, Any]) -> dict[str, Any]:
    """Add the constants that format 1 was fitted with, but did not save."""
    upgraded = dict(state)
    sublinear_tf = upgraded.pop("sublinear_tf")
    upgraded["power"] = 0.75 if sublinear_tf else 1
    upgraded["lead_length"] = 15
    upgraded["graphs"] = {**state["graphs"], "damping": 0.85, "tolerance": 1e-7}
    return upgraded


def _extractor(space: dict[str, Any], words: list[str]) -> dict[str, Any]:
    """Format 1 kept an edge as one more than source × vocabulary size + target."""
    sources, targets = np.divmod(space["edge_keys"] - 1, len(words))
    ends = (sources.astype(np.int32), targets.astype(np.int32))
    edges = sp.csr_array((np.ones(len(sources), bool), ends), (len(words) + 1, len(words)))
    return {
        "window": space["window"],
        "words": words,
        "edges": to_plain(edges),
        "subword_keys": space["piece_keys"],
        "subword_rule": {"sizes": (4, 5), "longest_word": 40, "power": 0.5},
    }


def _svm(linear: dict[str, Any], class_sizes: np.ndarray) -> dict[str, Any]:
    def with_totals(evidence: dict[str, Any]) -> dict[str, Any]:
        return {**evidence, "totals": from_plain(sp.csr_array, evidence["counts"]).sum(axis=1)}

    return {
        "nodes": with_totals(linear["nodes"]),
        "edges": with_totals(linear["edges"]),
        "subword_weights": linear["piece_weights"],
        "subword_idf": linear["piece_idf"],
        "intercepts": linear["intercepts"],
        "odds_offsets": linear["odds_offsets"],
        "class_sizes": class_sizes,
        "n_texts": int(class_sizes.sum()),
        "gains": np.array([1, 0.7, 1], np.float32) / math.hypot(1, 0.7, 1),
        "smoothing": 0.3,
    }


def _graphs(graphs: dict[str, Any]) -> dict[str, Any]:
    return {"svm": _svm(graphs["linear"], graphs["class_sizes"]), "pmi": graphs["pmi"]}


_BY_ESTIMATOR = {
    "DGoWClassifier": _dgow,
    "DiscriminativeGraphBuilder": _builder,
    "GraphOfWordsVectorizer": _vectorizer,
    "LabelGCNClassifier": _label_gcn,
    "RGCNBertClassifier": _rgcn_bert,
}
