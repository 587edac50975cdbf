"""The HyperGAT classifier."""

from dataclasses import dataclass
from typing import Any, ClassVar

from sk_textgraph._base import parameters as rules
from sk_textgraph.baselines._estimator import Baseline


@dataclass(kw_only=True, eq=False, repr=False)
class HyperGATClassifier(Baseline):
    """Classify a text by attention over a hypergraph of its words (HyperGAT) [1]_.

    The nodes are the text's distinct words, and each sentence is a hyperedge. The authors also
    lemmatise, and drop stop words and rare words: that is left to the text settings.

    Parameters
    ----------
    window : int, default=None
        A longer sentence is cut into runs of this many words, so that a text needs no sentence
        marks. None is the builder's, or 20.
    n_topics : int, default=None
        Add a hyperedge for each of this many LDA topics of the training texts, which joins those
        of its ten likeliest words that a text holds. The authors have one topic a class.
    word_vectors : mapping from str to vector, default=None
        Pretrained vectors, as in ``DGoWClassifier``, which are frozen. None learns them.
    embedding_size : int, default=300
        The width of the words' vectors, if they are learned. All but the last layer keep it.
    hidden_size : int, default=100
        The width of the last layer.
    n_layers : int, default=2
        The layers of attention.
    dropout : float, default=0.3
        The share of the hyperedges' and the hidden nodes' values that training drops.
    learning_rate : float, default=0.001
        Adam's learning rate, at its peak.
    alpha : float, default=0.005
        The L2 penalty on the weights. It is divided by the number of texts.
    lr_schedule : {"constant", "one_cycle", "step"}, default="step"
        As in ``DGoWClassifier``.
    batch_size : int, default=8
        The texts in a step.
    max_epochs : int, default=10
        The passes over the texts.
    validation_fraction : float, default=None
        The share of each class to stop early on. The most accurate epoch's weights are restored,
        with accuracy weighed by ``class_weight``. None keeps the last weights.
    n_iter_no_change : int or None, default=4
        Stop after this many epochs without a gain. None never stops early.
    class_weight : dict, "balanced" or None, default="balanced"
        Each class's weight in the loss, as in scikit-learn.
    tokenizer, lowercase, stop_words, min_df, max_features : optional
        The text settings, as in ``DGoWClassifier``. Words that are not kept are skipped.
    callbacks, device, random_state, n_jobs, verbose : optional
        As in ``DGoWClassifier``. "auto" is a GPU if torch can use one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    history_ : list of dict
        A row an epoch, as in ``DGoWClassifier``.

    References
    ----------
    .. [1] Ding, Wang, Li, Li and Liu, "Be More with Less: Hypergraph Attention Networks for
       Inductive Text Classification", 2020.

    Examples
    --------
    >>> from sk_textgraph.baselines import HyperGATClassifier
    >>> texts = ["oil prices rose", "crude oil fell", "a late goal won it", "the match was won"]
    >>> model = HyperGATClassifier(random_state=0).fit(texts, ["energy"] * 2 + ["sport"] * 2)
    >>> model.predict(["crude oil", "who won the match?"]).tolist()
    ['energy', 'sport']
    """

    _default_window = 20
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **Baseline._rules,
        "n_topics": rules.integer(1) | rules.NONE,
    }

    window: int | None = None
    n_topics: int | None = None
    hidden_size: int = 100
    dropout: float = 0.3
    alpha: float = 0.005
    lr_schedule: str = "step"
    batch_size: int = 8
    validation_fraction: float | None = None
    class_weight: dict[Any, float] | str | None = "balanced"

    def _network_class(self) -> Any:
        from sk_textgraph.baselines._hypergat.module import HyperGATNetwork

        return HyperGATNetwork
