"""The transformer that weighs a text's terms by their place in its graph of words."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, DTypeLike
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.estimator import BaseTextEstimator
from sk_textgraph._base.parameters import Need
from sk_textgraph._data.labels import (
    MOST_WITHOUT_SHORTLISTS,
    as_labels,
    check_n_classes,
    encode_labels,
)
from sk_textgraph._data.training_data import refuse_dask
from sk_textgraph._graph.adjacency import to_networkx
from sk_textgraph._graph.centrality import CENTRALITIES, WordGraphs
from sk_textgraph._saved.format import from_plain, to_plain
from sk_textgraph._text.reading import stream, tokenize_texts
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokenizer import Tokenizer
from sk_textgraph._vectorizer.model import (
    TermGraphs,
    TermOptions,
    TermWeights,
    fit_term_weights,
    main_cores,
)

if TYPE_CHECKING:
    import networkx
    from torch_geometric.data import Data


Sparse: TypeAlias = sp.csr_matrix | sp.csr_array


# As TfidfVectorizer, it has no set_output: a data frame cannot hold the sparse result.
@dataclass(kw_only=True, eq=False, repr=False)
class GraphOfWordsVectorizer(TransformerMixin, BaseTextEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Weigh each term by its centrality in the text's graph of words, in place of its count.

    A text's graph joins each token to the next ``window - 1``, without loops. Words outside the
    vocabulary are in the graph too, but get no column. A term's value is its weight in
    the text times its weight in the corpus, as in ``TfidfVectorizer``, which this can replace.

    Parameters
    ----------
    window : int, default=None
        The tokens in a window, from 2 to 1000. None is the builder's, or 4 for raw texts.
    directed : bool, default=False
        Whether edges point from the earlier word to the later one.
    weighted : bool, default=False
        Whether an edge's weight is the number of times that it occurs. Otherwise it is one.
    centrality : {"degree", "in_degree", "out_degree", "pagerank", "core"}, default="degree"
        A term's weight in a text. In- and out-degree need ``directed``. PageRank is multiplied
        by the number of nodes. The others count as at least one, so no word is erased.
    sublinear_tf : bool, default=True
        Whether to raise that weight to the power 0.75.
    lead_bonus : float, default=1.0
        Favours a text's opening: a word first met at position p is multiplied by
        ``1 + lead_bonus * exp(-p / 15)``. Zero leaves the centrality alone.
    weighting : {"idf", "icw", "icw_lw"} or None, default="idf"
        A term's weight in the corpus. IDF is scikit-learn's smoothed one. ICW [2]_ joins all the
        training texts in one graph, and is ``log(sum of all centralities / term's centrality)``.
        ICW-LW needs labels, and builds a graph for each class too. It multiplies that ratio by
        ``(term's highest degree in a class + 1) / (its mean degree in the others + 1)``.
    use_edges : bool, default=False
        Whether each edge that is in two training texts or more gets a column too. Its value is
        its weight over ``window - 1``, times its IDF unless ``weighting`` is None.
    b : float, default=0.003
        Rows are divided by ``1 - b + b * length / mean length`` [1]_. It needs ``norm=None``,
        since a norm cancels it.
    norm : {"l2", "l1"} or None, default="l2"
        Each row is scaled to unit length in this norm.
    dtype : {numpy.float64, numpy.float32}, default=numpy.float64
        The type of the result.
    tokenizer : callable, default=None
        Splits a normalised text into tokens. The default keeps words, numbers and symbols, and
        splits scripts that have no spaces into characters.
    lowercase : bool, default=True
        Whether to lower the case before tokenising.
    stop_words : "english" or list of str, default=None
        Tokens to remove before the graph is built.
    min_df : int or float, default=1
        The least number, or share, of texts that a word must be in to get a column.
    max_features : int, default=None
        Keep only this many of the most frequent words.
    n_jobs : int, default=None
        How many chunks of texts joblib works on at once; -1 uses every core.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each feature. Words come first, sorted.
    idf_ : ndarray of shape (n_features,)
        Each feature's weight in the corpus, by whichever ``weighting`` was chosen.

    References
    ----------
    .. [1] Rousseau and Vazirgiannis, "Graph-of-word and TW-IDF", 2013.
    .. [2] Skianis, Malliaros and Vazirgiannis, "Fusing Document, Collection and Label
       Graph-based Representations with Word Embeddings for Text Classification", 2018.

    Examples
    --------
    >>> from sk_textgraph import GraphOfWordsVectorizer
    >>> plain = GraphOfWordsVectorizer(
    ...     window=2, sublinear_tf=False, lead_bonus=0, weighting=None, norm=None
    ... )
    >>> plain.fit_transform(["oil rose as oil fell"]).toarray()
    array([[2., 1., 3., 2.]])
    >>> plain.get_feature_names_out().tolist()
    ['as', 'fell', 'oil', 'rose']
    >>> plain.keywords(["oil rose as oil fell"])
    [['oil', 'as', 'rose']]
    """

    _default_window = 4
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **rules.TEXT_RULES,
        "window": rules.WINDOW | rules.NONE,
        "directed": rules.BOOLEAN,
        "weighted": rules.BOOLEAN,
        "centrality": rules.one_of(*CENTRALITIES),
        "sublinear_tf": rules.BOOLEAN,
        "lead_bonus": rules.NOT_NEGATIVE,
        "weighting": rules.one_of("idf", "icw", "icw_lw", None),
        "use_edges": rules.BOOLEAN,
        "b": rules.BELOW_ONE,
        "norm": rules.one_of("l2", "l1", None),
        "dtype": rules.Rule(
            "numpy.float64 or numpy.float32",
            lambda value: value in (float, np.float64, np.float32, "float64", "float32"),
        ),
        "n_jobs": rules.N_JOBS,
    }
    _needs: ClassVar[Sequence[Need]] = [
        Need("b", "norm=None, since a norm cancels it", lambda self: self.norm is None),
        Need(
            "centrality",
            "directed=True",
            lambda self: self.directed or self.centrality not in ("in_degree", "out_degree"),
        ),
    ]

    window: int | None = None
    directed: bool = False
    weighted: bool = False
    centrality: str = "degree"
    sublinear_tf: bool = True
    lead_bonus: float = 1.0
    weighting: str | None = "idf"
    use_edges: bool = False
    b: float = 0.003
    norm: str | None = "l2"
    dtype: DTypeLike = np.float64
    tokenizer: Tokenizer | None = None
    lowercase: bool = True
    stop_words: Collection[str] | str | None = None
    min_df: float = 1
    max_features: int | None = None
    n_jobs: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.weighting == "icw_lw"
        tags.transformer_tags.preserves_dtype = []
        return tags

    @property
    def vocabulary_(self) -> dict[str, int]:
        return self._cached("columns", self._number_columns)

    @property
    def idf_(self) -> np.ndarray:
        return self._term_weights().factors.copy()

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the vocabulary and each term's weight in the corpus.

        Parameters
        ----------
        X : iterable of str
            The texts.
        y : array-like of shape (n_texts,), default=None
            Labels, which only ``weighting="icw_lw"`` reads.

        Returns
        -------
        self : object
            The fitted vectoriser.
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Sparse:
        """Fit, and transform the same texts without tokenising them again.

        Parameters
        ----------
        X : iterable of str
            The texts.
        y : array-like of shape (n_texts,), default=None
            Labels, which only ``weighting="icw_lw"`` reads.

        Returns
        -------
        matrix : sparse matrix of shape (n_texts, n_features)
            The terms' weights, in CSR format. It is a sparse array if scikit-learn is configured
            with ``sparse_interface="sparray"``.
        """
        texts = self._fit(X, y)
        return self._transform(texts)

    def transform(self, X: ArrayLike) -> Sparse:
        """Weigh the terms of each text.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        matrix : sparse matrix of shape (n_texts, n_features)
            The terms' weights, in CSR format. It is a sparse array if scikit-learn is configured
            with ``sparse_interface="sparray"``.
        """
        return self._transform(X)

    def inverse_transform(self, X: ArrayLike) -> list[np.ndarray]:
        """Name the terms that each row holds.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_texts, n_features)
            Rows as from ``transform``.

        Returns
        -------
        terms : list of ndarray
            The names of each row's features that are not zero.
        """
        names = self.get_feature_names_out()
        values = check_array(X, accept_sparse="csr", ensure_min_samples=0)
        matrix = sp.csr_array(values != 0)
        if matrix.shape[1] != len(names):
            raise ValueError(f"X has {matrix.shape[1]} columns, but there are {len(names)} terms.")
        return np.split(names[matrix.indices], matrix.indptr[1:])[:-1]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Ignored.

        Returns
        -------
        names : ndarray of shape (n_features,)
            The words, then any edges as ``"a -- b"``, or ``"a -> b"`` if directed.
        """
        return np.array(self._term_weights().names, dtype=object)

    def keywords(self, X: ArrayLike) -> list[list[str]]:
        """Give the main core of each text's graph. This needs no fit.

        The main core is the words of the highest core number. Set ``stop_words``, or function
        words will be among them.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        keywords : list of list of str
            Each text's main core, by falling degree and then by spelling.
        """
        graphs, words = self._text_graphs(X)
        return [words[core].tolist() for core in main_cores(graphs)]

    def to_pyg(self, X: ArrayLike) -> list["Data"]:
        """Give each text's graph for PyTorch Geometric. Only the words' ids need a fit.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        graphs : list of torch_geometric.data.Data
            Each has ``edge_index``, ``edge_weight`` and ``words``. After a fit, ``x`` has each
            node's id for an embedding: its word's column in ``vocabulary_``, or
            ``len(vocabulary_)`` for an unknown word.
        """
        from sk_textgraph._nn.tensors import to_data

        if not self.__sklearn_is_fitted__():
            return [to_data(matrix, words) for matrix, words in self._blocks(X)]
        weights = self._term_weights()
        graphs = []
        for matrix, words in self._blocks(X):
            ids = weights.vocabulary.find(words)
            graphs.append(to_data(matrix, words, x=np.where(ids < 0, len(weights.names), ids)))
        return graphs

    def to_networkx(self, X: ArrayLike) -> list["networkx.Graph"]:
        """Give each text's graph for NetworkX. This needs no fit.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        graphs : list of networkx.Graph, or of networkx.DiGraph if directed
            Nodes are words, and edges have a ``weight``.
        """
        return [to_networkx(matrix, words, self.directed) for matrix, words in self._blocks(X)]

    def _fit(self, X: Any, y: Any) -> TokenizedTexts:
        if self.weighting == "icw_lw":
            refuse_dask("This fit runs in one process.", X=X, y=y)
        texts, term_graphs = self._prepare(X)
        classes = None
        if self.weighting == "icw_lw":
            names, classes = encode_labels(as_labels(y, len(texts)))
            check_n_classes(len(names), MOST_WITHOUT_SHORTLISTS)
        options = TermOptions(
            weighting=self.weighting,
            use_edges=self.use_edges,
            sublinear_tf=self.sublinear_tf,
            lead_bonus=self.lead_bonus,
            b=self.b,
            norm=self.norm,
            dtype=self.dtype,
            n_jobs=self.n_jobs,
        )
        weights = fit_term_weights(texts, term_graphs, classes, options)
        self._commit({"settings": to_plain(texts.settings), **to_plain(weights)})
        return texts

    def _transform(self, X: Any) -> Sparse:
        check_is_fitted(self)
        _, chunks = stream(self._weigh, X, self._settings, 1, self.n_jobs)
        matrix = sp.vstack(list(chunks), "csr")
        # Older releases of scikit-learn have no such setting.
        if get_config().get("sparse_interface") == "sparray":
            return sp.csr_array(matrix)
        return matrix

    def _prepare(self, X: Any) -> tuple[TokenizedTexts, TermGraphs]:
        """Check the parameters, tokenise the texts, and settle how they become graphs."""
        self._check_params()
        texts = tokenize_texts(X, self._settings_for(X), self.n_jobs)
        term_graphs = TermGraphs(
            window=int(texts.settings.window),
            directed=bool(self.directed),
            weighted=bool(self.weighted),
            centrality=str(self.centrality),
        )
        return texts, term_graphs

    def _text_graphs(self, X: Any) -> tuple[WordGraphs, np.ndarray]:
        """Return a graph for each text, and the spelling of each word id."""
        if self.__sklearn_is_fitted__():
            # The fitted settings may have come from a builder, and not from the parameters.
            texts = tokenize_texts(X, self._settings, self.n_jobs)
            term_graphs = self._term_weights().graphs
        else:
            texts, term_graphs = self._prepare(X)
        tokens = texts.tokens.in_spelling_order()
        return term_graphs.of_texts(tokens), np.array(tokens.words, dtype=object)

    def _blocks(self, X: Any) -> Iterator[tuple[sp.csr_array, list[str]]]:
        """Yield each text's adjacency matrix, with the word of each row."""
        graphs, words = self._text_graphs(X)
        for graph in range(len(graphs.offsets) - 1):
            matrix, word_ids = graphs.block(graph)
            yield matrix, words[word_ids].tolist()

    def _number_columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self._term_weights().names)}

    def _weigh(self, texts: TokenizedTexts) -> sp.csr_matrix:
        return self._term_weights().weigh(texts.tokens)

    def _term_weights(self) -> TermWeights:
        return self._cached("weights", lambda: from_plain(TermWeights, self._state))
