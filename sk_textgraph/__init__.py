"""Text classification with graphs of words, as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
    "select_to_label",
]

# A name is imported on first use, so that the command's --help need not wait for scikit-learn.
_MODULES = {
    "DGoWClassifier": "_dgow.estimator",
    "DiscriminativeGraphBuilder": "_builder.estimator",
    "Explanation": "_explanation.explanation",
    "GraphOfWordsVectorizer": "_vectorizer.estimator",
    "LabelGCNClassifier": "_label_gcn.estimator",
    "LinearDGoWClassifier": "_linear.estimator",
    "RGCNBertClassifier": "_rgcn_bert.estimator",
    "Report": "_report.report",
    "Unlabeled": "_data.training_data",
    "evaluate": "_report.evaluation",
    "select_to_label": "_labeling.selection",
    "_restore": "_saved.format",  # every pickle names it
}

if TYPE_CHECKING:
    from sk_textgraph import baselines as baselines
    from sk_textgraph._builder.estimator import DiscriminativeGraphBuilder
    from sk_textgraph._data.training_data import Unlabeled
    from sk_textgraph._dgow.estimator import DGoWClassifier
    from sk_textgraph._explanation.explanation import Explanation
    from sk_textgraph._label_gcn.estimator import LabelGCNClassifier
    from sk_textgraph._labeling.selection import select_to_label
    from sk_textgraph._linear.estimator import LinearDGoWClassifier
    from sk_textgraph._report.evaluation import evaluate
    from sk_textgraph._report.report import Report
    from sk_textgraph._rgcn_bert.estimator import RGCNBertClassifier
    from sk_textgraph._vectorizer.estimator import GraphOfWordsVectorizer
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> Any:
        if name == "baselines":
            return import_module(f"{__name__}.baselines")
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES, "baselines"})
