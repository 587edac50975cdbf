"""Texts as RGCN-BERT takes them: an encoder's subwords, aligned with the nodes of one graph."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.features import Features
from sk_textgraph._rgcn_bert.graph import MixedGraph, TypedHop
from sk_textgraph._text.tokenizer import TOKENIZER_VERSION, normalize
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.ragged import chunks, offsets_of, ranges

_CHARACTERS_AT_ONCE = 1_000_000
_TEXT_STRIDE = 2**32  # more characters than any text has


@dataclass(frozen=True, eq=False)
class Subwords:
    """Text ``i`` is ``ids[offsets[i]:offsets[i + 1]]``, with no special tokens."""

    ids: np.ndarray
    offsets: np.ndarray
    spans: np.ndarray  # (n_subwords, 2) in the characters of its own text

    @classmethod
    def split(cls, tokenizer: Any, texts: list[str], max_length: int | None) -> "Subwords":
        """Keep the first ``max_length`` subwords that a ``tokenizers.Tokenizer`` finds in each."""
        ids = []
        spans = [np.empty((0, 2), np.int64)]
        n_characters = np.array([len(text) for text in texts])
        for rows in chunks(n_characters, _CHARACTERS_AT_ONCE):
            batch = texts[rows[0] : rows[-1] + 1]
            for encoding in tokenizer.encode_batch(batch, add_special_tokens=False):
                ids.append(encoding.ids[:max_length])
                spans.append(np.array(encoding.offsets[:max_length], np.int64).reshape(-1, 2))
        flat_ids = np.fromiter(chain.from_iterable(ids), np.int32)
        offsets = offsets_of([len(row) for row in ids])
        return cls(flat_ids, offsets, np.concatenate(spans))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)


def normalize_for_encoder(text: str, version: int = TOKENIZER_VERSION) -> str:
    """Return the normalised text. Lowercasing is left to the encoder's tokeniser."""
    text = normalize(text, lowercase=False, version=version)
    # That tokeniser refuses a lone surrogate.
    text = text.encode(errors="replace").decode()
    return " ".join(text.split())


def align(word_spans: list[np.ndarray], subwords: Subwords) -> sp.csr_array:
    """Return the matrix that averages, for each word of each text, the subwords that overlap it.

    A word that was cut off, or that the encoder's tokeniser dropped, has an empty row.
    """
    # Each text's spans get a large offset of their own, so one binary search covers all the texts.
    origins = np.arange(len(word_spans), dtype=np.int64)[:, None] * _TEXT_STRIDE
    n_words = [len(spans) for spans in word_spans]
    words = np.concatenate([np.empty((0, 2), np.int64), *word_spans])
    word_starts, word_ends = (words + np.repeat(origins, n_words, axis=0)).T
    subword_spans = subwords.spans + np.repeat(origins, subwords.lengths, axis=0)
    # A binary search needs sorted offsets, which a tokeniser does not promise.
    subword_starts, subword_ends = np.maximum.accumulate(subword_spans).T

    # A subword overlaps a word if it ends after the word starts, and starts before the word ends.
    first = np.searchsorted(subword_ends, word_starts, side="right")
    stop = np.searchsorted(subword_starts, word_ends)
    counts = np.maximum(stop - first, 0)
    counts[word_starts == word_ends] = 0

    shares = np.repeat(1 / np.maximum(counts, 1), counts).astype(np.float32)
    shape = (len(words), len(subwords.ids))
    return sp.csr_array((shares, ranges(first, counts), offsets_of(counts)), shape)


@dataclass(frozen=True, eq=False)
class AlignedTexts:
    """Texts in both tokenisations. No labels are used."""

    tokens: Tokens
    nodes: np.ndarray  # (n_tokens,) each token's word in the vocabulary, or -1
    subwords: Subwords
    alignment: sp.csr_array  # (n_tokens, n_subwords)
    vectors: np.ndarray | None = None  # (n_subwords, width) from an encoder that is frozen
    mixed_precision: bool = False  # in prediction


@dataclass(frozen=True, eq=False)
class GraphInput:
    """The neighbourhood of a batch's words."""

    node_features: sp.csr_array  # the first layer's input
    hops: list[TypedHop]
    token_nodes: np.ndarray  # (n_tokens,) rows of the last layer's output, or -1
    linear_scores: np.ndarray | None  # (n_texts, n_classes)


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """A batch of concatenated texts."""

    n_tokens: np.ndarray  # (n_texts,)
    n_subwords: np.ndarray  # (n_texts,)
    subword_ids: np.ndarray
    vectors: np.ndarray | None
    alignment: sp.csr_array
    graph: GraphInput | None
    mixed_precision: bool


class TextsInGraph:
    """Makes the batches for some ``rows`` of aligned texts, which share one graph or have none."""

    # One pass through the network scores every class.
    n_walks = 1
    separable = False

    def __init__(
        self,
        texts: AlignedTexts,
        rows: np.ndarray,
        graph: MixedGraph | None,
        features: Features | None,
        n_layers: int,
    ) -> None:
        self.texts = texts
        self.rows = rows
        self.graph = graph
        self.n_layers = n_layers
        self.n_tokens = texts.tokens.lengths[rows]
        self.n_subwords = texts.subwords.lengths[rows]
        self.lengths: np.ndarray = np.maximum(self.n_tokens, self.n_subwords)
        self.blank: np.ndarray = self.lengths == 0
        self.linear_scores = None
        if graph and graph.svm and features:
            self.linear_scores = graph.svm.score(features.take(rows)).scores

    def read(self, rows: np.ndarray, wanted: np.ndarray | None = None) -> NetworkInput:
        """Return the network's input for a batch. ``rows`` are indices into ``self.rows``."""
        texts = self.texts
        n_tokens = self.n_tokens[rows]
        n_subwords = self.n_subwords[rows]
        subword_starts = texts.subwords.offsets[self.rows[rows]]
        tokens = ranges(texts.tokens.offsets[self.rows[rows]], n_tokens)
        subwords = ranges(subword_starts, n_subwords)

        # Selecting the alignment's columns would take time in proportion to the whole corpus.
        # So each text's columns are shifted, from its place in the corpus to that in the batch.
        selected = texts.alignment[tokens]
        text_shifts = subword_starts - offsets_of(n_subwords)[:-1]
        token_shifts = np.repeat(text_shifts, n_tokens)
        columns = selected.indices - np.repeat(token_shifts, np.diff(selected.indptr))
        shape = (len(tokens), len(subwords))
        return NetworkInput(
            n_tokens=n_tokens,
            n_subwords=n_subwords,
            subword_ids=texts.subwords.ids[subwords],
            vectors=None if texts.vectors is None else texts.vectors[subwords],
            alignment=sp.csr_array((selected.data, columns, selected.indptr), shape),
            graph=self._graph_input(rows, texts.nodes[tokens]),
            mixed_precision=texts.mixed_precision,
        )

    def _graph_input(self, rows: np.ndarray, nodes: np.ndarray) -> GraphInput | None:
        if self.graph is None:
            return None
        is_known = nodes >= 0
        distinct = np.unique(nodes[is_known])
        senders, hops = self.graph.edges.neighbourhood(distinct, self.n_layers)
        return GraphInput(
            node_features=self.graph.node_features(senders),
            hops=hops,
            token_nodes=np.where(is_known, np.searchsorted(distinct, nodes), -1),
            linear_scores=None if self.linear_scores is None else self.linear_scores[rows],
        )
