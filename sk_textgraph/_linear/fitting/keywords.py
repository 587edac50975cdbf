"""The linear fitters for texts with keywords: beside given labels, or with none at all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, cast

import numpy as np
import scipy.sparse as sp
from scipy.optimize import brentq

from sk_textgraph._base.model import FitResult
from sk_textgraph._base.parameters import draw_seed
from sk_textgraph._data.classes import Classes, indicator
from sk_textgraph._data.folds import assign_folds, cross_fit, splits_of
from sk_textgraph._data.shortlists import EVERY_CLASS
from sk_textgraph._data.target import Calibration, Target
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._linear.counts import NODES
from sk_textgraph._linear.encoder import WeightedRows
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.fitting.folds import (
    Fold,
    LinearFit,
    LinearOptions,
    SVMTrainer,
    calibrate_folds,
)
from sk_textgraph._linear.fitting.in_memory import extract_features
from sk_textgraph._linear.fitting.spreading import label_edges
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.model import EvidenceModel, LinearModel
from sk_textgraph._linear.objective import text_scales
from sk_textgraph._linear.prior import Prior, usual_scale
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._trust.summary import sample_rows
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import compact
from sk_textgraph._utils.runtime import share_out

# The weights that keywords may have beside labels, each with its log prior.
_WEIGHTS = {0.0: -1.0, 0.3: -0.5, 1.0: 0.0}
_STANDARD_ERRORS = 2  # by which keywords must be worse than chance to be dropped untried
_LEAST_GAIN = 0.005  # nats a text; less changes the accuracy only by chance
_FAVOUR = 12.0  # nats, added to the log prior of full weight when there are unlabelled texts
_FEW_LABELS = 8  # a class, at which that is halved
_N_TO_JUDGE = 1000  # held-out texts
_MOST_SCORES = 10**7  # of a fold's texts, in all the classes
_MARGIN = 0.25  # what a keyword adds to a text of usual length, at full weight
_TEXTS_A_NODE = 2.0  # how many labelled texts a class's keywords count as, at full weight
_GUESSED_WEIGHT = 0.5  # of a typical text that only the keywords have labelled
_GUESSED_MARGIN = 0.25  # the share of _MARGIN that is left once guesses have taught the keywords
_N_PASSES = 3  # of the solver; guesses are too noisy to be worth fitting closely
GUESSES_A_CLASS = 8  # for an encoder's head: how many labels all of a class's guesses are worth
_GUESSED_SCALE = 10.0  # logits a margin until temper lowers it; it sets an encoder's share
_LARGEST_FACTOR = 2.0  # by which logits are raised to reach a confidence
_MOST_SAMPLED = 2000  # texts, for a mean


@dataclass(frozen=True, eq=False)
class KeywordNodes:
    """The keywords as an SVM takes them: one more text a class, and weights on their words."""

    rows: np.ndarray  # of the features, whose last rows they are
    classes: np.ndarray
    weights: np.ndarray  # in the loss
    edges: sp.csr_array  # (n_nodes, n_classes) in margins, for a text whose scale is one
    texts: Features  # a sample of the others, which gives the usual scale

    @classmethod
    def of(cls, data: TrainingData, features: Features) -> Self:
        """With no keywords there are no nodes, and they change nothing."""
        keywords, n_classes = data.keywords, data.target.n_classes
        classes = np.arange(0) if keywords is None else keywords.classes
        n_texts = len(features.tokens) - len(classes)
        texts = features.take(sample_rows(n_texts, _MOST_SAMPLED if len(classes) else 0))
        edges = sp.csr_array((features.n_nodes, n_classes), dtype=np.float32)
        # Labels say nothing against the keywords of a class that has none of them.
        trusts = np.ones(n_classes, np.float32)
        if keywords is not None:
            trusts[data.target.sizes > 0] = keywords.weight
            spellings = features.extractor.vocabulary.spellings(features.tokens.words)
            spellings = features.extractor.layout.spellings(spellings)
            edges = label_edges(keywords, features.nodes[:n_texts], spellings, n_classes)
            strongest = edges.max(axis=0).data
            usual = strongest.mean() if len(strongest) else 1
            edges = compact(sp.csr_array(edges * (trusts * np.float32(_MARGIN / usual))))
        rows = n_texts + np.arange(len(classes))
        return cls(rows, classes, _TEXTS_A_NODE * trusts[classes], edges, texts)

    def scaled(self, weight: float) -> Self:
        kept = slice(None if weight else 0)
        weights, edges = weight * self.weights[kept], compact(np.float32(weight) * self.edges)
        return type(self)(self.rows[kept], self.classes[kept], weights, edges, self.texts)

    def fit_svm(self, trainer: SVMTrainer, rows: np.ndarray) -> LinearSVM:
        """Fit to some texts and to the nodes, which are never held out."""
        return self.add_edges(trainer.svm(np.append(rows, self.rows)))

    def edges_for(self, svm: LinearSVM) -> sp.csr_array:
        """Return the edges as weights of this SVM's nodes."""
        scales = text_scales(self.texts, svm.idfs, svm.gains)[:, NODES]
        return self.edges / (np.median(scales[scales > 0]) if scales.any() else np.float32(1))

    def add_edges(self, svm: LinearSVM, share: float = 1.0) -> LinearSVM:
        if not self.edges.nnz:
            return svm
        weights = svm.nodes.weights + np.float32(share) * self.edges_for(svm)
        weights = compact(weights.astype(np.float32))
        return replace(svm, nodes=replace(svm.nodes, weights=weights))


