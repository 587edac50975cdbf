"""The Bi-LSTM classifier."""

from dataclasses import dataclass
from typing import Any, ClassVar

from sk_textgraph.baselines._estimator import Baseline


@dataclass(kw_only=True, eq=False, repr=False)
class BiLSTMClassifier(Baseline):
    """Classify a text by the mean of a bidirectional LSTM's steps.

    It has one vector a word and no graph, and reads a text once. The DGoW paper gives no settings
    for this baseline, so its sizes are those of the Bi-LSTM in that paper's own model.

    Parameters
    ----------
    word_vectors : mapping from str to vector, default=None
        Pretrained vectors, as in ``DGoWClassifier``, which are frozen. None learns them.
    embedding_size : int, default=256
        The width of the words' vectors, if they are learned.
    hidden_size : int, default=256
        The width of each direction.
    n_layers : int, default=2
        The LSTM's depth.
    dropout : float, default=0.3
        The share of the words' values that training drops.
    learning_rate : float, default=0.002
        Adam's learning rate, at its peak.
    alpha : float, default=0.0
        The L2 penalty on the weights. It is divided by the number of texts.
    lr_schedule : {"constant", "one_cycle", "step"}, default="one_cycle"
        As in ``DGoWClassifier``.
    batch_size : int, default=32
        The texts in a step.
    max_epochs : int, default=5
        The passes over the texts.
    validation_fraction : float or None, default=0.1
        The share of each class to stop early on. The most accurate epoch's weights are restored.
    n_iter_no_change : int or None, default=4
        Stop after this many epochs without a gain. None never stops early.
    class_weight : dict, "balanced" or None, default=None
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

    Examples
    --------
    >>> from sk_textgraph.baselines import BiLSTMClassifier
    >>> texts = ["oil prices rose", "crude oil fell", "a late goal won it", "the match was won"]
    >>> model = BiLSTMClassifier(random_state=0).fit(texts, ["energy"] * 2 + ["sport"] * 2)
    >>> model.predict(["crude oil", "who won the match?"]).tolist()
    ['energy', 'sport']
    """

    window: ClassVar[None] = None  # a builder's is of no use here
    _default_window = 2

    embedding_size: int = 256
    hidden_size: int = 256
    dropout: float = 0.3
    learning_rate: float = 0.002
    lr_schedule: str = "one_cycle"
    batch_size: int = 32
    max_epochs: int = 5

    def _network_class(self) -> Any:
        from sk_textgraph.baselines._bilstm.module import BiLSTMNetwork

        return BiLSTMNetwork
