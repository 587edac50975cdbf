"""All of a fit's texts, labelled or not, with their graph. No label affects it, so it can be kept.

A round of labelling only moves texts from ``X_unlabeled`` to ``X``, and so has the same pool.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import joblib
import numpy as np

from sk_textgraph._data.keywords import Keywords
from sk_textgraph._linear.encoder import Encoder, cache_folder
from sk_textgraph._linear.fitting.guessing import TextGraph
from sk_textgraph._linear.fitting.spreading import Spread, keyword_cosines, spread_keywords
from sk_textgraph._text.tables.layout import Layout
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens

T = TypeVar("T")

_VERSION = 1  # raise it when the graph or the spread changes, so that kept ones are made again


@dataclass(frozen=True, eq=False)
class Pool:
    """Distinct texts in sorted order."""

    index: dict[str, int]
    tokens: Tokens
    layout: Layout
    encoded: np.ndarray | None  # an encoder's vectors
    memory: Any
    n_jobs: int | None

    @classmethod
    def of(
        cls, parts: list[TokenizedTexts], encoder: Encoder | None, memory: Any, n_jobs: int | None
    ) -> Self:
        rows = {text: row for row, text in enumerate(t for part in parts for t in part.texts)}
        texts = sorted(rows)
        tokens = Tokens.join([part.tokens for part in parts])
        tokens = tokens.take(np.array([rows[text] for text in texts])).in_spelling_order()
        encoded = None if encoder is None else encoder.encode_for_fit(texts)
        index = {text: node for node, text in enumerate(texts)}
        return cls(index, tokens, parts[0].settings.layout, encoded, memory, n_jobs)

    def nodes_of(self, *parts: TokenizedTexts) -> np.ndarray:
        return np.array([self.index[text] for part in parts for text in part.texts], np.int64)

    @cached_property
    def graph(self) -> TextGraph:
        build = partial(TextGraph.build, self.tokens, self.layout, self.encoded, self.n_jobs)
        return self._keep(build, "graph")

    def spread(self, keywords: Keywords, of_keywords: np.ndarray | None, n_classes: int) -> Spread:
        """``of_keywords`` are an encoder's vectors for ``keywords.texts``."""

        def make() -> Spread:
            cosines = None
            if self.encoded is not None and of_keywords is not None:
                cosines = keyword_cosines(self.encoded, of_keywords)
            graph = self.graph
            return spread_keywords(keywords, self.tokens, self.layout, graph, cosines, n_classes)

        return self._keep(make, _contents(keywords.tokens), keywords.owners, of_keywords, n_classes)

    def _keep(self, make: Callable[[], T], *inputs: Any) -> T:
        """Return what ``make`` gives for these texts and ``inputs``, from memory if it is there."""
        folder = cache_folder(self.memory)
        if folder is None:
            return make()
        # joblib writes a call's arguments out in plain text, so it is shown only their hash.
        key = joblib.hash(
            [_VERSION, _contents(self.tokens), repr(self.layout), self.encoded, inputs]
        )
        return joblib.Memory(str(folder), verbose=0).cache(_made_once, ignore=["make"])(key, make)


def _contents(tokens: Tokens) -> list[Any]:
    """Return what is quick to hash, and the same for equal tokens."""
    return [repr(tokens.words), tokens.ids.astype(np.int32), tokens.offsets.astype(np.int64)]


def _made_once(key: str, make: Callable[[], T]) -> T:
    return make()
