"""Folds, and the scores of the texts that they hold out."""

import numpy as np
from corpora import CODES, X, features_of
from numpy.testing import assert_array_equal

from sk_textgraph._data.classes import indicator
from sk_textgraph._data.folds import assign_folds, hold_out, splits_of
from sk_textgraph._linear.fitting.folds import SVMTrainer
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.tokenizer import tokenize


def test_a_label_reaches_every_fold_but_its_own():
    features = features_of(X)
    splits = splits_of(np.arange(len(X)) % 5)

    def scores(labels):
        _, folds = SVMTrainer(features, indicator(labels, 3), np.ones(len(X)), 0).cross_fit(
            splits, 2
        )
        return [fold.linear.scores for fold in folds]

    changed = np.append(2, CODES[1:])
    is_same = list(map(np.array_equal, scores(changed), scores(CODES)))
    assert is_same == [True, False, False, False, False]


def test_copies_stay_together_and_classes_are_spread():
    rng, tokens = np.random.default_rng(0), tokenize([*X, *(f" {text.upper()}" for text in X)])
    groups = CopyIndex.build(tokens).groups()
    folds = assign_folds(groups, np.tile(CODES, 2), 5, rng).reshape(2, -1)
    held = hold_out(groups, np.tile(CODES, 2), 0.2, rng).reshape(2, -1)
    assert_array_equal(folds[0], folds[1])
    assert_array_equal(held[0], held[1])
    assert np.bincount(folds[0] * 3 + CODES).tolist() == [6] * 15
    assert np.bincount(CODES[held[0]]).tolist() == [6] * 3
