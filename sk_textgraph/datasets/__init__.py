"""Labelled corpora: benchmarks to download, and SciPy's docstrings, which need no download."""

from sk_textgraph.datasets._corpora import fetch_corpus, load_docstrings

__all__ = ["fetch_corpus", "load_docstrings"]
