"""A class's graph, and a text's walk."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from sk_textgraph._base import parameters as rules
from sk_textgraph._data.labels import class_index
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
        self.words = words
        self.edges = edges
        self.label = label

    @classmethod
    def from_estimator(
        cls, estimator: Any, label: Any, *, n_words: int = 15, n_edges: int = 30, ax: Any = None
    ) -> Self:
        """Draw a class's strongest words, and the strongest edges that touch them.

        Parameters
        ----------
        estimator : DGoWClassifier, or a pipeline or a search that holds one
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
        # Many strong edges touch none of these words, so more are asked for than are drawn.
        edges = model.top_edges(20 * n_edges)[label]
        edges = [(a, b, weight) for a, b, weight in edges if a != b and (a in words or b in words)]
        return cls(words, edges[:n_edges], label).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 7, 7

    def _draw(self, *axes: Any) -> None:
        (ax,) = axes
        edge_words = [word for edge in self.edges for word in edge[:2]]
        names = list(dict.fromkeys([*self.words, *edge_words]))
        ends = np.array([names.index(word) for word in edge_words], int).reshape(-1, 2)
        angles = _angles_on_circle(ends, max(len(names), 1))
        places = np.stack([np.cos(angles), np.sin(angles)], axis=1)

        edge_strengths = _scale_to_unit([weight for _, _, weight in self.edges])
        for (start, end), strength in zip(places[ends], edge_strengths, strict=True):
            ax.plot(*_arc(start, end).T, color=BLUE, alpha=0.55, lw=0.5 + 3 * strength, zorder=1)

        word_strengths = dict(
            zip(self.words, _scale_to_unit(list(self.words.values())), strict=True)
        )
        for name, place, angle in zip(names, places, np.degrees(angles), strict=False):
            is_strong = name in word_strengths
            size = 20 + 160 * word_strengths.get(name, 0)
            ax.scatter(*place, s=size, color=ORANGE if is_strong else GREY)
            # Names point outwards. Those on the left are turned, or they would be upside down.
            is_left = place[0] < 0
            ax.text(
                *1.08 * place,
                short(name),
                rotation=angle + 180 * is_left,
                rotation_mode="anchor",
                ha="right" if is_left else "left",
                va="center",
                fontsize=9,
                fontweight="bold" if is_strong else "normal",
                **AS_TYPED,
            )
        ax.set(xlim=(-1.7, 1.7), ylim=(-1.7, 1.7), aspect="equal")
        ax.set_title(f"{short(self.label)}: its strongest words, and their edges", **AS_TYPED)
        ax.axis("off")


class WalkDisplay(Display):
    """One text's walk in two classes' graphs, side by side.

    A solid step is an edge of that class's graph, and a dotted one is not. A word is coloured in
    the class that it supports, and its size shows its total contribution.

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
        self.explanation = explanation
        self.max_words = max_words

    @classmethod
    def from_estimator(
        cls, estimator: Any, text: str, *, against: Any = None, max_words: int = 30, ax: Any = None
    ) -> Self:
        """Draw a text's walk in its predicted class and in another.

        Parameters
        ----------
        estimator : DGoWClassifier, or a pipeline or a search that holds one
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
        why = self.explanation
        totals = why.totals
        n_shown = min(len(totals), self.max_words)
        first = _strongest_stretch(totals, n_shown)
        shown = np.arange(first, first + n_shown)
        # At a wide window, only the step from the word before is drawn. It is the first one listed.
        _, steps = np.unique(why.edges[:, 1], return_index=True)
        steps = steps[np.isin(why.edges[steps], shown).all(axis=1)]
        sizes = 15 + 170 * _scale_to_unit(np.abs(totals[shown]))
        # A positive total supports the predicted class, and a negative one the other.
        sides = zip(axes, (why.label, why.against_name), (BLUE, ORANGE), (1, -1), strict=True)
        for side, (ax, label, colour, sign) in enumerate(sides):
            in_graph = why.in_graph[steps, side]
            for ends, is_edge in zip(why.edges[steps], in_graph, strict=True):
                style = {"color": colour, "lw": 3} if is_edge else {"color": GREY, "ls": ":"}
                ax.plot([0, 0], ends, zorder=1, **style)
            helps = sign * totals[shown] > 0
            faces = np.where(helps, colour, "white").tolist()
            areas = np.where(helps, sizes, 15)
            ax.scatter(np.zeros(n_shown), shown, areas, facecolor=faces, edgecolor=GREY)
            for i, helpful in zip(shown, helps, strict=True):
                ax.text(0.1, i, short(why.words[i]), va="center", fontsize=9, **AS_TYPED)
                if helpful:
                    ax.text(-0.1, i, f"{abs(totals[i]):+.2f}", ha="right", va="center", fontsize=8)
            count = f"{in_graph.sum()} of these {len(steps)} steps are its edges"
            ax.set_title(f"{short(label)}\n{count}", fontsize=10, **AS_TYPED)
            ax.set(xlim=(-0.8, 1.2), ylim=(first + n_shown, first - 1))
            ax.axis("off")


def _angles_on_circle(ends: np.ndarray, n_nodes: int) -> np.ndarray:
    """Space the nodes evenly, in an order that puts the two ends of an edge close together."""
    adjacency = sp.csr_array((np.ones(len(ends)), ends.T), (n_nodes, n_nodes))
    ranks = np.argsort(reverse_cuthill_mckee(adjacency))
    return 2 * np.pi * ranks / n_nodes


def _arc(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return a quadratic Bézier curve between two points of the unit circle."""
    # An edge between near points stays by the rim, and any other bends towards the centre.
    nearness = max(start @ end, 0) ** 2
    control = (start + end) / 2 * 0.8 * nearness
    t = np.linspace(0, 1, 30)[:, None]
    return (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end


def _strongest_stretch(totals: np.ndarray, length: int) -> int:
    """Return the start of the ``length`` consecutive words that count most, for either class."""
    if not length:
        return 0
    moving_sums = np.convolve(np.abs(totals), np.ones(length), "valid")
    return int(moving_sums.argmax())


def _scale_to_unit(weights: Any) -> np.ndarray:
    """Return the weights scaled into [0, 1], after shifting them up if any is negative."""
    weights = np.asarray(weights, float) - np.min(weights, initial=0)
    return weights / max(weights.max(initial=0), 1e-9)
