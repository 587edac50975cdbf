"""The classifier on discriminative graphs of words."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.mixins import WordVectorsMixin
from sk_textgraph._base.model import FitResult, Model
from sk_textgraph._base.networks import NetworkInput, Part, TrainingOptions
from sk_textgraph._base.parameters import Need
from sk_textgraph._data.labels import MOST_WITHOUT_SHORTLISTS, check_n_classes
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._dgow.default.fit import N_TO_HOLD_OUT, train_network
from sk_textgraph._dgow.default.inputs import EvidenceTexts
from sk_textgraph._dgow.default.network import DefaultNetwork
from sk_textgraph._dgow.options import DGoWOptions
from sk_textgraph._linear.base import BaseEvidenceClassifier
from sk_textgraph._linear.encoder import Encoder
from sk_textgraph._linear.fitting.folds import LinearFitter
from sk_textgraph._linear.fitting.in_memory import fit_in_memory
from sk_textgraph._linear.fitting.incremental import EarlierFit
from sk_textgraph._linear.fitting.result import assemble_model
from sk_textgraph._linear.model import EvidenceModel, LinearModel
from sk_textgraph._saved.format import from_plain
from sk_textgraph._text.reading import rows_as_texts, tokenize_texts
from sk_textgraph._text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from torch import nn

_PAPER = {
    "node_features": "one_hot",
    "gnn": "gcn",
    "n_layers": 2,
    "sequence_model": "bilstm",
    "n_sequence_layers": 2,
    "aggregator": "avg",
    "hidden_size": 256,
    "loss": "negative_sampling",
    "negatives": "frequency",
    "learning_rate": 0.001,
    "alpha": 0.0,
    "lr_schedule": "constant",
    "batch_size": 32,
    "max_epochs": 5,
    "validation_fraction": 0.1,
    "validation_interval": 40,
    "n_iter_no_change": 4,
    "average": True,
    "min_count": 2,
}


def _has_evidence(model: "DGoWClassifier") -> bool:
    return model.node_features == "evidence"


def _gnn(model: "DGoWClassifier") -> Part | None:
    if model.gnn != "auto":
        return model.gnn
    return None if _has_evidence(model) else "gcn"


def _reads_window(model: "DGoWClassifier") -> bool:
    has_edges = _has_evidence(model) and model.use_edges
    may_aggregate_by_it = model.aggregator == "prod" or callable(model.aggregator)
    return has_edges or _gnn(model) is not None or may_aggregate_by_it


_NEEDS = [
    # The two models.
    Need(
        "use_edges use_subwords cv n_candidates encoder class_keywords hierarchy "
        "tables X_unlabeled Dask partial_fit fit_predict_proba score_samples is_confident compress",
        "node_features='evidence'",
        _has_evidence,
    ),
    Need(
        "tags",
        "node_features='evidence', or wrapping it in sklearn.multiclass.OneVsRestClassifier",
        _has_evidence,
    ),
    Need(
        "min_count average", "node_features='one_hot' or 'vectors'", lambda m: not _has_evidence(m)
    ),
    Need(
        "word_vectors",
        "node_features='vectors' or 'evidence'",
        lambda m: m.node_features != "one_hot",
    ),
    Need(
        "node_features",
        "word_vectors, and a gnn: a word has one vector in every class, so only its edges tell "
        "the classes apart",
        lambda m: (
            m.node_features != "vectors" or (m.word_vectors is not None and m.gnn is not None)
        ),
    ),
    # The network's parts.
    Need("n_layers", "a gnn, such as gnn='gcn'", lambda m: m.gnn is not None, _PAPER),
    Need("n_layers", "a gnn, such as gnn='gcn'", lambda m: m.gnn != "auto" or not _has_evidence(m)),
    Need("n_sequence_layers", "a sequence_model", lambda m: m.sequence_model is not None, _PAPER),
    Need("mixed_precision", "sequence_model='bilstm'", lambda m: m.sequence_model == "bilstm"),
    Need("window", "a gnn, edges as evidence, or aggregator='prod'", _reads_window),
    # Training. n_iter_no_change needs nothing, since scikit-learn's checks set it on any estimator.
    Need("negatives", "loss='negative_sampling'", lambda m: m.loss == "negative_sampling"),
    Need(
        "tags",
        "loss='softmax', since negative sampling takes one label a text",
        lambda m: m.loss == "softmax",
    ),
    Need(
        "validation_interval stopping",
        "a validation_fraction",
        lambda m: m.validation_fraction is not None,
        _PAPER,
    ),
    Need(
        "class_keywords "
        "encoder hierarchy tags X_unlabeled Dask partial_fit fit_predict_proba is_confident",
        "held-out scores, of which cv=None makes none",
        lambda m: m.cv is not None,
    ),
    Need("Dask partial_fit", "validation_fraction=None", lambda m: m.validation_fraction is None),
    Need("tables partial_fit", "word_vectors=None", lambda m: m.word_vectors is None),
    Need(
        "compress",
        "no gnn, or gnn='gcn' with n_layers=1, since any other reads edges that compressing drops",
        lambda m: _gnn(m) is None or (m.gnn == "gcn" and m.n_layers == 1),
    ),
]


@dataclass(kw_only=True, eq=False, repr=False)
class DGoWClassifier(BaseEvidenceClassifier, WordVectorsMixin):
    """Classify a text by how well its words and word pairs match each class's graph of words.

    A text is read in each class's graph by one pipeline: node features, a graph neural network
    (GNN), a sequence model and an aggregator. The defaults are ours, and need no tuning.
    ``from_paper`` gives the published model [1]_, which is slower and less accurate.

    After a ``DiscriminativeGraphBuilder``, ``window`` and the text settings are the builder's.
    Setting one of them differently here raises. A parameter that the others leave with no effect
    raises too, and a method that they rule out is absent.

    Parameters
    ----------
    window : int, default=None
        The tokens in a sliding window, from 2 to 1000. None is the builder's, or 2 for raw texts.
        It acts through the GNN, the edges' evidence and the "prod" aggregator. In a corpus of 1,000
        to 200,000 short texts, the edges that are evidence reach two tokens further.
    node_features : {"evidence", "one_hot", "vectors"}, default="evidence"
        Evidence is what ``LinearDGoWClassifier`` says of each node, edge and subword, and the
        network corrects its score. One-hot nodes each learn a vector, as in the paper.
        "vectors" puts ``word_vectors`` on those nodes instead, as its GloVe ablation does.
    word_vectors : mapping from str to vector, default=None
        Anything with ``in`` and ``[]``, such as a dict or gensim's ``KeyedVectors``. "vectors"
        needs it, and with "evidence" the network reads each word's vector beside its evidence.
        A word that it lacks gets the mean of the vocabulary's vectors. Clones share it, and a
        saved model keeps only the vocabulary's rows.
    use_edges : bool, default=True
        Whether the edges that a text takes are evidence. The GNN uses the edges regardless.
    use_subwords : bool, default=True
        Whether the runs of 4 and 5 characters in a word are evidence, also for unseen words.
        In a corpus of short texts, so are the runs of 2 and 3.
    cv : int or None, default=5
        With evidence, the network trains on texts read in graphs built without their fold.
        None reads them in the graphs that they are in, which is quicker and overconfident. On a
        large corpus, only the folds that it takes to hold out 30,000 texts are built, unless
        there is an encoder or unlabelled texts.
    n_candidates : int, default=4
        With evidence, how many of a text's best classes the network reads it in. The others
        keep their linear score. With more than 200 classes, it reads twice as many.
    gnn : {"auto", "gcn", "gat", "gatv2", "sage", "gin"}, callable or None, default="auto"
        The graph layer; of those named, only the GCN reads the edges' weights. None does not
        propagate. "auto" is None in the default model, to which a GNN adds nothing. It is the GCN
        with other ``node_features``. A callable, such as a PyG convolution class, builds each
        layer from the widths in and out. ``docs/own-layers.md`` has the contracts of all three
        parts.
    n_layers : int, default=1
        The GNN's depth.
    sequence_model : {"conv", "bilstm"}, callable or None, default="conv"
        What gives each step its context: a convolution over five steps, or a Bi-LSTM. A callable,
        such as ``torch.nn.GRU``, builds a module from the widths in and out.
    n_sequence_layers : int, default=1
        The sequence model's depth.
    aggregator : {"gated", "avg", "mlp", "prod", "sum"} or callable, default="gated"
        What turns the steps into a score: a gated sum; an MLP on their mean, their first and
        last, or their sum; or a product over the pairs that share a window. A callable builds a
        module from the width in.
    hidden_size : int, default=16
        The width of the GNN and of the sequence model.
    loss : {"softmax", "negative_sampling"}, default="softmax"
        Cross-entropy over all classes, or binary cross-entropy on a text's own class and on one
        other. That is drawn anew each epoch with evidence, and otherwise once, as the paper's
        authors do. With tags, the first is binary cross-entropy on every tag.
    negatives : {"frequency", "uniform"}, default="frequency"
        How negative sampling draws the other class.
    learning_rate : float, default=0.008
        Adam's learning rate, at its peak. A table trains at three eighths of it.
    alpha : float, default=8.0
        The L2 penalty on the network's weights, other than one-hot nodes' vectors. It is divided
        by the number of texts.
    lr_schedule : {"one_cycle", "constant", "step"}, default="one_cycle"
        One cycle raises the rate over the first fifth of training, then lowers it to zero. "step"
        divides it by ten after a fifth, a half and four fifths of training.
    batch_size : int, default=32
        The texts in a step. Under negative sampling each gives two (text, class) pairs.
    max_epochs : int, default=10
        The passes over the texts. With evidence, a pass skips most of the texts that the linear
        score is already sure of.
    validation_fraction : float, default=None
        The share of each class, rounded down, to keep out of the graphs and to stop early on.
    validation_interval : int, default=None
        The steps between validation checks. There is at least one check an epoch.
    n_iter_no_change : int or None, default=4
        The checks that ``stopping`` looks back over. None never stops early.
    stopping : {"no_gain", "decline"}, default="no_gain"
        Stop when those checks bring no gain, and restore the most accurate weights; without
        evidence, not before the first epoch ends. Or, as the paper's authors do, stop at a check
        that is below each of them, and keep its weights.
    average : bool, default=False
        Whether to validate and keep a running mean of the weights, in which late steps count
        most. It steadies the published model, and does not apply with evidence. Between steps,
        callbacks see the mean.
    mixed_precision : bool, default=False
        Whether the Bi-LSTM trains and predicts in bfloat16 on a CPU that has it. That is quicker,
        but a text's logits then depend on its batch by about a hundredth. It can be changed after
        ``fit``.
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
        count as unseen: by their spelling with evidence, and otherwise not at all.
    max_features : int, default=None
        Keep only this many of the most frequent words as nodes.
    min_count : int, default=1
        With one-hot nodes or vectors, the least number of times that a word must occur to be a
        node, if any word does. Validation texts count towards it, and towards ``min_df``.
    callbacks : list of skorch callbacks, default=None
        They are copied for each fit.
    device : str, default="auto"
        Where the network runs: "cpu", "cuda", "cuda:N", or "auto". With evidence features "auto"
        is the CPU, and otherwise it is a GPU if torch sees one. A network that needs no torch
        only trains there, and predicts on the CPU.
    random_state : int, RandomState or Generator, default=None
        Decides the splits, the first weights and the order of training.
    n_jobs : int, default=-1
        How many folds, or chunks of texts, joblib works on at once; -1 uses every core. Each
        takes memory. It does not change the result. The network trains on the threads of BLAS,
        or of torch.
    verbose : int, default=0
        Whether to show a progress bar while the network trains, and during a fit on Dask.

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
    history_ : list of dict
        A row an epoch, with ``epoch``, ``train_loss`` and ``dur`` in seconds. With validation it
        also has the last ``valid_acc`` and ``valid_loss``, and all the epoch's ``checks``. It is
        empty if fewer than 20 distinct texts could be cross-fitted: there is then no network to
        train, and the linear score is used alone.
    module_ : torch.nn.Module
        The fitted network, with the parts ``nodes.gnn``, ``sequence`` and ``aggregator``. It is
        built from the saved weights when it is first read, and takes ``module_input(X)``.

    References
    ----------
    .. [1] Abbahaddou, Lutzeyer and Vazirgiannis, "Graph Neural Networks on Discriminative
       Graphs of Words", 2023.

    Examples
    --------
    >>> from sk_textgraph import DGoWClassifier
    >>> texts = ["oil prices rose", "crude oil fell", "a late goal won it", "the match was won"]
    >>> model = DGoWClassifier(random_state=0).fit(texts, ["energy", "energy", "sport", "sport"])
    >>> model.predict(["the price of oil", "who won?"]).tolist()
    ['energy', 'sport']
    """

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **BaseEvidenceClassifier._rules,
        **rules.NETWORK_RULES,
        "node_features": rules.one_of("evidence", "one_hot", "vectors"),
        "word_vectors": rules.LOOKUP | rules.NONE,
        "cv": rules.integer(2) | rules.NONE,
        "n_candidates": rules.integer(2),
        "gnn": rules.one_of("auto", "gcn", "gat", "gatv2", "sage", "gin", None)
        | rules.MODULE_BUILDER,
        "sequence_model": rules.one_of("conv", "bilstm", None) | rules.MODULE_BUILDER,
        "n_sequence_layers": rules.integer(1),
        "aggregator": rules.one_of("gated", "avg", "mlp", "prod", "sum") | rules.MODULE_BUILDER,
        "loss": rules.one_of("softmax", "negative_sampling"),
        "negatives": rules.one_of("frequency", "uniform"),
        "validation_interval": rules.integer(1) | rules.NONE,
        "stopping": rules.one_of("no_gain", "decline"),
        "average": rules.BOOLEAN,
        "mixed_precision": rules.BOOLEAN,
        "min_count": rules.integer(1),
    }
    _needs: ClassVar[Sequence[Need]] = [*BaseEvidenceClassifier._needs, *_NEEDS]
    _prediction_params = (*BaseEvidenceClassifier._prediction_params, "mixed_precision")

    window: int | None = None
    node_features: str = "evidence"
    word_vectors: Any = None
    use_edges: bool = True
    use_subwords: bool = True
    cv: int | None = 5
    n_candidates: int = 4
    gnn: Part | None = "auto"
    n_layers: int = 1
    sequence_model: Part | None = "conv"
    n_sequence_layers: int = 1
    aggregator: Part = "gated"
    hidden_size: int = 16
    loss: str = "softmax"
    negatives: str = "frequency"
    learning_rate: float = 0.008
    alpha: float = 8.0
    lr_schedule: str = "one_cycle"
    batch_size: int = 32
    max_epochs: int = 10
    validation_fraction: float | None = None
    validation_interval: int | None = None
    n_iter_no_change: int | None = 4
    stopping: str = "no_gain"
    average: bool = False
    mixed_precision: bool = False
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
    min_count: int = 1
    callbacks: Sequence[Any] | None = None
    device: str = "auto"
    random_state: Any = None
    n_jobs: int | None = -1
    verbose: int = 0

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Return the published DGoW-GNN.

        It follows the authors' code, but for a few changes that steady its training, which
        ``docs/published.md`` lists. It drops the words that occur once. The other text settings
        stay at their defaults, so that a builder can own them: the paper drops NLTK's stop words,
        except on MR. It has two layers on MR, 20NG and IMDB, three on R8, R52 and Ohsumed, and
        four on BBC.

        Parameters
        ----------
        **overrides : dict
            Parameters to change.

        Returns
        -------
        classifier : DGoWClassifier
            An unfitted classifier.

        Examples
        --------
        >>> from sk_textgraph import DGoWClassifier
        >>> model = DGoWClassifier.from_paper(n_layers=3)
        >>> model.sequence_model, model.hidden_size, model.n_layers
        ('bilstm', 256, 3)
        """
        return cls(**{**_PAPER, **overrides})

    @property
    def module_(self) -> "nn.Module":
        model: Any = self._fitted().model
        if not isinstance(model, EvidenceModel):
            return model.module(model.device)
        import sk_textgraph._nn  # noqa: F401
        from sk_textgraph._dgow.default.module import TorchRunner

        network = cast(DefaultNetwork, model.network)
        runner = network.runner
        if not isinstance(runner, TorchRunner):  # the kernels predict, and this is their twin
            twin = partial(TorchRunner, network.architecture, network.weights, "cpu")
            runner = self._cached("torch_twin", twin)
        return runner.module(runner.device)

    def module_input(self, X: ArrayLike) -> NetworkInput:
        """Make one batch of texts for ``module_``.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts. The module holds all their walks in memory at once.

        Returns
        -------
        batch : object
            ``module_(batch)`` has a row of logits for each text, and gradients. They come before
            negative sampling's sigmoid, any encoder, and the rules for empty and repeated texts.

        Examples
        --------
        >>> from sk_textgraph import DGoWClassifier
        >>> model = DGoWClassifier().fit(["crude oil", "late goal"], ["energy", "sport"])
        >>> model.module_(model.module_input(["a goal"])).argmax(dim=1).tolist()
        [1]
        """
        fitted = self._fitted()
        texts = rows_as_texts(X, fitted.settings)
        tokens = tokenize_texts(texts, fitted.settings, self.n_jobs).tokens
        if not len(tokens):
            raise ValueError("X holds no texts.")
        model: Any = fitted.model
        if not isinstance(model, EvidenceModel):
            return model.network_input(tokens)
        network = cast(DefaultNetwork, model.network)
        walked, _ = network.architecture.walked_part(model.score(tokens))
        return EvidenceTexts.of(network.evidence, walked).read(np.arange(len(tokens)))

    def _fit_model(
        self,
        data: TrainingData,
        rng: np.random.Generator,
        fit_linear: LinearFitter = fit_in_memory,
        encoder: Encoder | None = None,
        earlier: EarlierFit | None = None,
    ) -> FitResult:
        options = self._network_options()
        if self.node_features != "evidence":
            from sk_textgraph._dgow.published.training import fit_published

            check_n_classes(data.target.n_classes, MOST_WITHOUT_SHORTLISTS, " for this model")
            return fit_published(data, options, rng)
        if options.training.device != "cpu":
            from sk_textgraph._nn.devices import resolve_device

            resolve_device(options.training.device)  # refuses a missing one before the linear fit
        linear = fit_linear(data, self._linear_options(data, N_TO_HOLD_OUT), rng)
        # The network trains on held-out scores, since a text always fits its own graph too well.
        network = train_network(data, linear, options, rng, earlier)
        return assemble_model(data, linear, encoder, network)

    def _load_model(self, saved: dict[str, Any]) -> Model:
        if "linear" not in saved:
            from sk_textgraph._dgow.published.model import PublishedModel

            return self._load_network(PublishedModel, saved, device=self.device)
        linear = from_plain(LinearModel, saved["linear"])
        network = self._load_network(
            DefaultNetwork, saved["network"], device=self._evidence_device, graphs=linear.graphs
        )
        return self._load_evidence_model(saved, linear=linear, network=network)

    def _load_network(self, kind: Any, saved: dict[str, Any], **given: Any) -> Any:
        network = from_plain(kind, saved, **given)
        architecture = replace(network.architecture, mixed_precision=self.mixed_precision)
        return replace(network, architecture=architecture)

    @property
    def _evidence_device(self) -> str:
        """The default network is small, and its features are made on the CPU."""
        return "cpu" if self.device == "auto" else self.device

    def _network_options(self) -> DGoWOptions:
        training = replace(
            TrainingOptions.of(self),
            device=self._evidence_device if _has_evidence(self) else self.device,
            validation_interval=self.validation_interval,
            stopping=self.stopping,
        )
        return DGoWOptions(
            gnn=_gnn(self),
            n_layers=int(self.n_layers),
            sequence_model=self.sequence_model,
            n_sequence_layers=int(self.n_sequence_layers),
            aggregator=self.aggregator,
            hidden_size=int(self.hidden_size),
            mixed_precision=self.mixed_precision,
            word_vectors=self.word_vectors,
            negatives=self.negatives if self.loss == "negative_sampling" else None,
            training=training,
            n_candidates=int(self.n_candidates),
            class_keywords=self.class_keywords,
            average=self.average,
            min_count=self.min_count,
        )
