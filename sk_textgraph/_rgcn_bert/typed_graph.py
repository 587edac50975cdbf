"""One graph of words, whose edges are typed by the class that they came from."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.neighbourhood import Hop, hop_to
from sk_textgraph._graph.pmi import positive_pmi
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.lookup import compact
from sk_textgraph._utils.ragged import ranges


@dataclass(frozen=True, eq=False)
class TypedHop:
    """The edges that one relational layer needs. The hop has a row a receiver and relation."""

    hop: Hop
    receivers: np.ndarray  # (n_rows,)
    relations: np.ndarray  # (n_rows,)


@dataclass(frozen=True, eq=False)
class TypedGraph:
    """A row for each word and each relation in which it has neighbours, so none is empty."""

    means: sp.csr_array  # (n_rows, n_words) each row averages its neighbours
    relations: np.ndarray  # (n_rows,)
    offsets: np.ndarray  # (n_words + 1,) where each word's rows start

    @classmethod
    def build(cls, tokens: Tokens, y: np.ndarray, n_classes: int, window: int) -> "TypedGraph":
        """Join two words by a class's relation if their PMI in its texts is positive."""
        counts, n_words = count_windows(tokens, y, n_classes, window, True), len(tokens.words)
        pmi = positive_pmi(counts)
        joined = np.flatnonzero(np.diff(pmi.indptr))
        pmi = pmi[joined]
        degrees = np.diff(pmi.indptr)
        parts = np.repeat(1 / degrees, degrees), counts.word[pmi.indices], pmi.indptr
        means = compact(sp.csr_array(parts, (len(joined), n_words)))
        offsets = np.searchsorted(counts.word[joined], np.arange(n_words + 1))
        return cls(means, counts.graph[joined], offsets)

    def around(self, words: np.ndarray, n_layers: int) -> tuple[np.ndarray, list[TypedHop]]:
        """Return the words within ``n_layers`` hops of ``words``, and the hops, farthest first."""
        hops = []
        for _ in range(n_layers):
            sizes = self.offsets[words + 1] - self.offsets[words]
            rows = ranges(self.offsets[words], sizes)
            receivers = np.repeat(np.arange(len(words)), sizes)
            words, hop = hop_to(words, self.means[rows])
            hops.append(TypedHop(hop, receivers, self.relations[rows]))
        return words, hops[::-1]
