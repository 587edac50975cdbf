"""All of a fit's texts, labelled or not, with their graph. No label affects it, so it can be kept.

A round of labelling only moves texts from ``X_unlabeled`` to ``X``, and so has the same pool.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.keywords import Keywords
from sk_textgraph._linear.encoder import Encoder
from sk_textgraph._linear.fitting.guessing import TextGraph
from sk_textgraph._linear.fitting.label_nodes import Spread, keyword_cosines, spread_keywords
from sk_textgraph._text.tables.layout import Layout
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens

_GRAPH_VERSION = 1  # raise it when TextGraph.build changes, so that kept graphs are built again


@dataclass(frozen=True, eq=False)
class Pool:
    """Distinct texts in sorted order."""

    index: dict[str, int]
    tokens: Tokens
    layout: Layout
    encoded: np.ndarray | None  # an encoder's vectors
    graph: TextGraph

    @classmethod
    def of(
        cls, parts: list[TokenizedTexts], encoder: Encoder | None, memory: Any, n_jobs: int | None
    ) -> Self:
        rows = {text: row for row, text in enumerate(t for part in parts for t in part.texts)}
        texts = sorted(rows)
        tokens = Tokens.join([part.tokens for part in parts])
        tokens = tokens.take(np.array([rows[text] for text in texts])).in_spelling_order()
        layout = parts[0].settings.layout
        encoded = None if encoder is None else encoder.encode_for_fit(texts)

        def build() -> tuple[sp.csr_array, np.ndarray]:
            graph = TextGraph.build(tokens, layout, encoded, n_jobs)
            return graph.links, graph.vectors

        folder = memory.location if isinstance(memory, joblib.Memory) else memory
        if folder is None:
            arrays = build()
        else:
            words = "\n".join(tokens.words).encode("utf-8", "surrogatepass")
            inputs = [words, tokens.ids, tokens.offsets, repr(layout), encoded]
            cache = joblib.Memory(os.fspath(Path(folder).expanduser()), verbose=0)
            # joblib writes a call's arguments out in plain text, so it is shown only their hash.
            kept_graph = cache.cache(_graph_of_texts, ignore=["build"])
            arrays = kept_graph(joblib.hash([_GRAPH_VERSION, inputs]), build)
        index = {text: node for node, text in enumerate(texts)}
        return cls(index, tokens, layout, encoded, TextGraph(*arrays))

    def nodes_of(self, *parts: TokenizedTexts) -> np.ndarray:
        return np.array([self.index[text] for part in parts for text in part.texts], np.int64)

    def spread(self, keywords: Keywords, of_keywords: np.ndarray | None, n_classes: int) -> Spread:
        """``of_keywords`` are an encoder's vectors for ``keywords.texts``."""
        cosines = None
        if self.encoded is not None and of_keywords is not None:
            cosines = keyword_cosines(self.encoded, of_keywords)
        return spread_keywords(keywords, self.tokens, self.layout, self.graph, cosines, n_classes)


def _graph_of_texts(
    key: str, build: Callable[[], tuple[sp.csr_array, np.ndarray]]
) -> tuple[sp.csr_array, np.ndarray]:
    return build()
