"""The fitted model of both evidence classifiers, and its one route from tokens to logits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.model import Model
from sk_textgraph._data.shortlists import Logits, Shortlists
from sk_textgraph._data.target import Calibration, Target
from sk_textgraph._explanation.contributions import (
    ChooseClasses,
    Contributions,
    Ranking,
    of_classes,
)
from sk_textgraph._linear.compression import Streams, pack_graphs, unpack_graphs
from sk_textgraph._linear.counts import NODES, SUBWORDS, Counts
from sk_textgraph._linear.encoder import EncoderHead
from sk_textgraph._linear.explain import (
    class_lengths,
    rank_edges,
    rank_words,
    split_scores,
    typicality,
)
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._linear.graphs import ClassGraphs, WindowTotals
from sk_textgraph._linear.label_nodes import LabelNodes
from sk_textgraph._linear.scoring import LinearScorer, Scored, runs_that_fit, scored_from
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._text.hiding import Holders
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils import sparse
from sk_textgraph._utils.compiled import Kernel
from sk_textgraph._utils.lookup import compact

_LEAST_READABLE = 0.9  # of a subword's count, above which the rest is not worth saving


@dataclass(frozen=True, eq=False)
class LinearModel:
    extractor: FeatureExtractor
    graphs: ClassGraphs
    calibration: Calibration
    log_prior: np.ndarray


@dataclass(frozen=True, eq=False)
class SubwordCounts:
    """The counts of the subwords that come largely from hidden words, and zeros for the others.

    A batch works out the others from the readable words' spellings.
    """

    by_class: sp.csr_array
    totals: np.ndarray

    @classmethod
    def of(cls, counts: Counts, features: Features) -> Self | None:
        """``features`` spell the vocabulary, in its order."""
        vocabulary = features.extractor.vocabulary
        if not len(vocabulary.digests):
            return None
        n_readable = len(vocabulary.readable)
        of_readable = counts.totals[NODES][:n_readable] @ sparse.ones_like(
            features.spelling[:n_readable]
        )
        is_kept = of_readable < _LEAST_READABLE * counts.totals[SUBWORDS]
        by_class = sparse.spread_rows(compact(counts.by_class[SUBWORDS][is_kept]), is_kept)
        return cls(by_class, counts.totals[SUBWORDS] * is_kept)


@dataclass(frozen=True, eq=False)
class IncrementalState:
    """What ``partial_fit`` needs, beyond what the model predicts with."""

    windows: WindowTotals
    params: dict[str, Any]  # those that no later batch may change
    weight_unit: float  # the sample weight that counts as one text
    n_held_out: float  # the cross-fitted texts that a network has had to learn from
    holders: Holders | None = None  # of the vocabulary's words; format 2 lacks them
    hidden_subwords: SubwordCounts | None = None
    support: np.ndarray | None = None  # see LinearFit; None trusts the scores fully
    cost_factor: float = 1.0  # what the first folds chose, as a multiple of the usual cost


class Network(Protocol):
    """What corrects the linear logits of each text's best few classes."""

    @property
    def n_walks(self) -> int:
        """The number of those classes."""

    @property
    def label_nodes(self) -> LabelNodes | None: ...

    def logits(self, scored: Scored) -> np.ndarray: ...

    def deciding_logits(self, scored: Scored, target: Target) -> np.ndarray: ...

    def add_contributions(self, linear: Contributions, scored: Scored) -> Contributions:
        """Return the parts of its logits, given those of the linear logits."""

    def pack(self, words: np.ndarray, tolerance: float) -> tuple["Network", Streams]:
        """Return the network without its large arrays, and what these words need of those."""

    def unpack(self, graphs: ClassGraphs, streams: Streams) -> "Network": ...


