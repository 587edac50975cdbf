"""A class's graph, and a text's walk."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.labels import class_index
from sk_textgraph._explanation.explanation import Explanation
from sk_textgraph.plotting._display import (
    AS_TYPED,
    BLUE,
    GREY,
    ORANGE,
    Display,
    last_step,
    short,
    texts_for,
)


class ClassGraphDisplay(Display):
    """A class's graph around its strongest words, on a circle so that no names collide.

    Parameters
    ----------
    words : dict
        The strongest words and their weights.
    edges : list of (str, str, float)
        Weighted edges. Their other ends are drawn as plain nodes.
    label : object
        The class.

    Examples
    --------
    >>> from sk_textgraph import DGoWClassifier, plotting
    >>> model = DGoWClassifier().fit(["oil rose", "as oil rose", "a goal"], ["oil", "oil", "sport"])
    >>> plotting.ClassGraphDisplay.from_estimator(model, "oil").edges[0][:2]
    ('oil', 'rose')
    """

    def __init__(
        self, words: Mapping[str, float], edges: Sequence[tuple[str, str, float]], label: Any
    ) -> None:
        self.words, self.edges, self.label = words, edges, label

    @classmethod
    def from_estimator(
        cls, estimator: Any, label: Any, *, n_words: int = 15, n_edges: int = 30, ax: Any = None
    ) -> Self:
        """Draw a class's strongest words, and the strongest edges that touch them.

        Parameters
        ----------
        estimator : DGoWClassifier, or a pipeline that ends in one
            A fitted classifier.
        label : object
            One of its classes.
        n_words, n_edges : int, default=15 and 30
            The most of each to draw.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : ClassGraphDisplay
        """
        rules.check_value("n_edges", n_edges, rules.integer(1))
        model = last_step(estimator, "top_edges", "DGoWClassifier")
        rankings = model.top_words(n_words)
        label = list(rankings)[class_index(model.classes_, label)]
        words = dict(rankings[label])
        edges = model.top_edges(20 * n_edges)[label]
        edges = [(a, b, weight) for a, b, weight in edges if a != b and (a in words or b in words)]
        return cls(words, edges[:n_edges], label).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 7, 7

    def _draw(self, *axes: Any) -> None:
        (ax,) = axes
        names = list(
            dict.fromkeys([*self.words, *(end for edge in self.edges for end in edge[:2])])
        )
        ends = np.array([[names.index(a), names.index(b)] for a, b, _ in self.edges], int)
        ends, n = ends.reshape(-1, 2), max(len(names), 1)
        joined = sp.csr_array((np.ones(len(ends)), ends.T), (n, n))
        angles = 2 * np.pi * np.argsort(reverse_cuthill_mckee(joined)) / n  # neighbours lie close
        places = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        t = np.linspace(0, 1, 30)[:, None]
        for (a, b), strength in zip(
            places[ends], _relative([e[2] for e in self.edges]), strict=True
        ):
            bend = (a + b) / 2 * 0.8 * max(a @ b, 0) ** 2
            curve = (1 - t) ** 2 * a + 2 * t * (1 - t) * bend + t**2 * b
            ax.plot(*curve.T, color=BLUE, alpha=0.55, lw=0.5 + 3 * strength, zorder=1)
        strengths = dict(zip(self.words, _relative(list(self.words.values())), strict=True))
        for name, place, angle in zip(names, places, np.degrees(angles), strict=False):
            strong, left = name in strengths, place[0] < 0
            ax.scatter(
                *place, s=20 + 160 * strengths.get(name, 0), color=ORANGE if strong else GREY
            )
            ax.text(
                *1.08 * place,
                short(name),
                rotation=angle + 180 * left,
                rotation_mode="anchor",
                ha="right" if left else "left",
                va="center",
                fontsize=9,
                fontweight="bold" if strong else "normal",
                **AS_TYPED,
            )
        ax.set(xlim=(-1.7, 1.7), ylim=(-1.7, 1.7), aspect="equal")
        ax.set_title(f"{short(self.label)}: its strongest words, and their edges", **AS_TYPED)
        ax.axis("off")


class WalkDisplay(Display):
    """One text's walk in two classes' graphs, side by side.

    A solid step is an edge of that class's graph, and a dotted one is not. A word is coloured in
    the class that it speaks for, at a size that follows its total.

    Parameters
    ----------
    explanation : Explanation
        From ``DGoWClassifier.explain``.
    max_words : int, default=30
        Of a longer text, the stretch of this length that counts most is drawn.

    Examples
    --------
    >>> from sk_textgraph import DGoWClassifier, plotting
    >>> model = DGoWClassifier().fit(["oil rose fast", "a late goal"], ["energy", "sport"])
    >>> display = plotting.WalkDisplay.from_estimator(model, "oil rose late")
    >>> [ax.get_title().splitlines()[0] for ax in display.ax_]
    ['energy', 'sport']
    """

    _n_panels = 2

    def __init__(self, explanation: Explanation, max_words: int = 30) -> None:
        self.explanation, self.max_words = explanation, max_words

    @classmethod
    def from_estimator(
        cls, estimator: Any, text: str, *, against: Any = None, max_words: int = 30, ax: Any = None
    ) -> Self:
        """Draw a text's walk in its predicted class and in another.

        Parameters
        ----------
        estimator : DGoWClassifier, or a pipeline that ends in one
            A fitted classifier.
        text : str
            The text.
        against : object, default=None
            The other class. None is the runner-up.
        max_words : int, default=30
            The most words to draw.
        ax : matplotlib Axes, or two of them, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : WalkDisplay
        """
        rules.check_value("text", text, rules.instance("one string", str))
        rules.check_value("max_words", max_words, rules.integer(1))
        model = last_step(estimator, "explain", "DGoWClassifier")
        (why,) = model.explain(texts_for(estimator, [text]), against)
        return cls(why, max_words).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 7, 1.2 + 0.24 * min(len(self.explanation.words), self.max_words)

    def _draw(self, *axes: Any) -> None:
        why, totals = self.explanation, self.explanation.totals
        n = min(len(totals), self.max_words)
        first = int(np.convolve(np.abs(totals), np.ones(n), "valid").argmax()) if n else 0
        shown = np.arange(first, first + n)
        # At a wide window, only the step from the word before is drawn.
        last = np.unique(why.edges[:, 1], return_index=True)[1]
        last = last[np.isin(why.edges[last], shown).all(axis=1)]
        sizes = 15 + 170 * _relative(np.abs(totals[shown]))
        sides = zip(axes, (why.label, why.against_name), (BLUE, ORANGE), (1, -1), strict=True)
        for side, (ax, label, colour, sign) in enumerate(sides):
            for step, is_edge in zip(why.edges[last], why.in_graph[last, side], strict=True):
                style = {"color": colour, "lw": 3} if is_edge else {"color": GREY, "ls": ":"}
                ax.plot([0, 0], step, zorder=1, **style)
            helps = sign * totals[shown] > 0
            faces = np.where(helps, colour, "white").tolist()
            ax.scatter(
                0 * shown, shown, np.where(helps, sizes, 15), facecolor=faces, edgecolor=GREY
            )
            for i, helpful in zip(shown, helps, strict=True):
                ax.text(0.1, i, short(why.words[i]), va="center", fontsize=9, **AS_TYPED)
                if helpful:
                    ax.text(-0.1, i, f"{abs(totals[i]):+.2f}", ha="right", va="center", fontsize=8)
            count = f"{why.in_graph[last, side].sum()} of these {len(last)} steps are its edges"
            ax.set_title(f"{short(label)}\n{count}", fontsize=10, **AS_TYPED)
            ax.set(xlim=(-0.8, 1.2), ylim=(first + n, first - 1))
            ax.axis("off")


def _relative(weights: Any) -> np.ndarray:
    """Scale to at most one. Logits can be negative, and are first moved up."""
    weights = np.asarray(weights, float) - np.min(weights, initial=0)
    return weights / max(weights.max(initial=0), 1e-9)
