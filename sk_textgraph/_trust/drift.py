"""Comparing new texts with the summary of the training texts.

A difference counts as drift only if it is both too large to be chance and large enough to matter.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, xlogy

from sk_textgraph._data.target import Target
from sk_textgraph._text.tables.table import Table
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary, document_frequency
from sk_textgraph._trust.summary import (
    MOST_HASHES,
    TrainingSummary,
    moments,
    shares_of_words,
    text_hashes,
)
from sk_textgraph._trust.trials import CONFIDENCE_EDGES, Trials

MOST_COMPARED = 20_000  # texts
_FALSE_ALARMS = 0.002  # the chance of one among all the words, or among all the classes
_LEAST_ERRORS = 4  # standard errors between two means
_FEWEST_TEXTS = 20  # on each side, for two means to be compared
_LEAST_LENGTH_RATIO = 1.25
_LEAST_UNKNOWN_RISE = 0.02
_LEAST_CONFIDENCE_FALL = 0.05
_LEAST_SHARE_GAP = 0.01  # of the texts that hold a word, or that are given a class
_LEAST_WORD_RATIO = 2.0
_LEAST_CLASS_RATIO = 1.5
_MOST_LISTED = 20

Records = list[dict[str, Any]]


class NewTexts(NamedTuple):
    """A sample of the texts to compare, with the model's answers."""

    tokens: Tokens
    decided: Target
    confidence: np.ndarray


def compare(
    new: NewTexts,
    summary: TrainingSummary,
    trials: Trials | None,
    vocabulary: Vocabulary,
    table: Table | None,
) -> dict[str, Any]:
    """Return how the new texts differ from the training texts, in built-in values."""
    if trials is not None and trials.by_confidence.sum() < _FEWEST_TEXTS:
        trials = None
    word_ids = vocabulary.find_exactly(new.tokens.words)
    measures = _compare_measures(new, word_ids < 0, summary, trials)
    classes = _compare_classes(new.decided, summary, trials)
    words = _compare_words(new.tokens, word_ids, summary, vocabulary, table)
    parts = {"measures": measures, "classes": classes, **words}
    has_drifted = any(record["has_drifted"] for part in parts.values() for record in part)
    return {"has_drifted": has_drifted, **parts}


def count_repeats(texts: list[str], summary: TrainingSummary) -> int | None:
    """Return how many texts are copies of training texts, or None if the model cannot tell."""
    if not len(summary.hashes):
        return None
    hashes = text_hashes(texts)
    if len(summary.hashes) == MOST_HASHES:  # the texts with low hashes are a fair sample
        hashes = hashes[hashes <= summary.hashes[-1]]
    return round(len(texts) * np.isin(hashes, summary.hashes).mean()) if len(hashes) else None


def _compare_measures(
    new: NewTexts, is_unknown: np.ndarray, summary: TrainingSummary, trials: Trials | None
) -> Records:
    lengths = _compare_means(
        "length",
        summary.log_lengths,
        np.log1p(new.tokens.lengths),
        lambda rise: abs(rise) >= np.log(_LEAST_LENGTH_RATIO),
    )
    lengths |= {side: float(np.expm1(lengths[side])) for side in ("training", "now")}
    unknown = _compare_means(
        "unknown_words",
        summary.unknown_shares,
        shares_of_words(new.tokens, is_unknown),
        # A vocabulary that was cut suits its own texts better than it does any others.
        lambda rise: summary.has_every_word and rise >= _LEAST_UNKNOWN_RISE,
    )
    if trials is None:
        return [lengths, unknown]
    centres = (CONFIDENCE_EDGES + np.append(CONFIDENCE_EDGES[1:], 1)) / 2
    confidence = _compare_means(
        "confidence",
        moments(centres, trials.by_confidence),
        new.confidence,
        lambda rise: -rise >= _LEAST_CONFIDENCE_FALL,
    )
    return [lengths, unknown, confidence]


def _compare_means(
    name: str, training: np.ndarray, values: np.ndarray, matters: Callable[[float], bool]
) -> dict[str, Any]:
    sizes, sums, squares = np.column_stack([training, moments(values)])
    before, now = means = sums / sizes
    variances = np.maximum(squares / sizes - means**2, 0)
    error = np.sqrt(variances.max() * (1 / sizes).sum())
    is_clear = sizes.min() >= _FEWEST_TEXTS and abs(now - before) > _LEAST_ERRORS * error
    return _record(before, now, is_clear and matters(now - before), name=name)


