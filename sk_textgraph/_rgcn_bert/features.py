"""Texts as RGCN-BERT reads them: an encoder's pieces, and walks in one typed graph."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.features import Features
from sk_textgraph._rgcn_bert.mixed_graph import MixedGraph
from sk_textgraph._rgcn_bert.typed_graph import TypedHop
from sk_textgraph._rgcn_bert.wordpieces import Pieces
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.ragged import offsets_of, ranges


@dataclass(frozen=True, eq=False)
class AlignedTexts:
    """Texts in both tokenisations. No labels are used."""

    tokens: Tokens
    nodes: np.ndarray  # (n_tokens,) each token's word in the vocabulary, or -1
    pieces: Pieces
    alignment: sp.csr_array  # (n_tokens, n_pieces)
    vectors: np.ndarray | None = None  # (n_pieces, width) from an encoder that is frozen


@dataclass(frozen=True, eq=False)
class GraphReading:
    features: sp.csr_array  # the first layer's input
    hops: list[TypedHop]
    step_nodes: np.ndarray  # (n_tokens,) rows of the last layer's output, or -1
    linear: np.ndarray | None  # (n_texts, n_classes)


@dataclass(frozen=True, eq=False)
class MixedReading:
    """A batch of texts, laid end to end."""

    n_tokens: np.ndarray  # (n_texts,)
    n_pieces: np.ndarray  # (n_texts,)
    ids: np.ndarray
    vectors: np.ndarray | None
    alignment: sp.csr_array
    graph: GraphReading | None


class MixedWalks:
    """Some ``rows`` of aligned texts, which are all read in one graph or in none."""

    n_walks, separable = 1, False

    def __init__(
        self,
        texts: AlignedTexts,
        rows: np.ndarray,
        graph: MixedGraph | None,
        features: Features | None,
        n_layers: int,
    ) -> None:
        self.texts, self.rows, self.graph, self.n_layers = texts, rows, graph, n_layers
        self.n_tokens, self.n_pieces = texts.tokens.lengths[rows], texts.pieces.lengths[rows]
        self.lengths: np.ndarray = np.maximum(self.n_tokens, self.n_pieces)
        self.blank: np.ndarray = self.lengths == 0
        self.linear = None
        if graph and graph.linear and features:
            self.linear = graph.linear.score(features.take(rows)).scores

    def read(self, rows: np.ndarray, wanted: np.ndarray | None = None) -> MixedReading:
        texts, n_tokens, n_pieces = self.texts, self.n_tokens[rows], self.n_pieces[rows]
        tokens = ranges(texts.tokens.offsets[self.rows[rows]], n_tokens)
        pieces = ranges(texts.pieces.offsets[self.rows[rows]], n_pieces)
        # Indexing by column would take time in proportion to the whole corpus.
        alignment = texts.alignment[tokens]
        shifts = texts.pieces.offsets[self.rows[rows]] - offsets_of(n_pieces)[:-1]
        columns = alignment.indices - shifts.repeat(n_tokens).repeat(np.diff(alignment.indptr))
        return MixedReading(
            n_tokens,
            n_pieces,
            texts.pieces.ids[pieces],
            None if texts.vectors is None else texts.vectors[pieces],
            sp.csr_array((alignment.data, columns, alignment.indptr), (len(tokens), len(pieces))),
            self._read_graph(self.graph, rows, texts.nodes[tokens]) if self.graph else None,
        )

    def _read_graph(self, graph: MixedGraph, rows: np.ndarray, nodes: np.ndarray) -> GraphReading:
        walked = np.unique(nodes[nodes >= 0])
        senders, hops = graph.edges.around(walked, self.n_layers)
        step_nodes = np.where(nodes >= 0, np.searchsorted(walked, nodes), -1)
        linear = None if self.linear is None else self.linear[rows]
        return GraphReading(graph.node_features(senders), hops, step_nodes, linear)
