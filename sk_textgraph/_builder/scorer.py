"""The builder's ``output="scores"``."""

from functools import partial
from typing import Any

import numpy as np

from sk_textgraph._base.folds import FEWEST_TEXTS, assign_folds, cross_fit, shares_of_one
from sk_textgraph._base.plain import from_plain, to_plain
from sk_textgraph._builder.scores import SCORE_NAMES, class_scores
from sk_textgraph._linear.features import FeatureSpace
from sk_textgraph._linear.graphs import EvidenceGraphs
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary


def fit_scorer(
    walks: TokenizedTexts,
    vocabulary: Vocabulary,
    y: np.ndarray,
    cv: int | None,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[dict[str, Any], Any]:
    """Return the state that ``Scorer`` reads and, given ``cv``, the cross-fitted scores."""
    n_classes, seed = y.max() + 1, int(rng.integers(2**31))
    space = FeatureSpace.learn(walks.tokens, vocabulary, walks.settings["window"])
    texts = space.encode(walks.tokens, vocabulary)
    folds = None
    if cv is not None and round(shares_of_one(walks.tokens).sum()) >= FEWEST_TEXTS:
        folds = assign_folds(walks.tokens, y, cv, rng)
    build = partial(EvidenceGraphs.build, texts, y, np.ones(len(y)), seed)
    whole, held_out = cross_fit(build, len(y), folds, n_jobs)
    state = {"words": vocabulary.words, "space": to_plain(space), "evidence": to_plain(whole)}
    if cv is None:
        return state, None
    scores = np.zeros((len(y), n_classes, len(SCORE_NAMES)))
    for rows, graphs in held_out:
        scores[rows] = class_scores(graphs, texts.take(rows))
    return state, scores.reshape(len(y), -1)


def score_names(classes: np.ndarray) -> np.ndarray:
    return np.array([f"{name}_{label}" for label in classes for name in SCORE_NAMES], dtype=object)


class Scorer:
    def __init__(self, state: dict[str, Any]) -> None:
        self.vocabulary = Vocabulary(state["words"])
        self.space = from_plain(FeatureSpace, state["space"])
        self.graphs = from_plain(EvidenceGraphs, state["evidence"])

    def score(self, tokens: Tokens) -> np.ndarray:
        scores = class_scores(self.graphs, self.space.encode(tokens, self.vocabulary))
        return scores.reshape(len(tokens), scores.shape[1] * len(SCORE_NAMES))
