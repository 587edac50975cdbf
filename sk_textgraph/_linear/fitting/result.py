"""The end of both evidence classifiers' fits: the encoder's head, the thresholds and the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from sk_textgraph._base.model import FitResult
from sk_textgraph._base.networks import History
from sk_textgraph._data.shortlists import Logits
from sk_textgraph._data.target import Target, fit_mix
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._linear.encoder import Blend, Encoder, EncoderHead, WeightedRows, fit_head
from sk_textgraph._linear.explain import class_lengths, typicality
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.fitting.folds import Fold, LinearFit
from sk_textgraph._linear.model import EvidenceModel, Network
from sk_textgraph._linear.scoring import runs_that_fit, scored_from
from sk_textgraph._trust.summary import sample_rows
from sk_textgraph._trust.trials import PathTrials, Trials
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import dense_product
from sk_textgraph._utils.runtime import warn

_TEXTS_FOR_TYPICALITY = 400


class TrainedNetwork(NamedTuple):
    network: Network
    # The folds' logits, with its corrections to the first so many folds.
    held_out_logits: Callable[[int], Logits]
    history: History


def assemble_model(
    data: TrainingData,
    fit: LinearFit,
    encoder: Encoder | None,
    trained: TrainedNetwork | None = None,
) -> FitResult:
    """Learn what is left from the held-out logits, and put the parts together."""
    attributes = dict(fit.attributes)
    held_out: Callable[[], Logits] = partial(_final_logits, fit)
    trial_logits = held_out()
    network = None
    if trained is not None:
        network, corrected, attributes["history_"] = trained
        # Scoring all the folds again takes time, and only tags and an encoder need it.
        held_out = partial(corrected, len(fit.folds))
        # The network has trained on these texts, so with it they flatter the model, and without
        # it they undersell it. Half of each comes near to what new texts show.
        trial_logits = corrected(max(len(fit.folds) // 2, 1))
    cross_fitted = partial(_cross_fitted_logits, data, fit)

    head = None
    if encoder is not None:
        graph_logits = held_out().values
        head, blend = _fit_head(data, fit, encoder, graph_logits)
        held_out = partial(Logits, blend.apply(graph_logits))
        trial_logits = Logits(blend.apply(trial_logits.values))
        cross_fitted = partial(_cross_fitted_logits, data, fit, blend)

    # An encoder's head is fitted to all the texts at once, so no batch can be added to it.
    incremental = fit.incremental if head is None else None
    model = EvidenceModel(fit.model, network, head, incremental, fit.word_sources)
    target = data.target.learn_thresholds(held_out, fit.weights)
    return FitResult(
        model=model,
        target=target,
        attributes=attributes,
        training_logits=partial(_training_logits, data, fit.features, model),
        cross_fitted_logits=cross_fitted,
        trials=_count_trials(data, fit, target, trial_logits),
    )


def _final_logits(fit: LinearFit) -> Logits:
    """As ``fit.held_out_logits``, with the model's allowance for the classes of one text."""
    return Logits(fit.model.calibration.logits(fit.scores, fit.listing), fit.listing)


def _count_trials(data: TrainingData, fit: LinearFit, target: Target, logits: Logits) -> Trials:
    scores = np.full(len(data.train), np.nan)
    n_wanted = _TEXTS_FOR_TYPICALITY
    for fold in fit.folds:
        if n_wanted > 0:
            rows = sample_rows(len(fold.rows), n_wanted)
            scored = scored_from(fold.features.take(rows), fold.svm, fit.calibration, 0)
            scores[fold.rows[rows]] = typicality(fold.svm, scored, class_lengths(fold.svm))
            n_wanted -= len(rows)
    # Copies are held out together, so together they are one trial.
    copies = data.train.copies
    weights = fit.is_trial / np.bincount(copies)[copies]
    trials = Trials.of(target, logits, weights, scores)
    if data.hierarchy is None:
        return trials
    return replace(trials, of_paths=PathTrials.of(data.hierarchy, target, logits, weights))


