"""What a model must give to be explained, and the way from that to ``Explanation`` objects."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from sk_textgraph._explanation.explanation import Explanation
from sk_textgraph._text.texts import spans_of
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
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


class Ranking(NamedTuple):
    """One class's nodes, or edges, in no order."""

    words: np.ndarray  # (n_terms, 1 or 2) ids in the vocabulary
    weights: np.ndarray  # (n_terms,)


class Explainable(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...

    def contributions(
        self, tokens: Tokens, against: int | None
    ) -> tuple[np.ndarray, Contributions]:
        """Return all the scores, and split those of the classes that ``choose_classes`` picks."""

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Whether two words are joined in the graph of ``classes[k, i]``."""

    def rank_words(self) -> Iterator[Ranking]: ...

    def rank_edges(self) -> Iterator[Ranking]: ...


def choose_classes(scores: np.ndarray, against: int | None) -> np.ndarray:
    """Return each text's best class, and below it ``against`` or else the next best."""
    classes = np.argsort(-scores, axis=1, kind="stable")[:, :2].T.copy()
    if against is not None:
        classes[1] = np.where(classes[0] == against, classes[1], against)
    return classes


def of_classes(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the scores of ``classes``, which has a column a text."""
    return np.take_along_axis(scores.T, classes, axis=0)


def explain(
    model: Explainable, labels: list[Any], against: int | None, texts: TokenizedTexts
) -> list[Explanation]:
    tokens = texts.tokens
    scores, parts = model.contributions(tokens, against)
    rows = tokens.rows[parts.steps]
    is_known = ~parts.blank[rows]
    word_leads = (parts.words[0] - parts.words[1]) * is_known
    edge_leads = (parts.edges[0] - parts.edges[1]) * is_known[:, None]
    chosen = of_classes(scores, parts.classes)
    leads = chosen[0] - chosen[1]
    biases = np.where(parts.blank, leads, parts.bias[0] - parts.bias[1])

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
    edge_offsets = np.searchsorted(edge_rows, np.arange(len(tokens) + 1))
    spans = spans_of(texts, texts.texts)

    def one(row: int) -> Explanation:
        words = slice(*tokens.offsets[row : row + 2])
        edges = slice(*edge_offsets[row : row + 2])
        accounted = biases[row] + word_scores[words].sum() + edge_scores[edges].sum()
        return Explanation(
            text=texts.texts[row],
            label=labels[parts.classes[0, row]],
            against=labels[parts.classes[1, row]],
            score=float(leads[row]),
            bias=float(biases[row]),
            remainder=float(leads[row] - accounted),
            words=tokens.spell(row),
            spans=spans[row],
            word_scores=word_scores[words],
            edges=ends[edges] - tokens.offsets[row],
            edge_scores=edge_scores[edges],
            in_graph=in_graph[edges],
        )

    return [one(row) for row in range(len(tokens))]
