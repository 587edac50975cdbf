"""Why a text was given its class."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sk_textgraph._explanation.rendering import Account, as_html, as_text
from sk_textgraph._saved.format import reduce_by_public_name
from sk_textgraph._utils.runtime import require

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Account):
    """What each word and edge of a text added to one class's lead over another.

    ``score`` equals ``word_scores.sum() + edge_scores.sum() + encoder_score + bias + remainder``.
    It prints as a summary, and a notebook shows it as highlighted text.

    Attributes
    ----------
    text : str
        The text as it was given. A table's row has a line a column.
    label, against : object
        The predicted class, and the one that it is compared with. None is a tag's absence.
    score : float
        The first's score less the second's: the log of the ratio of their probabilities, or
        of two tags' odds.
    bias : float
        The part of it that belongs to no word or edge.
    remainder : float
        What the attribution missed. With the gated aggregator it is rounding error.
    words : list of str
        The tokens, in order.
    spans : ndarray of shape (n_words, 2)
        Each token's start and end in ``text``. It is empty if a custom tokeniser made it up.
    word_scores : ndarray of shape (n_words,)
        What each token added, its spelling included.
    edges : ndarray of shape (n_edges, 2)
        The steps of the walk: the indices in ``words`` of two tokens within a window.
    edge_scores : ndarray of shape (n_edges,)
        What each step added. With one-hot nodes, edges act through the words, and add nothing.
    in_graph : ndarray of shape (n_edges, 2)
        Whether each step is an edge in the graph of ``label``, and in that of ``against``.
    encoder_score : float
        What an encoder's vector added. It belongs to the whole text, and is zero without one.
    learned_from : dict or None
        After a fit that learnt from ``X_unlabeled``, each of ``words`` that no labelled text had,
        with up to three that it learnt its weight from: words of the labelled texts that stood
        beside it in the unlabelled ones, and spoke for the same class. Otherwise None.

    Examples
    --------
    >>> from sk_textgraph import DGoWClassifier
    >>> texts = ["oil prices rose", "crude oil fell", "a late goal won it", "the match was won"]
    >>> model = DGoWClassifier(random_state=0).fit(texts, ["energy", "energy", "sport", "sport"])
    >>> (why,) = model.explain(["Crude OIL, again"])
    >>> start, end = why.spans[why.totals.argmax()]
    >>> why.label, why.text[start:end], why.in_graph[0].tolist()
    ('energy', 'Crude', [True, False])
    """

    __reduce_ex__ = reduce_by_public_name

    def to_frame(self) -> "pandas.DataFrame":
        """Give a row for each word and edge, then any encoder, the bias and the remainder.

        Returns
        -------
        table : pandas.DataFrame
            The columns are ``kind``, ``term``, ``start``, ``end``, ``score``, ``in_label_graph``
            and ``in_against_graph``. The scores add up to ``score``. It needs pandas.
        """
        pandas = require("pandas", "to_frame")
        sources, targets = self.edges.T
        spans = self.spans
        terms = [f"{self.words[a]} → {self.words[b]}" for a, b in self.edges]
        words = {"term": self.words, "start": spans[:, 0], "end": spans[:, 1]}
        edges = {"term": terms, "start": spans[sources, 0], "end": spans[targets, 1]}
        flags = dict(zip(["in_label_graph", "in_against_graph"], self.in_graph.T, strict=True))
        parts = [
            {"kind": "word", **words, "score": self.word_scores},
            {"kind": "edge", **edges, "score": self.edge_scores, **flags},
            {"kind": ["bias", "remainder"], "score": [self.bias, self.remainder]},
        ]
        if self.encoder_score:
            parts.insert(2, {"kind": ["encoder"], "score": [self.encoder_score]})
        table = pandas.concat(map(pandas.DataFrame, parts), ignore_index=True)
        return table.astype({"start": "Int64", "end": "Int64", **dict.fromkeys(flags, "boolean")})

    def to_html(self) -> str:
        """Give the highlighted text that a notebook shows.

        Returns
        -------
        html : str
            A fragment with no script or style sheet. The text and the labels are escaped.
        """
        return as_html(self)

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)


class Explanations(list[Explanation]):
    """A list that shows its explanations in full."""

    def __repr__(self) -> str:
        return "\n\n".join(map(as_text, self)) or "[]"

    def _repr_html_(self) -> str:
        return "".join(map(as_html, self))
