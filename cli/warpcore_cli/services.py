"""The commands that keep running."""

import logging
from typing import Annotated

import typer

from warpcore_cli.common import announce_compiling, use_own_threads


def serve(
    host: Annotated[str, typer.Option(help="Anything but loopback needs WARPCORE_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Serve the REST API and the console.

    Example: warpcore serve --port 8080
    """
    _begin()
    from warpcore.settings import Settings
    from warpcore_api import server

    server.serve(Settings(), host, port)


def worker(
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Processes; by default one for each core.")
    ] = None,
) -> None:
    """Do searches and jobs for the API that shares this Redis server and database.

    Example: WARPCORE_REDIS_URL=redis://127.0.0.1:6379/0 warpcore worker
    """
    _begin()
    from warpcore_worker.process import run_worker

    raise typer.Exit(run_worker(concurrency))


def _begin() -> None:
    use_own_threads()
    from warpcore_worker.logs import configure_logging

    configure_logging()
    announce_compiling(logging.getLogger("warpcore.kernels").info)
