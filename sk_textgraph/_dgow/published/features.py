"""The published node features: every word of every class graph is a node of its own."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._dgow.network.inputs import NetworkInput
from sk_textgraph._graph.neighbourhood import neighbourhood
from sk_textgraph._graph.pmi import gcn_normalize, positive_pmi
from sk_textgraph._graph.windows import count_windows
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.lookup import compact, find
from sk_textgraph._utils.ragged import ranges


@dataclass(frozen=True, eq=False)
class OneHotGraphs:
    """The class graphs, followed by one isolated node a word.

    That node stands for the word in every class that lacks it, so the number of nodes follows
    the corpus and not classes × vocabulary.
    """

    n_classes: int
    n_words: int
    keys: np.ndarray  # sorted; class × n_words + word
    adjacency: sp.csr_array
    n_layers: int

    @classmethod
    def build(
        cls,
        tokens: Tokens,
        y: np.ndarray,
        n_classes: int,
        window: int,
        n_layers: int,
        n_jobs: int | None = 1,
    ) -> "OneHotGraphs":
        counts = count_windows(tokens, y, n_classes, window, n_jobs=n_jobs)
        n_words = len(tokens.words)
        keys = counts.graph.astype(np.int64) * n_words + counts.word
        adjacency = positive_pmi(counts)
        # The paper scales the weights into (0, 1].
        adjacency.data /= adjacency.data.max(initial=0)
        adjacency.resize((len(keys) + n_words,) * 2)
        return cls(n_classes, n_words, keys, compact(gcn_normalize(adjacency)), n_layers)

    @property
    def n_nodes(self) -> int:
        return len(self.keys) + self.n_words

    @property
    def node_words(self) -> np.ndarray:
        return np.append(self.keys % self.n_words, np.arange(self.n_words))

    def nodes_of(self, label: int) -> np.ndarray:
        return np.flatnonzero(self.keys // self.n_words == label)

    def find(self, classes: np.ndarray, words: np.ndarray) -> np.ndarray:
        keys = classes.astype(np.int64) * self.n_words + words
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, at, len(self.keys) + words)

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
        nodes, hops = neighbourhood(self.graphs.adjacency, nodes, self.graphs.n_layers)
        return NetworkInput(classes, self.lengths[rows], nodes, hops, step_nodes[:-1])
