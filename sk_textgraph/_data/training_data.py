"""The one way in: ``prepare`` turns the arguments of any fit into ``TrainingData``."""

from collections.abc import Callable, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from sk_textgraph._data.classes import Classes
from sk_textgraph._data.folds import as_groups, hold_out
from sk_textgraph._data.hierarchy import Hierarchy
from sk_textgraph._data.keywords import Keywords, class_names
from sk_textgraph._data.labels import materialize, warn_of_spellings
from sk_textgraph._data.tags import Tags
from sk_textgraph._data.target import Target
from sk_textgraph._data.weights import as_weights, combine_weights, counts_of, mean_weight
from sk_textgraph._saved.format import reduce_by_public_name
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.hiding import Holders, select_and_hide
from sk_textgraph._text.reading import rows_as_texts, tokenize_texts
from sk_textgraph._text.texts import TextSettings, TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils.runtime import warn

# The kinds of target. A ``y`` is read as the first that recognises it.
TARGET_KINDS: tuple[type[Target], ...] = (Tags, Classes)


class Unlabeled:
    """Texts for ``fit``'s ``X_unlabeled`` that every fold of a search gets whole.

    scikit-learn's splitters slice any argument of ``fit`` that happens to be as long as ``X``.
    This has no length, so they never slice it.

    Parameters
    ----------
    X : list of str, or data frame
        The texts, in any form that the classifier's ``predict`` takes.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sk_textgraph import LinearDGoWClassifier, Unlabeled
    >>> texts = ["oil rose", "crude oil", "a late goal", "the first goal"]
    >>> more = Unlabeled(["crude rose", "oil fell", "a goal", "the late match"])
    >>> search = GridSearchCV(LinearDGoWClassifier(), {"window": [2, 3]}, cv=2)
    >>> search.fit(texts, [0, 0, 1, 1], X_unlabeled=more).predict(["oil"]).tolist()
    [0]
    """

    __reduce_ex__ = reduce_by_public_name

    def __init__(self, X: Any) -> None:
        # An iterator would serve only the first fit.
        self.X = list(X) if hasattr(X, "__next__") else X


@dataclass(frozen=True, eq=False)
class LabeledTexts:
    texts: TokenizedTexts
    target: Target
    weights: np.ndarray
    counts: np.ndarray  # how many texts each stands for, by its sample weight
    rows: np.ndarray  # in the user's X
    copies: np.ndarray  # a number that near-copies share
    groups: np.ndarray  # what no split may part: the user's groups, or else the copies

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def tokens(self) -> Tokens:
        return self.texts.tokens

    @property
    def trials(self) -> np.ndarray:
        """What makes copies, which are held out together, weigh as one text in a trial."""
        has_copies = np.bincount(self.copies)[self.copies] > 1
        return np.where(has_copies, 1 / np.bincount(self.copies, self.counts)[self.copies], 1)

    def take(self, rows: np.ndarray) -> "LabeledTexts":
        return LabeledTexts(
            self.texts[rows],
            self.target.take(rows),
            self.weights[rows],
            self.counts[rows],
            self.rows[rows],
            self.copies[rows],
            self.groups[rows],
        )

    def grade(self, logits: np.ndarray) -> tuple[float, float]:
        """Return the accuracy and the log loss."""
        is_right = self.target.are_right(self.target.decide(logits))
        losses = -self.target.log_likelihoods(logits)
        mean = partial(np.average, weights=self.weights)
        return float(mean(is_right)), float(mean(losses))


@dataclass(frozen=True, eq=False)
class TrainingData:
    texts: TokenizedTexts  # all of X, with the rows of weight zero
    train: LabeledTexts
    valid: LabeledTexts | None
    unlabeled: TokenizedTexts | None
    copy_index: CopyIndex  # of train
    vocabulary: Vocabulary
    holders: Holders  # of its words
    log_prior: np.ndarray  # the logits of a text about which nothing is known
    weight_unit: float  # the sample weight that counts as one text
    n_jobs: int | None
    hierarchy: Hierarchy | None
    vectors: np.ndarray | None = None  # an encoder's, for train, unlabeled and keywords in turn
    keywords: Keywords | None = None
    is_guessed: bool = False  # whether the labels of train come from the keywords alone
    agreement: float = 0.0  # if so, how often a text's keywords and its other words name one class

    @property
    def settings(self) -> TextSettings:
        return self.texts.settings

    @property
    def target(self) -> Target:
        return self.train.target

    def with_words_of(self, tokens: Tokens, min_count: int = 1) -> Self:
        """Return this data with the vocabulary of more texts than the training ones."""
        n_texts = len(self.texts) + len(self.unlabeled or [])
        vocabulary, holders = select_and_hide(tokens, self.settings, n_texts, min_count=min_count)
        return replace(self, vocabulary=vocabulary, holders=holders)

    def validator(
        self, score: Callable[[TokenizedTexts], np.ndarray]
    ) -> Callable[[], tuple[float, float]] | None:
        """Return what grades ``score`` on the validation texts, or None if there are none."""
        valid = self.valid
        return None if valid is None else lambda: valid.grade(score(valid.texts))


