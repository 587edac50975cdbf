"""``RGCNBertClassifier``'s state as older formats held it."""

from typing import Any

import numpy as np

from sk_textgraph._linear.migration import extractor_from_format_1, svm_from_format_1


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    source = dict(state["source"])
    if source["space"] is not None:
        source["space"] = extractor_from_format_1(source["space"], state["words"])
        # Format 1 did not keep the classes' sizes here, and RGCN-BERT never reads them.
        sizes = np.zeros(len(state["log_prior"]), np.int64)
        svm = svm_from_format_1(source["graph"]["linear"], sizes)
        source["graph"] = {**source["graph"], "linear": svm}
    return {**state, "source": source}
