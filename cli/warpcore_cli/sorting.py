"""The commands that sort faces out: grouping photos, and reviewing a gallery."""

from pathlib import Path
from typing import Annotated

import typer

from warpcore.errors import InputError
from warpcore_cli import batch, output
from warpcore_cli.common import Detect, IndexFile, Json, Recogniser, Server, open_backend, use_own_threads


def group(
    source: Annotated[Path, typer.Argument(metavar="FOLDER|ZIP", exists=True)],
    out: Annotated[
        Path, typer.Option("-o", "--output", metavar="FOLDER", file_okay=False, help="Where to write.")
    ] = Path("groups"),
    recogniser: Recogniser = None,
    detect: Detect = True,
    without: Annotated[
        str | None, typer.Option(metavar="GALLERY", help="Leave out the people whom this gallery knows.")
    ] = None,
    index: IndexFile = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Find the people who recur in unlabelled photos.

    Writes a contact sheet, groups.html, and groups.csv. Type names into that, and enroll it.

    Example: warpcore group party/ -o groups
    """
    use_own_threads()
    from warpcore.transfer.contact_sheet import LIST, SHEET, write_groups
    from warpcore.transfer.index import open_photos
    from warpcore_client import Client

    batch.check_index(index, [str(source)], server)
    if not source.is_dir() and source.suffix.lower() != ".zip":
        raise typer.BadParameter("Give a folder or a zip.")
    if (out / LIST).exists():
        raise InputError(
            "file_exists", f"{out / LIST} exists, and may hold names. Delete it, or give another -o."
        )
    with open_photos(source, index) as (entries, opened):
        if not entries:
            raise InputError("empty_source", f"{source} holds no files to group.")
        with output.progress_bar("Grouping", len(entries)) as update:
            backend = open_backend(server, lambda done, _: update(completed=done))
            if isinstance(backend, Client):
                found = backend.group_files(entries, detect, recogniser, without)
            else:
                found = backend.group_files(entries, detect, recogniser, without, opened)
        write_groups(found.groups, entries, source, out)
    if as_json:
        output.show_json(found)
        return
    if found.skipped:
        output.show_table(("File", "Problem"), ((file.file, file.detail) for file in found.skipped))
    grouped = sum(len(each.faces) for each in found.groups)
    output.say(f"{grouped} of {found.faces} faces are in {found.total} groups. Look at {out / SHEET}.")
    if without:
        output.say(f"{found.known} faces were left out, as {without} knows those people.")
    output.say(f"Type names into {out / LIST}, then run: warpcore enroll GALLERY {out / LIST}")


def write_xmp(
    listed: Annotated[Path, typer.Argument(metavar="CSV", exists=True, dir_okay=False)], as_json: Json = False
) -> None:
    """Write the names in a grouping's CSV file into XMP sidecars, for photo managers to read.

    Exits with 1 if any sidecar could not be written.

    Example: warpcore write-xmp groups/groups.csv
    """
    import warpcore

    reports = warpcore.write_xmp(listed)
    if as_json:
        output.show_json({"files": reports})
    raise typer.Exit(0 if batch.show_tagged(reports, aside=as_json) else 1)


def review(gallery: str, server: Server = None, as_json: Json = False) -> None:
    """List identities that seem one person, and faces that seem filed under the wrong one.

    Example: warpcore review staff
    """
    with output.progress_bar("Reviewing"):
        found = open_backend(server).gallery(gallery).review()
    if as_json:
        output.show_json(found)
        return
    if found.duplicates:
        pairs = ((*pair.identities, pair.score) for pair in found.duplicates)
        output.show_table(("Identity", "Seems the same as", "Score"), pairs)
    if found.mislabelled:
        faces = ((f.face_id, f.identity, f.resembles.identity, f.resembles.score) for f in found.mislabelled)
        output.show_table(("Face", "Filed under", "Seems to be", "Score"), faces)
    output.say(
        f"{len(found.duplicates)} possible duplicates, {len(found.mislabelled)} possibly mislabelled faces."
    )
