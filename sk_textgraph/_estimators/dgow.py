"""The classifier on discriminative graphs of words."""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Self

from sk_textgraph._estimators import parameters as rules
from sk_textgraph._estimators.classifier import Task, TextClassifier
from sk_textgraph._text.tokenizer import Tokenizer
from sk_textgraph._text.walks import Walks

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
}


class DGoWClassifier(TextClassifier):
    """Classify a text by how well it walks in each class's graph of words."""

    _default_window = 2
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **TextClassifier._rules,
        "node_features": rules.one_of("evidence", "one_hot"),
        "use_edges": rules.BOOLEAN,
        "use_subwords": rules.BOOLEAN,
        "cv": rules.integer(2) | rules.NONE,
        "n_candidates": rules.integer(2),
        "n_jobs": rules.N_JOBS,
        "gnn": rules.one_of("gcn", "gat", "gatv2", "sage", "gin", None),
        "n_layers": rules.integer(1),
        "sequence_model": rules.one_of("conv", "bilstm", None),
        "n_sequence_layers": rules.integer(1),
        "aggregator": rules.one_of("gated", "avg", "mlp", "prod", "sum"),
        "loss": rules.one_of("softmax", "negative_sampling"),
        "negatives": rules.one_of("frequency", "uniform"),
        "lr_schedule": rules.one_of("one_cycle", "constant"),
        "validation_interval": rules.integer(1) | rules.NONE,
    }

    def __init__(
        self,
        *,
        window: int | None = None,
        node_features: str = "evidence",
        use_edges: bool = True,
        use_subwords: bool = True,
        cv: int | None = 5,
        n_candidates: int = 4,
        gnn: str | None = "gcn",
        n_layers: int = 1,
        sequence_model: str | None = "conv",
        n_sequence_layers: int = 1,
        aggregator: str = "gated",
        hidden_size: int = 16,
        loss: str = "softmax",
        negatives: str = "frequency",
        learning_rate: float = 0.008,
        alpha: float = 5.0,
        lr_schedule: str = "one_cycle",
        batch_size: int = 32,
        max_epochs: int = 6,
        validation_fraction: float | None = None,
        validation_interval: int | None = None,
        n_iter_no_change: int | None = 4,
        class_weight: dict[Any, float] | str | None = None,
        tokenizer: Tokenizer | None = None,
        lowercase: bool = True,
        stop_words: Collection[str] | str | None = None,
        min_df: float = 1,
        max_features: int | None = None,
        callbacks: Sequence[Any] | None = None,
        device: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = -1,
        verbose: int = 0,
    ) -> None:
        self.window = window
        self.node_features = node_features
        self.use_edges = use_edges
        self.use_subwords = use_subwords
        self.cv = cv
        self.n_candidates = n_candidates
        self.gnn = gnn
        self.n_layers = n_layers
        self.sequence_model = sequence_model
        self.n_sequence_layers = n_sequence_layers
        self.aggregator = aggregator
        self.hidden_size = hidden_size
        self.loss = loss
        self.negatives = negatives
        self.learning_rate = learning_rate
        self.alpha = alpha
        self.lr_schedule = lr_schedule
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.validation_fraction = validation_fraction
        self.validation_interval = validation_interval
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.tokenizer = tokenizer
        self.lowercase = lowercase
        self.stop_words = stop_words
        self.min_df = min_df
        self.max_features = max_features
        self.callbacks = callbacks
        self.device = device
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Return the published DGoW-GNN.

        The text settings stay at their defaults, so that a builder can own them. The paper
        drops rare words (``min_df=2``) and, except on MR, NLTK's stop words. It has two layers
        on MR, 20NG and IMDB, three on R8, R52 and Ohsumed, and four on BBC.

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
        >>> model = DGoWClassifier.from_paper(n_layers=3, min_df=2)
        >>> model.sequence_model, model.hidden_size, model.n_layers
        ('bilstm', 256, 3)
        """
        return cls(**{**_PAPER, **overrides})

    def _settings_for(self, X: Any) -> dict[str, Any]:
        if isinstance(X, Walks) and X.settings["graph"] == "mixed":
            raise ValueError(
                "DGoWClassifier needs a graph for each class, but the builder before it has "
                "graph='mixed'. Use graph='discriminative'."
            )
        return super()._settings_for(X)

    def _train(self, task: Task) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        from sk_textgraph._estimators.dgow_model import train_model

        if self.node_features != "evidence":
            for name in "use_edges", "use_subwords":
                if not getattr(self, name):
                    raise ValueError(
                        f"{name}=False removes a kind of evidence, which node_features="
                        f"{self.node_features!r} does not have. Use node_features='evidence'."
                    )
        return train_model(task, self.get_params(deep=False), self._training(task))

    def _load(self) -> Any:
        from sk_textgraph._estimators.dgow_model import DGoWModel

        return DGoWModel(self._state)
