"""The inductive networks that the DGoW paper compares itself with."""

from sk_textgraph.baselines._bilstm.estimator import BiLSTMClassifier
from sk_textgraph.baselines._hypergat.estimator import HyperGATClassifier
from sk_textgraph.baselines._texting.estimator import TextINGClassifier

__all__ = ["BiLSTMClassifier", "HyperGATClassifier", "TextINGClassifier"]
