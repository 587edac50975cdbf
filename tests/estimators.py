"""The estimators that the shared tests run on, at sizes that fit in a moment."""

from functools import partial

from sk_textgraph import DGoWClassifier

CLASSIFIERS = {
    "default": DGoWClassifier,
    "paper": partial(
        DGoWClassifier.from_paper, hidden_size=16, learning_rate=0.02, batch_size=8, max_epochs=8
    ),
}
