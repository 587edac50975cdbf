"""The verbs and their options. A verb imports its work when it runs, so ``--help`` is quick."""

from typing import Any

import click

from sk_textgraph import __version__
from sk_textgraph._cli.console import plain_messages
from sk_textgraph._cli.serve import serve


class Verbs(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with plain_messages():
            return super().invoke(ctx)


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sk-textgraph")
def main() -> None:
    """Train a text classifier on a file, and use it."""


main.add_command(serve)
