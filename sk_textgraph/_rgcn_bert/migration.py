"""``RGCNBertClassifier``'s state as older formats held it."""

from typing import Any

import numpy as np

from sk_textgraph._linear.migration import extractor_from_format_1, svm_from_format_1


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Rename the parts, and add the constants that format 1 was trained with but did not save."""
    state = dict(state)
    source = state.pop("source")
    extractor = None
    svm = None
    if source["space"] is not None:
        extractor = extractor_from_format_1(source["space"], state["words"])
        # Format 1 did not keep the classes' sizes here, and RGCN-BERT never uses them.
        class_sizes = np.zeros(len(state["log_prior"]), np.int64)
        svm = svm_from_format_1(source["graph"]["linear"], class_sizes)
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
