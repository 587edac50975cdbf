"""The parts of the linear model as older formats held them, for the estimators that saved one."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.plain import from_plain, to_plain


def extractor_from_format_1(space: dict[str, Any], words: list[str]) -> dict[str, Any]:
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


def svm_from_format_1(linear: dict[str, Any], class_sizes: np.ndarray) -> dict[str, Any]:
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


def graphs_from_format_1(graphs: dict[str, Any]) -> dict[str, Any]:
    return {"svm": svm_from_format_1(graphs["linear"], graphs["class_sizes"]), "pmi": graphs["pmi"]}
