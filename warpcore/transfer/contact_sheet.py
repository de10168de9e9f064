"""Writing groups of faces into a folder: a page to look at, and a CSV file to type names into."""

import base64
import collections
import html
import io
import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from warpcore.imaging.decode import decoded
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Box
from warpcore.imaging.sighting import Detection
from warpcore.results import Group, GroupedFace, printable
from warpcore.transfer.csv_text import write_rows
from warpcore_client.sources.csv_list import GROUP_COLUMN
from warpcore_client.sources.entries import Entry

SHEET, LIST, PHOTOS = "groups.html", "groups.csv", "photos"
_SIDE = 128  # of a thumbnail, in pixels
_HEAD = f"""<!doctype html>
<meta charset="utf-8">
<title>Groups</title>
<style>
body {{ font-family: sans-serif; margin: 2em }}
figure {{ display: inline-block; margin: 4px; width: {_SIDE}px; vertical-align: top }}
figcaption {{ font-size: 11px; overflow-wrap: anywhere }}
</style>
<p>In {LIST}, type a name beside one face of each group, and delete the rows of faces that do not belong.</p>
"""


def write_groups(groups: Sequence[Group], entries: Sequence[Entry], source: Path, folder: Path) -> None:
    """Write the sheet and the list. Photos from a zip are copied beside them, for `enroll` to read."""
    wanted, thumbnails = collections.defaultdict[str, list[GroupedFace]](list), dict[GroupedFace, str]()
    for face in (face for group in groups for face in group.faces):
        wanted[face.file].append(face)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    home = source if source.is_dir() else folder / PHOTOS
    for entry in entries:
        if faces := wanted.get(printable(entry.file)):
            thumbnails |= _thumbnails(data := entry.read(), faces)
            if home != source:
                (copy := home / entry.file).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(data)
    with (folder / SHEET).open("w", encoding="utf-8") as sheet:
        sheet.write(_HEAD)
        for number, group in enumerate(groups, 1):
            sheet.write(f"<h2>Group {number}: {len(group.faces)} faces</h2>\n")
            sheet.writelines(
                f'<figure><img alt="" src="{thumbnails[face]}">'
                f"<figcaption>{html.escape(face.file)}</figcaption></figure>\n"
                for face in group.faces
            )
    # A path that begins with a dot, and a box in brackets, are no formula or number to a spreadsheet.
    start = Path(os.path.relpath(home.resolve(), folder.resolve())).as_posix()
    listed = (
        (number, "", printable(f"./{start}/{face.file}"), str([value for _, value in face.box]))
        for number, group in enumerate(groups, 1)
        for face in group.faces
    )
    with (folder / LIST).open("w", encoding="utf-8-sig", newline="") as file:
        write_rows(file, (GROUP_COLUMN, "identity", "path", "box"), listed)


def _thumbnails(data: bytes, faces: Sequence[GroupedFace]) -> dict[GroupedFace, str]:
    """Return a `data:` URL for each face of one photo."""
    urls = {}
    with decoded(data) as photo:
        for face in faces:
            box = Box(**dict(face.box)).moved(1 / photo.scale)
            image = Image.fromarray(Face.cut(photo, Detection(box)).pixels)
            image.thumbnail((_SIDE, _SIDE))
            image.save(buffer := io.BytesIO(), "JPEG")
            urls[face] = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return urls
