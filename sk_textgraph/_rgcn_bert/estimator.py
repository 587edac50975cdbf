"""The classifier that joins a pretrained encoder to a relational graph of words."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.classifier import BaseTextClassifier
from sk_textgraph._base.mixins import ExplainMixin
from sk_textgraph._base.model import FitResult, Model
from sk_textgraph._base.networks import TrainingOptions
from sk_textgraph._base.parameters import Need
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._saved.format import from_plain
from sk_textgraph._text.tokenizer import Tokenizer

_PAPER = {
    "encoder": "google-bert/bert-base-uncased",
    "fine_tune": True,
    "max_length": 510,
    "node_features": "one_hot",
    "learning_rate": 0.001,
    "max_epochs": 2,
}


@dataclass(kw_only=True, eq=False, repr=False)
class RGCNBertClassifier(ExplainMixin):
    """Classify a text by a pretrained encoder, joined word by word to a graph of words.

    One graph holds every word, and each edge is typed by the class whose texts it came from. A
    relational GCN [2]_ gives each word a vector, which is joined to the encoder's vector for that
    word in its text [1]_. A training text uses a graph built without its fold, so it never
    sees an edge that its own label typed.

    It needs the ``bert`` extra. The first ``fit`` downloads the encoder. A fitted model holds the
    whole encoder, so it is as large, and predicts with no network. The defaults are ours, and
    suit a CPU. ``from_paper`` fine-tunes BERT.

    Parameters
    ----------
    encoder : str or path, default="sentence-transformers/all-MiniLM-L6-v2"
        A model's name on the Hugging Face hub, or a folder that holds a model and its tokeniser.
        The default knows only English.
    encoder_revision : str, default=None
        The encoder's commit, tag or branch on the hub. None is its main branch, which can change
        between fits. A folder has no revisions.
    fine_tune : bool, default=False
        Whether to train the encoder too. Frozen, it encodes each text once, and two bytes for each
        subword and unit of width are kept during the fit.
    max_length : int or None, default=256
        The most subwords of a text that the encoder is given; None is all. More than it can take
        at once are encoded in chunks. The graph sees every word regardless.
    use_graph : bool, default=True
        False leaves the encoder and the classifier alone, which is the paper's BERT baseline.
        The next five parameters, ``min_df`` and ``max_features`` must then be left alone.
    node_features : {"evidence", "one_hot"}, default="evidence"
        Evidence is a word's weight in each class by a linear fit, as in ``DGoWClassifier``, and
        that fit's score is added to the network's. One-hot nodes each learn a vector.
    window : int, default=None
        The tokens in a sliding window, from 2 to 1000. None is the builder's, or 2 for raw texts.
    cv : int, default=5
        The folds of the training texts. Copies of a text share a fold. There is no None: in a
        graph that holds it, a text's edges would tell its label.
    n_layers : int, default=1
        The relational GCN's depth.
    n_bases : int, default=4
        Each class's matrix in a relational layer is a mixture of this many shared ones.
    hidden_size : int, default=32
        The width of the nodes' vectors and of the joined words'.
    dropout : float, default=0.1
        The share of the classifier's inputs that each step of training drops. The encoder's own
        dropout is off.
    learning_rate : float, default=0.01
        Adam's learning rate at its peak, for all but the encoder.
    encoder_learning_rate : float, default=4e-5
        The same for the encoder. Changing it without ``fine_tune`` raises.
    alpha : float, default=1.0
        The L2 penalty on all weights but the encoder's. It is divided by the number of texts.
    lr_schedule : {"one_cycle", "constant", "step"}, default="one_cycle"
        One cycle raises the rate over the first fifth of training, then lowers it to zero. "step"
        divides it by ten after a fifth, a half and four fifths of training.
    batch_size : int, default=32
        The texts in a step.
    max_epochs : int, default=6
        The passes over the texts. Two or three are usual for fine-tuning.
    validation_fraction : float, default=None
        The share of each class, rounded down, to keep out of the graph and to stop early on.
        The weights of the most accurate epoch are restored.
    n_iter_no_change : int or None, default=4
        Stop after this many epochs without a gain. None never stops early. It needs a
        ``validation_fraction``.
    class_weight : dict or "balanced", default=None
        Each class's weight in the loss, as in scikit-learn.
    tokenizer : callable, default=None
        Splits a normalised text into the graph's words. This and the next four parameters do not
        change what the encoder reads.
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
        Where the network runs: "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.
        On a GPU or CPU that has bfloat16, ``fit`` runs the encoder in mixed precision.
    mixed_precision : bool, default=False
        Whether prediction does so too. That is several times as fast, but a text's probabilities
        then depend on its batch in about the third decimal.
    random_state : int, RandomState or Generator, default=None
        Decides the splits, the first weights and the order of training.
    n_jobs : int, default=None
        How many folds, or chunks of texts, joblib works on at once; -1 uses every core. It does
        not change the result. The default is one, since the encoder takes most of the time, and
        torch's own threads already use every core.
    verbose : int, default=0
        Whether to show progress bars for downloading, encoding and training.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    encoder_revision_ : str or None
        The hub's commit that the encoder came from. Pass it as ``encoder_revision`` to fit from the
        same encoder again. It is None for a folder, and for a model saved in format 1.
    history_ : list of dict
        A row for each epoch, with ``epoch``, ``train_loss`` and ``dur`` in seconds, and with
        validation ``valid_acc`` and ``valid_loss``.

    References
    ----------
    .. [1] Abbahaddou, Lutzeyer and Vazirgiannis, "Graph Neural Networks on Discriminative
       Graphs of Words", 2023.
    .. [2] Schlichtkrull, Kipf, Bloem, van den Berg, Titov and Welling, "Modeling Relational Data
       with Graph Convolutional Networks", 2018.

    Examples
    --------
    >>> from sk_textgraph import RGCNBertClassifier
    >>> texts = ["oil prices rose", "crude oil fell", "a late goal won it", "the match was won"]
    >>> model = RGCNBertClassifier(random_state=0).fit(texts, ["energy"] * 2 + ["sport"] * 2)
    >>> model.predict(["petroleum exports", "football championship"]).tolist()
    ['energy', 'sport']
    """

    _default_window = 2
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **BaseTextClassifier._rules,
        **rules.NETWORK_RULES,
        "encoder": rules.instance("a model's name or a folder", str, os.PathLike),
        "encoder_revision": rules.instance("a commit, tag or branch", str) | rules.NONE,
        "fine_tune": rules.BOOLEAN,
        "mixed_precision": rules.BOOLEAN,
        "max_length": rules.integer(1) | rules.NONE,
        "use_graph": rules.BOOLEAN,
        "node_features": rules.one_of("evidence", "one_hot"),
        "cv": rules.integer(2),
        "n_bases": rules.integer(1),
        "dropout": rules.BELOW_ONE,
        "encoder_learning_rate": rules.POSITIVE,
    }
    _needs: ClassVar[Sequence[Need]] = [
        Need("encoder_learning_rate", "fine_tune=True", lambda model: model.fine_tune),
        Need(
            "encoder_revision",
            "an encoder on the hub",
            lambda model: not os.path.isdir(model.encoder),
        ),
        Need(
            "node_features window cv n_layers n_bases min_df max_features top_words top_edges",
            "use_graph=True",
            lambda model: model.use_graph,
            _PAPER,
        ),
        Need(
            "top_words top_edges",
            "node_features='evidence'",
            lambda model: model.node_features == "evidence",
        ),
    ]
    _prediction_params = ("device", "mixed_precision")

    encoder: str | os.PathLike[str] = "sentence-transformers/all-MiniLM-L6-v2"
    encoder_revision: str | None = None
    fine_tune: bool = False
    max_length: int | None = 256
    use_graph: bool = True
    node_features: str = "evidence"
    window: int | None = None
    cv: int = 5
    n_layers: int = 1
    n_bases: int = 4
    hidden_size: int = 32
    dropout: float = 0.1
    learning_rate: float = 0.01
    encoder_learning_rate: float = 4e-5
    alpha: float = 1.0
    lr_schedule: str = "one_cycle"
    batch_size: int = 32
    max_epochs: int = 6
    validation_fraction: float | None = None
    n_iter_no_change: int | None = 4
    class_weight: dict[Any, float] | str | None = None
    tokenizer: Tokenizer | None = None
    lowercase: bool = True
    stop_words: Collection[str] | str | None = None
    min_df: float = 1
    max_features: int | None = None
    callbacks: Sequence[Any] | None = None
    device: str = "auto"
    mixed_precision: bool = False
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Return RGCN-BERT as the paper describes it: a fine-tuned BERT, and no evidence.

        The paper gives no code and no settings, so the rest is ours. It wants a GPU.

        Parameters
        ----------
        **overrides : dict
            Parameters to change. ``use_graph=False`` gives the paper's BERT baseline.

        Returns
        -------
        classifier : RGCNBertClassifier
            An unfitted classifier.

        Examples
        --------
        >>> from sk_textgraph import RGCNBertClassifier
        >>> model = RGCNBertClassifier.from_paper(max_epochs=3)
        >>> model.encoder, model.fine_tune, model.max_epochs
        ('google-bert/bert-base-uncased', True, 3)
        """
        return cls(**{**_PAPER, **overrides})

    @property
    def encoder_revision_(self) -> str | None:
        check_is_fitted(self)
        return self._state["model"]["encoder"]["revision"]

    def _fit_model(self, data: TrainingData, rng: np.random.Generator) -> FitResult:
        from sk_textgraph._rgcn_bert.training import RGCNBertOptions, fit_rgcn_bert

        options = RGCNBertOptions(
            encoder=self.encoder,
            encoder_revision=self.encoder_revision,
            fine_tune=bool(self.fine_tune),
            encoder_learning_rate=float(self.encoder_learning_rate),
            max_length=None if self.max_length is None else int(self.max_length),
            use_graph=self.use_graph,
            node_features=self.node_features,
            cv=self.cv,
            n_layers=int(self.n_layers),
            n_bases=int(self.n_bases),
            hidden_size=int(self.hidden_size),
            dropout=self.dropout,
            mixed_precision=self.mixed_precision,
            training=TrainingOptions.of(self),
        )
        return fit_rgcn_bert(data, options, rng)

    def _load_model(self, saved: dict[str, Any]) -> Model:
        from sk_textgraph._rgcn_bert.model import RGCNBertModel

        return from_plain(
            RGCNBertModel, saved, device=self.device, mixed_precision=self.mixed_precision
        )
