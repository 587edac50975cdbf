"""Checked training data, as every classifier's training gets it, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sk_textgraph._base.links import are_right, decide, log_likelihoods
from sk_textgraph._base.tags import TagForm
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Examples:
    texts: TokenizedTexts
    y: np.ndarray  # (n_texts,) class indices, or (n_texts, n_classes) Booleans for tags
    weights: np.ndarray
    rows: np.ndarray  # in the user's X
    copies: np.ndarray  # a number that near-copies share
    groups: np.ndarray  # what no split may part: the user's groups, or else the copies

    @property
    def tokens(self) -> Tokens:
        return self.texts.tokens

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(**{name: values[rows] for name, values in vars(self).items()})

    def grade(self, logits: np.ndarray) -> tuple[float, float]:
        """Return the accuracy and the log loss. A tag counts as given if it is the likelier."""
        decided = decide(logits, np.zeros(1) if self.y.ndim == 2 else None)
        mean = partial(np.average, weights=self.weights)
        accuracy = mean(are_right(decided, self.y))
        return float(accuracy), float(mean(-log_likelihoods(logits, self.y)))


@dataclass(frozen=True, eq=False)
class Task:
    """The vocabulary is of ``train`` and ``unlabeled``. The published DGoW-GNN adds ``valid``."""

    texts: TokenizedTexts  # all of X, with the rows of weight zero
    train: Examples
    valid: Examples | None
    copy_index: CopyIndex  # of train
    vocabulary: Vocabulary
    classes: np.ndarray
    tag_form: TagForm | None
    log_prior: np.ndarray  # the logits of a text about which nothing is known
    settings: dict[str, Any]
    rng: np.random.Generator
    n_jobs: int | None
    unlabeled: TokenizedTexts | None = None
    vectors: np.ndarray | None = None  # an encoder's, for train and then for unlabeled
    weight_unit: float = 1.0  # the sample weight that counts as one text
    # If train is only a batch or a sample: the other texts, whose fit_linear then does the fit.
    rest: Any = None

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def has_tags(self) -> bool:
        return self.tag_form is not None

    def all_tokens(self) -> Tokens:
        """Return the training texts, and then the unlabelled ones."""
        more = [] if self.unlabeled is None else [self.unlabeled.tokens]
        return Tokens.join([self.train.tokens, *more])

    def seed(self) -> int:
        return int(self.rng.integers(2**31))

    def validator(
        self, score: Callable[[TokenizedTexts], np.ndarray]
    ) -> Callable[[], tuple[float, float]] | None:
        """Return what grades ``score`` on the validation texts, or None if there are none."""
        valid = self.valid
        return None if valid is None else lambda: valid.grade(score(valid.texts))


@dataclass(frozen=True, eq=False)
class Learned:
    """What a classifier's training adds to the state, and to the public attributes."""

    state: dict[str, Any]
    attributes: dict[str, Any]
    thresholds: np.ndarray | None = None  # of tags, in logits
    # For fit_predict_proba: gives the training texts' logits, each from a fit without its fold.
    cross_fit: Callable[[], np.ndarray] | None = None
