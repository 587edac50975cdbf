"""``python -m sk_textgraph`` is the ``sk-textgraph`` command."""

from sk_textgraph._cli.launch import run

if __name__ == "__main__":
    run()
