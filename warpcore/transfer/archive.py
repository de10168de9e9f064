"""The export format: a folder per person, holding each stored face as a PNG with a sidecar."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from warpcore.errors import InputError
from warpcore.imaging import quality
from warpcore.imaging.decode import decode
from warpcore.imaging.face import STORED_SIDE, Face
from warpcore.imaging.files import is_clutter
from warpcore.imaging.geometry import Box
from warpcore.store import names, reading, rows
from warpcore.store.database import Database
from warpcore.store.derived import read_place
from warpcore.store.gallery_row import GalleryRow
from warpcore.transfer.sources import SIDECAR

PART_FACES = 10_000  # even the largest faces then stay within an archive's limits
_BATCH = 100

_Near = Annotated[float, Field(ge=-2 * STORED_SIDE, le=2 * STORED_SIDE)]
_Far = Annotated[float, Field(ge=-1e9, le=1e9)]


class Sidecar(BaseModel):
    """What an image needs besides its pixels. With a box, the image is a face as it was stored."""

    model_config = ConfigDict(frozen=True)

    identity: str
    metadata: dict[str, Any] = {}
    box: tuple[_Far, _Far, _Far, _Far] | None = None
    place: tuple[tuple[_Near, _Near, _Near, _Near], list[tuple[_Near, _Near]]] | None = None


def read_sidecar(data: bytes) -> Sidecar:
    """Parse a sidecar."""
    try:
        return Sidecar.model_validate_json(data)
    except ValidationError:
        raise _damaged() from None


def restore(image: bytes, box: Box, place: Any) -> Face:
    """Return an exported face exactly as it was stored."""
    face = Face(decode(image).pixels, box, read_place(place))
    if max(face.pixels.shape[:2]) > STORED_SIDE or (
        face.place and len(face.place.landmarks) not in (0, 2, 5)
    ):
        raise _damaged()
    if problem := quality.problem(face):
        raise problem
    return face


def _damaged() -> InputError:
    return InputError(
        "invalid_sidecar", f"The {SIDECAR} file beside the image is damaged or belongs to another."
    )


class ExportPart:
    """One zip of a gallery's export; iterating gives its bytes."""

    def __init__(self, database: Database, gallery: GalleryRow, start: int) -> None:
        self._database, self._gallery = database, gallery
        with database.read() as connection:
            serials = [row.serial for row in reading.after(connection, gallery, start, PART_FACES + 1)]
        self._serials = serials[:PART_FACES]
        self.next = names.face_id(self._serials[-1]) if len(serials) > PART_FACES else None

    def __iter__(self) -> Iterator[bytes]:
        sink = _Sink()
        with zipfile.ZipFile(sink, "w") as archive:
            for at in range(0, len(self._serials), _BATCH):
                with self._database.read() as connection:
                    gallery = rows.find(connection, self._gallery.serial)  # a rebuild may have finished
                    batch = reading.by_serial(
                        connection, gallery, self._serials[at : at + _BATCH], *reading.WHOLE
                    )
                for row in batch.values():
                    name = f"{_folder(row.name)}/{names.face_id(row.serial)}.png"
                    sidecar = Sidecar(identity=row.name, box=row.box, place=row.place, metadata=row.metadata)
                    archive.writestr(name, row.pixels)
                    archive.writestr(name + SIDECAR, sidecar.model_dump_json())
                yield sink.take()
        yield sink.take()


def _folder(identity: str) -> str:
    """A name that any file system takes and that no import ignores; the sidecar has the true one."""
    name = re.sub(r'[/\\:*?"<>|$@]|^[. ]|[. ]$', "_", identity.encode()[:120].decode(errors="ignore"))
    return f"{name}_" if is_clutter(name) else name


class _Sink(io.RawIOBase):
    """An unseekable file, which makes `zipfile` write strictly forwards."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)