def _fit_head(
    data: TrainingData, fit: LinearFit, encoder: Encoder, graph_logits: np.ndarray
) -> tuple[EncoderHead, Blend]:
    assert data.vectors is not None
    train = data.train
    everything = np.arange(len(train))
    folds = [fold.rows for fold in fit.folds]
    training_sets = fit.training_sets
    if training_sets is None:
        parts = [everything, *(np.setdiff1d(everything, rows) for rows in folds)]
        training_sets = [WeightedRows(r, train.target.take(r), train.weights[r]) for r in parts]
    held_out = WeightedRows(everything, train.target, fit.weights)
    return fit_head(encoder, data.vectors, training_sets, folds, graph_logits, held_out)


def logits_of_features(model: EvidenceModel, features: Features) -> Logits:
    """Return the graphs' logits, without the tables that a first prediction would prepare."""
    runs = runs_that_fit(features.tokens, model.svm)
    return Logits.stack(
        [model.graph_logits(model.score_features(features.take(run))) for run in runs]
    )


def _training_logits(
    data: TrainingData, features: Features, model: EvidenceModel, rows: np.ndarray
) -> Logits:
    """Return the model's logits for some training texts, from the features that they have."""
    features = features.take(rows)
    logits = logits_of_features(model, features)
    if model.head is None or data.vectors is None:
        return logits
    blend = model.head.blend_vectors(data.vectors[rows], features.tokens.lengths == 0)
    return Logits(blend.apply(logits.values))


def _cross_fitted_logits(
    data: TrainingData, fit: LinearFit, blend: Blend | None = None
) -> np.ndarray:
    """Score every fold, fitting now those that the model did not need."""
    train = data.train
    target = data.target
    logits = np.tile(data.log_prior, (len(train), 1))
    bayes = np.zeros_like(logits)
    is_judged = np.zeros(len(logits), dtype=bool)
    for fold in chain(fit.folds, fit.spare_folds()):
        is_known = ~fold.linear.blank
        listing = fold.linear.listing
        listed = listing.with_floor(fit.model.calibration.logits(fold.linear.scores, listing))
        logits[fold.rows[is_known]] = listing.spread(listed)[is_known]
        bayes[fold.rows] = _naive_bayes(fold)
        is_judged[fold.rows] = target.take(fold.rows).can_be_judged(fold.svm.class_sizes)
    if is_judged.mean() <= 0.9:
        warn(
            "Many texts were held out along with all the rest of their class, so their labels "
            "will look wrong. Such a class is one text, one group or near-copies of one text. "
            "To judge each copy by the others, pass groups=range(len(X))."
        )
    if target.is_exclusive:
        # An SVM bends to each wrong label, and counts barely notice one. So naive Bayes is mixed
        # in, as far as the labels bear it out.
        weights = train.weights * train.trials * is_judged
        mix = fit_mix((logits, bayes), target, weights, usual=np.array([1.0, 0.0]), spread=0.5)
        logits = mix[0] * logits + mix[1] * bayes
    return logits if blend is None else blend.apply(logits)


def _naive_bayes(fold: Fold) -> np.ndarray:
    """Return the log-likelihood of each held-out text's words in each class, up to a constant."""
    counts = fold.svm.nodes.counts
    is_known = fold.svm.nodes.totals > 0
    words = fold.features.nodes
    lengths = (words @ is_known)[:, None]
    # Dividing through by the smoothing leaves a word that a class lacks at zero, and so sparse.
    seen = sparse.with_data(counts, np.log1p(counts.data / fold.svm.smoothing))
    normalizers = np.log(counts.sum(axis=0) / fold.svm.smoothing + max(is_known.sum(), 1))
    # Words are not independent, so a long text must not be that much surer.
    return (dense_product(words, seen) - lengths * normalizers) / np.sqrt(np.maximum(lengths, 1))
