"""The linear fitter that guesses the unlabelled texts' classes, and trains on the guesses too."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.parameters import draw_seed
from sk_textgraph._data.classes import indicator
from sk_textgraph._data.folds import FEWEST_TEXTS, assign_folds, cross_fit, splits_of
from sk_textgraph._data.training_data import LabeledTexts, TrainingData
from sk_textgraph._graph.adjacency import strongest
from sk_textgraph._graph.nearest import find_connected
from sk_textgraph._linear.encoder import WeightedRows
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.fitting.folds import (
    Fold,
    LinearFit,
    LinearOptions,
    SVMTrainer,
)
from sk_textgraph._linear.fitting.guessing import TextGraph
from sk_textgraph._linear.fitting.in_memory import extract_features
from sk_textgraph._linear.fitting.keywords import (
    GUESSES_A_CLASS,
    calibrate_beside_nodes,
    labelled_classes,
    with_keyword_rows,
)
from sk_textgraph._linear.fitting.teacher import BALANCE, Guesses, Teacher
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.prior import Prior, prior_for
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import compact, entries

_ODDEST = 0.01  # the share of the labelled texts that would fail their own test of resemblance
_CHANCE = 0.05  # the share of quite other texts that may pass it
_KEYWORDS_LENGTH = 5  # the most tokens that class names or keywords have, on average
_KEYWORD_RATE = 1e-4  # the least share of a domain's tokens that one of its keywords has

_N_PASSES = 2  # of the solver; guesses are too noisy to be worth fitting closely
# The weights that the guesses may have in the final SVM, each with its log prior. A small one gives
# much of the gain and seldom does harm, so zero needs strong evidence.
_WEIGHTS = {0.0: -7.0, 0.25: -2.5, 0.5: -0.5, 0.75: 0.0, 1.0: -0.5}
_MOST_GUESSED = 0.3  # for an encoder's head: all the guesses' weight, beside that of the labels
_N_SOURCES = 3


def fit_with_unlabeled(
    graph: TextGraph,
    by_keywords: np.ndarray | None,
    data: TrainingData,
    options: LinearOptions,
    rng: np.random.Generator,
) -> LinearFit:
    """Mix SVMs that saw guesses with SVMs that did not, as far as held-out labels bear them out.

    ``graph`` has the labelled texts and then the others, and ``by_keywords`` has their scores.
    """
    assert data.unlabeled is not None
    assert options.cv is not None
    train = data.train
    tokens = with_keyword_rows(data, train.tokens, data.unlabeled.tokens)
    features, prior = extract_features(data, tokens, options)
    teacher = Teacher.of(data, features, graph, by_keywords, draw_seed(rng))
    splits = splits_of(assign_folds(train.groups, data.target.strata, options.cv, rng))
    held_out = [rows for _, rows in splits]

    # Each fold guesses afresh, or its own labels would reach it through the guesses.
    whole, pairs = cross_fit(partial(_fit_pair, teacher), len(train), splits, data.n_jobs)
    weight = _choose_weight(train, features, pairs, held_out, prior)

    folds = []
    for pair, rows in zip(pairs, held_out, strict=True):
        svm = pair.svm(weight)
        folds.append(Fold.of(features, rows, svm, partial(pair.graphs, svm)))
    graphs = whole.graphs(whole.svm(weight))
    fit = calibrate_beside_nodes(data, features, graphs, folds, prior)
    fit = replace(fit, attributes={"unlabeled_weight_": weight})
    if not weight:
        return fit
    return replace(
        fit,
        weights=_shift_class_shares(fit.weights, data.target.y, whole.guesses.y),
        training_sets=[_for_encoder(pair, data, weight) for pair in (whole, *pairs)],
        word_sources=_word_sources(whole, graphs.svm, features),
    )


def select_unlabeled(data: TrainingData, texts: TokenizedTexts) -> TrainingData:
    """Keep the unlabelled texts that are new, and of a kind with the labelled ones."""
    if not data.target.is_exclusive:
        raise ValueError(
            f"X_unlabeled does not go with {data.target.kind}, since each text is guessed to be in "
            "one class. Leave it out, or pass one label a text."
        )
    seen = set(data.texts.texts)
    distinct = {text: row for row, text in enumerate(texts.texts) if text not in seen}
    rows = np.sort(np.fromiter(distinct.values(), int))
    # A labelled text's copies would vouch for it, so one stands for them all.
    labelled = data.train.tokens.take(np.unique(data.train.copies, return_index=True)[1])
    tokens = Tokens.join([labelled, texts.tokens.take(rows)])
    # A guess about a text that no chain of words ties to a label would be a coin toss.
    is_connected = find_connected(tokens, len(labelled))[0][len(labelled) :]
    scores, of_unlabeled = np.split(resemblance(tokens, len(labelled)), [len(labelled)])
    alike = _alike(scores, np.where(is_connected, of_unlabeled, -np.inf))
    # Labels cannot say what the texts look like while they are a handful, or lack a class.
    is_beginning = len(labelled) < FEWEST_TEXTS or not data.target.sizes.all()
    if data.keywords is not None and is_beginning:
        rows = rows[tokens.lengths[len(labelled) :] > 0]
    else:
        rows = rows[is_connected if _are_keywords(tokens, len(labelled)) else alike]
    if not len(rows):
        return replace(data, unlabeled=None)
    kept = texts[rows]
    tokens = with_keyword_rows(data, data.train.tokens, kept.tokens)
    return replace(data.with_words_of(tokens), unlabeled=kept)


def _are_keywords(tokens: Tokens, n_labelled: int) -> bool:
    """Whether the first texts are names or keywords, most of whose words the others often use.

    No sentence resembles a keyword, so the others can then only be judged as a whole.
    """
    lengths, other_lengths = np.split(tokens.lengths, [n_labelled])
    longest = min(_KEYWORDS_LENGTH, other_lengths.sum() / max(len(other_lengths), 1) / 2)
    if lengths.mean() > longest:
        return False
    words, other_words = np.split(tokens.ids, [lengths.sum()])
    counts = np.bincount(other_words, minlength=len(tokens.words))[np.unique(words)]
    is_common = counts >= max(_KEYWORD_RATE * len(other_words), 2)
    return 2 * is_common.sum() > len(is_common)


def _alike(labelled: np.ndarray, unlabeled: np.ndarray) -> np.ndarray:
    """Return the places of the scores that a labelled text might have had."""
    n_plausible = np.count_nonzero(unlabeled >= np.quantile(labelled, _ODDEST))
    # Some texts of any kind pass that. Most of those of the right kind pass the lower quartile too.
    n_typical = np.count_nonzero(unlabeled >= np.quantile(labelled, 0.25))
    n_alike = min(n_plausible, 4 * n_typical)
    is_chance = n_alike < min(_CHANCE * len(unlabeled), len(labelled))
    return np.sort(np.argsort(-unlabeled, kind="stable")[: 0 if is_chance else n_alike])


def resemblance(tokens: Tokens, n_labelled: int) -> np.ndarray:
    """Score each text by how often the first ``n_labelled`` texts have its words.

    That is compared with how often they would if all the texts were of one kind. A text is left
    out of its own counts, so that labelled and unlabelled texts of one kind score alike.
    """
    shape = (len(tokens), len(tokens.words))
    rows, words = sp.csr_array(
        (np.ones(len(tokens.ids)), (tokens.rows, tokens.ids)), shape
    ).nonzero()
    is_labelled = rows < n_labelled
    observed = np.bincount(words, is_labelled)[words] - is_labelled
    expected = (np.bincount(words)[words] - 1) * is_labelled.mean()
    totals = np.bincount(rows, np.log((observed + 1) / (expected + 1)), len(tokens))
    return totals / np.maximum(np.bincount(rows, minlength=len(tokens)), 1)


@dataclass(frozen=True, eq=False)
class _Pair:
    """The SVM of some labelled rows, and that of those rows with the guesses that they lead to."""

    rows: np.ndarray
    supervised: LinearSVM
    guesses: Guesses
    trainer: SVMTrainer
    student: LinearSVM
    ratios: np.ndarray  # for each kind of feature, a text's scale in the first over the second

    def svm(self, weight: float) -> LinearSVM:
        """Mix the two into one SVM, which has the student's counts and scales."""
        if not weight:
            return self.supervised
        return self.student.mix_in(self.supervised, 1 - weight, list(self.ratios))

    def graphs(self, svm: LinearSVM) -> ClassGraphs:
        return self.trainer.graphs(svm, self.rows if svm is self.supervised else self.guesses.rows)


