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

if TYPE_CHECKING:
    from warpcore.results import SearchedFile
    from warpcore.transfer.sources import Entry
    from warpcore_cli.backend import Request
    from warpcore_cli.common import Backend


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
    from warpcore.transfer.video import VIDEO_SUFFIXES

    if not any(path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir() for path in map(Path, sources)):
        return False
    if server or len(sources) > 1:
        raise typer.BadParameter("Give a video by itself, and without --server.")
    return True


def show_video(gallery: str, path: str, every: float, options: dict[str, Any], view: View) -> bool:
    """Print who appears when. Return whether anyone does."""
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


def show_photos(
    backend: "Backend", gallery: str, sources: Sequence[str], request: "Request", view: View
) -> bool:
    """Print who is in each photo. Return whether every face matched or, for given people, any photo did."""
    people, kept, skipped, matched = set[str](), list["SearchedFile"](), 0, True
    for person in view.people:
        if not (own := backend.faces(gallery, person, None).faces):
            raise InputError("unknown_identity", f"The gallery has no face of {person}.")
        people.add(own[0].identity)
    with _listed(sources) as entries, output.progress_bar("Searching", len(entries)) as update:
        for found in backend.search(gallery, entries, request.detect, request.options):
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
    return bool(kept) if people else matched


def _holds_photos(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


@contextlib.contextmanager
def _listed(sources: Sequence[str]) -> Iterator[list["Entry"]]:
    """List the photos. With several sources, each path begins with its source."""
    from warpcore.imaging.files import read_file
    from warpcore.transfer.sources import Entry, open_source, photos_only

    with contextlib.ExitStack() as stack:
        entries = []
        for path in map(Path, sources):
            if _holds_photos(path):
                inside = photos_only(stack.enter_context(open_source(path)))
                entries += [e._replace(file=str(path / e.file)) for e in inside] if sources[1:] else inside
            else:
                entries.append(Entry(str(path), "", functools.partial(read_file, path)))
        if not entries:
            raise InputError("empty_source", "There are no files to search.")
        yield entries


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
