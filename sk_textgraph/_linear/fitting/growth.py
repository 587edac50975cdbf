"""Making room in a fitted model for new words, edges, subwords and classes.

Every list of them is in order, so what was there keeps its order, and only moves apart.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._linear.features import FeatureExtractor, count_edges, shared_subwords
from sk_textgraph._linear.model import IncrementalState
from sk_textgraph._linear.prior import Prior
from sk_textgraph._linear.svm import Evidence, LinearSVM
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils.lookup import find
from sk_textgraph._utils.sparse import moved


@dataclass(frozen=True, eq=False)
class IndexMap:
    """The new index of each old feature or class, among ``size`` in all."""

    of_old: np.ndarray
    size: int

    def expand(self, values: np.ndarray, new: float = 0) -> np.ndarray:
        """Return the old values at their new indices, and ``new`` at the others."""
        result = np.full(self.size, new, values.dtype)
        result[self.of_old] = values
        return result


@dataclass(frozen=True, eq=False)
class Growth:
    extractor: FeatureExtractor
    features: list[IndexMap]  # for each kind
    classes: IndexMap

    @classmethod
    def of(
        cls,
        old: FeatureExtractor,
        state: IncrementalState,
        tokens: Tokens,
        vocabulary: Vocabulary,
        classes: IndexMap,
        prior: Prior,
    ) -> "Growth":
        """``vocabulary`` has the old words, and those of ``tokens`` that are to be nodes."""
        n_words = len(vocabulary)
        words = vocabulary.ids(old.words)
        old_edges = moved(old.edges, np.append(words, n_words), words, (n_words + 1, n_words))
        window = old.window if state.params["use_edges"] else 1
        edges = old_edges + count_edges(tokens, vocabulary, window, old.layout).astype(bool)

        rule = replace(old.subword_rule, power=prior.subword_power)
        keys = old.subword_keys
        if state.params["use_subwords"]:
            shared, _ = shared_subwords(vocabulary.words, rule, old.layout, prior)
            _, in_batch = rule.hashes(old.layout.spellings(tokens.words))
            keys = _union(keys, shared[np.isin(shared, in_batch)])

        maps = [
            IndexMap(words, n_words),
            IndexMap(find(edges, *old_edges.nonzero()), edges.nnz),
            IndexMap(np.searchsorted(keys, old.subword_keys), len(keys)),
        ]
        extractor = replace(
            old,
            words=vocabulary.words,
            edges=edges,
            subword_keys=keys,
            subword_rule=rule,
            least_edge_count=1,
        )
        return cls(extractor, maps, classes)

    def svm(self, old: LinearSVM) -> LinearSVM:
        """Return an SVM that knows nothing of what is new, and finds no text in a new class."""
        return replace(
            old,
            nodes=self._evidence(old.nodes, self.features[NODES]),
            edges=self._evidence(old.edges, self.features[EDGES]),
            subword_weights=self._by_class(old.subword_weights, self.features[SUBWORDS]),
            subword_idf=self.features[SUBWORDS].expand(old.subword_idf),
            intercepts=self.classes.expand(old.intercepts, new=-1),
            odds_offsets=self.classes.expand(old.odds_offsets),
            class_sizes=self.classes.expand(old.class_sizes),
        )

    def windows(self, old: WindowCounts) -> WindowCounts:
        return replace(
            old,
            graph=self.classes.of_old[old.graph],
            word=self.features[NODES].of_old[old.word],
            windows=self.classes.expand(old.windows),
        )

    def _evidence(self, old: Evidence, features: IndexMap) -> Evidence:
        return Evidence(
            counts=self._by_class(old.counts, features),
            totals=features.expand(old.totals),
            weights=self._by_class(old.weights, features),
            idf=features.expand(old.idf),
        )

    def _by_class(self, old: sp.csr_array, features: IndexMap) -> sp.csr_array:
        return moved(old, features.of_old, self.classes.of_old, (features.size, self.classes.size))


def _union(keys: np.ndarray, more: np.ndarray) -> np.ndarray:
    both = np.sort(np.concatenate([keys, more]))
    return both[np.diff(both, prepend=-1) > 0]