@dataclass(frozen=True)
class DataOptions:
    settings: TextSettings
    class_weight: Any
    validation_fraction: float | None
    n_jobs: int | None
    hierarchy: Any = None


class Weights(NamedTuple):
    by_text: np.ndarray  # in the loss
    log_prior: np.ndarray
    unit: float  # the sample weight that counts as one text


class Corpus(Protocol):
    """All the texts that a model learns from. ``X`` may be only a batch or a sample of them."""

    is_whole: ClassVar[bool]  # whether X is all of them

    def read_target(self, y: Any, n_texts: int, rows: np.ndarray) -> Target:
        """Return the labels of ``rows``, with a column for each class of the corpus."""

    def weigh(
        self, target: Target, sample_weight: np.ndarray, class_weight: Any, copies: np.ndarray
    ) -> Weights: ...

    def select_vocabulary(self, train: LabeledTexts, n_texts: int) -> tuple[Vocabulary, Holders]:
        """``n_texts`` counts all of ``X``."""


@dataclass(frozen=True)
class WholeCorpus:
    """The texts that ``fit`` was given, and no others."""

    is_whole: ClassVar[bool] = True
    kinds: tuple[type[Target], ...] = (Classes,)
    class_keywords: Any = None  # which may name classes that have no text

    def read_target(self, y: Any, n_texts: int, rows: np.ndarray) -> Target:
        if self.class_keywords is None:
            target = read_target(materialize(y), n_texts, rows, self.kinds)
        else:
            target = _read_target_with_keywords(y, n_texts, rows, self.class_keywords)
        target.check_learnable()
        warn_of_spellings(target.names)
        return target

    def weigh(
        self, target: Target, sample_weight: np.ndarray, class_weight: Any, copies: np.ndarray
    ) -> Weights:
        weights = combine_weights(sample_weight, class_weight, target, copies)
        log_prior = target.log_prior(weights @ target.members, len(weights))
        return Weights(weights, log_prior, mean_weight(sample_weight, target, copies))

    def select_vocabulary(self, train: LabeledTexts, n_texts: int) -> tuple[Vocabulary, Holders]:
        return select_and_hide(train.tokens, train.texts.settings, n_texts, train.copies)


def prepare_with_keywords(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    X_unlabeled: Any,
    class_keywords: Any,
    options: DataOptions,
    rng: np.random.Generator,
) -> TrainingData:
    """Do what ``prepare`` does, and read the keywords. With no ``y``, train has every text."""
    if y is None:
        # The classes are weighed once they are guessed, and a guess cannot validate anything.
        options = replace(options, class_weight=None, validation_fraction=None)
        groups = None
        if (more := _read_unlabeled(X_unlabeled, None, options)) is not None:
            X, sample_weight = _join_texts(X, more, sample_weight, options)
            X_unlabeled = Unlabeled(more)
    corpus = WholeCorpus(class_keywords=class_keywords)
    data = prepare(X, y, sample_weight, groups, X_unlabeled, corpus, options, rng)
    keywords = Keywords.read(class_keywords, data.target.names, data.settings)
    return replace(data, keywords=keywords, is_guessed=y is None)


def without_empty_labels(X: Any, y: Any, X_unlabeled: Any) -> tuple[Any, Any, Any]:
    """Return a fit's arguments, with no ``y`` if labelling has not begun: ``fit([], [], ...)``."""
    is_empty = all(
        isinstance(each, Sized) and len(each) == 0 for each in (X, [] if y is None else y)
    )
    if not is_empty or X_unlabeled is None:
        return X, y, X_unlabeled
    whole = X_unlabeled if isinstance(X_unlabeled, Unlabeled) else Unlabeled(X_unlabeled)
    return whole.X, None, whole


def _join_texts(
    X: Any, more: TokenizedTexts, sample_weight: Any, options: DataOptions
) -> tuple[TokenizedTexts, np.ndarray]:
    """Return ``X`` with the texts that it lacks, and their weights, which are usual ones."""
    refuse_dask("This fit runs in one process.", X=X, sample_weight=sample_weight)
    settings = options.settings
    texts = tokenize_texts(rows_as_texts(X, settings), settings, options.n_jobs)
    seen = set(texts.texts)
    more = more[np.array([text not in seen for text in more.texts], bool)]
    weights = as_weights(sample_weight, len(texts))
    weights = np.append(weights, np.full(len(more), weights[weights > 0].mean()))
    tokens = Tokens.join([texts.tokens, more.tokens])
    return TokenizedTexts(np.append(texts.texts, more.texts), tokens, settings), weights


