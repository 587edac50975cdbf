"""Text classification with graphs of words, as scikit-learn estimators."""

from sk_textgraph._estimators.builder.estimator import DiscriminativeGraphBuilder
from sk_textgraph._estimators.dgow.estimator import DGoWClassifier
from sk_textgraph._estimators.label_gcn.estimator import LabelGCNClassifier
from sk_textgraph._estimators.rgcn_bert.estimator import RGCNBertClassifier
from sk_textgraph._estimators.vectorizer.estimator import GraphOfWordsVectorizer
from sk_textgraph._explanation.explanation import Explanation

__version__ = "0.1.0.dev0"

__all__ = [
    "DGoWClassifier",
    "DiscriminativeGraphBuilder",
    "Explanation",
    "GraphOfWordsVectorizer",
    "LabelGCNClassifier",
    "RGCNBertClassifier",
]

# Pickles then name the public path, and the private modules are free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
