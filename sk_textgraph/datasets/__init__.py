"""Labelled texts to try the estimators on."""

from sk_textgraph.datasets._corpora import fetch_corpus
from sk_textgraph.datasets._docstrings import load_docstrings

__all__ = ["fetch_corpus", "load_docstrings"]
