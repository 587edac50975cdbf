"""The ``sk-textgraph`` command: a thin layer on the public API."""
