"""How the classes compare."""

from collections import Counter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import recall_score

from sk_textgraph._base import parameters as rules
from sk_textgraph._builder.estimator import DiscriminativeGraphBuilder
from sk_textgraph._data.labels import as_labels
from sk_textgraph._text.texts import as_texts
from sk_textgraph.analysis import class_similarity, fastgae_embedding, spectral_embedding
from sk_textgraph.plotting._display import AS_TYPED, BLUE, Display, name_points, short

_MOST_NUMBERED = 10  # classes, beyond which a heat map's cells are too small for their values
_MOST_NAMED = 12  # points of a scatter plot, beyond which their names and lines tangle
_N_WORST = 5  # points that are named in a larger one
_MOST_ROWS = 100
_ROW_HEIGHT = 0.12  # inches, the least that a name needs


class ClassSimilarityDisplay(Display):
    """The class similarity δ as heat maps, in the mixed graph and in the discriminative one.

    Parameters
    ----------
    mixed, discriminative : ndarray of shape (n_classes, n_classes)
        From ``analysis.class_similarity``.
    labels : array-like of shape (n_classes,)
        The classes.

    Examples
    --------
    >>> from sk_textgraph import plotting
    >>> X, y = ["oil rose", "rose oil", "late goal", "goal late"], [0, 0, 1, 1]
    >>> plotting.ClassSimilarityDisplay.from_texts(X, y).discriminative.round(2).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """

    _n_panels = 2

    def __init__(self, mixed: np.ndarray, discriminative: np.ndarray, labels: Any) -> None:
        self.mixed = mixed
        self.discriminative = discriminative
        self.labels = labels

    @classmethod
    def from_texts(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        *,
        method: str = "spectral",
        random_state: Any = 0,
        ax: Any = None,
        **settings: Any,
    ) -> Self:
        """Build both kinds of graph, embed their nodes, and draw δ.

        Parameters
        ----------
        X : iterable of str
            The texts.
        y : array-like of shape (n_texts,)
            Their labels.
        method : {"spectral", "fastgae"}, default="spectral"
            The embedding.
        random_state : int, RandomState or Generator, default=0
            Decides the embedding and the texts that are drawn.
        ax : matplotlib Axes, or two of them, default=None
            Where to draw. None makes a new figure.
        **settings : dict
            For ``DiscriminativeGraphBuilder``, such as ``window``.

        Returns
        -------
        display : ClassSimilarityDisplay
        """
        rules.check_value("method", method, rules.one_of("spectral", "fastgae"))
        embed: Any = spectral_embedding if method == "spectral" else fastgae_embedding
        texts = as_texts(X)
        labels = as_labels(y, len(texts))
        deltas = {}
        for graph in "mixed", "discriminative":
            builder = DiscriminativeGraphBuilder(graph=graph, **settings).fit(texts, labels)
            vectors = embed(builder, random_state=random_state)
            deltas[graph] = class_similarity(
                builder, vectors, texts, labels, random_state=random_state
            )
        return cls(**deltas, labels=np.unique(labels)).plot(ax)

    def _size(self) -> tuple[float, float]:
        side = max(4.5, 1.5 + 0.13 * len(self.labels))
        return 2 * side + 1, side

    def _draw(self, *axes: Any) -> None:
        names = [short(label) for label in self.labels]
        numbered = len(names) <= _MOST_NUMBERED
        style = {"fontsize": 9 if numbered else 7, **AS_TYPED}
        for ax, graph in zip(axes, ["mixed", "discriminative"], strict=True):
            delta = np.asarray(getattr(self, graph))
            ax.set_facecolor("0.75")  # shows where δ is not defined
            image = ax.imshow(delta, cmap="RdBu", vmin=-1, vmax=1)
            ax.set_xticks(range(len(names)), names, rotation=90, **style)
            ax.set_yticks(range(len(names)), names, **style)
            ax.set_title(f"The {graph} graph")
            for i, j in np.argwhere(np.isfinite(delta) & numbered):
                colour = "white" if abs(delta[i, j]) > 0.6 else "black"
                ax.text(j, i, f"{delta[i, j]:z.2f}", ha="center", va="center", c=colour, size=8)
        self.figure_.colorbar(image, ax=axes, shrink=0.7, label="δ, the mean cosine of two texts")


