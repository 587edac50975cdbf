"""The transformer that builds a graph of words for each class."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.estimator import BaseTextEstimator
from sk_textgraph._base.parameters import Need
from sk_textgraph._builder.scorer import Scorer, fit_scorer, score_names
from sk_textgraph._data.folds import as_groups
from sk_textgraph._data.labels import (
    MOST_WITHOUT_SHORTLISTS,
    as_labels,
    check_n_classes,
    class_index,
    encode_labels,
    warn_of_spellings,
)
from sk_textgraph._data.training_data import refuse_dask
from sk_textgraph._graph.adjacency import positive_pmi, to_networkx
from sk_textgraph._graph.windows import WindowCounts, count_windows
from sk_textgraph._saved.format import from_plain, to_plain
from sk_textgraph._text.reading import stack_rows, stream, tokenize_texts
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokenizer import Tokenizer
from sk_textgraph._text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import networkx
    from torch_geometric.data import Data


@dataclass(kw_only=True, eq=False, repr=False)
class DiscriminativeGraphBuilder(TransformerMixin, BaseTextEstimator):
    """Build a graph of words for each class, and turn texts into walks.

    Two words of a class are joined when their pointwise mutual information (PMI), counted over
    sliding windows of that class's texts, is positive. A classifier placed after the builder
    takes its tokens and settings but counts its own graphs, from the rows it is trained on, so
    labels cannot leak wherever the data is split.

    With ``output="scores"``, ``fit_transform(X, y)`` differs from ``fit(X, y).transform(X)``, as
    in scikit-learn's ``TargetEncoder``: it scores each text in graphs built without its fold.
    Train the next estimator on the former, as ``Pipeline`` does.

    Parameters
    ----------
    window : int, default=2
        The number of tokens in a window, from 2 to 1000.
    graph : {"discriminative", "mixed"}, default="discriminative"
        A graph for each class, or one for the whole corpus, which needs no labels.
    output : {"walks", "scores"}, default="walks"
        Walks are for this package's classifiers. Scores are for any estimator, and are three
        columns a class: the linear walk score, the share of the text's steps that are edges of
        the class's graph, and their mean PMI, with zero for a step that is no edge.
    cv : int, default=5
        The folds for cross-fitting scores. Copies of a text share a fold. Fewer than 20 distinct
        texts are too few to cross-fit, and are scored in their own graphs.
    tokenizer : callable, default=None
        Splits a normalised text into tokens. The default keeps words, numbers and symbols, and
        splits scripts that have no spaces into characters.
    lowercase : bool, default=True
        Whether to lower the case before tokenising.
    stop_words : "english" or list of str, default=None
        Tokens to remove. scikit-learn's English list includes negations.
    min_df : int or float, default=1
        The least number, or share, of texts that a word must be in to be a node.
    max_features : int, default=None
        Keep only this many of the most frequent words.
    random_state : int, RandomState or Generator, default=None
        Decides the folds and the solver's order, for scores.
    n_jobs : int, default=None
        How many folds, or chunks of texts, joblib works on at once; -1 uses every core.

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

    # Otherwise groups that are meant for a splitter alone would be an error.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **rules.TEXT_RULES,
        "window": rules.WINDOW,
        "graph": rules.one_of("discriminative", "mixed"),
        "output": rules.one_of("walks", "scores"),
        "cv": rules.integer(2),
        "random_state": rules.RANDOM_STATE,
        "n_jobs": rules.N_JOBS,
    }
    # random_state is left out, since it is often set on every step of a pipeline.
    _needs: ClassVar[Sequence[Need]] = [
        Need("cv get_feature_names_out", "output='scores'", lambda self: self.output == "scores"),
        Need(
            "output class_graph",
            "a graph for each class, but graph='mixed' has one for all: see adjacency()",
            lambda self: self.graph != "mixed",
        ),
    ]

    if TYPE_CHECKING:
        classes_: np.ndarray

    window: int = 2
    graph: str = "discriminative"
    output: str = "walks"
    cv: int = 5
    tokenizer: Tokenizer | None = None
    lowercase: bool = True
    stop_words: Collection[str] | str | None = None
    min_df: float = 1
    max_features: int | None = None
    random_state: Any = None
    n_jobs: int | None = None

    @property
    def node_words_(self) -> np.ndarray:
        self._counts()
        return self._state["node_words"]

    @property
    def node_classes_(self) -> np.ndarray:
        check_is_fitted(self)
        return self.classes_[self._counts().graph]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.graph != "mixed"
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> Self:
        """Learn the graphs, whose windows are counted when they are first read.

        Parameters
        ----------
        X : iterable of str
            The texts.
        y : array-like of shape (n_texts,), default=None
            A label for each text. A mixed graph ignores them.
        groups : array-like of shape (n_texts,), default=None
            Only ``fit_transform`` uses them.

        Returns
        -------
        self : object
            The fitted builder.
        """
        self._fit(X, y, cross_fit=False)
        return self

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> TokenizedTexts | np.ndarray:
        """Learn the graphs, and transform the training texts.

        Parameters
        ----------
        X : iterable of str
            The texts.
        y : array-like of shape (n_texts,), default=None
            A label for each text. A mixed graph ignores them.
        groups : array-like of shape (n_texts,), default=None
            Texts of one group share a fold when scores are cross-fitted. None groups near-copies.

        Returns
        -------
        output : TokenizedTexts, or ndarray of shape (n_texts, 3 * n_classes)
            As from ``transform``, except that scores are cross-fitted.
        """
        return self._fit(X, y, cross_fit=True, groups=groups)

    def _fit(self, X: Any, y: Any, cross_fit: bool, groups: Any = None) -> Any:
        self._check_params()
        if self.graph != "mixed":
            refuse_dask("This fit runs in one process.", X=X, y=y, groups=groups)
        texts = tokenize_texts(X, replace(self._own_settings(X), graph=self.graph), self.n_jobs)
        vocabulary = Vocabulary.select(texts.tokens, self.min_df, self.max_features)
        attributes = {}
        graphs = np.zeros(len(texts), np.int64)
        if self.graph != "mixed":
            labels = as_labels(y, len(texts))
            attributes["classes_"], graphs = encode_labels(labels, allow_one=self.output == "walks")
            if self.output != "walks":
                check_n_classes(len(attributes["classes_"]), MOST_WITHOUT_SHORTLISTS)
            warn_of_spellings(attributes["classes_"])
        state: dict[str, Any] = {"settings": to_plain(texts.settings)}
        output: Any = texts
        if self.output == "scores":
            rng = rules.generator(self.random_state)
            cv = self.cv if cross_fit else None
            groups = None if groups is None else as_groups(groups, len(texts))
            scorer, output = fit_scorer(texts, vocabulary, graphs, groups, cv, rng, self.n_jobs)
            state["scorer"] = to_plain(scorer)
        self._commit(state, **attributes)
        # A classifier after the builder counts its own graphs, so these wait until they are read.
        self._cache["uncounted"] = (vocabulary.encode(texts.tokens), graphs)
        return output

    def transform(self, X: ArrayLike) -> TokenizedTexts | np.ndarray:
        """Turn texts into walks, or score them in each class's graph.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        output : TokenizedTexts, or ndarray of shape (n_texts, 3 * n_classes)
            Walks are a sequence that splitters can slice. ``walks[i]`` lists a text's tokens,
            unseen ones too, and ``walks.texts`` holds the texts as they were given.
        """
        check_is_fitted(self)
        settings = self._settings
        if "scorer" not in self._state:
            return tokenize_texts(X, settings, self.n_jobs)
        return stack_rows(*stream(self._score, X, settings, 3 * len(self.classes_), self.n_jobs))

    def _score(self, texts: TokenizedTexts) -> np.ndarray:
        scorer = self._cached("scorer", lambda: from_plain(Scorer, self._state["scorer"]))
        return scorer.score(texts.tokens)

    # Without this method, scikit-learn does not try to put walks in a data frame.
    @rules.available_if_supported
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of ``output="scores"``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Ignored.

        Returns
        -------
        names : ndarray of shape (3 * n_classes,)
            ``walk_score_<label>``, ``edge_share_<label>`` and ``mean_pmi_<label>`` for each class.
        """
        check_is_fitted(self)
        return score_names(self.classes_)

    def adjacency(self) -> sp.csr_array:
        """Return all the graphs as one block-diagonal matrix.

        Returns
        -------
        matrix : sparse array of shape (n_nodes, n_nodes)
            Symmetric positive PMI. ``node_words_`` and ``node_classes_`` name its rows.
        """
        return self._adjacency().copy()

    @rules.available_if_supported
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
        return self._class_graph(label)

    def _class_graph(self, label: Any) -> tuple[sp.csr_array, np.ndarray]:
        check_is_fitted(self)
        if not hasattr(self, "classes_"):
            raise ValueError("A mixed graph has no classes. Use adjacency() and node_words_.")
        nodes = np.flatnonzero(self._counts().graph == class_index(self.classes_, label))
        return self._adjacency()[nodes][:, nodes], self.node_words_[nodes]

    def to_pyg(self, label: Any = None) -> "Data":
        """Return the graphs, or one class's, for PyTorch Geometric.

        Parameters
        ----------
        label : object, default=None
            One of ``classes_``, or None for all the graphs.

        Returns
        -------
        data : torch_geometric.data.Data
            Has ``edge_index`` (both directions), ``edge_weight``, ``words``, and in ``x`` each
            node's word as an index into ``numpy.unique(node_words_)``, for an embedding. With all
            the graphs, ``y`` is each node's index in ``classes_``.
        """
        from sk_textgraph._nn.tensors import to_data

        vocabulary, ids = np.unique(self.node_words_, return_inverse=True)
        if label is not None:
            matrix, words = self._class_graph(label)
            return to_data(matrix, words.tolist(), x=np.searchsorted(vocabulary, words))
        return to_data(self._adjacency(), self.node_words_.tolist(), x=ids, y=self._counts().graph)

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
        if label is None:
            matrix = self._adjacency()
            words = self.node_words_
        else:
            matrix, words = self._class_graph(label)
        names = words.tolist()
        if label is None and hasattr(self, "node_classes_"):
            names = list(zip(self.node_classes_.tolist(), names, strict=True))
        return to_networkx(matrix, names)

    def _counts(self) -> WindowCounts:
        """Count the windows when they are first needed, and let go of the tokens."""
        check_is_fitted(self)
        uncounted = self._cache.get("uncounted")
        if uncounted is not None:
            tokens, graphs = uncounted
            window = self._settings.window
            counts = count_windows(tokens, graphs, graphs.max() + 1, window, n_jobs=self.n_jobs)
            self._state["node_words"] = np.array(tokens.words, dtype=object)[counts.word]
            self._state["counts"] = to_plain(counts)
            self._cache.pop("uncounted", None)
        return from_plain(WindowCounts, self._state["counts"])

    def _adjacency(self) -> sp.csr_array:
        return self._cached("adjacency", lambda: positive_pmi(self._counts()))

    def __copy__(self) -> Self:
        if self.__sklearn_is_fitted__():
            self._counts()  # a copy has no cache, where the uncounted tokens wait
        return super().__copy__()

    def __getstate__(self) -> dict[str, Any]:
        if self.__sklearn_is_fitted__():
            self._counts()  # a saved builder holds counts, and never its training texts
        return super().__getstate__()
