"""What the network is given for a batch of texts."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sk_textgraph._graph.neighbourhood import Hop


@dataclass(frozen=True, eq=False)
class Reading:
    """Texts, each walked in a few class graphs: every text's first walk, then its second, ..."""

    classes: np.ndarray  # (n_texts, n_walks)
    lengths: np.ndarray  # (n_texts,)
    nodes: np.ndarray  # the GNN's input
    hops: list[Hop]
    step_nodes: np.ndarray  # (n_steps,) rows of the GNN's output

    def __len__(self) -> int:
        return len(self.lengths)


class Described(Protocol):
    """Texts that are ready to be read in the class graphs."""

    lengths: np.ndarray  # the steps in each text
    blank: np.ndarray  # whether the graphs know nothing about each text
    n_walks: int  # the most class graphs that a text is walked in
    separable: bool  # whether a class's score needs only its own walk

    def read(self, rows: np.ndarray, wanted: np.ndarray | None = None) -> Any:
        """Walk some texts. ``wanted`` holds, for each, the only classes whose scores matter."""
