"""What the network is given for a batch of texts."""

from dataclasses import dataclass

import numpy as np

from sk_textgraph._graph.neighbourhood import Hop


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """Texts, each walked in a few class graphs: every text's first walk, then its second, ..."""

    classes: np.ndarray  # (n_texts, n_walks)
    lengths: np.ndarray  # (n_texts,)
    nodes: np.ndarray  # the GNN's input
    hops: list[Hop]
    step_nodes: np.ndarray  # (n_steps,) rows of the GNN's output

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def n_walks(self) -> int:
        return self.classes.shape[1]
