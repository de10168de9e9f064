"""What the commands share. Nothing heavy is imported here, so that `--help` is quick."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from warpcore_cli.backend import PAGE

if TYPE_CHECKING:
    from warpcore.results import IdentityInfo
    from warpcore_cli.local import Local
    from warpcore_cli.remote import Remote

Backend: TypeAlias = "Local | Remote"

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
        if not equals and _is_flag(name.removeprefix("no-")):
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


def _is_flag(name: str) -> bool:
    from warpcore.gallery.public import Options

    return name in Options.model_fields and Options.model_fields[name].annotation is bool


def open_backend(server: str | None) -> Backend:
    """Return the server at a URL, or the local data folder."""
    if server:
        from warpcore_cli.remote import Remote

        return Remote(server)
    use_own_threads()
    announce_compiling()
    from warpcore_cli.local import Local

    return Local()


def all_identities(backend: Backend, gallery: str, **query: Any) -> list["IdentityInfo"]:
    """Return the identities on every page of a list."""
    people = list((page := backend.identities(gallery, limit=PAGE, **query)).identities)
    while page.next:
        people += (page := backend.identities(gallery, limit=PAGE, after=page.next, **query)).identities
    return people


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