@dataclass(frozen=True, eq=False)
class EvidenceModel(Model):
    """The linear model, whose logits a network may correct and an encoder may add to."""

    linear: LinearModel
    network: Network | None = None
    head: EncoderHead | None = None
    incremental: IncrementalState | None = None
    word_sources: sp.csr_array | None = None  # a row a word, after a fit with unlabelled texts
    streams: Streams | None = None  # the large arrays of a model that ``pack`` gave

    @property
    def vocabulary(self) -> Vocabulary:  # type: ignore[override]
        return self.linear.extractor.vocabulary

    @property
    def svm(self) -> LinearSVM:
        return self.linear.graphs.svm

    @property
    def n_walks(self) -> int:
        return 0 if self.network is None else self.network.n_walks

    @cached_property
    def scorer(self) -> LinearScorer:
        return LinearScorer(self.linear.extractor, self.svm, self.linear.calibration, self.n_walks)

    def score(self, tokens: Tokens) -> Scored:
        if self.svm.index is None:
            return self.scorer.score(tokens)
        Kernel.stop_interpreting()  # shortlists load numba anyway
        return self.score_features(self.linear.extractor.transform(tokens))

    def score_features(self, features: Features) -> Scored:
        label_nodes = None if self.network is None else self.network.label_nodes
        return scored_from(features, self.svm, self.linear.calibration, self.n_walks, label_nodes)

    def chunks(self, texts: TokenizedTexts) -> Iterable[TokenizedTexts]:
        if len(texts.texts) < 2:
            return [texts]
        return (texts[rows] for rows in runs_that_fit(texts.tokens, self.svm))

    def logits(self, texts: TokenizedTexts) -> np.ndarray:
        return self.listed_logits(texts).by_class()

    def listed_logits(self, texts: TokenizedTexts) -> Logits:
        return self.blended_logits(texts, self.score(texts.tokens))

    def blended_logits(self, texts: TokenizedTexts, scored: Scored) -> Logits:
        """Return the logits of texts that have been scored, with any encoder's."""
        logits = self.graph_logits(scored)
        return logits if self.head is None else Logits(self.head.blend(texts).apply(logits.values))

    def graph_logits(self, scored: Scored) -> Logits:
        """Return the logits before an encoder has its say."""
        return self._finish(self._corrected(scored), scored)

    def deciding_logits(self, texts: TokenizedTexts, target: Target) -> Logits:
        if self.network is None or self.head is not None or self.svm.index is not None:
            return self.listed_logits(texts)
        scored = self.score(texts.tokens)
        return self._finish(self.network.deciding_logits(scored, target), scored)

    def _corrected(self, scored: Scored) -> np.ndarray:
        return scored.logits if self.network is None else self.network.logits(scored)

    def _finish(self, logits: np.ndarray, scored: Scored) -> Logits:
        """Put each shortlist ahead of the rest, and give the priors to a blank text."""
        listing = scored.listing
        logits = listing.with_floor(logits)
        if np.count_nonzero(scored.blank):
            if isinstance(listing, Shortlists):
                likeliest = np.argsort(-self.linear.log_prior, kind="stable")[: listing.size]
                classes = np.where(scored.blank[:, None], likeliest, listing.classes)
                listing = replace(listing, classes=classes)
            logits = np.where(scored.blank[:, None], listing.priors(self.linear.log_prior), logits)
        return Logits(logits, listing)

    def typicality(self, scored: Scored) -> np.ndarray:
        return typicality(self.svm, scored, self._class_lengths)

    @cached_property
    def _class_lengths(self) -> np.ndarray:
        return class_lengths(self.svm)

    def contributions(self, texts: TokenizedTexts, choose: ChooseClasses) -> Contributions:
        tokens = texts.tokens
        scored = self.score(tokens)
        corrected = self._corrected(scored)
        logits = self._finish(corrected, scored).by_class()
        blend = None if self.head is None else self.head.blend(texts)
        classes = choose(logits if blend is None else blend.apply(logits))

        calibration = self.linear.calibration
        parts = split_scores(self.linear.extractor, self.svm, tokens, scored, classes)
        parts = parts.rescale(calibration.scales[classes], calibration.bias[classes])
        if self.network is not None:
            parts = self.network.add_contributions(parts, scored)
        if isinstance(listing := scored.listing, Shortlists):
            # The share of the rest is a bias, and is all that a class off the shortlist has.
            columns = listing.columns_at(classes.T).T
            is_listed = columns < listing.size
            own = is_listed * of_classes(corrected, columns)
            parts = parts.rescale(is_listed, of_classes(logits, classes) - own)
        parts = replace(parts, logits=of_classes(logits, classes))  # the priors, for a blank text
        if blend is not None:
            encoded = of_classes(blend.logits, classes)
            parts = parts.rescale(blend.gains[:, 0], 0.0)
            parts = replace(parts, logits=parts.logits + encoded, encoder=encoded)
        if self.word_sources is not None:
            sources = [self._name_sources(self.word_sources, words) for words in texts]
            parts = replace(parts, learned_from=sources)
        return parts

    def _name_sources(self, sources: sp.csr_array, words: list[str]) -> dict[str, list[str]]:
        """Spell the sources of those words that have any, strongest first."""
        vocabulary = self.vocabulary
        named = {}
        for word, word_id in zip(words, vocabulary.find(words).tolist(), strict=True):
            row = slice(*sources.indptr[word_id : word_id + 2]) if word_id >= 0 else slice(0)
            ids = sources.indices[row][np.argsort(-sources.data[row], kind="stable")]
            if len(ids):
                named[word] = [vocabulary.readable[i] for i in ids]
        return named

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return self.linear.graphs.joins(sources, targets, classes)

    def rank_words(self) -> Iterator[Ranking]:
        return rank_words(self.svm, self.linear.extractor)

    def rank_edges(self) -> Iterator[Ranking]:
        return rank_edges(self.svm, self.linear.extractor)

    def pack(self, tolerance: float) -> Self:
        """Return a model to save, with what is worth keeping of its large arrays in streams."""
        linear = self.linear
        extractor, graphs, streams, words = pack_graphs(linear.extractor, linear.graphs, tolerance)
        network = None
        if self.network is not None:
            network, network_streams = self.network.pack(words, tolerance)
            streams |= network_streams
        bare = replace(linear, extractor=extractor, graphs=graphs)
        return type(self)(bare, network, self.head, streams=streams)

    def unpack(self) -> Self:
        """Return a model that can predict, which this one is unless ``pack`` gave it."""
        if self.streams is None:
            return self
        extractor, graphs = unpack_graphs(self.linear.extractor, self.linear.graphs, self.streams)
        network = None if self.network is None else self.network.unpack(graphs, self.streams)
        linear = replace(self.linear, extractor=extractor, graphs=graphs)
        return type(self)(linear, network, self.head)
