"""The commands that take photos."""

import collections
import contextlib
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import warpcore
from warpcore.errors import AccessError, InputError, WarpcoreError
from warpcore_cli import batch, output
from warpcore_cli.common import (
    Detect,
    IndexFile,
    Json,
    Recogniser,
    Server,
    connect,
    open_backend,
    prepare_to_compute,
    split_options,
    without_none,
)

if TYPE_CHECKING:
    from warpcore.results import FileReport

Algorithm = Annotated[
    str, typer.Option(help="Its own options follow as further arguments, such as --context 3 --tau 0.9.")
]
Rate = Annotated[float | None, typer.Option(help="The chance that a stranger matches.")]
Threshold = Annotated[float | None, typer.Option(help="The least score that matches, in place of a rate.")]
Liveness = Annotated[
    str | None, typer.Option(help="off or passive, which refuses faces that look like a print or a screen.")
]
Check = Annotated[bool, typer.Option("--check", help="Exit with 1 unless every decision is a match.")]


def enroll(
    gallery: str,
    source: Annotated[Path, typer.Argument(metavar="FOLDER|ZIP|CSV", exists=True)],
    recogniser: Recogniser = None,
    detect: Detect = True,
    pick: Annotated[
        Literal["largest"] | None, typer.Option(help="Which of several faces in a photo to take.")
    ] = None,
    layout: Annotated[
        Literal["folders", "files"] | None,
        typer.Option(help="Whether folders or files name the people. By default the faces decide."),
    ] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Add photos to a gallery, creating it if it is missing.

    The source is a folder per person, a flat folder of files named after their people, a zip of
    either, or a CSV file with the columns path and identity. Its column box picks a face, and its
    further columns are metadata. A photo's XMP face regions name its faces, unless --layout is given.
    Exits with 1 if any file failed.

    Example: warpcore enroll staff photos/
    """
    from warpcore_client.sources.entries import open_source

    with open_source(source) as entries:
        if not entries:
            raise InputError("empty_source", f"{source} holds no files to enroll.")
        backend, reports = open_backend(server), list["FileReport"]()
        if backend.create(gallery, recogniser=recogniser):
            output.say(f"Created the gallery {gallery}.", aside=as_json)
        with contextlib.suppress(AccessError):  # a key may enroll and not read
            if recogniser is None and (notice := backend.gallery(gallery).info().notice):
                output.say(notice, aside=True)
        with output.progress_bar("Enrolling", len(entries)) as update:
            if server:  # it reports on the files only when a whole zip of them is done
                backend = connect(server, lambda done, _: update(completed=len(reports) + done))
            for report in backend.gallery(gallery).enroll_files(
                entries, detect=detect, pick=pick, layout=layout
            ):
                reports.append(report)
                update(completed=len(reports))
    counts = collections.Counter(report.status for report in reports)
    if as_json:
        totals = {
            "enrolled": counts["enrolled"],
            "duplicates": counts["duplicate"],
            "failed": counts["failed"],
            "unnamed": entries.unnamed,
        }
        output.show_json(totals | {"files": reports})
    else:
        if doubts := [(r.file, r.identity, remark) for r in reports if (remark := _remark(r))]:
            output.show_table(("File", "Identity", "Check"), doubts)
        if counts["failed"]:
            output.show_table(("File", "Problem"), ((r.file, r.error.detail) for r in reports if r.error))
        output.say(
            f"{counts['enrolled']} enrolled, {counts['duplicate']} already there, {counts['failed']} failed."
        )
    if entries.unnamed:
        output.say(
            f"{entries.unnamed} rows were passed over: their group has no name, or several.", aside=as_json
        )
    raise typer.Exit(1 if counts["failed"] else 0)


def detect(
    image: str,
    signatures: Annotated[
        bool, typer.Option("--signatures", help="With --json, describe each face too.")
    ] = False,
    recogniser: Recogniser = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Find the faces in an image.

    Example: warpcore detect team.jpg
    """
    if not server:
        prepare_to_compute()
    find = connect(server).detect if server else warpcore.detect
    found = find(*_read([image]), signatures=signatures, recogniser=recogniser)
    if as_json:
        output.show_json(found)
    else:
        output.show_table(
            ("Box", "Confidence"), ((output.box(face.box), face.confidence) for face in found.faces)
        )


def identify(
    arguments: Annotated[list[str], typer.Argument(metavar="GALLERY IMAGE...|FOLDER|ZIP|VIDEO")],
    algorithm: Algorithm = "cascade",
    search: Annotated[str | None, typer.Option(help="exact or fast, for the papers' algorithms.")] = None,
    top_k: Annotated[int, typer.Option(help="How many identities to rank.")] = 5,
    false_match_rate: Rate = None,
    threshold: Threshold = None,
    liveness: Liveness = None,
    detect: Detect = True,
    check: Check = False,
    person: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Keep only what shows this identity; repeated, all of them together."
        ),
    ] = None,
    index: IndexFile = None,
    xmp: Annotated[
        bool, typer.Option("--xmp", help="Write the matches into XMP sidecars beside the photos.")
    ] = False,
    every: Annotated[float, typer.Option(help="Seconds between the frames taken from a video.")] = 0.5,
    server: Server = None,
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV instead of a table.")] = False,
) -> None:
    """Rank a gallery's identities for every face in some images, or say who is in a folder, zip or video.

    Example: warpcore identify staff door.jpg

    Example: warpcore identify staff party/ --person Ada --csv

    Example: warpcore identify staff door.jpg --algorithm ctsdp --search fast --json
    """
    plain, options = split_options(arguments)
    if len(plain) < 2:
        raise typer.BadParameter("Give a gallery and at least one image.")
    gallery, *images = plain
    chosen = {"search": search, "top_k": top_k, "false_match_rate": false_match_rate, "threshold": threshold}
    if as_json and as_csv:
        raise typer.BadParameter("Choose --json or --csv.")
    batch.check_index(index, images, server)
    options = without_none(options | chosen | {"algorithm": algorithm, "liveness": liveness})
    if person or as_csv or xmp or any(map(batch.is_collection, images)):
        view, written = batch.View(person or [], as_json, as_csv), True
        if not batch.is_video(images, server):
            how = batch.Search(detect, options, index, xmp)
            matched, written = batch.show_photos(open_backend(server), gallery, images, how, view)
        elif xmp:
            raise typer.BadParameter("--xmp is for photos.")
        else:
            matched = batch.show_video(gallery, images[0], every, options, view)
        raise typer.Exit(1 if (check and not matched) or not written else 0)
    files = _read(images)
    with output.progress_bar("Searching") as update:
        backend = open_backend(server, lambda done, total: update(completed=done, total=total), workers=True)
        try:
            found = (opened := backend.gallery(gallery)).identify(*files, detect=detect, **options)
        except WarpcoreError as error:
            error.message = re.sub(r"^Image (\d+)(?=:)", lambda index: images[int(index[1])], error.message)
            raise
    if as_json:
        output.show_json(found)
    if algorithm == "cascade" and not server and (notice := opened.info().notice):
        output.say(notice, aside=True)
    for skipped in found.skipped:
        output.say(f"{images[skipped.image]}: {skipped.detail}", aside=True)
    for result in [] if as_json else found.results:
        outcome = f"match, {result.match}" if result.match else _DECISIONS[result.decision]
        output.say(f"{images[result.image]}, face at {output.box(result.box)}: {outcome}")
        for remark in filter(None, (result.reason, result.notice)):
            output.say(remark.detail)
        ranks = (
            (rank, c.identity, c.score, c.energy, c.face_id) for rank, c in enumerate(result.candidates, 1)
        )
        if result.decision != "not_live":
            output.show_table(("Rank", "Identity", "Score", "Energy", "Face"), ranks)
    raise typer.Exit(
        1 if check and (found.skipped or not all(result.match for result in found.results)) else 0
    )


