"""Counting words and edges over the shards, and keeping the commonest, so that size levels off."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear import features
from sk_textgraph._linear.features import (
    FeatureExtractor,
    SubwordRule,
    count_edges,
    shared_subwords,
)
from sk_textgraph._linear.fitting.dask.shards import Shard
from sk_textgraph._linear.fitting.dask.tasks import register_size
from sk_textgraph._linear.prior import Prior
from sk_textgraph._text.hiding import Holders, hide_unshared
from sk_textgraph._text.tables.layout import Layout
from sk_textgraph._text.texts import TextSettings
from sk_textgraph._text.vocabulary import Vocabulary, document_frequency
from sk_textgraph._utils.sparse import add_up

MOST_WORDS = 250_000  # unless max_features is set
MOST_EDGES = 500_000  # that are seen twice, for each gap in the window
MOST_SUBWORDS = 250_000
# A merge keeps this many times the budget, so it forgets only what is far from making it.
_WORDS_SLACK = 4
_EDGES_SLACK = 12


@register_size
@dataclass(frozen=True, eq=False)
class WordCounts:
    words: list[str]
    counts: np.ndarray  # (2, n_words) of occurrences, and of texts if min_df needs them
    holders: Holders


@register_size
@dataclass(frozen=True, eq=False)
class EdgeCounts:
    counts: sp.csr_array
    least: int = 1  # rarer edges have been dropped, at some stage


def shard_words(shard: Shard, min_df: float) -> WordCounts:
    counts = shard.tokens.counts
    is_unset = min_df == 1 and not isinstance(min_df, float)
    frequency = counts if is_unset else document_frequency(shard.tokens)
    return WordCounts(shard.tokens.words, np.array([counts, frequency]), Holders.of(shard.tokens))


def merge_words(*parts: WordCounts, max_features: int | None) -> WordCounts:
    every = Vocabulary(list(dict.fromkeys(chain.from_iterable(part.words for part in parts))))
    counts = np.zeros((2, len(every)), np.int64)
    ids = [every.find(part.words) for part in parts]
    for part, its_ids in zip(parts, ids, strict=True):
        counts[:, its_ids] += part.counts
    room = _WORDS_SLACK * max(max_features or 0, MOST_WORDS)
    kept = np.argsort(-counts[0], kind="stable")[:room]
    new_ids = np.full(len(every), -1)
    new_ids[kept] = np.arange(len(kept))
    by_part = [(part.holders, new_ids[its_ids]) for part, its_ids in zip(parts, ids, strict=True)]
    holders = Holders.merge(by_part, len(kept))
    return WordCounts([every.readable[i] for i in kept.tolist()], counts[:, kept], holders)


def choose_words(
    words: WordCounts, n_texts: int, settings: TextSettings
) -> tuple[Vocabulary, Holders, list[str]]:
    """Return the vocabulary, its holders and its spellings."""
    counts, frequency = words.counts
    most = settings.max_features or MOST_WORDS
    chosen = Vocabulary.choose(
        words.words, counts, lambda: frequency, n_texts, settings.min_df, most
    )
    holders = Holders.merge([(words.holders, chosen.find(words.words))], len(chosen))
    vocabulary, holders = hide_unshared(chosen, holders, [], n_texts)
    return vocabulary, holders, vocabulary.spellings(chosen.readable)


def shard_edges(shard: Shard, vocabulary: Vocabulary, window: int, layout: Layout) -> EdgeCounts:
    return EdgeCounts(count_edges(shard.tokens, vocabulary, window, layout))


def merge_edges(*parts: EdgeCounts, window: int) -> EdgeCounts:
    counts = add_up(part.counts for part in parts)
    least = _least_count(counts, _EDGES_SLACK * MOST_EDGES * (window - 1))
    if least > 1:
        counts = counts * (counts >= least)
    return EdgeCounts(counts.copy(), max(least, *(part.least for part in parts)))


def choose_features(
    vocabulary: Vocabulary,
    spellings: list[str],
    holders: Holders,
    edges: EdgeCounts,
    window: int,
    use_subwords: bool,
    layout: Layout,
    prior: Prior,
) -> FeatureExtractor:
    least = _least_count(edges.counts, MOST_EDGES * (window - 1))
    # Edges seen once get no weight, so they are kept for as long as a fit in memory keeps them.
    if least <= 2 and edges.counts.nnz <= features.MOST_WITH_SINGLES * (window - 1):
        least = 1
    least = max(least, edges.least)
    rule = SubwordRule.of(prior)
    _, texts = np.unique(
        holders.fingerprints[: len(vocabulary.digests)], axis=0, return_inverse=True
    )
    keys, n_words = shared_subwords(spellings if use_subwords else [], texts, rule, layout, prior)
    keys = np.sort(keys[np.argsort(-n_words, kind="stable")[:MOST_SUBWORDS]])
    kept = (edges.counts >= least).copy()
    return FeatureExtractor(window, vocabulary, kept, keys, rule, layout, least, prior.n_far_gaps)


def without_edges(extractor: FeatureExtractor) -> FeatureExtractor:
    """The edges bound the class graphs even when they are not evidence, and so go only now."""
    edges = sp.csr_array(extractor.edges.shape, dtype=bool)
    return replace(extractor, edges=edges, least_edge_count=1)


def _least_count(counts: sp.csr_array, most: int) -> int:
    """Return the lowest count that at most ``most`` entries reach."""
    if counts.nnz <= most:
        return 1
    return int(np.partition(counts.data, -most - 1)[-most - 1]) + 1
