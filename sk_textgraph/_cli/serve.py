"""The ``serve`` verb. ``--help`` imports this file, so heavy imports belong inside the verb."""

import click


@click.command()
def serve() -> None:
    """Answer requests over HTTP."""
