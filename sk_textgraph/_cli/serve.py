"""The ``serve`` verb. ``--help`` imports this file, so heavy imports belong inside the verb."""

import json
import os

import click


@click.command(epilog="\b\nExample:\n  sk-textgraph serve model.joblib --port 8000 --workers 4")
@click.argument("model", type=click.Path(exists=True, dir_okay=False))
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. 0.0.0.0 lets other machines in, with no password.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes any free port.",
)
@click.option(
    "--workers",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="Processes, each with a copy of the model. One a core is the quickest.",
)
@click.option(
    "--precision",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Say of every answer whether it is confident at this precision, such as 0.95.",
)
@click.option(
    "--top",
    type=click.IntRange(1, 1000),
    metavar="K",
    help="List only the K most probable labels. Default: all, or 10 if there are over 200.",
)
@click.option(
    "--max-bytes",
    type=click.IntRange(1),
    default=10_000_000,
    show_default=True,
    help="The largest request.",
)
@click.option(
    "--max-batch",
    type=click.IntRange(1),
    default=1000,
    show_default=True,
    help="The most texts or rows in a request.",
)
def serve(
    model: str,
    host: str,
    port: int,
    workers: int,
    precision: float | None,
    top: int | None,
    max_bytes: int,
    max_batch: int,
) -> None:
    """Answer requests over HTTP.

    POST {"texts": [...]}, or {"rows": [...]} for a table, to /predict or /explain. GET /health or
    /model. When the file MODEL is replaced, the new model takes over without a restart.
    """
    # A pool of threads in every worker would only compete for the cores. NumPy reads this once.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    import uvicorn

    from sk_textgraph._cli import service

    settings = {
        "path": model,
        "precision": precision,
        "top": top,
        "max_bytes": max_bytes,
        "max_batch": max_batch,
    }
    os.environ[service.SETTINGS_VARIABLE] = json.dumps(settings)
    if workers > 1:
        # A bad file is then one plain message, and the kernels are compiled once for all.
        service.ServedModel(model)
    uvicorn.run(
        f"{service.__name__}:app_from_environment",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        access_log=False,
        # A worker that is importing torch on a busy machine is slow to answer, and not dead.
        timeout_worker_healthcheck=60,
    )
