"""What the commands share. Nothing heavy is imported here, so that `--help` is quick."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

if TYPE_CHECKING:
    from warpcore import Galleries
    from warpcore.results import IdentityInfo
    from warpcore_client import Client

Backend: TypeAlias = "Galleries | Client"
"""The local data folder, or a server. Both have the same methods."""

PAGE = 1000
FLAGS = {"reverse", "halves", "boundary", "deviation"}
"""The algorithms' options that take no value. Looking them up would import Numba."""

Server = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="Use this server, with WARPCORE_API_KEY, instead of the local data folder."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Detect = Annotated[bool, typer.Option(help="Find the faces; with --no-detect each image is a ready crop.")]
Recogniser = Annotated[
    str | None,
    typer.Option(help="sface, codebook or a network in the model folder; by default the best installed."),
]

IndexFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", dir_okay=False, help="Keep the photos' signatures here, to describe none twice."
    ),
]

EXTRA_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True}
"""Context settings for a command that passes unknown `--name value` arguments to the algorithm."""


def split_options(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Separate plain arguments from `--name value`, `--name=value`, `--flag` and `--no-flag`."""
    plain: list[str] = []
    options: dict[str, str] = {}
    rest = list(arguments)
    while rest:
        argument = rest.pop(0)
        if not argument.startswith("--"):
            plain.append(argument)
            continue
        name, equals, value = argument[2:].partition("=")
        if not equals and name.removeprefix("no-") in FLAGS:
            said = rest.pop(0) if rest and rest[0].lower() in ("true", "false") else None
            name, value = name.removeprefix("no-"), said or str(not name.startswith("no-")).lower()
        elif not equals:
            value = rest.pop(0) if rest else ""
        options[name.replace("-", "_")] = value
    return plain, options


def parse_options(arguments: Sequence[str]) -> dict[str, str]:
    """Return the algorithm's options from a command's extra arguments."""
    plain, options = split_options(arguments)
    if plain:
        raise typer.BadParameter(f"Unexpected argument {plain[0]!r}.")
    return options


def without_none(fields: dict[str, Any]) -> dict[str, Any]:
    """Leave out the options that the user did not give."""
    return {name: value for name, value in fields.items() if value is not None}


def open_backend(
    server: str | None, progress: Callable[[int, int], object] | None = None, *, workers: bool = False
) -> Backend:
    """Return the server at a URL, or the local data folder.

    `progress` is told what is done and the total. With `workers`, a search goes to any that are set up.
    """
    if server:
        return connect(server, progress)
    prepare_to_compute()
    from warpcore import Control, Galleries

    galleries = Galleries.open(control=Control(progress=progress) if progress else None)
    if not workers:
        return galleries
    from warpcore_worker.mode import choose_runner

    return galleries._replace(runner=choose_runner(galleries.catalog))


def connect(server: str, progress: Callable[[int, int], object] | None = None) -> "Client":
    """Return a client with the key of the environment."""
    # httpx would load its own command line, with click, rich and pygments, and those are slow.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from warpcore_client import Client

    key = os.environ.get("WARPCORE_API_KEY")
    if not key and os.environ.get("WARPCORE_SECRETS_DIR"):  # the settings are slow to import
        from warpcore.settings import Settings

        key = secret.get_secret_value() if (secret := Settings().api_key) else None
    return Client(server, key, timeout=None, progress=progress)


def all_identities(backend: Backend, gallery: str, **query: Any) -> list["IdentityInfo"]:
    """Return the identities on every page of a list."""
    opened = backend.gallery(gallery)
    people = list((page := opened.identities(limit=PAGE, **query)).identities)
    while page.next:
        people += (page := opened.identities(limit=PAGE, after=page.next, **query)).identities
    return people


def prepare_to_compute() -> None:
    """Call this before the library is imported. It will say when it compiles, and what runs its networks."""
    use_own_threads()
    announce_compiling()
    if os.environ.get("WARPCORE_PROVIDERS") and not (log := logging.getLogger("warpcore.networks")).handlers:
        log.setLevel(logging.INFO)
        log.addHandler(logging.StreamHandler())


def use_own_threads() -> None:
    """Before NumPy and OpenCV load: warpcore spreads work over the cores itself."""
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")


def announce_compiling(say: Callable[[str], object] = lambda text: typer.echo(text, err=True)) -> None:
    """Say so, once, if a kernel has to be compiled."""
    from numba.core import event

    notice = ["Compiling kernels for this processor. This takes up to a minute, the first time only."]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            if notice:
                say(notice.pop())

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())
