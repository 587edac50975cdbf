"""Text classification with graphs of words, as scikit-learn estimators."""

from sk_textgraph import baselines  # noqa: F401
from sk_textgraph._builder.estimator import DiscriminativeGraphBuilder
from sk_textgraph._data.training_data import Unlabeled
from sk_textgraph._dgow.estimator import DGoWClassifier
from sk_textgraph._explanation.explanation import Explanation
from sk_textgraph._label_gcn.estimator import LabelGCNClassifier
from sk_textgraph._linear.estimator import LinearDGoWClassifier
from sk_textgraph._report.evaluation import evaluate
from sk_textgraph._report.report import Report
from sk_textgraph._rgcn_bert.estimator import RGCNBertClassifier
from sk_textgraph._saved.format import _restore  # noqa: F401
from sk_textgraph._vectorizer.estimator import GraphOfWordsVectorizer

__version__ = "0.3.0"

__all__ = [
    "DGoWClassifier",
    "DiscriminativeGraphBuilder",
    "Explanation",
    "GraphOfWordsVectorizer",
    "LabelGCNClassifier",
    "LinearDGoWClassifier",
    "RGCNBertClassifier",
    "Report",
    "Unlabeled",
    "evaluate",
]
