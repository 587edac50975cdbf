"""The fitted linear model, ready to score texts and to account for its scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sk_textgraph._explanation.contributions import (
    Contributions,
    Question,
    Ranking,
)
from sk_textgraph._linear import explain
from sk_textgraph._linear.calibration import Calibration
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.serving.compression import Streams, pack_graphs, unpack_graphs
from sk_textgraph._linear.serving.predictor import LinearPredictor
from sk_textgraph._linear.serving.scoring import LinearScorer
from sk_textgraph._linear.svm import LinearScores
from sk_textgraph._linear.typicality import class_lengths, typicality
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class LinearModel:
    extractor: FeatureExtractor
    graphs: ClassGraphs
    calibration: Calibration
    log_prior: np.ndarray

    @property
    def vocabulary(self) -> Vocabulary:
        return self.extractor.vocabulary

    def scores(self, tokens: Tokens) -> np.ndarray:
        """Return each text's logits."""
        return self.logits(self.graphs.svm.score(self.extractor.transform(tokens)))

    def predictor(self, device: str) -> LinearPredictor | None:
        """Return the quick way to ``scores``. A table has none: reading its cells takes longer."""
        return None if self.extractor.layout.is_table else self._predictor

    @cached_property
    def _predictor(self) -> LinearPredictor:
        return LinearPredictor(self.scorer(with_counts=False))

    def scorer(self, with_counts: bool) -> LinearScorer:
        svm = self.graphs.svm
        return LinearScorer(self.extractor, svm, self.calibration, self.log_prior, with_counts)

    def check_packable(self) -> None:
        """Every linear model is."""

    def packed(self, tolerance: float) -> tuple[Self, Streams]:
        """Return the model without its large arrays, and what is worth keeping of those."""
        return self.packed_with_words(tolerance)[:2]

    def packed_with_words(self, tolerance: float) -> tuple[Self, Streams, np.ndarray]:
        extractor, graphs, streams, words = pack_graphs(self.extractor, self.graphs, tolerance)
        return replace(self, extractor=extractor, graphs=graphs), streams, words

    def unpacked(self, streams: Streams) -> Self:
        extractor, graphs = unpack_graphs(self.extractor, self.graphs, streams)
        return replace(self, extractor=extractor, graphs=graphs)

    def typicality(self, tokens: Tokens) -> np.ndarray:
        features = self.extractor.transform(tokens)
        linear = self.graphs.svm.score(features)
        return typicality(self.graphs.svm, features, linear, self._class_lengths)

    def contributions(
        self, texts: TokenizedTexts, question: Question
    ) -> tuple[np.ndarray, Contributions]:
        features = self.extractor.transform(texts.tokens)
        linear = self.graphs.svm.score(features)
        logits = self.logits(linear)
        return logits, self.split(features, linear, question.classes(logits))

    def split(self, features: Features, linear: LinearScores, classes: np.ndarray) -> Contributions:
        """Split the logits of ``classes``, which has a column a text."""
        svm = self.graphs.svm
        scales = self.calibration.scales[classes[:, features.tokens.rows]]
        return Contributions(
            classes=classes,
            blank=linear.blank,
            steps=np.arange(len(features.tokens.ids)),
            positions=self.extractor.layout.cells(features.tokens)[0].positions,
            words=scales * explain.word_shares(svm, features, linear, classes),
            edges=scales[..., None] * explain.edge_shares(svm, features, linear, classes),
            bias=self.calibration.logits(svm.intercepts)[classes].astype(np.float64),
        )

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return self.graphs.joins(sources, targets, classes)

    def rank_words(self) -> Iterator[Ranking]:
        return explain.rank_words(self.graphs.svm, self.extractor)

    def rank_edges(self) -> Iterator[Ranking]:
        return explain.rank_edges(self.graphs.svm, self.extractor)

    @cached_property
    def _class_lengths(self) -> np.ndarray:
        return class_lengths(self.graphs.svm)

    def logits(self, linear: LinearScores) -> np.ndarray:
        logits = self.calibration.logits(linear.scores)
        return np.where(linear.blank[:, None], self.log_prior, logits)