def with_keyword_rows(data: TrainingData, *parts: Tokens) -> Tokens:
    """Join texts, and after them a row for each class that has keywords."""
    keywords = [] if data.keywords is None else [data.keywords.class_tokens]
    return Tokens.join([*parts, *keywords])


def weigh_keywords(data: TrainingData, options: LinearOptions, rng: np.random.Generator) -> float:
    """Return the likeliest weight of the keywords, judged by held-out labelled texts."""
    assert options.cv is not None
    train = data.train
    features, prior = extract_features(data, with_keyword_rows(data, train.tokens), options)
    at_full_weight = KeywordNodes.of(data, features)
    # Labels that are easily told apart would outvote such keywords, and so never object to them.
    if _point_elsewhere((features.nodes[: len(train)] @ at_full_weight.edges), data.target):
        return 0.0
    seed = draw_seed(rng)
    splits = splits_of(assign_folds(train.groups, data.target.strata, options.cv, rng), _N_TO_JUDGE)
    most = _MOST_SCORES // data.target.n_classes
    splits = [(others, rows[sample_rows(len(rows), most)]) for others, rows in splits]

    def held_out_scores(weight: float, other_rows: np.ndarray, rows: np.ndarray) -> np.ndarray:
        nodes = at_full_weight.scaled(weight)
        svm = nodes.fit_svm(_trainer(data, features, nodes, options, seed), other_rows)
        held_out = svm.as_unseen(features.take(rows))
        linear = svm.score(held_out)
        # A text whose fold took all of its class can still judge the keywords by themselves.
        words = sparse.scale_rows(held_out.nodes, linear.scales[:, NODES])
        by_keywords = (words @ nodes.edges_for(svm)).toarray()
        is_judged = np.isin(data.target.y[rows], data.target.y[other_rows])
        return np.where(is_judged[:, None], linear.listing.fill(linear.scores, -1), by_keywords)

    rows = np.concatenate([np.arange(0), *(rows for _, rows in splits)])
    present, target = labelled_classes(train.target)
    target = target.take(rows)
    trials = (train.weights * train.trials)[rows]
    # Spread over unlabelled texts, keywords are worth many labels. And the first labels are often
    # those of texts that were chosen because the keywords could not place them.
    labels_a_class = len(train) / data.target.n_classes
    favour = 0 if data.unlabeled is None else _FAVOUR / (1 + (labels_a_class / _FEW_LABELS) ** 2)

    def log_posterior(weight: float) -> float:
        by_fold = share_out(partial(held_out_scores, weight), splits, data.n_jobs)
        scores = np.vstack(list(by_fold))[:, present]
        logits = target.calibrate(scores, trials, prior.logit_scale).logits(scores)
        gains = target.log_likelihoods(logits) - _LEAST_GAIN * (weight > 0)
        return _WEIGHTS[weight] + favour * weight + (trials * gains).sum()

    return max(_WEIGHTS, key=log_posterior) if splits else 1.0


