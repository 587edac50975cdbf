"""The console script, which has to start without the ``cli`` extra in order to ask for it."""

import sys


def run() -> None:
    try:
        from sk_textgraph._cli.main import main
    except ModuleNotFoundError as error:
        from sk_textgraph._cli.extras import how_to_install

        sys.exit(f"Error: {how_to_install(error.name, 'cli')}")
    main(prog_name="sk-textgraph")