def prepare(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    X_unlabeled: Any,
    corpus: Corpus,
    options: DataOptions,
    rng: np.random.Generator,
) -> TrainingData:
    """Check and tokenise the arguments of a fit, group near-copies, and set validation aside."""
    refuse_dask(
        "This fit runs in one process.", X=X, y=y, sample_weight=sample_weight, groups=groups
    )
    settings = options.settings
    texts = tokenize_texts(rows_as_texts(X, settings), settings, options.n_jobs)
    if not len(texts):
        raise ValueError("X holds no texts.")

    # A text of weight zero is left out of everything.
    sample_weight = as_weights(sample_weight, len(texts))
    rows = np.flatnonzero(sample_weight)
    target = corpus.read_target(y, len(texts), rows)
    hierarchy = None
    if options.hierarchy is not None and target.is_exclusive:
        hierarchy = Hierarchy.of(options.hierarchy, target.names)
    used = texts[rows]

    copy_index = CopyIndex.build(used.tokens)
    copies = copy_index.groups()
    weights = corpus.weigh(target, sample_weight[rows], options.class_weight, copies)
    counts = counts_of(sample_weight[rows], target)
    groups = copies if groups is None else as_groups(groups, len(texts))[rows]
    train = LabeledTexts(used, target, weights.by_text, counts, rows, copies, groups)
    valid = None
    if corpus.is_whole:
        is_held = hold_out(groups, target.strata, options.validation_fraction or 0, rng)
        if is_held.any():
            kept = np.flatnonzero(~is_held)
            valid = train.take(np.flatnonzero(is_held))
            train = train.take(kept)
            copy_index = copy_index.take(kept)

    vocabulary, holders = corpus.select_vocabulary(train, len(texts))
    return TrainingData(
        texts=texts,
        train=train,
        valid=valid,
        unlabeled=_read_unlabeled(X_unlabeled, len(texts), options),
        copy_index=copy_index,
        vocabulary=vocabulary,
        holders=holders,
        log_prior=weights.log_prior,
        weight_unit=weights.unit,
        n_jobs=options.n_jobs,
        hierarchy=hierarchy,
    )


def read_target(
    y: Any, n_texts: int, rows: np.ndarray, kinds: tuple[type[Target], ...] = TARGET_KINDS
) -> Target:
    """Return the labels of ``rows``, from a ``y`` that ``materialize`` gave."""
    return next(kind for kind in kinds if kind.recognizes(y)).read(y, n_texts, rows)


def _read_target_with_keywords(
    y: Any, n_texts: int, rows: np.ndarray, class_keywords: Any
) -> Target:
    if y is None:  # the first class stands in until the keywords have spread
        return Classes(class_names(class_keywords, None), 0 * rows)
    target = read_target(materialize(y), n_texts, rows)
    if not target.is_exclusive:
        raise ValueError(
            f"class_keywords does not go with {target.kind}, since keywords vote for one "
            "class a text. Leave it out, or pass one label a text."
        )
    return target.with_names(class_names(class_keywords, target.names))


def class_tilts(data: TrainingData, other_sizes: np.ndarray | int) -> np.ndarray:
    """Return how far weights have moved each class's log prior from that of its texts' number.

    ``other_sizes`` counts by class the labelled texts that ``data`` does not hold.
    """
    sizes = data.target.sizes + other_sizes + (0 if data.valid is None else data.valid.target.sizes)
    return np.where(sizes > 0, data.log_prior - data.target.log_prior(sizes, sizes.sum()), 0)


def is_dask(value: Any) -> bool:
    """Whether it is a Dask series, frame, array or bag."""
    return hasattr(type(value), "to_delayed")


def refuse_dask(reason: str, **arguments: Any) -> None:
    """Refuse Dask collections, which give their rows in any order if computed one by one."""
    if lazy := [name for name, value in arguments.items() if is_dask(value)]:
        raise ValueError(
            f"{lazy[0]} is a Dask collection. {reason} Take the arguments from one Dask frame, "
            "and compute them in one call, so that their rows stay paired: "
            "X, y = dask.compute(X, y)."
        )


def _read_unlabeled(X: Any, n_labelled: int | None, options: DataOptions) -> TokenizedTexts | None:
    if X is None:
        return None
    if isinstance(X, Unlabeled):
        X = X.X
    elif isinstance(X, Sized) and not isinstance(X, str) and len(X) == n_labelled:
        warn(
            "X_unlabeled is as long as X. A search or a cross-validation slices such an argument "
            "with its folds. Pass X_unlabeled=sk_textgraph.Unlabeled(texts), which stays whole."
        )
    try:
        return tokenize_texts(rows_as_texts(X, options.settings), options.settings, options.n_jobs)
    except (TypeError, ValueError) as error:
        error.add_note("Here X is the argument X_unlabeled.")
        raise
