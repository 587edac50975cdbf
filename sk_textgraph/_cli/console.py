"""What every verb shares: results go to standard output, and all else to standard error."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

INTERRUPTED = 130  # as a shell reports Ctrl-C
# Any other missing module is taken to be in the ``cli`` extra.
EXTRA_OF_MODULE = {
    "dask": "dask",
    "distributed": "dask",
    "sentence_transformers": "encoder",
    "transformers": "bert",
}


class Mistake(click.ClickException):
    """Something that the user can mend. It prints as one line, and the exit code is 1."""

    def __init__(self, message: object) -> None:
        super().__init__(" ".join(str(message).split()))


def say(message: str) -> None:
    """Print a line of progress, or a notice."""
    click.echo(message, err=True)


@contextmanager
def plain_messages() -> Iterator[None]:
    """Print each warning once, as a line, and turn errors of input into a ``Mistake``."""
    shown: set[str] = set()

    def show(message: Any, *details: Any, **more: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            say(f"Warning: {message}")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show
            yield
    except KeyboardInterrupt:
        say("Interrupted.")
        raise click.exceptions.Exit(INTERRUPTED) from None
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except ModuleNotFoundError as error:
        from sk_textgraph._cli.extras import how_to_install

        module = str(error.name).partition(".")[0]
        raise Mistake(how_to_install(module, EXTRA_OF_MODULE.get(module, "cli"))) from error
    except OSError as error:
        raise Mistake(
            f"{error.filename}: {error.strerror}." if error.filename else error
        ) from error
    # The estimators refuse bad input with these, in words that are meant for users.
    except (ValueError, TypeError, ImportError, MemoryError) as error:
        raise Mistake(str(error) or "Out of memory.") from error
