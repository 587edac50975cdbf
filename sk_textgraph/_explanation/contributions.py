"""What a model must give to be explained, and the way from that to ``Explanation`` objects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from sk_textgraph._base.repeats import Sharpening
from sk_textgraph._explanation.explanation import Explanation
from sk_textgraph._text.reading import spans_of
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Contributions:
    """Two classes' scores for some texts, split among the steps of their walks."""

    classes: np.ndarray  # (2, n_texts) the class to explain, and the one to compare it with
    blank: np.ndarray  # (n_texts,) such a text gets the priors, whatever its steps say
    steps: np.ndarray  # (n_steps,) the tokens that are steps; a model may skip unknown words
    positions: np.ndarray  # (n_steps,) how many steps come before each in its walk
    words: np.ndarray  # (2, n_steps)
    edges: np.ndarray  # (2, n_steps, window - 1) the edges from 1, 2, ... steps back
    bias: np.ndarray  # (2, n_texts) what belongs to no step


class Blend(NamedTuple):
    """How an encoder changes some texts' logits."""

    gains: np.ndarray  # (n_texts, 1) multiplies the graphs' logits
    logits: np.ndarray  # (n_texts, n_classes) the encoder's own

    @classmethod
    def none(cls) -> "Blend":
        return cls(np.ones((1, 1), np.float32), np.zeros((1, 1), np.float32))

    def apply(self, logits: np.ndarray) -> np.ndarray:
        return self.gains * logits + self.logits


class Ranking(NamedTuple):
    """One class's nodes, or edges, in no order."""

    words: np.ndarray  # (n_terms, 1 or 2) ids in the vocabulary
    weights: np.ndarray  # (n_terms,)


@dataclass(frozen=True, eq=False)
class Question:
    """Which class to explain, and which to compare it with. None leaves it to the scores."""

    label: int | None
    against: int | None
    thresholds: np.ndarray | None  # of tags
    # From a model's own scores to those that the classifier decides by.
    finish: Callable[[np.ndarray], np.ndarray] = np.asarray

    @property
    def is_of_absence(self) -> bool:
        """Whether a tag is compared with its own absence, and not with another tag."""
        return self.thresholds is not None and self.against is None

    def classes(self, scores: np.ndarray) -> np.ndarray:
        """Return the two classes, with a column a text."""
        scores = self.finish(scores)
        decisions = scores if self.thresholds is None else scores - self.thresholds
        best = np.argsort(-decisions, axis=1, kind="stable")[:, :2].T
        first = best[0] if self.label is None else np.full(len(scores), self.label)
        second = np.where(first == best[0], best[-1], best[0])
        if self.against is not None:
            second = np.where(first == self.against, second, self.against)
        return np.array([first, second])


class Explainable(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...

    def contributions(
        self, texts: TokenizedTexts, question: Question, /
    ) -> tuple[np.ndarray, Contributions]:
        """Return all the scores, and split those of the classes that the question picks."""

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Whether two words are joined in the graph of ``classes[k, i]``."""

    def rank_words(self) -> Iterator[Ranking]: ...

    def rank_edges(self) -> Iterator[Ranking]: ...


def of_classes(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the scores of ``classes``, which has a column a text."""
    return np.take_along_axis(scores.T, classes, axis=0)


def explain(
    model: Explainable,
    labels: list[Any],
    question: Question,
    texts: TokenizedTexts,
    sharpening: Sharpening,
    blend: Blend,
    learned_from: Callable[[list[str]], dict[str, list[str]] | None],
) -> list[Explanation]:
    tokens = texts.tokens
    factors = (sharpening.factors * blend.gains)[:, 0]
    question = replace(question, finish=lambda scores: sharpening.apply(blend.apply(scores)))
    scores, parts = model.contributions(texts, question)
    rows = tokens.rows[parts.steps]

    def lead(values: np.ndarray) -> np.ndarray:
        return values[0] if question.is_of_absence else values[0] - values[1]

    step_factors = (factors * ~parts.blank)[rows]
    word_leads = lead(parts.words) * step_factors
    edge_leads = lead(parts.edges) * step_factors[:, None]
    leads = lead(of_classes(question.finish(scores), parts.classes))
    encoded = np.broadcast_to(sharpening.factors * blend.logits, scores.shape)
    encoder_leads = lead(of_classes(encoded, parts.classes))
    # Sharpening multiplies a lead, and with tags it also adds a constant.
    constants = leads - encoder_leads - factors * lead(of_classes(scores, parts.classes))
    biases = np.where(parts.blank, leads - encoder_leads, factors * lead(parts.bias) + constants)

    # The edge from a text's start has only one word, which takes its share.
    word_scores = np.zeros(len(tokens.ids))
    word_scores[parts.steps] = word_leads + edge_leads[:, 0] * (parts.positions == 0)

    gaps = np.arange(1, edge_leads.shape[1] + 1)
    targets, back = np.nonzero(parts.positions[:, None] >= gaps)
    edge_scores = edge_leads[targets, back]
    edge_rows = rows[targets]
    ends = parts.steps[np.column_stack([targets - gaps[back], targets])]
    word_ids = tokens.lookup(model.vocabulary.index)[tokens.ids[ends]]
    in_graph = model.joins(word_ids[:, 0], word_ids[:, 1], parts.classes[:, edge_rows]).T
    in_graph[:, 1] &= not question.is_of_absence
    edge_offsets = np.searchsorted(edge_rows, np.arange(len(tokens) + 1))
    spans = spans_of(texts, texts.texts)

    def one(row: int) -> Explanation:
        words = slice(*tokens.offsets[row : row + 2])
        edges = slice(*edge_offsets[row : row + 2])
        accounted = biases[row] + word_scores[words].sum() + edge_scores[edges].sum()
        return Explanation(
            text=texts.texts[row],
            label=labels[parts.classes[0, row]],
            against=None if question.is_of_absence else labels[parts.classes[1, row]],
            score=float(leads[row]),
            bias=float(biases[row]),
            remainder=float(leads[row] - encoder_leads[row] - accounted),
            words=tokens.spell(row),
            spans=spans[row],
            word_scores=word_scores[words],
            edges=ends[edges] - tokens.offsets[row],
            edge_scores=edge_scores[edges],
            in_graph=in_graph[edges],
            encoder_score=float(encoder_leads[row]),
            learned_from=learned_from(tokens.spell(row)),
        )

    return [one(row) for row in range(len(tokens))]
