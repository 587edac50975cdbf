"""Which texts and words a chain of shared words ties to the labelled texts."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from sk_textgraph._text.tokens import Tokens


def connected(tokens: Tokens, n_labelled: int) -> tuple[np.ndarray, np.ndarray]:
    """Mark the texts, and the words, that a path joins to one of the first texts."""
    n_nodes = len(tokens) + len(tokens.words)
    ends = tokens.rows, len(tokens) + tokens.ids
    graph = sp.csr_array((np.ones(len(tokens.ids), bool), ends), (n_nodes, n_nodes))
    _, components = connected_components(graph, directed=False)
    is_connected = np.isin(components, components[:n_labelled])
    return is_connected[: len(tokens)], is_connected[len(tokens) :]
