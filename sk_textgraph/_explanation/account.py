"""The numbers in an explanation, apart from the ways of showing them."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class Account:
    """``Explanation`` documents the fields."""

    text: str
    label: Any
    against: Any
    score: float
    bias: float
    remainder: float
    words: list[str]
    spans: np.ndarray
    word_scores: np.ndarray
    edges: np.ndarray
    edge_scores: np.ndarray
    in_graph: np.ndarray
    encoder_score: float = 0.0
    learned_from: dict[str, list[str]] | None = None

    @property
    def against_name(self) -> Any:
        """What ``label`` is compared with, in words."""
        return f"not {self.label}" if self.against is None else self.against

    @property
    def totals(self) -> np.ndarray:
        """Each token's score, plus half that of each edge that it is on."""
        halves = np.repeat(self.edge_scores / 2, 2)
        return self.word_scores + np.bincount(self.edges.ravel(), halves, len(self.words))
