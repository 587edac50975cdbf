"""What the network is given for a batch of texts."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sk_textgraph._graph.neighbourhood import Hop


@dataclass(frozen=True, eq=False)
class Reading:
    """Texts, each walked in a few class graphs. Steps are in order of text, class and position."""

    classes: np.ndarray  # (n_texts, n_walks_each)
    lengths: np.ndarray  # (n_texts,)
    nodes: np.ndarray  # the GNN's input nodes
    hops: list[Hop]
    step_nodes: np.ndarray  # (n_steps,) rows of the GNN's output

    def __len__(self) -> int:
        return len(self.lengths)


class Described(Protocol):
    """Texts that are ready to be read in the class graphs."""

    @property
    def lengths(self) -> np.ndarray:
        """The number of steps in each text."""

    @property
    def blank(self) -> np.ndarray:
        """Whether the graphs know nothing about each text."""

    @property
    def n_walks(self) -> int:
        """The most class graphs that a text is walked in."""

    def read(self, rows: np.ndarray, wanted: np.ndarray | None = None) -> Reading:
        """Walk some texts. ``wanted`` holds, for each, the only classes whose scores matter."""