def _fit_pair(teacher: Teacher, rows: np.ndarray) -> _Pair:
    features = teacher.features
    n_classes = teacher.n_classes
    rows, supervised, scales, guesses = teacher.teach(rows)

    prior = prior_for(len(guesses.rows), n_classes, features.extractor.text_kind)
    # The solver takes weights to average one, and a guess must not borrow a label's weight.
    cost = prior.cost * guesses.weights[guesses.rows].mean()
    prior = prior._replace(cost=cost, n_passes=_N_PASSES)
    members = indicator(guesses.y, n_classes)
    visits = teacher.weights  # a guess is not worth coming back to
    trainer = SVMTrainer(features, members, guesses.weights, teacher.seed, prior, visits)
    student = trainer.svm(guesses.rows)

    sample = teacher.unlabeled[:: len(teacher.unlabeled) // 500 + 1]
    ratios = _median_ratios(scales[sample], student.score(features.take(sample)).scales)
    return _Pair(rows, supervised, guesses, trainer, student, ratios)


def _median_ratios(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """For each column, over the rows where neither is zero."""
    ratios = np.ma.masked_equal(above, 0) / np.ma.masked_equal(below, 0)
    return np.ma.median(ratios, axis=0).filled(1)


def _choose_weight(
    train: LabeledTexts,
    features: Features,
    pairs: list[_Pair],
    held_out: list[np.ndarray],
    prior: Prior,
) -> float:
    """Return the likeliest weight of the guesses, judged by given labels alone."""
    parts = [features.take(rows) for rows in held_out]
    rows = np.concatenate([np.empty(0, int), *held_out])
    present, target = labelled_classes(train.target)
    target = target.take(rows)
    # A text cannot judge anything if its fold took all of its class's labels.
    y = train.target.y
    is_judged = [np.isin(y[each], np.delete(y, each)) for each in held_out]
    trials = (train.weights * train.trials)[rows] * np.concatenate([[], *is_judged])
    if not trials.any():
        return max(_WEIGHTS, key=_WEIGHTS.__getitem__)

    def log_posterior(weight: float) -> float:
        by_fold = zip((pair.svm(weight) for pair in pairs), parts, strict=True)
        scores = np.vstack([svm.score(svm.as_unseen(part)).scores for svm, part in by_fold])
        scores = scores[:, present]
        logits = target.calibrate(scores, trials, prior.logit_scale).logits(scores)
        return _WEIGHTS[weight] + (trials * target.log_likelihoods(logits)).sum()

    return max(_WEIGHTS, key=log_posterior)


def _shift_class_shares(weights: np.ndarray, y: np.ndarray, guessed: np.ndarray) -> np.ndarray:
    """Return weights that move the labelled texts' class shares towards the guesses'.

    Labelled texts are often picked evenly. A network that was trained on them as they are would
    unlearn what the other texts have taught about how common each class is.
    """
    if not weights.any():
        return weights
    shifted = weights * (np.bincount(guessed)[y] / np.bincount(y)[y]) ** (1 - BALANCE)
    return shifted * weights.sum() / shifted.sum()


def _for_encoder(pair: _Pair, data: TrainingData, weight: float) -> WeightedRows:
    """A regression has few weights, and many guesses would drown the labels."""
    rows, y, weights = pair.guesses
    most = _MOST_GUESSED * len(data.train)
    if data.keywords is not None:
        most = max(most, data.keywords.weight * GUESSES_A_CLASS * data.target.n_classes)
    guessed = np.setdiff1d(rows, pair.rows)
    weights = weights.copy()
    weights[guessed] *= min(weight, most / max(weights[guessed].sum(), 1e-9))
    return WeightedRows(rows, data.target.with_y(y[rows]), weights[rows])


def _word_sources(pair: _Pair, svm: LinearSVM, features: Features) -> sp.csr_array:
    """Return a row a word, which weighs its sources, and is empty for a labelled text's word.

    A word has its weight in its best class from the texts that were guessed to be in that class.
    Its sources are the words of those texts that gave the labelled texts' SVM most evidence for it.
    """
    labelled = pair.supervised.nodes
    nodes = compact(features.nodes)
    classes = np.repeat(pair.guesses.y, np.diff(nodes.indptr))
    best_class = svm.nodes.weights.argmax(axis=1)
    is_learner = (labelled.totals[nodes.indices] == 0) & (best_class[nodes.indices] == classes)
    evidence = entries(labelled.weights, nodes.indices, classes).clip(0) * nodes.data
    # A word that is in most texts stands beside every other, and so explains little.
    evidence /= np.sqrt(np.bincount(nodes.indices))[nodes.indices]

    evidence *= nodes.indices < len(features.extractor.vocabulary.readable)
    learners = sparse.with_data(nodes, is_learner.astype(np.float32)).copy()
    sources = sparse.with_data(nodes, evidence).copy()
    learners.eliminate_zeros()
    sources.eliminate_zeros()
    return compact(strongest(compact(learners.T @ sources), _N_SOURCES))
