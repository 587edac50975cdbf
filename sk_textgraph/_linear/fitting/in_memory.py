"""The linear fitter for labelled texts that are all in this process."""

from dataclasses import replace
from functools import partial

import numpy as np

from sk_textgraph._base.parameters import draw_seed
from sk_textgraph._data.folds import assign_folds, splits_of
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._linear.fitting.folds import (
    LinearFit,
    LinearOptions,
    SVMTrainer,
    calibrate_folds,
    keep_for_partial_fit,
)
from sk_textgraph._linear.fitting.mixing import cross_fit_mix
from sk_textgraph._linear.graphs import ClassGraphs, WindowTotals
from sk_textgraph._linear.prior import Prior, TextKind, usual_scale
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.runtime import check_memory

_BYTES_A_NODE = 200  # at window 2, with its edges and subwords


def fit_in_memory(
    data: TrainingData, options: LinearOptions, rng: np.random.Generator
) -> LinearFit:
    """Fit the SVMs to all the texts, and to as many folds as ``options`` asks to hold out."""
    train = data.train
    features, prior = extract_features(data, train.tokens, options)
    texts = features, data.target.members, train.weights
    trainer = SVMTrainer(*texts, draw_seed(rng), shortlist_size=options.shortlist_size)
    rows = np.arange(len(train))
    splits = [(rows, rows)]
    spare_splits = []
    if options.cv is not None:
        assigned = assign_folds(train.groups, data.target.strata, options.cv, rng)
        splits = splits_of(assigned, options.texts_to_hold_out(data))
        spare_splits = splits_of(assigned)[len(splits) :]

    if prior.kind is TextKind.SHORT and options.cv is not None:
        trainer, svm, folds = cross_fit_mix(trainer, splits, data)
    else:
        svm, folds = trainer.cross_fit(splits, data.n_jobs)
    windows = trainer.windows(svm, rows)
    graphs = ClassGraphs.of(svm, windows)
    calibrate = partial(data.target.calibrate, usual=usual_scale(data, prior))
    fit = calibrate_folds(data, features, graphs, folds, calibrate)
    fit = replace(fit, spare_folds=partial(trainer.folds, spare_splits, data.n_jobs))
    if options.cv is None:  # the one fold has seen its own texts
        fit = replace(fit, is_trial=np.zeros(len(train), bool))
    totals = WindowTotals.of(windows, graphs.pmi)
    return keep_for_partial_fit(fit, totals, data, options, trainer.cost_factor)


def extract_features(
    data: TrainingData, tokens: Tokens, options: LinearOptions
) -> tuple[Features, Prior]:
    """Return the features of ``tokens``, and the prior for as many labels as ``data`` has."""
    settings = data.settings
    n_classes = data.target.n_classes
    n_tokens = len(data.train.tokens.ids)
    prior = options.prior(data, len(data.train))
    window = settings.window + prior.n_far_gaps if options.use_edges else 1
    by_class = 16 * len(data.train) * (options.shortlist_size or n_classes)
    if options.shortlist_size:
        # A class's graph grows a little more slowly than its tokens do.
        class_tokens = data.train.tokens.lengths @ data.target.members
        by_class += _BYTES_A_NODE * (window + 3) / 5 * (class_tokens**0.9).sum()
    check_memory(
        n_tokens * (16 + 4 * (window - 1)) + by_class,
        f"The evidence of {n_tokens:,} tokens in {n_classes:,} classes at window {window}",
        "Lower window, or fit on a sample of the texts.",
    )
    extractor = FeatureExtractor.learn(
        tokens,
        data.vocabulary,
        settings.window,
        options.use_edges,
        options.use_subwords,
        settings.layout,
        prior,
    )
    return extractor.transform(tokens), prior