class ClassAccuracyDisplay(Display):
    """Each class's accuracy on test texts, against its number of training texts.

    Up to 12 classes are named points. More get a row each, from the largest down. If the axes are
    too low for that, as by default beyond 100 classes, they are points with the five worst named.

    Parameters
    ----------
    sizes, accuracies, labels : array-like of shape (n_classes,)
        Each class's training texts, the share of its test texts that were right, and its name.

    Examples
    --------
    >>> from sk_textgraph import plotting
    >>> display = plotting.ClassAccuracyDisplay.from_predictions(
    ...     ["a", "a", "b", "b"], ["a", "a", "a", "b"], y_train=["a"] * 9 + ["b"]
    ... )
    >>> display.sizes.tolist(), display.accuracies.tolist()
    ([9, 1], [1.0, 0.5])
    """

    def __init__(self, sizes: np.ndarray, accuracies: np.ndarray, labels: Any) -> None:
        self.sizes = sizes
        self.accuracies = accuracies
        self.labels = labels

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: ArrayLike, y: ArrayLike, *, y_train: ArrayLike, ax: Any = None
    ) -> Self:
        """Predict test texts, and draw.

        Parameters
        ----------
        estimator : classifier
            Any fitted classifier.
        X, y : array-like
            The test texts and their labels.
        y_train : array-like
            The training labels.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : ClassAccuracyDisplay
        """
        return cls.from_predictions(y, estimator.predict(X), y_train=y_train, ax=ax)

    @classmethod
    def from_predictions(
        cls, y_true: ArrayLike, y_pred: ArrayLike, *, y_train: ArrayLike, ax: Any = None
    ) -> Self:
        """Draw from predictions.

        Parameters
        ----------
        y_true, y_pred : array-like of shape (n_texts,)
            The test labels, and the predicted ones.
        y_train : array-like
            The training labels.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : ClassAccuracyDisplay
        """
        labels = np.unique(y_true)
        counts = Counter(np.ravel(y_train).tolist())
        sizes = np.array([counts[label] for label in labels.tolist()])
        # A class's recall is the accuracy on its own texts.
        accuracies = recall_score(y_true, y_pred, labels=labels, average=None)
        return cls(sizes, accuracies, labels).plot(ax)

    def _size(self) -> tuple[float, float]:
        n_classes = len(self.labels)
        return (7, 1 + 0.17 * n_classes) if _MOST_NAMED < n_classes <= _MOST_ROWS else (7, 4.5)

    def _draw(self, *axes: Any) -> None:
        (ax,) = axes
        # The largest classes come first, and so have the first choice of a place for their name.
        order = np.argsort(self.sizes, kind="stable")[::-1]
        points = np.stack([self.sizes, 100 * np.asarray(self.accuracies)], axis=1)[order]
        labels = np.asarray(self.labels, dtype=object)[order]
        room = ax.get_window_extent().height / ax.figure.dpi / _ROW_HEIGHT
        if _MOST_NAMED < len(labels) <= room:
            _draw_rows(ax, points, labels)
        else:
            _draw_points(ax, points, labels)


def _draw_rows(ax: Any, points: np.ndarray, labels: np.ndarray) -> None:
    sizes, accuracies = points.T
    rows = np.arange(len(labels))
    names = [f"{short(label)} ({size:,.0f})" for label, size in zip(labels, sizes, strict=True)]
    ax.scatter(accuracies, rows, s=22, color=BLUE, zorder=3)
    ax.set_yticks(rows, names, fontsize=8, **AS_TYPED)
    ax.set(xlim=(-2, 102), ylim=(len(rows) - 0.3, -0.7))
    ax.set(xlabel="Test accuracy, %", ylabel="Class (training texts)")
    ax.grid(alpha=0.2)


def _draw_points(ax: Any, points: np.ndarray, labels: np.ndarray) -> None:
    sizes, accuracies = points.T
    ax.scatter(sizes, accuracies, s=22, color=BLUE, zorder=3)
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)  # a class may have no training text
    ax.xaxis.set_major_formatter("{x:,.0f}")
    # The margins leave room for the names.
    ax.set(xlim=(sizes.min() / 2 - 0.2, 2 * sizes.max() + 1), ylim=(-12, 120))
    ax.set(xlabel="Training texts", ylabel="Test accuracy, %", yticks=range(0, 101, 20))
    ax.grid(alpha=0.2)
    is_crowded = len(labels) > _MOST_NAMED
    named = np.argsort(accuracies, kind="stable")[:_N_WORST] if is_crowded else slice(None)
    name_points(ax, points[named], labels[named].tolist())
