"""The published node features: every word of every class graph is a node of its own."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.networks import NetworkInput
from sk_textgraph._graph.adjacency import gcn_normalize, positive_pmi
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.lookup import compact, find
from sk_textgraph._utils.ragged import ranges


@dataclass(frozen=True, eq=False)
class OneHotGraphs:
    """The class graphs, then one isolated node a word, then the isolated nodes of ``absent``.

    The authors give every word that a class lacks an isolated node there. Training visits few of
    them, and only those are listed in ``absent``. The others would keep their random first
    vectors, so a word's one node stands for them all, and size is not classes × vocabulary.
    """

    n_classes: int
    n_words: int
    keys: np.ndarray  # sorted; class × n_words + word
    adjacency: sp.csr_array
    absent: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # sorted keys

    @classmethod
    def build(
        cls,
        tokens: Tokens,
        y: np.ndarray,
        n_classes: int,
        window: int,
        n_jobs: int | None = 1,
    ) -> "OneHotGraphs":
        counts = count_windows(tokens, y, n_classes, window, n_jobs=n_jobs)
        n_words = len(tokens.words)
        keys = counts.graph.astype(np.int64) * n_words + counts.word
        adjacency = positive_pmi(counts)
        # The paper scales the weights into (0, 1].
        adjacency.data /= adjacency.data.max(initial=0)
        adjacency.resize((len(keys) + n_words,) * 2)
        return cls(n_classes, n_words, keys, compact(gcn_normalize(adjacency)))

    def with_absent(self, tokens: Tokens, classes: np.ndarray) -> "OneHotGraphs":
        """Give each text's words nodes of their own in its one of ``classes``, if they lack any."""
        keys = np.repeat(classes.astype(np.int64), tokens.lengths) * self.n_words + tokens.ids
        absent = np.setdiff1d(keys, self.keys)
        loops = sp.eye_array(len(absent), dtype=np.float32)
        adjacency = compact(sp.block_diag([self.adjacency, loops], "csr"))
        return replace(self, adjacency=adjacency, absent=absent)

    @property
    def n_nodes(self) -> int:
        return len(self.keys) + self.n_words + len(self.absent)

    @property
    def node_words(self) -> np.ndarray:
        return np.concatenate([self.keys, np.arange(self.n_words), self.absent]) % self.n_words

    def nodes_of(self, label: int) -> np.ndarray:
        return np.flatnonzero(self.keys // self.n_words == label)

    def find(self, classes: np.ndarray, words: np.ndarray) -> np.ndarray:
        keys = classes.astype(np.int64) * self.n_words + words
        nodes = len(self.keys) + words.astype(np.int64)
        for listed, first in (self.keys, 0), (self.absent, len(self.keys) + self.n_words):
            if len(listed):
                at = np.minimum(np.searchsorted(listed, keys), len(listed) - 1)
                nodes = np.where(listed[at] == keys, first + at, nodes)
        return nodes

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Whether two words are joined in ``classes[k, i]``. The GCN's loops are not edges."""
        found = [
            find(self.adjacency, self.find(c, sources), self.find(c, targets)) for c in classes
        ]
        return (np.array(found) >= 0) & (sources != targets)


class OneHotTexts:
    """Texts that are walked in every class graph whose score is wanted."""

    separable = True

    def __init__(self, graphs: OneHotGraphs, tokens: Tokens) -> None:
        self.graphs = graphs
        self.tokens = tokens
        self.lengths = tokens.lengths
        self.blank = self.lengths == 0
        self.n_walks = graphs.n_classes

    def read(self, rows: np.ndarray, wanted: np.ndarray | None = None) -> NetworkInput:
        classes = np.tile(np.arange(self.n_walks), (len(rows), 1)) if wanted is None else wanted
        texts = np.tile(rows, classes.shape[1])
        words = self.tokens.ids[ranges(self.tokens.offsets[texts], self.lengths[texts])]
        visited = self.graphs.find(np.repeat(classes.T.ravel(), self.lengths[texts]), words)
        # Node 0 is always there, so that a batch of empty texts has a row to point at.
        nodes, step_nodes = np.unique(np.append(visited, 0), return_inverse=True)
        adjacency = self.graphs.adjacency
        return NetworkInput(classes, self.lengths[rows], adjacency, nodes, step_nodes[:-1])
