"""Finding a text's nodes in a builder's graphs."""

from typing import Any

import numpy as np

from sk_textgraph._builder.estimator import DiscriminativeGraphBuilder
from sk_textgraph._data.labels import as_labels, class_index
from sk_textgraph._text.reading import tokenize_texts
from sk_textgraph._text.tokens import Tokens


class Nodes:
    """The nodes of a fitted builder's graphs, which share one numbering and one adjacency."""

    def __init__(self, builder: DiscriminativeGraphBuilder) -> None:
        if not isinstance(builder, DiscriminativeGraphBuilder):
            raise TypeError(f"builder must be a DiscriminativeGraphBuilder; got {builder!r:.80}.")
        self.adjacency = builder._loaded()
        self.words = builder.node_words_
        self.graph = builder._counts().graph  # the graph that each node is in
        self.settings = builder._state["settings"]
        self.classes = getattr(builder, "classes_", None)
        self.n_graphs = 1 if self.classes is None else len(self.classes)

    def by_class(self, X: Any, y: Any) -> dict[Any, Tokens]:
        """Return the texts of each class in ``y``, in sorted order."""
        tokens = tokenize_texts(X, self.settings).tokens
        classes, indices = np.unique(as_labels(y, len(tokens)), return_inverse=True)
        return {
            label: tokens.take(np.flatnonzero(indices == index))
            for index, label in enumerate(classes.tolist())
        }

    def graph_of(self, label: Any) -> int:
        """Return a class's graph. A mixed graph serves every class."""
        return 0 if self.classes is None else class_index(self.classes, label)

    def of_words(self, tokens: Tokens, graph: int) -> np.ndarray:
        """Return the node of each of ``tokens.words`` in a graph, or -1."""
        nodes = np.flatnonzero(self.graph == graph)
        node_of_word = dict(zip(self.words[nodes], nodes.tolist(), strict=True))
        return tokens.lookup(node_of_word)
