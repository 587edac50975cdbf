"""The published DGoW-GNN, which runs on torch alone."""

import sk_textgraph._nn  # noqa: F401
