"""The linear classifier on discriminative graphs of words."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.model import FitResult
from sk_textgraph._base.parameters import Need
from sk_textgraph._data.target import Calibration
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._linear.base import BaseEvidenceClassifier
from sk_textgraph._linear.encoder import Encoder
from sk_textgraph._linear.explain import coefficients, feature_names
from sk_textgraph._linear.fitting.folds import LinearFitter
from sk_textgraph._linear.fitting.in_memory import fit_in_memory
from sk_textgraph._linear.fitting.incremental import EarlierFit
from sk_textgraph._linear.fitting.result import assemble_model
from sk_textgraph._linear.model import EvidenceModel
from sk_textgraph._text.tokenizer import Tokenizer
from sk_textgraph._utils.sparse import scale_rows


@dataclass(kw_only=True, eq=False, repr=False)
class LinearDGoWClassifier(BaseEvidenceClassifier):
    """Classify a text by adding up the evidence along its walk in each class's graph of words.

    Every node, edge and subword of a class's graph has a weight. The weights are those of a
    linear SVM that believes each feature as far as its log-odds in that class, which extends
    NB-SVM [1]_. Probabilities are calibrated on held-out folds. This is the first stage of
    ``DGoWClassifier()``: several times quicker, and a little less accurate.

    After a ``DiscriminativeGraphBuilder``, ``window`` and the text settings are the builder's.
    Setting one of them differently here raises.

    Parameters
    ----------
    window : int, default=None
        The tokens in a sliding window, from 2 to 1000. None is the builder's, or 2 for raw texts.
        An edge leads from each token to each later one in its window. In a corpus of 1,000 to
        200,000 short texts, edges reach two tokens further.
    use_edges : bool, default=True
        Whether the edges that a text takes are evidence.
    use_subwords : bool, default=True
        Whether the runs of 4 and 5 characters in a word are evidence, also for unseen words.
        In a corpus of short texts, so are the runs of 2 and 3.
    cv : int, default=5
        The folds for calibration. Only as many are fitted as it takes to hold out 1,000 texts,
        or 30,000 with tags. With an encoder or unlabelled texts, all are.
    class_keywords : dict or "labels", default=None
        Each class's words, phrases or a sentence, as a string or a list of strings. "labels" takes
        each label's own words. With a dict, ``fit`` needs no ``y``, and a class needs no text.
        Keywords count as far as held-out labels bear them out. They do not go with tags.
    encoder : str, path or object, default=None
        A pretrained model whose text vectors are evidence too: a name on the Hugging Face hub or a
        folder, which need the ``encoder`` extra, or any object whose ``encode`` maps a list of
        texts to an array. A saved model keeps a name or a folder as that, and not its weights.
    memory : str, path or joblib.Memory, default=None
        A folder in which to keep what no label affects: the encoder's vectors, and the graph of
        texts. A search or a further round of labelling then does not make them again.
    class_weight : dict or "balanced", default=None
        Each class's weight in the loss, as in scikit-learn.
    hierarchy : dict or str, default=None
        Each class's parent, and each parent's in turn, or else the separator in labels such as
        "billing/refund". It gives the classifier ``predict_path``, and changes no other answer.
    text_columns : "auto" or list, default="auto"
        When ``X`` is a data frame, the columns that hold texts. The others are read as categories,
        numbers, Booleans, dates or times. "auto" judges each column by its cells.
    column_kinds : dict, default=None
        When ``X`` is a data frame, the kind of any column that is not to be judged by its cells:
        "text", "category", "number", "boolean", "date", "time" or "ignore".
    tokenizer : callable, default=None
        Splits a normalised text into tokens. The default keeps words, numbers and symbols, and
        splits scripts that have no spaces into characters.
    lowercase : bool, default=True
        Whether to lower the case before tokenising.
    stop_words : "english" or list of str, default=None
        Tokens to remove. scikit-learn's English list includes negations.
    min_df : int or float, default=1
        The least number, or share, of texts that a word must be in to be a node. Other words
        count by their subwords alone.
    max_features : int, default=None
        Keep only this many of the most frequent words as nodes.
    random_state : int, RandomState or Generator, default=None
        Decides the folds and the solver's order.
    n_jobs : int, default=-1
        How many folds, or chunks of texts, joblib works on at once; -1 uses every core. Each
        takes memory. It does not change the result.
    verbose : int, default=0
        Whether to show a progress bar during a fit on Dask.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. With a matrix of tags, its columns' indices or names.
    column_kinds_ : dict
        With a table, what each column was read as: "text", "category", "number", "boolean",
        "date" or "time". One that is "identifier", "empty" or "ignore" is not used.
    leaking_columns_ : list
        With a table, the columns from which the label could be told alone.
    feature_names_in_ : ndarray of shape (n_columns,)
        With a data frame, its columns.
    n_features_in_ : int
        With a table, their number.
    n_unlabeled_ : int
        With ``X_unlabeled``, how many of its texts were new and resembled the labelled ones.
    unlabeled_weight_ : float
        With ``X_unlabeled``, the share of the evidence that comes from the fit to guessed labels.
    keyword_weight_ : float
        With ``class_keywords``, how far they count, from 0 to 1.
    unseen_keywords_ : list of str
        With ``class_keywords``, those that no text held.
    thresholds_ : ndarray of shape (n_classes,)
        With tags, the probability above which each is predicted.
    coef_ : sparse array of shape (n_classes, n_features), or (1, n_features) with two classes
        The weights, in logits. They multiply a text's damped counts, once its words, its edges
        and its subwords have each been brought to a fixed length. ``explain`` does that sum.
        An encoder's part of the score is not in them.
    intercept_ : ndarray of shape (n_classes,), or (1,) with two classes
        The constant in ``decision_function``. A text with no known feature gets the priors
        instead, and a repeat of training texts may have its whole score multiplied.
    vocabulary_ : dict
        Each of ``get_feature_names_out()``, with its column in ``coef_``.

    References
    ----------
    .. [1] Wang and Manning, "Baselines and Bigrams: Simple, Good Sentiment and Topic
       Classification", ACL 2012.

    Examples
    --------
    >>> from sk_textgraph import LinearDGoWClassifier
    >>> texts = ["oil prices rose", "crude oil fell", "a late goal won it", "the match was won"]
    >>> model = LinearDGoWClassifier().fit(texts, ["energy", "energy", "sport", "sport"])
    >>> model.predict(["the price of oil", "who won?"]).tolist()
    ['energy', 'sport']
    >>> str(model.get_feature_names_out()[model.coef_.argmax()])
    'won'
    """

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **BaseEvidenceClassifier._rules,
        "cv": rules.integer(2),
        "verbose": rules.NETWORK_RULES["verbose"],
    }
    _needs: ClassVar[Sequence[Need]] = [
        *BaseEvidenceClassifier._needs,
        Need("window", "use_edges=True", lambda model: model.use_edges),
    ]

    window: int | None = None
    use_edges: bool = True
    use_subwords: bool = True
    cv: int = 5
    class_keywords: Mapping[Any, Collection[str]] | str | None = None
    encoder: Any = None
    memory: Any = None
    class_weight: dict[Any, float] | str | None = None
    hierarchy: Any = None
    text_columns: Collection[Any] | str = "auto"
    column_kinds: dict[Any, str] | None = None
    tokenizer: Tokenizer | None = None
    lowercase: bool = True
    stop_words: Collection[str] | str | None = None
    min_df: float = 1
    max_features: int | None = None
    random_state: Any = None
    n_jobs: int | None = -1
    verbose: int = 0

    @property
    def coef_(self) -> sp.csr_array:
        return self._cached("coef", self._coefficients)

    @property
    def intercept_(self) -> np.ndarray:
        logits = self._graph_calibration().logits(self._evidence_model().svm.intercepts)
        return np.atleast_1d(self._fitted().target.decision_function(logits[None])[0])

    @property
    def vocabulary_(self) -> dict[str, int]:
        return self._cached("vocabulary", self._columns)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of ``coef_``: the words, then the edges, then the subwords.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Ignored.

        Returns
        -------
        names : ndarray of shape (n_features,)
            An edge is ``"oil → rose"``, or ``"→ oil"`` from a text's start. A subword has an
            ellipsis at each end where its word goes on, as in ``"wal…"`` and ``"…alke…"``,
            or is a whole short word, ``"‹oil›"``. From 200 texts, a word that only one of them
            held is named by its hash, as in ``"#3fa09c11d2"``.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> model = LinearDGoWClassifier().fit(["oil", "a"], [0, 1])
        >>> model.get_feature_names_out().tolist()
        ['a', 'oil', '→ a', '→ oil', '…oil', '‹oil›', 'oil…']
        """
        return np.array(feature_names(self._evidence_model().linear.extractor), dtype=object)

    def _fit_model(
        self,
        data: TrainingData,
        rng: np.random.Generator,
        fit_linear: LinearFitter = fit_in_memory,
        encoder: Encoder | None = None,
        earlier: EarlierFit | None = None,
    ) -> FitResult:
        linear = fit_linear(data, self._linear_options(data, data.target.n_to_calibrate), rng)
        return assemble_model(data, linear, encoder)

    def _load_model(self, saved: dict[str, Any]) -> EvidenceModel:
        return self._load_evidence_model(saved)

    def _graph_calibration(self) -> Calibration:
        """Return what turns the SVMs' margins into their part of the logits."""
        model = self._evidence_model()
        gain = 1.0 if model.head is None else model.head.gain
        calibration = model.linear.calibration
        return Calibration(gain * calibration.scales, gain * calibration.bias)

    def _coefficients(self) -> sp.csr_array:
        weights = coefficients(self._evidence_model().svm)
        by_class = scale_rows(weights, self._graph_calibration().scales)
        return by_class[1:] - by_class[:1] if self._fitted().target.is_binary else by_class

    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.get_feature_names_out())}
