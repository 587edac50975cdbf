"""The transformer that builds a graph of words for each class."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._estimators import parameters as rules
from sk_textgraph._estimators.base import TextEstimator, walk
from sk_textgraph._estimators.labels import as_labels
from sk_textgraph._graph.export import to_networkx
from sk_textgraph._graph.pmi import positive_pmi
from sk_textgraph._graph.windows import WindowCounts, count_windows
from sk_textgraph._text.tokenizer import Tokenizer
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._text.walks import Walks

if TYPE_CHECKING:
    import networkx
    from torch_geometric.data import Data


class DiscriminativeGraphBuilder(TransformerMixin, TextEstimator, auto_wrap_output_keys=None):
    """Build a graph of words for each class, and turn texts into walks.

    Two words of a class are joined when their pointwise mutual information (PMI), counted over
    sliding windows of that class's texts, is positive. A classifier placed after the builder
    takes its tokens and settings but counts its own graphs, from the rows it is trained on, so
    labels cannot leak wherever the data is split.

    Parameters
    ----------
    window : int, default=2
        The number of tokens in a window, from 2 to 1000.
    graph : {"discriminative", "mixed"}, default="discriminative"
        A graph for each class, or one for the whole corpus, which needs no labels.
    tokenizer : callable, default=None
        Splits a normalised text into tokens. The default keeps words, numbers and emoji, and
        splits scripts that have no spaces into characters.
    lowercase : bool, default=True
        Whether to lower the case before tokenising.
    stop_words : "english" or list of str, default=None
        Tokens to remove. scikit-learn's English list includes negations.
    min_df : int or float, default=1
        The least number, or share, of texts that a word must be in to be a node.
    max_features : int, default=None
        Keep only this many of the most frequent words.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of their graphs. A mixed graph has none.
    node_words_ : ndarray of shape (n_nodes,)
        The word of each row of ``adjacency()``.
    node_classes_ : ndarray of shape (n_nodes,)
        The class of each row of ``adjacency()``. A mixed graph has none.

    References
    ----------
    .. [1] Abbahaddou, Lutzeyer and Vazirgiannis, "Graph Neural Networks on Discriminative
       Graphs of Words", 2023.

    Examples
    --------
    >>> from sk_textgraph import DiscriminativeGraphBuilder
    >>> texts = ["oil rose", "gas fell", "late goal"]
    >>> builder = DiscriminativeGraphBuilder().fit(texts, ["energy", "energy", "sport"])
    >>> matrix, words = builder.class_graph("energy")
    >>> words.tolist()
    ['fell', 'gas', 'oil', 'rose']
    >>> matrix.toarray()[2].round(2)
    array([0.  , 0.  , 0.  , 0.69])
    >>> builder.transform(["Oil slid"])[0]
    ['oil', 'slid']
    """

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **rules.TEXT_RULES,
        "window": rules.WINDOW,
        "graph": rules.one_of("discriminative", "mixed"),
    }

    classes_: np.ndarray
    node_words_: np.ndarray

    def __init__(
        self,
        *,
        window: int = 2,
        graph: str = "discriminative",
        tokenizer: Tokenizer | None = None,
        lowercase: bool = True,
        stop_words: Collection[str] | str | None = None,
        min_df: float = 1,
        max_features: int | None = None,
    ) -> None:
        self.window = window
        self.graph = graph
        self.tokenizer = tokenizer
        self.lowercase = lowercase
        self.stop_words = stop_words
        self.min_df = min_df
        self.max_features = max_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.graph != "mixed"
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Count the windows of each graph.

        Parameters
        ----------
        X : iterable of str
            The texts.
        y : array-like of shape (n_texts,), default=None
            A label for each text. A mixed graph ignores them.

        Returns
        -------
        self : object
            The fitted builder.
        """
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Walks:
        """Count the windows of each graph, and return the texts as walks.

        Parameters
        ----------
        X : iterable of str
            The texts.
        y : array-like of shape (n_texts,), default=None
            A label for each text. A mixed graph ignores them.

        Returns
        -------
        walks : Walks
            As from ``transform``.
        """
        rules.check_parameters(self, self._rules)
        walks = walk(X, {**self._own_settings(), "graph": self.graph})
        vocabulary = Vocabulary.select(walks.tokens, self.min_df, self.max_features)
        if self.graph == "mixed":
            classes, graphs = np.zeros(1), np.zeros(len(walks), np.int64)
        else:
            classes, graphs = np.unique(as_labels(y, len(walks)), return_inverse=True)
        counts = count_windows(vocabulary.encode(walks.tokens), graphs, len(classes), self.window)
        attributes = {"node_words_": np.array(vocabulary.words, dtype=object)[counts.word]}
        if self.graph != "mixed":
            attributes |= {"classes_": classes, "node_classes_": classes[counts.graph]}
        self._commit({"settings": walks.settings, "counts": vars(counts)}, **attributes)
        return walks

    def transform(self, X: ArrayLike) -> Walks:
        """Tokenise texts.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        walks : Walks
            A sequence that splitters can slice. ``walks[i]`` lists a text's tokens, unseen ones
            too, and ``walks.texts`` holds the texts as they were given.
        """
        check_is_fitted(self)
        return walk(X, self._state["settings"])

    def adjacency(self) -> sp.csr_array:
        """Return all the graphs as one block-diagonal matrix.

        Returns
        -------
        matrix : sparse array of shape (n_nodes, n_nodes)
            Symmetric positive PMI. ``node_words_`` and ``node_classes_`` name its rows.
        """
        return self._loaded().copy()

    def class_graph(self, label: Any) -> tuple[sp.csr_array, np.ndarray]:
        """Return one class's graph.

        Parameters
        ----------
        label : object
            One of ``classes_``.

        Returns
        -------
        matrix : sparse array of shape (n_words, n_words)
            Symmetric positive PMI.
        words : ndarray of shape (n_words,)
            The class's words, sorted.
        """
        check_is_fitted(self)
        if not hasattr(self, "classes_"):
            raise ValueError("A mixed graph has no classes. Use adjacency() and node_words_.")
        labels = self.classes_.tolist()
        if label not in labels:
            raise ValueError(f"{label!r} is not one of the classes: {labels!r:.200}.")
        nodes = np.flatnonzero(self._state["counts"]["graph"] == labels.index(label))
        return self._loaded()[nodes][:, nodes], self.node_words_[nodes]

    def to_pyg(self, label: Any = None) -> "Data":
        """Return the graphs, or one class's, for PyTorch Geometric.

        Parameters
        ----------
        label : object, default=None
            One of ``classes_``, or None for all the graphs.

        Returns
        -------
        data : torch_geometric.data.Data
            Has ``edge_index`` (both directions), ``edge_weight`` and ``words``. With all the
            graphs, ``y`` is each node's index in ``classes_``.
        """
        from sk_textgraph._network.export import to_data

        if label is not None:
            matrix, words = self.class_graph(label)
            return to_data(matrix, words.tolist())
        return to_data(self._loaded(), self.node_words_.tolist(), y=self._state["counts"]["graph"])

    def to_networkx(self, label: Any = None) -> "networkx.Graph":
        """Return the graphs, or one class's, for NetworkX.

        Parameters
        ----------
        label : object, default=None
            One of ``classes_``, or None for all the graphs.

        Returns
        -------
        graph : networkx.Graph
            Edges have a ``weight``. Nodes are words, or ``(label, word)`` pairs when several
            classes' graphs are returned.
        """
        matrix, words = (
            (self._loaded(), self.node_words_) if label is None else self.class_graph(label)
        )
        names = words.tolist()
        if label is None and hasattr(self, "node_classes_"):
            names = list(zip(self.node_classes_.tolist(), names, strict=True))
        return to_networkx(matrix, names)

    def _load(self) -> sp.csr_array:
        return positive_pmi(WindowCounts(**self._state["counts"]))
