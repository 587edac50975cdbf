"""Two SVMs, one fitted loosely and one closely, mixed as the held-out folds prefer.

The best cost differs most between corpora of short texts: moods want a low one, and intents a high
one. The two SVMs have the same features and scales, so their mix is one SVM too.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sk_textgraph._data.folds import Split, cross_fit
from sk_textgraph._data.target import fit_mix
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._linear.fitting.folds import Fold, SVMTrainer
from sk_textgraph._linear.svm import LinearSVM

_LOOSE, _CLOSE = 0.25, 2.5  # times the usual cost
# The prior on each SVM's logits per unit of margin. With few trials, it keeps the mix even.
_USUAL_SCALE = 2.0
_SCALE_SPREAD = 3.0


@dataclass(frozen=True, eq=False, kw_only=True)
class MixTrainer(SVMTrainer):
    close_share: float

    @property
    def cost_factor(self) -> float:
        return _LOOSE ** (1 - self.close_share) * _CLOSE**self.close_share

    def svm(self, rows: np.ndarray) -> LinearSVM:
        loose, close = _fit_both(self, rows)
        return loose.mix_in(close, self.close_share)


def cross_fit_mix(
    trainer: SVMTrainer, splits: list[Split], data: TrainingData
) -> tuple[SVMTrainer, LinearSVM, list[Fold]]:
    """Return the trainer of the likeliest mix, and what its ``cross_fit`` would give."""
    fit_both = partial(_fit_both, trainer)
    whole, pairs = cross_fit(fit_both, len(data.train), splits, data.n_jobs)
    share = _choose_share(trainer, pairs, splits, data)
    mixer = MixTrainer(**vars(trainer), close_share=share)
    svm, *svms = (loose.mix_in(close, share) for loose, close in [whole, *pairs])
    return mixer, svm, list(map(mixer.fold, splits, svms))


def _fit_both(trainer: SVMTrainer, rows: np.ndarray) -> list[LinearSVM]:
    return trainer.svms(rows, cost_factors=(_LOOSE, _CLOSE))


def _choose_share(
    trainer: SVMTrainer, pairs: list[list[LinearSVM]], splits: list[Split], data: TrainingData
) -> float:
    """Return the close SVM's share, which is one half if no text was held out."""
    train = data.train
    scores = np.zeros((2, len(train), data.target.n_classes), np.float32)
    is_judged = np.zeros(len(train), bool)
    for (loose, close), split in zip(pairs, splits, strict=True):
        fold = trainer.fold(split, loose)
        scores[:, fold.rows] = [fold.linear.scores, close.score(fold.features).scores]
        is_judged[fold.rows] = data.target.take(fold.rows).can_be_judged(loose.class_sizes)
    rows = np.flatnonzero(is_judged)
    weights = (train.weights * train.trials)[rows]
    parts = scores[0, rows], scores[1, rows]
    usual = np.full(2, _USUAL_SCALE)
    scales = fit_mix(parts, data.target.take(rows), weights, usual, _SCALE_SPREAD)
    # Both are zero where the scores are no better than chance.
    return float(scales[1] / scales.sum()) if scales.any() else 0.5
