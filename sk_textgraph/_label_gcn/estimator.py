"""The classifier on one graph of texts, words and labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.mixins import ExplainMixin
from sk_textgraph._base.model import FitResult, FittedClassifier
from sk_textgraph._base.networks import TrainingOptions
from sk_textgraph._base.parameters import Need
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._label_gcn.features import GraphSettings
from sk_textgraph._label_gcn.model import LabelGCNModel
from sk_textgraph._saved.format import from_plain
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokenizer import Tokenizer

_PAPER = {
    "label_edges": "text",
    "label_weight": 1.0,
    "label_loss_weight": 1.0,
    "label_focus": 0.0,
    "propagation": "symmetric",
    "n_neighbors": None,
    "n_layers": 2,
    "hidden_size": 200,
    "dropout": 0.5,
    "label_smoothing": 0.0,
    "learning_rate": 0.02,
    "alpha": 0.0,
    "lr_schedule": "constant",
    "max_epochs": 200,
    "validation_fraction": 0.1,
    "n_iter_no_change": 10,
}


@dataclass(kw_only=True, eq=False, repr=False)
class LabelGCNClassifier(ExplainMixin):
    """Classify a text by a GCN over one graph of texts, words and labels.

    Words are joined by their PMI, texts to their words by TF-IDF, and each label to its training
    texts or to its words [1]_. Messages pass from the words to a new text, but not back, so a new
    text needs no refit and does not depend on its batch. The defaults are ours. ``from_paper``
    gives the published model, which expects the texts to classify in ``fit``'s ``X_unlabeled``.

    Parameters
    ----------
    label_edges : {"text", "word", "both"} or None, default="text"
        What a label's node is joined to. None has no label nodes, as in TextGCN [2]_.
    label_weight : float, default=1.0
        Multiplies the label edges. Before that, an edge to a text weighs one, and an edge to a
        word weighs P(class | word) - P(class), where that is positive.
    label_loss_weight : float, default=1.0
        λ: each label node is classified too, with its own class as the target, and counts in the
        loss as this many texts.
    label_focus : float, default=0.5
        Strengthens the edges between texts and the words that tell classes apart. A word's edges
        are multiplied by this power of the Kullback-Leibler divergence of P(class | word) from
        P(class). With zero, the labels do not affect these edges.
    propagation : {"directed", "symmetric"}, default="directed"
        With "directed", messages pass from words to a text, and from a text to its label, but not
        back, so training texts and new texts are treated alike. "symmetric" is TextGCN's graph:
        every edge runs both ways, and each text in the graph has a learned vector.
    window : int, default=None
        The tokens in a sliding window, from 2 to 1000. None is the builder's, or 20 for raw texts.
    n_neighbors : int or None, default=32
        How many of its strongest PMI edges a word keeps. None keeps them all.
    n_layers : int, default=2
        The GCN's depth. The last layer has one unit for each class.
    hidden_size : int, default=64
        The width of the other layers.
    dropout : float, default=0.5
        The share of hidden units that each step of training drops.
    label_smoothing : float, default=0.05
        The share of each target that is spread over all the classes.
    learning_rate : float, default=0.05
        Adam's learning rate, at its peak.
    alpha : float, default=1.0
        The L2 penalty on the weights. It is divided by the number of texts.
    lr_schedule : {"one_cycle", "constant", "step"}, default="one_cycle"
        One cycle raises the rate over the first fifth of training, then lowers it to zero. "step"
        divides it by ten after a fifth, a half and four fifths of training.
    batch_size : int, default=None
        The texts in a step's loss; None is all of them. Every step runs over the whole graph.
    max_epochs : int, default=60
        The passes over the texts.
    validation_fraction : float, default=None
        The share of each class, rounded down, whose labels are kept out of the graph and the
        loss, to stop early on. The weights of the most accurate epoch are restored.
    n_iter_no_change : int or None, default=None
        Stop after this many epochs without a new lowest validation loss. It needs
        ``validation_fraction``. None never stops early.
    class_weight : dict or "balanced", default=None
        Each class's weight in the loss, as in scikit-learn.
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
        Keep only this many of the most frequent words as nodes.
    callbacks : list of skorch callbacks, default=None
        They are copied for each fit.
    device : str, default="auto"
        Where it trains: "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.
        Prediction takes one sparse product for each layer, and runs on the CPU.
    random_state : int, RandomState or Generator, default=None
        Decides the validation split, the first weights and the dropout.
    n_jobs : int, default=-1
        How many chunks of texts joblib works on at once; -1 uses every core. It does not change
        the result. The network uses torch's own threads.
    verbose : int, default=0
        Whether to show a progress bar while the network trains.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    words_ : ndarray of shape (n_words,)
        The words that are nodes: the readable ones, sorted, and then the hidden ones' digests.
    history_ : list of dict
        One row for each epoch, with ``epoch``, ``train_loss`` and ``dur`` in seconds. With
        validation, it also has ``valid_acc`` and ``valid_loss``.
    label_distributions_ : ndarray of shape (n_unlabeled, n_classes)
        The probabilities of the texts in ``X_unlabeled``, as nodes of the graph.
    transduction_ : ndarray of shape (n_unlabeled,)
        Their most probable classes.

    References
    ----------
    .. [1] Xin, Xu, Guo, Li, Sheng and Zhou, "Label Incorporated Graph Neural Networks for Text
       Classification", ICPR 2020.
    .. [2] Yao, Mao and Luo, "Graph Convolutional Networks for Text Classification", 2019.

    Examples
    --------
    >>> from sk_textgraph import LabelGCNClassifier
    >>> texts = ["oil prices rose", "crude oil fell", "a late goal won it", "the match was won"]
    >>> labels = ["energy", "energy", "sport", "sport"]
    >>> model = LabelGCNClassifier(random_state=0).fit(texts, labels, X_unlabeled=["crude rose"])
    >>> model.transduction_.tolist(), model.predict(["who won?"]).tolist()
    (['energy'], ['sport'])
    >>> model.embed_texts(["who won?"]).shape, model.embed_labels().shape
    ((1, 64), (2, 64))
    >>> (why,) = model.explain(["who won?"])
    >>> why.words[why.word_scores.argmax()]
    'won'
    """

    _default_window = 20
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **ExplainMixin._rules,
        **rules.NETWORK_RULES,
        "label_edges": rules.one_of("text", "word", "both", None),
        "label_weight": rules.POSITIVE,
        "label_loss_weight": rules.NOT_NEGATIVE,
        "label_focus": rules.number("a number from 0 to 4", lambda value: 0 <= value <= 4),
        "propagation": rules.one_of("directed", "symmetric"),
        "n_neighbors": rules.integer(1) | rules.NONE,
        "dropout": rules.BELOW_ONE,
        "label_smoothing": rules.BELOW_ONE,
        "batch_size": rules.integer(1) | rules.NONE,
    }
    _needs: ClassVar[Sequence[Need]] = [
        Need(
            "label_weight label_loss_weight embed_labels nearest_words",
            "label nodes, of which label_edges=None makes none",
            lambda model: model.label_edges is not None,
        ),
        Need(
            "hidden_size dropout", "n_layers of 2 or more", lambda model: model.n_layers > 1, _PAPER
        ),
        Need("top_edges", "a graph for each class, as DGoWClassifier has", lambda _: False),
    ]

    label_edges: str | None = "text"
    label_weight: float = 1.0
    label_loss_weight: float = 1.0
    label_focus: float = 0.5
    propagation: str = "directed"
    window: int | None = None
    n_neighbors: int | None = 32
    n_layers: int = 2
    hidden_size: int = 64
    dropout: float = 0.5
    label_smoothing: float = 0.05
    learning_rate: float = 0.05
    alpha: float = 1.0
    lr_schedule: str = "one_cycle"
    batch_size: int | None = None
    max_epochs: int = 60
    validation_fraction: float | None = None
    n_iter_no_change: int | None = None
    class_weight: dict[Any, float] | str | None = None
    tokenizer: Tokenizer | None = None
    lowercase: bool = True
    stop_words: Collection[str] | str | None = None
    min_df: float = 1
    max_features: int | None = None
    callbacks: Sequence[Any] | None = None
    device: str = "auto"
    random_state: Any = None
    n_jobs: int | None = -1
    verbose: int = 0

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Return the published Label-incorporated GCN, with TextGCN's settings.

        The edge weights and λ are not published, and are ours; the "subgraph module" is left
        out. The text settings stay at their defaults, so that a builder can own them. TextGCN
        drops NLTK's stop words and rare words (``min_df=5`` is close), except on MR.

        Parameters
        ----------
        **overrides : dict
            Parameters to change. ``label_edges=None`` gives TextGCN.

        Returns
        -------
        classifier : LabelGCNClassifier
            An unfitted classifier.

        Examples
        --------
        >>> from sk_textgraph import LabelGCNClassifier
        >>> model = LabelGCNClassifier.from_paper(min_df=5)
        >>> model.label_edges, model.propagation, model.hidden_size
        ('text', 'symmetric', 200)
        """
        return cls(**{**_PAPER, **overrides})

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_unlabeled: ArrayLike | None = None,
    ) -> Self:
        """Build the graph and train the network.

        Parameters
        ----------
        X : iterable of str, or the output of a DiscriminativeGraphBuilder
            The training texts.
        y : array-like of shape (n_texts,)
            A label for each text.
        sample_weight : array-like of shape (n_texts,), default=None
            Each text's weight in the loss; only the ratios matter. Weights do not change the
            graph, except that a text of weight zero is left out altogether.
        groups : array-like of shape (n_texts,), default=None
            Texts of one group are kept for validation together. None groups near-copies.
        X_unlabeled : iterable of str, or Unlabeled, default=None
            More texts, which become nodes with no label edge. Their predictions are kept in
            ``transduction_`` and ``label_distributions_``.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        return self._fit(X, y, sample_weight, groups, X_unlabeled=X_unlabeled)

    @property
    def words_(self) -> np.ndarray:
        return np.array(self._model.vocabulary.words, dtype=object)

    def embed_texts(self, X: ArrayLike, layer: int = 1) -> np.ndarray:
        """Give texts' vectors, in one space with those of the words and the labels.

        Parameters
        ----------
        X : iterable of str, or the output of a DiscriminativeGraphBuilder
            The texts. Each is attached as a new text, even if it was given to ``fit``.
        layer : int, default=1
            From 1 to ``n_layers``. The last layer's vectors are the logits.

        Returns
        -------
        vectors : ndarray of shape (n_texts, hidden_size) or (n_texts, n_classes)
            A text with no known word gets zeros.
        """
        return self._predict(partial(_embed, self._index_of(layer)), X)

    def embed_words(self, layer: int = 1) -> np.ndarray:
        """Give the word nodes' vectors.

        Parameters
        ----------
        layer : int, default=1
            From 1 to ``n_layers``.

        Returns
        -------
        vectors : ndarray of shape (n_words, hidden_size) or (n_words, n_classes)
            The rows follow ``words_``.
        """
        index = self._index_of(layer)
        return np.array(self._model.word_vectors[index])

    @rules.available_if_supported
    def embed_labels(self, layer: int = 1) -> np.ndarray:
        """Give the label nodes' vectors.

        Parameters
        ----------
        layer : int, default=1
            From 1 to ``n_layers``.

        Returns
        -------
        vectors : ndarray of shape (n_classes, hidden_size) or (n_classes, n_classes)
            The rows follow ``classes_``.
        """
        index = self._index_of(layer)
        vectors = np.array(self._model.label_vectors[index])
        if not len(vectors):
            raise ValueError("This model has no label nodes: it was fitted with label_edges=None.")
        return vectors

    @rules.available_if_supported
    def nearest_words(self, n: int = 10, layer: int = 1) -> dict[Any, list[str]]:
        """List the words that lie furthest in each label's direction.

        The direction is from the mean of the labels to that label. Words are ranked by inner
        product and not by cosine, since a rare word's vector is short and points anywhere.

        Parameters
        ----------
        n : int, default=10
            The words for each label.
        layer : int, default=1
            From 1 to ``n_layers``.

        Returns
        -------
        words : dict
            For each of ``classes_``, its words, nearest first.
        """
        rules.check_value("n", n, rules.integer(1))
        label_vectors = self.embed_labels(layer)
        words = np.array(self._model.vocabulary.readable, dtype=object)
        word_vectors = self.embed_words(layer)[: len(words)]
        # What all the labels share says nothing about any one of them.
        directions = label_vectors - label_vectors.mean(axis=0)
        nearest = {}
        for label, direction in zip(self.classes_.tolist(), directions, strict=True):
            order = np.argsort(-(word_vectors @ direction), kind="stable")
            nearest[label] = words[order[:n]].tolist()
        return nearest

    def _fit_model(self, data: TrainingData, rng: np.random.Generator) -> FitResult:
        import sk_textgraph._nn  # noqa: F401
        from sk_textgraph._label_gcn.training import LabelGCNOptions, fit_label_gcn

        graph = GraphSettings(
            propagation=self.propagation,
            label_edges=self.label_edges,
            label_weight=self.label_weight,
            label_focus=self.label_focus,
            n_neighbors=self.n_neighbors,
            window=data.settings.window,
        )
        options = LabelGCNOptions(
            graph=graph,
            hidden_widths=[int(self.hidden_size)] * (self.n_layers - 1),
            dropout=self.dropout,
            label_loss_weight=self.label_loss_weight,
            label_smoothing=float(self.label_smoothing),
            training=TrainingOptions.of(self),
        )
        return fit_label_gcn(data, options, rng)

    def _load_model(self, saved: dict[str, Any]) -> LabelGCNModel:
        return from_plain(LabelGCNModel, saved)

    @property
    def _model(self) -> LabelGCNModel:
        return cast(LabelGCNModel, self._fitted().model)

    def _index_of(self, layer: int) -> int:
        rules.check_value("layer", layer, rules.integer(1, len(self._model.word_vectors)))
        return layer - 1


def _embed(index: int, fitted: FittedClassifier, texts: TokenizedTexts) -> np.ndarray:
    return cast(LabelGCNModel, fitted.model).embed(texts.tokens)[index]
