"""`warpcore people`."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from warpcore.errors import InputError
from warpcore_cli import output
from warpcore_cli.common import PAGE, Json, Server, all_identities, connect, open_backend

if TYPE_CHECKING:
    from warpcore.results import IdentityInfo, StoredFace

app = typer.Typer(help="Find, add, rename and merge a gallery's people.", no_args_is_help=True)

Metadata = Annotated[str | None, typer.Option(metavar="JSON", help="An object that replaces the metadata.")]


@app.command("list")
def list_people(
    gallery: str,
    q: Annotated[
        str | None, typer.Option("--q", "-q", help="Part of a name; case and accents are ignored.")
    ] = None,
    order: Literal["enrollment", "name"] = "enrollment",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List a gallery's people.

    Example: warpcore people list staff -q zoe --order name
    """
    people = all_identities(open_backend(server), gallery, q=q, order=order)
    output.show_json({"identities": people}) if as_json else _show_people(people)


@app.command()
def add(
    gallery: str, identity: str, metadata: Metadata = None, server: Server = None, as_json: Json = False
) -> None:
    """Add a person who has no photo yet.

    Example: warpcore people add staff "Ada Lovelace" --metadata '{"desk": 4}'
    """
    opened = connect(server).gallery(gallery, create=False) if server else open_backend(None).gallery(gallery)
    person = opened.add_identity(identity, metadata=_parsed(metadata))
    output.show_json(person) if as_json else _show_people([person])


@app.command()
def edit(
    gallery: str,
    identity: str,
    name: Annotated[str | None, typer.Option(help="The new name. The old one is erased.")] = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="If someone has that name, make the two one person.")
    ] = False,
    metadata: Metadata = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Rename a person, merge two, or replace a person's metadata.

    Example: warpcore people edit staff Adda --name Ada --merge
    """
    opened = open_backend(server).gallery(gallery)
    person = opened.edit_identity(identity, name=name, metadata=_parsed(metadata), merge=merge)
    output.show_json(person) if as_json else _show_people([person])


@app.command()
def faces(gallery: str, identity: str, server: Server = None, as_json: Json = False) -> None:
    """List a person's faces.

    Example: warpcore people faces staff Ada
    """
    opened = open_backend(server).gallery(gallery)
    found = list((page := opened.faces(identity=identity, limit=PAGE)).faces)
    while page.next:
        found += (page := opened.faces(identity=identity, after=page.next, limit=PAGE)).faces
    output.show_json({"faces": found}) if as_json else _show_faces(found)


@app.command("edit-face")
def edit_face(
    gallery: str,
    face_id: str,
    identity: Annotated[str | None, typer.Option(help="The person whom the face shows.")] = None,
    metadata: Metadata = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Move a face to another person, or replace its metadata.

    Example: warpcore people edit-face staff 00000000002a --identity Ada
    """
    face = (
        open_backend(server)
        .gallery(gallery)
        .edit_face(face_id, identity=identity, metadata=_parsed(metadata))
    )
    output.show_json(face) if as_json else _show_faces([face])


def _parsed(metadata: str | None) -> dict[str, Any] | None:
    if metadata is None:
        return None
    try:
        value = json.loads(metadata)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError("invalid_metadata", 'Metadata is a JSON object, such as {"desk": 4}.')
    return value


def _shown(metadata: dict[str, Any]) -> str:
    return json.dumps(metadata, ensure_ascii=False) if metadata else ""


def _show_people(people: Sequence["IdentityInfo"]) -> None:
    rows = ((person.identity, person.faces, _shown(person.metadata)) for person in people)
    output.show_table(("Identity", "Faces", "Metadata"), rows)


def _show_faces(faces: Sequence["StoredFace"]) -> None:
    rows = ((f.face_id, f.identity, f"{f.created_at:%Y-%m-%d %H:%M}", _shown(f.metadata)) for f in faces)
    output.show_table(("Face", "Identity", "Enrolled (UTC)", "Metadata"), rows)
