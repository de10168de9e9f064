"""The export format: a folder per person, holding each stored face as a PNG with a sidecar."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from warpcore.catalog import Catalog
from warpcore.errors import InputError
from warpcore.imaging.face import STORED_SIDE
from warpcore.store import names, reading
from warpcore_client.sources.entries import FACELESS, SIDECAR
from warpcore_client.sources.files import is_clutter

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
    face_at: tuple[_Far, _Far, _Far, _Far] | None = None  # picks the face in a photo
    region: list[tuple[_Far, _Far, _Far, _Far]] = Field([], max_length=2)  # likewise, from XMP
    identity_metadata: dict[str, Any] = {}
    faceless: bool = False  # there is no image, only the identity


def read_sidecar(data: bytes) -> Sidecar:
    """Parse a sidecar."""
    try:
        # Pydantic's own parser stops at the depth that metadata may have, and here it lies one deeper.
        return Sidecar.model_validate(json.loads(data))
    except (ValueError, RecursionError):
        raise InputError("invalid_sidecar", f"The {SIDECAR} file beside the image is damaged.") from None


class _Person(NamedTuple):
    name: str
    metadata: dict[str, Any]


class ExportPart:
    """One zip of a gallery's export; iterating gives its bytes.

    Who is in it, and whose each face is, are settled at the start. The pixels are read as they are
    sent, so that a slow client holds no transaction open, and a face erased by then is left out.
    """

    def __init__(self, catalog: Catalog, serial: int, start: int) -> None:
        self._catalog, self._serial = catalog, serial
        with catalog.snapshot(serial) as (connection, gallery):
            faces = reading.after(connection, gallery, start, PART_FACES + 1, "identity")
            self._faceless = [] if start else reading.faceless(connection, gallery)
            owners = list({face.identity for face in faces})
            described = reading.identity_infos(connection, owners)
        people = {o: _Person(p.identity, p.metadata) for o, p in zip(owners, described, strict=True)}
        self._owners = {face.serial: people[face.identity] for face in faces[:PART_FACES]}
        self.next = names.face_id(faces[PART_FACES - 1].serial) if len(faces) > PART_FACES else None

    def __iter__(self) -> Iterator[bytes]:
        sink, serials = _Sink(), list(self._owners)
        with zipfile.ZipFile(sink, "w") as archive:
            for at in range(0, len(serials), _BATCH):
                with self._catalog.snapshot(self._serial) as (connection, gallery):
                    columns = ("box", "place", "metadata", "pixels")
                    batch = reading.by_serial(connection, gallery, serials[at : at + _BATCH], *columns)
                for row in batch.values():
                    person = self._owners[row.serial]
                    name = f"{_folder(person.name)}/{names.face_id(row.serial)}.png"
                    sidecar = _sidecar(person, metadata=row.metadata, box=row.box, place=row.place)
                    archive.writestr(name, row.pixels)
                    archive.writestr(name + SIDECAR, sidecar)
                yield sink.take()
            for row in self._faceless:
                name = f"{_folder(row.name)}/{names.face_id(row.serial)}{FACELESS}"
                archive.writestr(name, _sidecar(_Person(row.name, row.metadata), faceless=True))
        yield sink.take()


def _sidecar(person: _Person, **fields: Any) -> str:
    own = {"identity_metadata": person.metadata} if person.metadata else {}
    return json.dumps({"identity": person.name} | own | fields, ensure_ascii=False)


def _folder(identity: str) -> str:
    """A name that any file system takes and that no import ignores; the sidecar has the true one."""
    name = re.sub(r'[/\\:*?"<>|$@]|^[. ]|[. ]$', "_", identity.encode()[:120].decode(errors="ignore"))
    return f"_{name}_" if is_clutter(name) else name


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
