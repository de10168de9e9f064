"""What `identify` does with a folder, a zip or a video."""

import contextlib
import functools
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import typer

from warpcore.errors import InputError
from warpcore_cli import output
from warpcore_cli.common import prepare_to_compute

if TYPE_CHECKING:
    from warpcore.results import SearchedFile, TaggedFile
    from warpcore.transfer.index import Index
    from warpcore_cli.common import Backend
    from warpcore_client.sources.entries import Entry


class View(NamedTuple):
    """What to print, and how."""

    people: Sequence[str]  # only what shows them all
    as_json: bool
    as_csv: bool

    def show(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print a table or CSV."""
        from warpcore.transfer.csv_text import write_rows

        if self.as_csv:
            write_rows(sys.stdout, [header.lower() for header in headers], rows)
        else:
            output.show_table(headers, rows)


def is_collection(source: str) -> bool:
    """Say whether an argument names more than one image."""
    return _holds_photos(Path(source)) or is_video([source], None)


def is_video(sources: Sequence[str], server: str | None) -> bool:
    """Say whether the arguments name a video, and refuse one that cannot be searched."""
    from warpcore_client.sources import files

    if not any(files.is_video(path.name) and not path.is_dir() for path in map(Path, sources)):
        return False
    if server or len(sources) > 1:
        raise typer.BadParameter("Give a video by itself, and without --server.")
    return True


def check_index(index: Path | None, sources: Sequence[str], server: str | None) -> None:
    """Refuse an index where it cannot be used."""
    if index and (server or len(sources) > 1 or not _holds_photos(Path(sources[0]))):
        raise typer.BadParameter("--index goes with one folder or zip, and without --server.")


def show_tagged(reports: Sequence["TaggedFile"], *, aside: bool) -> bool:
    """Say what was written into sidecars. Return whether all could be."""
    for report in reports:
        if report.error:
            output.say(f"{report.file}: {report.error.detail}", aside=True)
    written = [len(report.written) for report in reports if report.written]
    output.say(f"Wrote {sum(written)} names into {len(written)} XMP sidecars.", aside=aside)
    return not any(report.error for report in reports)


def show_video(gallery: str, path: str, every: float, options: dict[str, Any], view: View) -> bool:
    """Print who appears when. Return whether anyone does."""
    prepare_to_compute()
    import warpcore

    opened = warpcore.Gallery.open(gallery, create=False)
    people = {opened.identity_info(person).identity for person in view.people}
    with output.progress_bar("Searching"):
        seen = opened.identify_video(path, every=every, **options)
    found = [
        one
        for one in seen
        if not people
        or (
            one.identity in people
            and people
            <= {other.identity for other in seen if other.start <= one.end and one.start <= other.end}
        )
    ]
    if view.as_json:
        output.show_json({"appearances": found})
    else:
        view.show(
            ("Identity", "Start", "End", "Score"), ((a.identity, a.start, a.end, a.score) for a in found)
        )
    return bool(found)


class Search(NamedTuple):
    """How to search some photos."""

    detect: bool
    options: dict[str, Any]
    index_file: Path | None
    xmp: bool  # whether the matches are written into sidecars


def show_photos(
    backend: "Backend", gallery: str, sources: Sequence[str], search: Search, view: View
) -> tuple[bool, bool]:
    """Print who is in each photo.

    Return whether every face matched or, for given people, any photo did; and whether no sidecar failed.
    """
    people, kept, skipped, matched = set[str](), list["SearchedFile"](), 0, True
    opened: Any = backend.gallery(gallery)  # only a local one takes an index
    for person in view.people:
        if not (own := opened.faces(identity=person, limit=1).faces):
            raise InputError("unknown_identity", f"The gallery has no face of {person}.")
        people.add(own[0].identity)
    with (
        _listed(sources, search.index_file) as (entries, index),
        output.progress_bar("Searching", len(entries)) as update,
    ):
        if not entries:
            raise InputError("empty_source", "There are no files to search.")
        if search.xmp and not all(entry.path for entry in entries):
            raise typer.BadParameter("--xmp cannot write into a zip. Unpack it first.")
        for found in opened.identify_files(
            entries, search.detect, search.options, *([index] if index else [])
        ):
            matches = [result.match for result in found.results]
            skipped, matched = skipped + (not matches), matched and bool(matches) and all(matches)
            if people.issubset(matches):
                # A table needs only the best candidate.
                kept.append(found if view.as_json else _brief(found))
            update(advance=1)
    if view.as_json:
        output.show_json({"searched": len(entries) - skipped, "skipped": skipped, "files": kept})
    else:
        headers = ("File", "Box", "Decision", "Identity", "Score", "Problem")
        view.show(headers, (line for found in kept for line in _lines(found)))
        output.say(f"{len(entries) - skipped} searched, {skipped} without a usable face.", aside=True)
    written = True
    if search.xmp:
        from warpcore.transfer.tagging import tag_found

        written = show_tagged(tag_found(entries, kept), aside=True)
    return bool(kept) if people else matched, written


def _holds_photos(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


@contextlib.contextmanager
def _listed(sources: Sequence[str], index: Path | None) -> Iterator[tuple[list["Entry"], "Index | None"]]:
    """List the photos. With several sources, each path begins with its source."""
    from warpcore.transfer.index import open_photos
    from warpcore_client.sources.entries import Entry
    from warpcore_client.sources.files import read_file

    with contextlib.ExitStack() as stack:
        entries, opened = [], None
        for path in map(Path, sources):
            if _holds_photos(path):
                inside, opened = stack.enter_context(open_photos(path, index))
                entries += [e._replace(file=str(path / e.file)) for e in inside] if sources[1:] else inside
            else:
                entries.append(Entry(str(path), "", functools.partial(read_file, path), path=path))
        yield entries, opened


def _brief(found: "SearchedFile") -> "SearchedFile":
    results = [result.model_copy(update={"candidates": result.candidates[:1]}) for result in found.results]
    return found.model_copy(update={"results": results})


def _lines(found: "SearchedFile") -> Iterator[Sequence[object]]:
    if found.error:
        yield found.file, None, None, None, None, found.error.detail
    for result in found.results:
        score = round(result.candidates[0].score, 4) if result.candidates else None
        problem = (cause := result.reason or result.notice) and cause.detail
        yield found.file, f"[{output.box(result.box)}]", result.decision, result.match, score, problem
