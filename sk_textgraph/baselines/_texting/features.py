"""Each text's graph of words."""

import numpy as np
import scipy.sparse as sp

from sk_textgraph._text.tokens import Tokens
from sk_textgraph.baselines._nodes import TextNodes


def text_graphs(tokens: Tokens, nodes: TextNodes, window: int) -> sp.csr_array:
    """Join the words that share a window, with no weights or loops, and normalise symmetrically."""
    later, back = np.nonzero(tokens.positions[:, None] >= np.arange(1, window))
    ends = nodes.of_tokens[[later, later - back - 1]]
    ends = ends[:, ends[0] != ends[1]]
    shape = (len(nodes.words),) * 2
    joined = sp.csr_array((np.ones(ends.shape[1], np.float32), tuple(ends)), shape)
    joined = (joined + joined.T).tocsr()
    degrees = np.diff(joined.indptr)
    joined.data[:] = (np.repeat(degrees, degrees) * degrees[joined.indices].astype(float)) ** -0.5
    return joined