def _point_elsewhere(matches: sp.csr_array, target: Target) -> bool:
    """Whether labelled texts match their own class's keywords less than the usual class's."""
    present = np.flatnonzero(target.sizes)
    gains = (matches * target.members).sum(axis=1) - matches[:, present].mean(axis=1)
    return bool(gains.sum() < -_STANDARD_ERRORS * np.linalg.norm(gains))


def calibrate_beside_nodes(
    data: TrainingData, features: Features, graphs: ClassGraphs, folds: list[Fold], prior: Prior
) -> LinearFit:
    """Calibrate on the texts whose class kept a label, since keywords alone lose to labels."""
    judging = []
    for fold in folds:
        sizes = data.target.sizes - data.target.take(fold.rows).sizes
        judging.append(replace(fold, svm=replace(fold.svm, class_sizes=sizes)))
    usual = usual_scale(data, prior)
    if data.keywords is not None:  # whose edges widen the margins
        usual /= 1 + _MARGIN * data.keywords.weight
    calibrate = partial(data.target.calibrate, usual=usual)
    fit = replace(calibrate_folds(data, features, graphs, judging, calibrate), folds=folds)
    if data.keywords is None:
        return fit
    # A class of one text need not be raised, since it has its keywords too.
    fit = replace(fit, model=replace(fit.model, calibration=fit.calibration))
    # A network would learn from these texts never to answer with a class that they lack.
    return fit if data.target.sizes.all() else replace(fit, weights=0 * fit.weights)


def labelled_classes(target: Target) -> tuple[np.ndarray, Classes]:
    """Return the classes that have texts, and the target among them, as only they can be judged."""
    present, codes = np.unique(target.y, return_inverse=True)
    return present, Classes(target.names[present], codes)


def fit_with_keywords(
    data: TrainingData, options: LinearOptions, rng: np.random.Generator
) -> LinearFit:
    """Fit to the labelled texts and the label nodes."""
    assert options.cv is not None
    train = data.train
    features, prior = extract_features(data, with_keyword_rows(data, train.tokens), options)
    nodes = KeywordNodes.of(data, features)
    trainer = _trainer(data, features, nodes, options, draw_seed(rng))
    assigned = assign_folds(train.groups, data.target.strata, options.cv, rng)
    splits = splits_of(assigned, options.texts_to_hold_out(data))

    fit_svm = partial(nodes.fit_svm, trainer)

    def fold_of(split: tuple[np.ndarray, np.ndarray], svm: LinearSVM) -> Fold:
        build_graphs = partial(trainer.graphs, svm, np.append(split[0], nodes.rows))
        return Fold.of(features, split[1], svm, build_graphs)

    whole, svms = cross_fit(fit_svm, len(train), splits, data.n_jobs)
    graphs = trainer.graphs(whole, np.arange(len(features.tokens)))
    fit = calibrate_beside_nodes(data, features, graphs, list(map(fold_of, splits, svms)), prior)
    spare_splits = splits_of(assigned)[len(splits) :]
    parts = [np.arange(len(train)), *(rows for rows, _ in splits)]
    return replace(
        fit,
        spare_folds=lambda: (fold_of(split, fit_svm(split[0])) for split in spare_splits),
        training_sets=[_with_nodes(data, nodes, rows, train.weights) for rows in parts],
    )


