"""The linear model in a service: the kernels that predict, and compression."""

from sk_textgraph._linear.serving.classifier import ServedClassifier

__all__ = ["ServedClassifier"]