def verify(
    arguments: Annotated[list[str], typer.Argument(metavar="A B")],
    algorithm: Algorithm = "cascade",
    recogniser: Recogniser = None,
    false_match_rate: Rate = None,
    threshold: Threshold = None,
    liveness: Liveness = None,
    detect: Detect = True,
    check: Check = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Say whether two images show the same person.

    Example: warpcore verify passport.jpg selfie.heic
    """
    images, options = _pair(arguments)
    chosen = {"algorithm": algorithm, "false_match_rate": false_match_rate, "threshold": threshold}
    chosen |= {"recogniser": recogniser, "liveness": liveness}
    verdict = _comparing(server).verify(*_read(images), detect=detect, **without_none(options | chosen))
    if as_json:
        output.show_json(verdict)
    else:
        row = (_DECISIONS[verdict.decision], verdict.score, verdict.threshold, verdict.energy)
        output.show_table(("Decision", "Score", "Threshold", "Energy"), [row])
        if verdict.notice:
            output.say(verdict.notice.detail)
    raise typer.Exit(1 if check and not verdict.same else 0)


def explain(
    arguments: Annotated[list[str], typer.Argument(metavar="A B")],
    out: Annotated[Path, typer.Option("-o", "--output", metavar="OUT.png", dir_okay=False)],
    algorithm: Algorithm = "ctsdp",
    detect: Detect = True,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Draw how face B warps onto face A and, for cascade, what their score rests on.

    Example: warpcore explain a.jpg b.jpg -o why.png --algorithm cascade

    Example: warpcore explain a.jpg b.jpg -o why.png --tau 0.9
    """
    images, options = _pair(arguments)
    out.write_bytes(
        _comparing(server).explain(*_read(images), detect=detect, **options | {"algorithm": algorithm})
    )
    if as_json:
        output.show_json({"file": str(out)})
    else:
        output.say(f"Wrote {out}.")


_DECISIONS = {
    "match": "match",
    "no_match": "no match",
    "uncalibrated": "uncalibrated; give a --threshold",
    "not_live": "not live",
}


def _remark(report: "FileReport") -> str:
    others = "; ".join(map(output.box, report.other_faces))
    remarks = (report.notice, others and f"Other faces were passed over, at {others}.")
    return "" if report.error else " ".join(filter(None, remarks))


def _pair(arguments: list[str]) -> tuple[list[str], dict[str, str]]:
    images, options = split_options(arguments)
    if len(images) != 2:
        raise typer.BadParameter("Give two images.")
    return images, options


def _read(images: list[str]) -> list[bytes]:
    from warpcore_client.sources.files import read_file

    return [read_file(image) for image in images]


def _comparing(server: str | None) -> Any:
    """Return what has `verify` and `explain`."""
    if server:
        return connect(server)
    prepare_to_compute()
    from warpcore_cli import local

    return local
