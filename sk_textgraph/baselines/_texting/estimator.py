"""The TextING classifier."""

from dataclasses import dataclass
from typing import Any

from sk_textgraph.baselines._estimator import Baseline


@dataclass(kw_only=True, eq=False, repr=False)
class TextINGClassifier(Baseline):
    """Classify a text by a gated graph network over its own graph of words (TextING) [1]_.

    The nodes are the text's distinct words. They pass messages through a GRU, and the text is the
    mean plus the maximum of their gated vectors. The authors froze GloVe vectors, and took 200
    epochs of 4,096 texts a step. The small batches here are ours, and so is stopping early.

    Parameters
    ----------
    window : int, default=None
        Words that share a window of this many tokens are joined. None is the builder's, or 3.
    word_vectors : mapping from str to vector, default=None
        Pretrained vectors, as in ``DGoWClassifier``, which are frozen. None learns them.
    embedding_size : int, default=300
        The width of the words' vectors, if they are learned.
    hidden_size : int, default=96
        The width of the nodes' states.
    n_layers : int, default=2
        The steps of message passing, which share their weights.
    dropout : float, default=0.5
        The share of the words' values, of the edges and of the text's values that training drops.
    learning_rate : float, default=0.005
        Adam's learning rate, at its peak.
    alpha : float, default=0.0
        The L2 penalty on the weights. It is divided by the number of texts.
    lr_schedule : {"constant", "one_cycle", "step"}, default="constant"
        As in ``DGoWClassifier``.
    batch_size : int, default=128
        The texts in a step.
    max_epochs : int, default=200
        The passes over the texts.
    validation_fraction : float or None, default=0.1
        The share of each class to stop early on. The most accurate epoch's weights are restored.
    n_iter_no_change : int or None, default=10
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

    References
    ----------
    .. [1] Zhang, Yu, Cui, Wu, Wen and Wang, "Every Document Owns Its Structure: Inductive Text
       Classification via Graph Neural Networks", 2020.

    Examples
    --------
    >>> from sk_textgraph.baselines import TextINGClassifier
    >>> texts = ["oil prices rose", "crude oil fell", "a late goal won it", "the match was won"]
    >>> model = TextINGClassifier(random_state=0).fit(texts, ["energy"] * 2 + ["sport"] * 2)
    >>> model.predict(["crude oil", "who won the match?"]).tolist()
    ['energy', 'sport']
    """

    _default_window = 3

    window: int | None = None
    hidden_size: int = 96
    dropout: float = 0.5
    learning_rate: float = 0.005
    batch_size: int = 128
    max_epochs: int = 200
    n_iter_no_change: int | None = 10

    def _network_class(self) -> Any:
        from sk_textgraph.baselines._texting.module import TextINGNetwork

        return TextINGNetwork
