"""What a worker does with one shard: the stages of the fit in memory, on a part of the texts."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.target import Target
from sk_textgraph._data.weights import LEAST_RATIO
from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._linear.counts import Counts
from sk_textgraph._linear.features import FeatureExtractor
from sk_textgraph._linear.fitting.dask.partitions import Rows
from sk_textgraph._linear.fitting.dask.tasks import register_size
from sk_textgraph._linear.graphs import count_class_windows
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.reading import tokenize_texts
from sk_textgraph._text.texts import TextSettings
from sk_textgraph._text.tokens import Tokens


@register_size
@dataclass(frozen=True, eq=False)
class Shard:
    """Texts in random order, of which the first ``n_sampled`` are in the sample."""

    tokens: Tokens
    target: Target
    weights: np.ndarray
    n_sampled: int


@register_size
@dataclass(frozen=True, eq=False)
class CountedShard:
    """What the solver needs of a shard's ``Features``, and of its labels."""

    n_nodes: int
    word_ids: np.ndarray
    words: sp.csr_array
    edges: sp.csr_array
    spelling: sp.csr_array
    members: sp.csr_array
    weights: np.ndarray  # whose mean over all the shards is one
    folds: np.ndarray  # that each text is held out with, or -1

    def rows_without(self, fold: int | None) -> np.ndarray:
        return np.arange(len(self.folds)) if fold is None else np.flatnonzero(self.folds != fold)


@dataclass(frozen=True, eq=False)
class Weighing:
    """Sample weights are capped, and then multiplied by their class's factor and by a scale."""

    cap: float
    class_factors: np.ndarray
    scale: float = 1.0

    def __call__(self, shard: Shard) -> np.ndarray:
        weights = np.clip(shard.weights / self.cap, LEAST_RATIO, 1)
        return weights * (shard.target.text_factors(self.class_factors) * self.scale)


def tokenize_shard(rows: Rows, settings: TextSettings, share: float) -> Shard:
    tokens = tokenize_texts(rows.texts, settings).tokens
    return Shard(tokens, rows.target, rows.weights, int(np.ceil(share * len(tokens))))


def sample_of(shard: Shard) -> Shard:
    rows = np.arange(shard.n_sampled)
    tokens = shard.tokens.take(rows).in_spelling_order()
    return Shard(tokens, shard.target.take(rows), shard.weights[rows], shard.n_sampled)


def masses(shard: Shard, weighing: Weighing) -> np.ndarray:
    """Add up the weights of each class's texts, and lastly those of all."""
    weights = weighing(shard)
    return np.append(weights @ shard.target.members, weights.sum())


def find_in_sample(shard: Shard, index: CopyIndex, first: int) -> np.ndarray:
    """Return the row of the sample that each text is, or is a near-copy of, or -1."""
    found = np.full(len(shard.weights), -1, np.int32)
    if shard.n_sampled < len(found):
        texts, rows = index.matches(shard.tokens).nonzero()
        found[texts] = rows
    found[: shard.n_sampled] = first + np.arange(shard.n_sampled)
    return found


def n_in_sample(sample_rows: np.ndarray) -> int:
    return int((sample_rows >= 0).sum())


def folds_of(sample_rows: np.ndarray, of_sample: np.ndarray) -> np.ndarray:
    return np.where(sample_rows >= 0, of_sample[sample_rows], -1)


def count_shard(
    shard: Shard, folds: np.ndarray, extractor: FeatureExtractor, weighing: Weighing
) -> CountedShard:
    features = extractor.transform(shard.tokens)
    counts = (features.word_ids, features.words, features.edges, features.spelling)
    return CountedShard(features.n_nodes, *counts, shard.target.members, weighing(shard), folds)


def feature_counts(shard: CountedShard, fold: int | None) -> Counts:
    """Count the texts of one fold, or else all."""
    return Counts.of(shard, shard.members, _rows_of(shard.folds, fold))


def window_counts(
    shard: Shard,
    folds: np.ndarray,
    extractor: FeatureExtractor,
    nodes: sp.csr_array,
    fold: int | None,
) -> WindowCounts:
    """Count the windows of one fold, or else all."""
    rows = _rows_of(folds, fold)
    tokens, members = shard.tokens.take(rows), shard.target.members[rows]
    return count_class_windows(extractor, nodes, tokens, members, np.arange(len(rows)))


def _rows_of(folds: np.ndarray, fold: int | None) -> np.ndarray:
    return np.arange(len(folds)) if fold is None else np.flatnonzero(folds == fold)
