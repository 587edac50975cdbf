"""An explanation's numbers, as plain text and as HTML."""

import html
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class Account:
    """``Explanation`` documents the fields."""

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

    @property
    def against_name(self) -> Any:
        """What ``label`` is compared with, in words."""
        return f"not {self.label}" if self.against is None else self.against

    @property
    def totals(self) -> np.ndarray:
        """Each token's score, plus half that of each edge that it is on."""
        halves = np.repeat(self.edge_scores / 2, 2)
        return self.word_scores + np.bincount(self.edges.ravel(), halves, len(self.words))


_N_TERMS = 10
_BAR = 16  # characters
# Okabe and Ito's blue and orange. Translucent, they suit light and dark pages alike.
_FOR = "0,114,178"
_AGAINST = "230,120,0"
_EDGE = "border-bottom:2px solid rgba(128,128,128,.8);"


def as_text(why: Account) -> str:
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


def as_html(why: Account) -> str:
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
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="margin:1em 0;max-width:60em">'
        f"<div>{' against '.join(names)}: {_sum(why)}</div>"
        '<div dir="auto" style="white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.9">'
        f"{''.join(parts)}{_escape(why.text[at:])}</div>"
        f'<div style="opacity:.7;font-size:smaller">{_span("&nbsp;&nbsp;", _EDGE)} '
        f"marks an edge of the graph of {_escape(why.label)}</div></div>"
    )


def _origin(why: Account, word: str) -> str:
    sources = (why.learned_from or {}).get(word)
    return f"  (learnt from {', '.join(sources)})" if sources else ""


def _sum(why: Account) -> str:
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
