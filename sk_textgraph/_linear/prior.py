"""What the SVMs assume before they see a text, which depends on how many texts a class has."""

import math
from typing import NamedTuple

import numpy as np

_PLENTY = 50  # texts a class, from which counts can be taken at their word


class Prior(NamedTuple):
    odds_power: float  # a weight's variance grows with this power of its log-odds
    gains: np.ndarray  # the lengths of a text's nodes, edges and subwords, which make one together
    cost: float  # the SVM's C
    least_edge_count: int
    logit_scale: float  # logits per unit of margin, until held-out texts say otherwise


def prior_for(n_texts: int, n_classes: int, is_table: bool) -> Prior:
    """Move from a plain SVM on words, at one text a class, to NB-SVM with edges and subwords."""
    # In a few texts, a log-odds is mostly chance, and so is the return of an edge or a subword.
    plenty = float(np.clip(math.log(n_texts / n_classes, _PLENTY), 0, 1))
    gains = np.array([1, 0.4 + 0.3 * plenty, 0.7 + 0.3 * plenty], np.float32)
    return Prior(
        odds_power=plenty**2,
        gains=gains / np.float32(math.hypot(*gains)),
        # A class of one text has to be fitted closely, or it never wins.
        # A table's rows must not be: the same cells come with different labels.
        cost=4 - (3.6 if is_table else 3) * plenty,
        # An edge of one text says little that its words do not, and such edges are most of them.
        least_edge_count=2 if plenty == 1 else 1,
        # A new text shares few words with a few texts, so its margins are small.
        logit_scale=6 - 3 * plenty,
    )
