"""The builder's ``output="scores"``: three numbers a class for how well a text matches it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.classes import indicator
from sk_textgraph._data.folds import (
    FEWEST_TEXTS,
    assign_folds,
    cross_fit,
    splits_of,
)
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._linear.fitting.folds import SVMTrainer
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils.lookup import entries

SCORE_NAMES = ("walk_score", "edge_share", "mean_pmi")


def class_scores(graphs: ClassGraphs, features: Features) -> np.ndarray:
    """Return a row a text, which has ``SCORE_NAMES`` for each class in turn."""
    linear = graphs.svm.score(features).scores
    sources, targets, shares = step_pairs(features.tokens, features.extractor.window)
    columns = []
    for label in range(linear.shape[1]):
        nodes = graphs.find(features.word_ids, np.full(len(features.word_ids), label))
        pmi = entries(graphs.pmi, nodes[sources], nodes[targets])
        columns += [linear[:, label], shares @ (pmi > 0), shares @ pmi]
    return np.column_stack(columns)


def step_pairs(tokens: Tokens, window: int) -> tuple[np.ndarray, np.ndarray, sp.csr_array]:
    """Return the distinct pairs of words within a window, and their shares of each text's pairs."""
    n_words = max(len(tokens.words), 1)
    positions = tokens.positions
    ids = tokens.ids.astype(np.int64)
    ends = [np.flatnonzero(positions >= gap) for gap in range(1, window)]
    keys = [ids[end - gap] * n_words + ids[end] for gap, end in enumerate(ends, start=1)]
    pairs, columns = np.unique(np.concatenate(keys), return_inverse=True)
    rows = tokens.rows[np.concatenate(ends)]
    shares = sp.csr_array((1 / np.bincount(rows)[rows], (rows, columns)), (len(tokens), len(pairs)))
    return pairs // n_words, pairs % n_words, shares


@dataclass(frozen=True, eq=False)
class Scorer:
    extractor: FeatureExtractor
    graphs: ClassGraphs

    def score(self, tokens: Tokens) -> np.ndarray:
        return class_scores(self.graphs, self.extractor.transform(tokens))


def fit_scorer(
    texts: TokenizedTexts,
    vocabulary: Vocabulary,
    y: np.ndarray,
    groups: np.ndarray | None,
    cv: int | None,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Scorer, np.ndarray | None]:
    """Return the scorer and, given ``cv``, the training texts' cross-fitted scores."""
    n_classes = y.max() + 1
    seed = int(rng.integers(2**31))
    extractor = FeatureExtractor.learn(texts.tokens, vocabulary, texts.settings.window)
    features = extractor.transform(texts.tokens)
    rows = np.arange(len(y))
    splits = [(rows, rows)]
    if cv is not None:
        copies = CopyIndex.build(texts.tokens).groups()
        if copies.max() + 1 >= FEWEST_TEXTS:
            folds = assign_folds(copies if groups is None else groups, y, cv, rng)
            splits = splits_of(folds) or splits
    trainer = SVMTrainer(features, indicator(y, n_classes), np.ones(len(y)), seed)
    whole, by_split = cross_fit(partial(_graphs, trainer), len(y), splits, n_jobs)
    if cv is None:
        return Scorer(extractor, whole), None
    scores = np.zeros((len(y), n_classes * len(SCORE_NAMES)))
    for (_, held_out), graphs in zip(splits, by_split, strict=True):
        scores[held_out] = class_scores(graphs, features.take(held_out))
    return Scorer(extractor, whole), scores


def score_names(classes: np.ndarray) -> np.ndarray:
    return np.array([f"{name}_{label}" for label in classes for name in SCORE_NAMES], dtype=object)


def _graphs(trainer: SVMTrainer, rows: np.ndarray) -> ClassGraphs:
    return trainer.graphs(trainer.svm(rows), rows)
