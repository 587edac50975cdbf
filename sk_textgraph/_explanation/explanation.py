"""Why a text was given its class, as numbers, as plain text and as HTML."""

import html
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sk_textgraph._saved.format import reduce_by_public_name
from sk_textgraph._utils.runtime import require

if TYPE_CHECKING:
    import pandas

_N_TERMS = 10
_BAR = 16  # characters
# Okabe and Ito's blue and orange. Translucent, they suit light and dark pages alike.
_FOR = "0,114,178"
_AGAINST = "230,120,0"
_EDGE = "border-bottom:2px solid rgba(128,128,128,.8);"


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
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
        The steps of the walk: the indices in ``words`` of two tokens within a window. A Label
        GCN takes no walk, and has none.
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

    text: str
    label: Any
    against: Any
    score: float
    bias: float
    remainder: float
    words: list[str]
    spans: np.ndarray
    word_scores: np.ndarray
    edges: np.ndarray
    edge_scores: np.ndarray
    in_graph: np.ndarray
    encoder_score: float = 0.0
    learned_from: dict[str, list[str]] | None = None

    __reduce_ex__ = reduce_by_public_name

    @property
    def against_name(self) -> Any:
        """What ``label`` is compared with, in words."""
        return f"not {self.label}" if self.against is None else self.against

    @property
    def totals(self) -> np.ndarray:
        """Each token's score, plus half that of each edge that it is on."""
        halves = np.repeat(self.edge_scores / 2, 2)
        return self.word_scores + np.bincount(self.edges.ravel(), halves, len(self.words))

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


def as_text(why: Explanation) -> str:
    """A summary, with the repeats of a word or an edge added up."""
    terms: Counter[str] = Counter()
    for word, score in zip(why.words, why.word_scores, strict=True):
        terms[word + _origin(why, word)] += score
    graphs = {(True, True): "both", (True, False): why.label, (False, True): why.against_name}
    for (a, b), score, flags in zip(why.edges, why.edge_scores, why.in_graph.tolist(), strict=True):
        where = graphs.get(tuple(flags), "neither")
        terms[f"{why.words[a]} → {why.words[b]}  (an edge of {where})"] += score
    strongest = sorted(terms, key=lambda term: -abs(terms[term]))[:_N_TERMS]
    text = " ".join(why.text.split())
    lines = [
        text if len(text) < 80 else text[:78] + "…",
        f"{why.label} against {why.against_name}: {_sum(why)}",
    ]
    for term in filter(terms.get, strongest):
        bar = "+-"[bool(terms[term] < 0)] * round(_BAR * abs(terms[term] / terms[strongest[0]]))
        lines.append(f"  {terms[term]:+6.2f} {bar:{_BAR}} {term}")
    return "\n".join(map(_printable, lines))


def as_html(why: Explanation) -> str:
    """The text as typed. Shading is a word's total, and a line joins an edge of the class."""
    totals = why.totals
    parts = []
    at = 0
    strengths = np.abs(totals) / max(np.abs(totals).max(initial=0), 1e-9)
    steps = {b: i for i, (a, b) in enumerate(why.edges.tolist()) if b == a + 1}
    for i, (start, end) in enumerate(why.spans.tolist()):
        start = max(start, at)  # one character can make several tokens
        if end <= start:
            continue
        tip = f"{why.words[i]}: {why.word_scores[i]:+.3f}{_origin(why, why.words[i])}"
        gap = _escape(why.text[at:start])
        if i in steps:
            tip += f"; the step to it: {why.edge_scores[steps[i]]:+.3f}"
            gap = _span(gap, _EDGE) if why.in_graph[steps[i], 0] else gap
        shade = _shade(_FOR if totals[i] > 0 else _AGAINST, strengths[i])
        parts += [gap, _span(_escape(why.text[start:end]), shade, tip)]
        at = end
    names = (
        _span(_escape(name), _shade(colour, 1))
        for name, colour in ((why.label, _FOR), (why.against_name, _AGAINST))
    )
    legend = (
        f'<div style="opacity:.7;font-size:smaller">{_span("&nbsp;&nbsp;", _EDGE)} '
        f"marks an edge of the graph of {_escape(why.label)}</div>"
    )
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="margin:1em 0;max-width:60em">'
        f"<div>{' against '.join(names)}: {_sum(why)}</div>"
        '<div dir="auto" style="white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.9">'
        f"{''.join(parts)}{_escape(why.text[at:])}</div>"
        f"{legend if steps else ''}</div>"
    )


def _origin(why: Explanation, word: str) -> str:
    sources = (why.learned_from or {}).get(word)
    return f"  (learnt from {', '.join(sources)})" if sources else ""


def _sum(why: Explanation) -> str:
    parts = {"words": why.word_scores.sum(), "edges": why.edge_scores.sum(), "bias": why.bias}
    if why.encoder_score:
        parts["encoder"] = why.encoder_score
    if abs(why.remainder) >= 0.005:
        parts["remainder"] = why.remainder
    return f"{why.score:+.2f} = " + ", ".join(f"{name} {x:+.2f}" for name, x in parts.items())


def _printable(line: str) -> str:
    """Keep a text's control characters from steering the terminal."""
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else ascii(c)[1:-1] for c in line)


def _escape(value: Any) -> str:
    # Notebooks read what lies between two dollar signs as mathematics, unless a tag intervenes.
    return html.escape(str(value)).replace("$", "<span>$</span>")


def _shade(colour: str, strength: float) -> str:
    return f"background:rgba({colour},{0.6 * strength:.2f});border-radius:3px;padding:1px 0"


def _span(content: str, style: str, tip: str = "") -> str:
    title = f' title="{html.escape(tip)}"' if tip else ""
    return f'<span style="{style}"{title}>{content}</span>'
