"""The nodes of graphs that each hold one text."""

from typing import NamedTuple

import numpy as np

from sk_textgraph._text.tokens import Tokens


class TextNodes(NamedTuple):
    """A node for each distinct word of each text, in order of text."""

    texts: np.ndarray  # (n_nodes,)
    words: np.ndarray  # (n_nodes,)
    of_tokens: np.ndarray  # (n_tokens,)

    @classmethod
    def of(cls, tokens: Tokens) -> "TextNodes":
        n_words = len(tokens.words)
        keys = tokens.rows.astype(np.int64) * n_words + tokens.ids
        distinct, of_tokens = np.unique(keys, return_inverse=True)
        return cls(*np.divmod(distinct, n_words), of_tokens)
