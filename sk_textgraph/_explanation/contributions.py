"""What a model must give to be explained, and the way from that to ``Explanation`` objects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, log_expit

from sk_textgraph._data.target import Target
from sk_textgraph._explanation.explanation import Explanation
from sk_textgraph._text.reading import spans_of
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.vocabulary import Vocabulary

# From every logit of some texts to the two classes to compare, which have a column a text.
ChooseClasses = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Contributions:
    """Two classes' logits for some texts, split among the steps of their walks."""

    classes: np.ndarray  # (2, n_texts) the class to explain, and the one to compare it with
    logits: np.ndarray  # (2, n_texts) what the parts add up to
    blank: np.ndarray  # (n_texts,) such a text gets the priors, whatever its steps say
    steps: np.ndarray  # (n_steps,) the tokens that are steps; a model may skip unknown words
    rows: np.ndarray  # (n_steps,) the text that each is in
    positions: np.ndarray  # (n_steps,) how many steps come before each in its walk
    words: np.ndarray  # (2, n_steps)
    edges: np.ndarray  # (2, n_steps, window - 1) the edges from 1, 2, ... steps back, if any
    bias: np.ndarray  # (2, n_texts) what belongs to no step
    encoder: np.ndarray | float = 0.0  # (2, n_texts)
    learned_from: list[dict[str, list[str]]] | None = None  # for each text, as in Explanation

    def rescale(self, factors: np.ndarray | float, offsets: np.ndarray | float) -> "Contributions":
        """Return the parts of ``factors * logits + offsets``. Both broadcast to ``logits``."""
        factors = np.broadcast_to(factors, self.logits.shape)
        return replace(
            self,
            logits=factors * self.logits + offsets,
            words=factors[:, self.rows] * self.words,
            edges=factors[:, self.rows, None] * self.edges,
            bias=factors * self.bias + offsets,
            encoder=factors * self.encoder,
        )

    def through_log_sigmoid(self) -> "Contributions":
        """Return the parts of the logits' log-sigmoids, shared out in proportion."""
        rise = log_expit(self.logits) - log_expit(self.bias)
        run = self.logits - self.bias
        tangents = expit(-self.bias)
        slopes = np.divide(rise, run, out=tangents, where=np.abs(run) > 1e-9)[:, self.rows]
        return replace(
            self,
            logits=log_expit(self.logits),
            words=self.words * slopes,
            edges=self.edges * slopes[..., None],
            bias=log_expit(self.bias),
        )


class Ranking(NamedTuple):
    """One class's nodes, or edges, in no order."""

    words: np.ndarray  # (n_terms, 1 or 2) ids in the vocabulary
    weights: np.ndarray  # (n_terms,)


class Explainable(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...

    def contributions(self, texts: TokenizedTexts, choose: ChooseClasses) -> Contributions: ...

    def joins(self, sources: np.ndarray, targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Whether two words are joined in the graph of ``classes[k, i]``."""

    def rank_words(self) -> Iterator[Ranking]: ...

    def rank_edges(self) -> Iterator[Ranking]: ...


@dataclass(frozen=True, eq=False)
class Question:
    """Which class to explain, and which to compare it with. None leaves it to the logits."""

    target: Target
    label: int | None
    against: int | None

    @property
    def is_of_absence(self) -> bool:
        """Whether a tag is compared with its own absence, and not with another tag."""
        return self.against is None and not self.target.is_exclusive

    def choose(self, logits: np.ndarray) -> np.ndarray:
        """Return the two classes, with a column a text."""
        best = np.argsort(self.target.thresholds - logits, axis=1, kind="stable")[:, :2].T
        first = best[0] if self.label is None else np.full(len(logits), self.label)
        second = np.where(first == best[0], best[-1], best[0])
        if self.against is not None:
            second = np.where(first == self.against, second, self.against)
        return np.array([first, second])


def of_classes(logits: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the logits of ``classes``, which has a column a text."""
    return np.take_along_axis(logits.T, classes, axis=0)


def as_explanations(
    parts: Contributions, model: Explainable, question: Question, texts: TokenizedTexts
) -> list[Explanation]:
    """Return for each text what its words and edges add to the first class's lead."""
    tokens = texts.tokens
    labels = question.target.names.tolist()

    def lead(values: np.ndarray) -> np.ndarray:
        return values[0] if question.is_of_absence else values[0] - values[1]

    leads = lead(parts.logits)
    encoder_leads = lead(np.broadcast_to(parts.encoder, parts.logits.shape))
    biases = np.where(parts.blank, leads - encoder_leads, lead(parts.bias))
    is_counted = ~parts.blank[parts.rows]
    word_leads = lead(parts.words) * is_counted
    edge_leads = lead(parts.edges) * is_counted[:, None]

    # The edge from a text's start has only one word, which takes its share.
    word_scores = np.zeros(len(tokens.ids))
    word_scores[parts.steps] = word_leads + edge_leads[:, :1].sum(axis=1) * (parts.positions == 0)

    gaps = np.arange(1, edge_leads.shape[1] + 1)
    targets, back = np.nonzero(parts.positions[:, None] >= gaps)
    edge_scores = edge_leads[targets, back]
    edge_rows = parts.rows[targets]
    ends = parts.steps[np.column_stack([targets - gaps[back], targets])]
    word_ids = model.vocabulary.find(tokens.words)[tokens.ids[ends]]
    in_graph = model.joins(word_ids[:, 0], word_ids[:, 1], parts.classes[:, edge_rows]).T
    in_graph[:, 1] &= not question.is_of_absence
    edge_offsets = np.searchsorted(edge_rows, np.arange(len(tokens) + 1))
    spans = spans_of(texts, texts.texts)

    def explanation(row: int) -> Explanation:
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
            learned_from=None if parts.learned_from is None else parts.learned_from[row],
        )

    return [explanation(row) for row in range(len(tokens))]
