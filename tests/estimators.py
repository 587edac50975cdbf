"""The estimators that the shared tests run on, at sizes that fit in a moment."""

from functools import partial

from sk_textgraph import DGoWClassifier, LabelGCNClassifier

CLASSIFIERS = {
    "default": DGoWClassifier,
    "paper": partial(
        DGoWClassifier.from_paper, hidden_size=16, learning_rate=0.02, batch_size=8, max_epochs=8
    ),
    "label gcn": partial(LabelGCNClassifier, max_epochs=40),
    "poster": partial(
        LabelGCNClassifier.from_paper, hidden_size=16, learning_rate=0.1, max_epochs=40
    ),
}
