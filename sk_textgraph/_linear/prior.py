"""What the linear model assumes before it sees a label, given the texts' kind and their number."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from sk_textgraph._data.folds import shares_of_one
from sk_textgraph._data.training_data import TrainingData

_PLENTY = 50  # texts a class, from which counts can be taken at their word
_MANY_TEXTS = 10_000  # however many classes they are in
_SHORT, _LONG = 12, 400  # tokens a text, between which the usual scale was measured
# Short texts get more features only in a corpus of this size. A smaller one cannot choose their
# cost, and a larger one would take minutes longer.
_FEWEST_SHORT_TEXTS, _MOST_SHORT_TEXTS = 1000, 200_000
_LONGEST_SHORT_TEXT = 40  # tokens, on average


class TextKind(Enum):
    USUAL = auto()
    SHORT = auto()  # which have so few features that short subwords and far edges pay
    TABLE = auto()

    @classmethod
    def of(cls, data: TrainingData, n_texts: int, has_shortlists: bool) -> "TextKind":
        """``data`` may be a sample of the ``n_texts``."""
        if data.settings.layout.is_table:
            return cls.TABLE
        has_classes = data.target.is_exclusive and not data.is_guessed and not has_shortlists
        # Copies and unlabelled texts cannot choose a cost, but take as long to fit as the others.
        n_distinct = round(n_texts * shares_of_one(data.train.copies).mean())
        n_fitted = n_texts + len(data.unlabeled or [])
        is_mid_sized = n_distinct >= _FEWEST_SHORT_TEXTS and n_fitted <= _MOST_SHORT_TEXTS
        if has_classes and is_mid_sized and data.train.tokens.lengths.mean() <= _LONGEST_SHORT_TEXT:
            return cls.SHORT
        return cls.USUAL


class Prior(NamedTuple):
    odds_power: float  # a weight's variance grows with this power of its log-odds
    gains: np.ndarray  # the lengths of a text's nodes, edges and subwords, which make one together
    least_count: int  # the texts that an edge must be in, and the words that a subword must be in
    subword_power: float  # each of a word's subwords counts one over this power of their number
    cost: float  # the SVM's C
    intercept_variance: float
    n_passes: int
    logit_scale: float  # logits per unit of margin, until held-out texts say otherwise
    kind: TextKind
    shortlist_size: int = 0  # the classes that a text is scored in, or zero for all
    subword_sizes: tuple[int, ...] = (4, 5)
    n_far_gaps: int = 0  # how many tokens beyond the window an edge may reach


def prior_for(
    n_texts: int, n_classes: int, kind: TextKind = TextKind.USUAL, shortlist_size: int = 0
) -> Prior:
    """Move from a plain SVM that leans on spelling, at one text a class, to NB-SVM with edges."""
    plenty = _plenty(n_texts, n_classes)

    def between(scarce: float, plentiful: float, power: int = 1) -> float:
        return scarce * (1 - plenty**power) + plentiful * plenty**power

    # In a few texts, a log-odds is mostly chance, and so is the return of an edge.
    prior = Prior(
        odds_power=between(0, 1, power=2),
        gains=_unit_length(between(0.7, 1, power=2), between(0.25, 0.7, power=2), 1),
        # Features seen once are most of a model's size, and among many texts they add nothing.
        least_count=2 if n_texts >= _PLENTY * n_classes else 1,
        # A few texts give no IDF to speak of, so long words stand in for rare ones.
        subword_power=between(0.25, 0.5, power=2),
        # A class of one text has to be fitted closely, or it never wins. A table's rows must not
        # be, since the same cells come with different labels.
        cost=between(4, 0.4 if kind is TextKind.TABLE else 1),
        # A freer intercept jitters, and so needs more passes than many texts can afford.
        intercept_variance=between(0.5, 0.1),
        n_passes=round(between(15, 5)),
        # A new text shares few words with a few texts, so its margins are small.
        logit_scale=between(6, 3),
        kind=kind,
    )
    if kind is TextKind.SHORT:
        # Most of the further features are weak, so none is fitted closely or raised far.
        prior = prior._replace(
            odds_power=0.5,
            gains=_unit_length(0.5, 0.56, 1),
            cost=0.4 * prior.cost,
            subword_sizes=(2, 3, 4, 5),
            n_far_gaps=2,
        )
    if not shortlist_size:
        return prior
    # Each SVM then meets only its hardest texts, and fitting those closely does harm.
    usual = prior_for(_PLENTY, 1, kind)
    return prior._replace(
        odds_power=0,
        least_count=2 if n_texts >= _MANY_TEXTS else 1,
        cost=usual.cost,
        intercept_variance=usual.intercept_variance,
        n_passes=usual.n_passes,
        shortlist_size=shortlist_size,
    )


def usual_scale(data: TrainingData, prior: Prior) -> float:
    """Return the logits per unit of margin to expect of texts and classes like these."""
    if not data.target.is_exclusive or data.settings.layout.is_table:
        return prior.logit_scale
    lengths = data.train.tokens.lengths
    n_classes = max(int(np.count_nonzero(data.target.sizes)), 2)
    scarcity = math.sqrt(1 - _plenty(len(lengths), n_classes))
    # The chance overlaps of long texts average out, so their margins are smaller and mean more.
    by_length = math.log(np.clip(lengths.mean(), _SHORT, _LONG) / _SHORT) / 3
    # Two or three classes tend to be moods or verdicts, which a few words seldom give away.
    by_classes = 0.1 - 0.7 / (n_classes - 1)
    return prior.logit_scale * math.exp(scarcity * (by_length + by_classes))


def _unit_length(*values: float) -> np.ndarray:
    vector = np.array(values, np.float32)
    return vector / np.float32(math.hypot(*vector))


def _plenty(n_texts: int, n_classes: int) -> float:
    return float(np.clip(math.log(n_texts / n_classes, _PLENTY), 0, 1))


PLENTIFUL = prior_for(_PLENTY, 1)
