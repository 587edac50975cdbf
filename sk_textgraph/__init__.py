"""Text classification with graphs of words, as scikit-learn estimators."""

from sk_textgraph._estimators.builder import DiscriminativeGraphBuilder
from sk_textgraph._estimators.dgow import DGoWClassifier
from sk_textgraph._estimators.label_gcn import LabelGCNClassifier
from sk_textgraph._estimators.vectorizer import GraphOfWordsVectorizer
from sk_textgraph._explanation.explanation import Explanation

__version__ = "0.1.0.dev0"

__all__ = [
    "DGoWClassifier",
    "DiscriminativeGraphBuilder",
    "Explanation",
    "GraphOfWordsVectorizer",
    "LabelGCNClassifier",
]

# Pickles then name the public path, and the private modules are free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
