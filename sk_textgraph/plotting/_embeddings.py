"""The Label GCN's vectors."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.manifold import TSNE

from sk_textgraph._base import parameters as rules
from sk_textgraph._data.labels import as_labels
from sk_textgraph.plotting._display import COLOURS, Display, last_step, name_points, texts_for

_MARKERS = "os^vDPX<>p"  # ten, against seven colours, give seventy pairs before one repeats


class EmbeddingDisplay(Display):
    """Texts and label nodes in each layer of a Label GCN, flattened by t-SNE.

    Parameters
    ----------
    layers : list of ndarray of shape (n_texts + n_classes, 2)
        For each layer, the places of the texts and then of the labels.
    y : ndarray of shape (n_texts,)
        The texts' labels.
    labels : ndarray of shape (n_classes,)
        The label nodes' names.

    Examples
    --------
    >>> from sk_textgraph import LabelGCNClassifier, plotting
    >>> X, y = ["oil rose", "gas fell", "a late goal", "big win"], ["oil", "oil", "sport", "sport"]
    >>> model = LabelGCNClassifier().fit(X, y)
    >>> [ax.get_title() for ax in plotting.EmbeddingDisplay.from_estimator(model, X, y).ax_]
    ['Layer 1', 'Layer 2']
    """

    def __init__(self, layers: Sequence[np.ndarray], y: np.ndarray, labels: np.ndarray) -> None:
        self.layers = layers
        self.y = y
        self.labels = labels
        self._n_panels = len(layers)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike,
        *,
        n_texts: int = 1500,
        random_state: Any = 0,
        ax: Any = None,
    ) -> Self:
        """Embed texts, and draw them among the label nodes.

        Parameters
        ----------
        estimator : LabelGCNClassifier, or a pipeline or a search that holds one
            A fitted classifier that has label nodes.
        X, y : array-like
            The texts and their labels.
        n_texts : int, default=1500
            The most texts to draw. Small classes keep the greatest share.
        random_state : int, RandomState or Generator, default=0
            Decides the sample and t-SNE's start.
        ax : matplotlib Axes, or one for each layer, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : EmbeddingDisplay
        """
        rules.check_value("n_texts", n_texts, rules.integer(1))
        model = last_step(estimator, "embed_labels", "LabelGCNClassifier")
        texts = texts_for(estimator, X)
        labels = as_labels(y, len(texts))
        rng = rules.generator(random_state)
        _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        # Scaling the random keys by the class's size draws about as many texts from each class.
        rows = np.argsort(rng.random(len(texts)) * sizes[classes])[:n_texts]
        sample = [texts[row] for row in rows]
        layers = []
        for layer in range(1, model.n_layers + 1):
            vectors = np.vstack([model.embed_texts(sample, layer), model.embed_labels(layer)])
            # t-SNE looks at three times as many neighbours as its perplexity.
            perplexity = min(30, len(vectors) / 3)
            seed = int(rng.integers(2**31))
            tsne = TSNE(metric="cosine", perplexity=perplexity, init="random", random_state=seed)
            layers.append(tsne.fit_transform(vectors))
        return cls(layers, labels[rows], model.classes_).plot(ax)

    def _size(self) -> tuple[float, float]:
        side = 5 if len(self.labels) < 25 else 7.5
        return side * len(self.layers), side

    def _draw(self, *axes: Any) -> None:
        n_texts = len(self.y)
        names = self.labels.tolist()
        has_no_node = ~np.isin(self.y, self.labels)
        for number, (ax, places) in enumerate(zip(axes, self.layers, strict=True), start=1):
            text_places = places[:n_texts]
            label_places = places[n_texts:]
            ax.scatter(*text_places[has_no_node].T, s=6, color="0.8")
            for i, (name, colour, marker) in enumerate(zip(names, cycle(COLOURS), cycle(_MARKERS))):
                style = {"color": colour, "marker": marker}
                ax.scatter(*text_places[self.y == name].T, s=12, alpha=0.5, linewidth=0, **style)
                ax.scatter(*label_places[i], s=55, edgecolor="black", zorder=3, **style)
            ax.set(title=f"Layer {number}", xticks=[], yticks=[])
            ax.set_xlabel("Small marks are texts, and outlined ones are label nodes")
            ax.margins(0.1)
        # The names go last, since their places depend on the layout of all the panels.
        backing = {"facecolor": "white", "alpha": 0.75, "pad": 0.5, "linewidth": 0}
        for ax, places in zip(axes, self.layers, strict=True):
            name_points(ax, places[n_texts:], names, bbox=backing)
