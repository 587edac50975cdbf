"""What a model keeps for the next batch, beyond what it predicts with."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._linear.graphs import ClassGraphs, node_words
from sk_textgraph._text.reading import UNSET

FIXED_PARAMS = ("use_edges", "use_subwords", *UNSET)  # which no later batch may change


@dataclass(frozen=True, eq=False)
class WindowMemory:
    """The window counts that cannot be worked back from the graphs' PMI."""

    singles: np.ndarray  # (n_nodes,)
    windows: np.ndarray  # (n_classes,)
    unjoined: sp.csr_array  # the counts of the few pairs whose PMI is not positive

    @classmethod
    def of(cls, counts: WindowCounts, pmi: sp.csr_array) -> "WindowMemory":
        unjoined = counts.pairs - counts.pairs * pmi.astype(bool)
        narrowest = np.min_scalar_type(counts.singles.max(initial=0))
        return cls(counts.singles.astype(narrowest), counts.windows, unjoined.copy())

    def counts(self, graphs: ClassGraphs) -> WindowCounts:
        nodes = graphs.svm.nodes.counts
        singles = self.singles.astype(np.int64)
        pairs = sp.triu(graphs.pmi, 1, "csr")
        by_chance = np.repeat(singles / self.windows[nodes.indices], np.diff(pairs.indptr))
        by_chance *= singles[pairs.indices]
        pairs.data = np.rint(by_chance * np.exp(pairs.data, dtype=float)).astype(np.int32)
        return WindowCounts(
            nodes.indices, node_words(nodes), singles, pairs + self.unjoined, self.windows
        )


@dataclass(frozen=True, eq=False)
class Memory:
    """It is saved as ``state["incremental"]``."""

    windows: WindowMemory
    params: dict[str, Any]  # those of FIXED_PARAMS
    weight_unit: float  # the sample weight that counts as one text
    n_held_out: float  # the cross-fitted texts that a network has had to learn from