def _compare_classes(decided: Target, summary: TrainingSummary, trials: Trials | None) -> Records:
    n_new = decided.members.shape[0]
    labelled = summary.class_sizes / summary.n_texts
    now = decided.sizes / n_new
    # A model favours some classes, so without its held-out predictions a gap may be its own doing.
    has_drifted = np.zeros(len(now), bool)
    if trials is not None:
        n_trials = float(trials.by_confidence.sum())
        predicted = np.minimum(trials.by_prediction / n_trials, 1)
        nearest = np.clip(now, np.minimum(labelled, predicted), np.maximum(labelled, predicted))
        has_drifted, _ = _compare_shares(nearest, n_trials, now, n_new, _LEAST_CLASS_RATIO)
    rows = zip(decided.names.tolist(), labelled, now, has_drifted, strict=True)
    return [_record(*values, label=label) for label, *values in rows]


def _compare_words(
    tokens: Tokens,
    word_ids: np.ndarray,
    summary: TrainingSummary,
    vocabulary: Vocabulary,
    table: Table | None,
) -> dict[str, Records]:
    # The new texts' words, and then the readable words that only the training texts hold.
    gone = np.setdiff1d(np.flatnonzero(summary.frequencies[: len(vocabulary.readable)]), word_ids)
    words = tokens.words + [vocabulary.readable[i] for i in gone.tolist()]
    ids = np.append(word_ids, gone)
    is_new = ids < 0
    counts = np.append(document_frequency(tokens), np.zeros(len(gone)))
    before = np.where(is_new, 0, summary.frequencies[ids]) / summary.n_sampled
    now = counts / len(tokens)
    has_drifted, evidence = _compare_shares(
        before, summary.n_sampled, now, len(tokens), _LEAST_WORD_RATIO
    )
    if not summary.has_every_word:  # a word that was left out may have been common
        has_drifted &= ~is_new

    def clearest(is_listed: np.ndarray) -> list[int]:
        listed = np.flatnonzero(is_listed)
        return listed[np.argsort(-evidence[listed], kind="stable")[:_MOST_LISTED]].tolist()

    def records(is_listed: np.ndarray) -> Records:
        rows = clearest(is_listed)
        return [_record(before[i], now[i], has_drifted[i], word=words[i]) for i in rows]

    categories = [None if table is None else table.category_of(word) for word in words]
    is_category = np.array([each is not None for each in categories], bool)
    return {
        # A word of one text may be a name or a password.
        "new_words": records(is_new & ~is_category & (counts > 1)),
        "rising_words": records(has_drifted & ~is_new & (now > before)),
        "falling_words": records(has_drifted & (now < before)),
        "new_categories": [
            _record(0, now[i], has_drifted[i], column=category[0], value=category[1])
            for i in clearest(is_new & is_category)
            if (category := categories[i])
        ],
    }


def _compare_shares(
    before: np.ndarray, n_before: float, now: np.ndarray, n_now: float, least_ratio: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each share has drifted, and its G statistic."""

    def log_likelihood(share: np.ndarray, n_texts: float) -> np.ndarray:
        return n_texts * (xlogy(share, share) + xlogy(1 - share, np.maximum(1 - share, 0)))

    pooled = (before * n_before + now * n_now) / (n_before + n_now)
    apart = log_likelihood(before, n_before) + log_likelihood(now, n_now)
    evidence = np.maximum(2 * (apart - log_likelihood(pooled, n_before + n_now)), 0)
    # Bonferroni's correction, since every share is tested.
    is_clear = chdtrc(1, evidence) * len(now) < _FALSE_ALARMS
    low, high = np.minimum(before, now), np.maximum(before, now)
    matters = (high - low >= _LEAST_SHARE_GAP) & (high >= least_ratio * low)
    return is_clear & matters, evidence


def _record(training: Any, now: Any, has_drifted: Any, **names: Any) -> dict[str, Any]:
    return names | {
        "training": float(training),
        "now": float(now),
        "has_drifted": bool(has_drifted),
    }
