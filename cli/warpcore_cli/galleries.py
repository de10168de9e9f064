"""`warpcore gallery`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from warpcore_cli import output
from warpcore_cli.common import Json, Recogniser, Server, all_identities, open_backend

if TYPE_CHECKING:
    from warpcore.results import GalleryInfo

app = typer.Typer(help="List, show, delete, export and rebuild galleries.", no_args_is_help=True)


@app.command("list")
def list_galleries(server: Server = None, as_json: Json = False) -> None:
    """List the galleries.

    Example: warpcore gallery list --server http://127.0.0.1:8000
    """
    galleries = open_backend(server).list()
    output.show_json({"galleries": galleries}) if as_json else _show(galleries)


@app.command()
def show(gallery: str, server: Server = None, as_json: Json = False) -> None:
    """Show a gallery and its people.

    Example: warpcore gallery show staff
    """
    backend = open_backend(server)
    info, people = backend.gallery(gallery).info(), all_identities(backend, gallery)
    if as_json:
        output.show_json(info.model_dump(mode="json") | {"people": people})
        return
    _show([info])
    output.say("")
    output.show_table(("Identity", "Faces"), ((person.identity, person.faces) for person in people))


@app.command()
def delete(
    gallery: str,
    identity: Annotated[str | None, typer.Option(help="Erase only this person.")] = None,
    face: Annotated[str | None, typer.Option(metavar="FACE_ID", help="Erase only this face.")] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Do not ask before erasing a whole gallery.")
    ] = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Erase a gallery, a person or a face for good.

    Example: warpcore gallery delete staff --identity "Ada Lovelace"
    """
    if identity is not None and face is not None:
        raise typer.BadParameter("Give --identity or --face, not both.")
    opened = open_backend(server).gallery(gallery)
    if identity is None and face is None:
        erased = len(opened)
        if not yes:
            typer.confirm(
                f"Erase {gallery} and its {erased} faces? (--yes skips this question)", abort=True, err=True
            )
        opened.drop()
    else:
        erased = opened.delete(face, identity=identity)
    output.show_json({"deleted": erased}) if as_json else output.say(f"Faces erased: {erased}.")
    raise typer.Exit(1 if identity is not None and not erased else 0)


@app.command()
def export(
    gallery: str,
    out: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="OUT.zip", dir_okay=False, help="By default GALLERY.zip."),
    ] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Write a gallery as zips that enroll again: OUT.zip, then OUT-2.zip and so on for each 10,000 faces.

    Example: warpcore gallery export staff -o staff.zip
    """
    first, written = out or Path(f"{gallery}.zip"), []
    with output.progress_bar("Exporting, MB") as update:
        parts: Iterable[Iterable[bytes]] = open_backend(server).gallery(gallery).export()
        for number, part in enumerate(parts, 1):
            path = first.with_stem(f"{first.stem}-{number}") if number > 1 else first
            # An earlier export stays until this one is whole.
            partial = path.with_name(f".{path.name}.partial")
            try:
                with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    for chunk in part:
                        update(advance=file.write(chunk) / 1e6)
                written.append(str(partial.replace(path)))
            finally:
                partial.unlink(missing_ok=True)
    output.show_json({"files": written}) if as_json else output.say(f"Wrote {', '.join(written)}.")


@app.command()
def rebuild(
    gallery: str,
    detector: Annotated[
        Literal["yunet", "viola-jones"] | None,
        typer.Option(help="By default, the best one that is installed."),
    ] = None,
    recogniser: Recogniser = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Move a gallery to the best or a named recogniser and detector, from its stored pixels.

    Example: warpcore models fetch && warpcore gallery rebuild staff
    """
    opened = open_backend(server).gallery(gallery)
    with output.progress_bar("Rebuilding", len(opened)) as update:
        info = opened.rebuild(detector, lambda faces: update(advance=faces), recogniser=recogniser)
    output.show_json(info) if as_json else _show([info])


def _show(galleries: list["GalleryInfo"]) -> None:
    rows = ((g.id, g.identities, g.faces, g.detector, g.recogniser, g.model[:12]) for g in galleries)
    output.show_table(("Gallery", "Identities", "Faces", "Detector", "Recogniser", "Model"), rows)
    for notice in dict.fromkeys(filter(None, (gallery.notice for gallery in galleries))):
        output.say(notice, aside=True)
