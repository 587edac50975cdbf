"""What a fit makes of its keywords and its unlabelled texts, and which fitter follows."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sk_textgraph._data.training_data import TrainingData, WholeCorpus
from sk_textgraph._linear.encoder import Encoder
from sk_textgraph._linear.fitting.folds import LinearFitter, LinearOptions
from sk_textgraph._linear.fitting.in_memory import fit_in_memory
from sk_textgraph._linear.fitting.keywords import (
    fit_to_guesses,
    fit_with_keywords,
    weigh_keywords,
    with_keyword_rows,
)
from sk_textgraph._linear.fitting.pool import Pool
from sk_textgraph._linear.fitting.spreading import leads_of
from sk_textgraph._linear.fitting.unlabeled import fit_with_unlabeled, select_unlabeled
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._utils.runtime import warn

_LEAST_USED = 2 / 3  # of the unlabelled texts; with fewer, the others would distort their graph
_CLEAR_LEAD = 1.0  # in the keywords' scores; a guess that leads by less weighs less
_LEAST_SURENESS = 1e-3


class Plan(NamedTuple):
    data: TrainingData
    fitter: LinearFitter
    attributes: dict[str, Any]  # public ones


@dataclass(frozen=True, eq=False)
class Planner:
    """The parameters that decide a plan."""

    class_keywords: Any
    class_weight: Any
    encoder: Encoder | None
    memory: Any

    def plan(self, data: TrainingData, options: LinearOptions, rng: np.random.Generator) -> Plan:
        """It draws nothing from ``rng``, so keywords that are dropped leave no trace."""
        attributes: dict[str, Any] = {}
        if data.keywords is not None:
            attributes["unseen_keywords_"] = self._find_unseen(data)
            if data.is_guessed:
                attributes["keyword_weight_"] = 1.0
                return Plan(self._guess_labels(data), fit_to_guesses, attributes)
            data, attributes["keyword_weight_"] = _keep_useful_keywords(
                data, options, copy.deepcopy(rng)
            )

        offered = data.unlabeled
        if offered is not None:
            data = select_unlabeled(data, offered)
            attributes |= {"n_unlabeled_": len(data.unlabeled or []), "unlabeled_weight_": 0.0}
        if offered is not None and data.unlabeled is not None:
            data, fitter = self._with_unlabeled(data, data.unlabeled, offered)
            return Plan(data, fitter, attributes)

        if self.encoder is not None:
            texts = [*data.train.texts.texts, *(data.keywords.texts if data.keywords else [])]
            data = replace(data, vectors=self.encoder.encode_for_fit(texts))
        if data.keywords is None:
            return Plan(data, fit_in_memory, attributes)
        return Plan(_with_keywords_words(data), fit_with_keywords, attributes)

    def _guess_labels(self, data: TrainingData) -> TrainingData:
        """Return the data with the labels that its keywords give."""
        train = data.train
        data = replace(data, unlabeled=None)  # they are in train too
        assert data.keywords is not None
        pool = Pool.of([train.texts], self.encoder, self.memory, data.n_jobs)
        nodes = pool.nodes_of(train.texts)
        keywords = data.keywords
        data, of_keywords = self._with_vectors(data, pool, nodes)
        spread = pool.spread(keywords, of_keywords, data.target.n_classes)
        if not spread.scores.any():
            raise ValueError(
                "No text holds any of the keywords, or a word that is spelled like one, so there "
                "is nothing to learn from. Use the texts' own words, or label some of them."
            )

        scores = spread.scores[nodes]
        target = data.target.with_y(scores.argmax(axis=1))
        sureness = np.clip(leads_of(scores) / _CLEAR_LEAD, _LEAST_SURENESS, 1)
        weights, log_prior, _ = WholeCorpus().weigh(
            target, train.weights * sureness, self.class_weight, train.copies
        )
        train = replace(train, target=target, weights=weights)
        data = replace(data, train=train, log_prior=log_prior, agreement=spread.agreement)
        return _with_keywords_words(data)

    def _with_unlabeled(
        self, data: TrainingData, used: TokenizedTexts, offered: TokenizedTexts
    ) -> tuple[TrainingData, LinearFitter]:
        # Which texts are used depends on the labels. So that the graph does not, it has them all.
        n_offered = len(set(offered.texts).difference(data.texts.texts))
        others = offered if len(used) >= _LEAST_USED * n_offered else used
        pool = Pool.of([data.train.texts, others], self.encoder, self.memory, data.n_jobs)
        nodes = pool.nodes_of(data.train.texts, used)
        data, of_keywords = self._with_vectors(data, pool, nodes)
        hints = None
        if data.keywords is not None:
            hints = pool.spread(data.keywords, of_keywords, data.target.n_classes).scores[nodes]
        return data, partial(fit_with_unlabeled, pool.graph.take(nodes), hints)

    def _with_vectors(
        self, data: TrainingData, pool: Pool, nodes: np.ndarray
    ) -> tuple[TrainingData, np.ndarray | None]:
        """Return the data with any encoder's vectors, and apart from it those of the keywords."""
        if self.encoder is None or pool.encoded is None:
            return data, None
        if data.keywords is None:
            return replace(data, vectors=pool.encoded[nodes]), None
        of_keywords = self.encoder.encode_for_fit(data.keywords.texts)
        return replace(data, vectors=np.vstack([pool.encoded[nodes], of_keywords])), of_keywords

    def _find_unseen(self, data: TrainingData) -> list[str]:
        assert data.keywords is not None
        parts = [data.texts.tokens, *([data.unlabeled.tokens] if data.unlabeled else [])]
        words = [part.words[i] for part in parts for i in np.flatnonzero(part.counts).tolist()]
        unseen = data.keywords.unseen(data.settings.layout.spellings(words))
        # Nobody chose a label's words as keywords, so there is no list to mend.
        if unseen and isinstance(self.class_keywords, Mapping):
            warn(
                f"No text holds the keywords {unseen!r:.300}, so little can be learnt from them. "
                "Check their spelling, and stop_words. They are listed in unseen_keywords_."
            )
        return unseen


def _keep_useful_keywords(
    data: TrainingData, options: LinearOptions, rng: np.random.Generator
) -> tuple[TrainingData, float]:
    """Return the data with the keywords that its labels do not rule out, and their weight."""
    assert data.keywords is not None
    weight = weigh_keywords(_with_keywords_words(data), options, rng)
    if weight:
        return replace(data, keywords=replace(data.keywords, weight=weight)), weight
    without_texts = np.flatnonzero(data.target.sizes == 0)
    keywords = data.keywords.of_classes(without_texts) if len(without_texts) else None
    return replace(data, keywords=keywords), weight


def _with_keywords_words(data: TrainingData) -> TrainingData:
    return data.with_words_of(with_keyword_rows(data, data.train.tokens))