def fit_to_guesses(
    data: TrainingData, options: LinearOptions, rng: np.random.Generator
) -> LinearFit:
    """Fit to texts that only the keywords have labelled.

    A held-out guess would only show that the model agrees with itself, so there are no folds.
    """
    train = data.train
    target = data.target
    features, prior = extract_features(data, with_keyword_rows(data, train.tokens), options)
    nodes = KeywordNodes.of(data, features)
    prior = prior._replace(cost=_GUESSED_WEIGHT * prior.cost, n_passes=_N_PASSES)
    trainer = _trainer(data, features, nodes, options, draw_seed(rng))
    trainer = replace(trainer, prior=prior, visits=np.zeros(len(features.tokens)))
    everything = np.arange(len(features.tokens))
    svm = nodes.add_edges(trainer.svm(everything), _GUESSED_MARGIN)

    calibration = Calibration.uniform(target.n_classes, _GUESSED_SCALE)
    for_encoder = train.weights * min(GUESSES_A_CLASS * target.n_classes / len(train), 1)
    return LinearFit(
        model=LinearModel(
            features.extractor, trainer.graphs(svm, everything), calibration, data.log_prior
        ),
        features=features,
        folds=[],
        scores=np.zeros((len(train), target.n_classes), np.float32),
        listing=EVERY_CLASS,
        weights=np.zeros(len(train)),
        calibration=calibration,
        support=None,
        is_trial=np.zeros(len(train), bool),
        training_sets=[_with_nodes(data, nodes, np.arange(len(train)), for_encoder)],
    )


def temper(data: TrainingData, result: FitResult) -> FitResult:
    """Make a model of guesses modest, whatever an encoder has added to it."""
    model = cast(EvidenceModel, result.model)
    factor = modest_factor(data, lambda rows: result.training_logits(rows).values)
    linear = replace(model.linear, calibration=model.linear.calibration.mixed(0.0, factor))
    head = model.head
    if head is not None:
        head = replace(head, weights=factor * head.weights, bias=factor * head.bias)
    return replace(result, model=replace(model, linear=linear, head=head))


def modest_factor(data: TrainingData, logits_of: Callable[[np.ndarray], np.ndarray]) -> float:
    """Return what makes a model as sure of its guessed texts as their keywords and words agree.

    No label can show how often it is right. It usually is more often than those two agree.
    """
    rows = np.flatnonzero(data.train.tokens.lengths)  # a blank text gets the priors regardless
    logits = logits_of(rows[sample_rows(len(rows), _MOST_SAMPLED)])
    chance = 1 / data.target.n_classes
    wanted = max(data.agreement, chance + (1 - chance) / 10)  # zero would lose the scores' order

    def surplus(factor: float) -> float:
        return data.target.probabilities(factor * logits).max(axis=1).mean() - wanted

    if surplus(_LARGEST_FACTOR) <= 0:
        return _LARGEST_FACTOR
    return float(brentq(surplus, 0, _LARGEST_FACTOR, xtol=1e-5))


def _trainer(
    data: TrainingData, features: Features, nodes: KeywordNodes, options: LinearOptions, seed: int
) -> SVMTrainer:
    y = np.zeros(len(features.tokens), np.int64)
    weights = np.zeros(len(y))
    y[: len(data.train)], y[nodes.rows] = data.target.y, nodes.classes
    weights[: len(data.train)], weights[nodes.rows] = data.train.weights, nodes.weights
    members = indicator(y, data.target.n_classes)
    return SVMTrainer(features, members, weights, seed, shortlist_size=options.shortlist_size)


def _with_nodes(
    data: TrainingData, nodes: KeywordNodes, rows: np.ndarray, weights: np.ndarray
) -> WeightedRows:
    target = data.target.with_y(np.append(data.target.y[rows], nodes.classes))
    return WeightedRows(
        np.append(rows, nodes.rows), target, np.append(weights[rows], nodes.weights)
    )
