"""The tasks that describe photos for a job.

No name and no metadata goes in or comes out.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from warpcore.catalog import Catalog
from warpcore.detection.detect import Detector
from warpcore.detection.load import load_face, load_faces
from warpcore.detection.subject import Pick
from warpcore.errors import InputError
from warpcore.execution.work import Context, Message, Work
from warpcore.imaging import quality
from warpcore.imaging.decode import decode
from warpcore.imaging.face import STORED_SIDE, Face
from warpcore.imaging.geometry import Box
from warpcore.results import Failure, Rectangle, Result, Size
from warpcore.search.liveness import checked_result, notices
from warpcore.search.method import without_refused
from warpcore.search.query import IdentifyFields, parse_query
from warpcore.search.stored import Ranking
from warpcore.stopping import checkpoint
from warpcore.store import writing
from warpcore.store.derived import read_place
from warpcore.store.schema import job_files

T = TypeVar("T")

_FILE = (job_files.c.job == sa.bindparam("own_job")) & (job_files.c.position == sa.bindparam("at"))
_DATA, _FOUND = (sa.select(column).where(_FILE) for column in (job_files.c.data, job_files.c.found))
_LEAVE = sa.update(job_files).where(_FILE, job_files.c.status == "pending")
_GONE = Failure(code="cancelled", detail="The file was erased meanwhile.")


class Staged(NamedTuple):
    """A file that waits in SQL, where any worker can read it."""

    own_job: str
    at: int


class Upload(Message):
    """An image file. With a `box`, it is a face as an export holds it."""

    source: bytes | Staged
    face_at: Box | None = None  # picks the face in a photo
    region: tuple[Box, ...] = ()  # where XMP says that the face is; see `transfer.regions.NamedFace`
    box: Box | None = None
    place: Any = None


class Probe(Message):
    """A face in a photo."""

    box: Rectangle
    stored: bytes  # what the search's `Method.from_stored` reads
    notice: Failure | None = None  # from the liveness check
    image_size: Size | None = None

    def result(self, ranking: Ranking) -> Result:
        """Return what users see of the face's ranking."""
        return checked_result(ranking.as_result(0, self.box, self.image_size), self.notice)


class Derived(Message):
    """What `Recipe.derive` returns."""

    recipe: str
    place: Any
    signature: bytes
    crop: bytes
    coarse: bytes


class Enrollable(Message):
    """A `NewFace` without its identity and metadata."""

    digest: str
    box: tuple[int, int, int, int]
    pixels: bytes
    derived: Derived
    others: list[Rectangle]

    def named(self, identity: str, metadata: dict[str, Any]) -> writing.NewFace:
        """Return the face to store, given a clean identity and clean metadata."""
        columns = {"digest": self.digest, "box": self.box, "pixels": self.pixels, "metadata": metadata}
        return writing.NewFace(identity, columns, dict(self.derived), self.others)


class EnrollWork(Work):
    """Find the one face in each photo, and compute all that is stored of it."""

    task = "enroll"

    detect: bool
    pick: Pick | None

    def run(self, context: Context, shard: list[Upload]) -> list[Enrollable | Staged | Failure]:
        recipe, detector = (
            context.catalog.recipe(self.gallery),
            context.catalog.detector(self.gallery.detector),
        )

        def prepare(upload: Upload, data: bytes) -> Enrollable:
            if upload.box:
                face = _restore(data, upload.box, upload.place)
            elif upload.region:
                face = _in_region(data, upload.region, self.detect, detector)
            else:
                face = load_face(
                    data, detect=self.detect, box=upload.face_at, pick=self.pick, detector=detector
                )
            columns, others = writing.face_columns(face, recipe), writing.passed_over(face)
            return Enrollable(**columns, derived=Derived(**recipe.derive(face)), others=others)

        return [_outcome(context, upload, prepare) for upload in shard]

    def for_sending(self, catalog: Catalog, shard: list[Upload], result: list[Any]) -> list[Any]:
        """Leave each face in its file's row, and send only where that is."""
        sent = list(result)
        with catalog.database.write() as connection:
            for number, (upload, face) in enumerate(zip(shard, result, strict=True)):
                if isinstance(face, Enrollable):
                    assert isinstance(upload.source, Staged), "Workers enroll only files that wait in SQL."
                    connection.execute(_LEAVE, upload.source._asdict() | {"found": face.model_dump_json()})
                    sent[number] = upload.source
        return sent

    def received(self, catalog: Catalog, result: list[Any]) -> list[Any]:
        def fetched(file: Staged) -> Enrollable | Failure:
            with catalog.database.connect() as connection:
                found = connection.scalar(_FOUND, file._asdict())
            return Enrollable.model_validate_json(found) if found else _GONE

        return [fetched(outcome) if isinstance(outcome, Staged) else outcome for outcome in result]


class ProbeWork(Work):
    """Find every usable face in each photo, largest first, and describe it for a search."""

    task = "probe"

    detect: bool
    options: dict[str, Any]  # identify's

    def run(self, context: Context, shard: list[Upload]) -> list[list[Probe] | Failure]:
        recogniser = context.catalog.recipe(self.gallery).recogniser
        detector = context.catalog.detector(self.gallery.detector)
        query = parse_query(self.options, IdentifyFields)
        method = query.method(lambda: recogniser)

        def probe(face: Face, notice: Failure | None) -> Probe:
            checkpoint()
            stored = face.crop if method.column == "crop" else recogniser.signatures([face])
            box, size = Rectangle.around(face.box), Size.of(face.image_size)
            return Probe(box=box, stored=stored.tobytes(), notice=notice, image_size=size)

        def describe(_: Upload, data: bytes) -> list[Probe]:
            faces = without_refused(method, load_faces(data, detect=self.detect, detector=detector))
            return list(map(probe, faces, notices(query, context.catalog.settings.model_dir, data, faces)))

        return [_outcome(context, upload, describe) for upload in shard]


def _outcome(context: Context, upload: Upload, describe: Callable[[Upload, bytes], T]) -> T | Failure:
    checkpoint()
    if isinstance(data := upload.source, Staged):
        with context.catalog.database.connect() as connection:
            # It may have been erased meanwhile.
            data = connection.scalar(_DATA, data._asdict()) or b""
    try:
        return describe(upload, data)
    except InputError as error:
        return Failure.of(error)


def _in_region(image: bytes, boxes: tuple[Box, ...], detect: bool, detector: Detector) -> Face:
    """Return the face that a region marks. People also mark the backs of heads, so one must be detected."""
    found, refusal = dict[Box, Face](), InputError("no_face", "No face was found where its XMP region lies.")
    for box in boxes:
        try:
            face = load_face(image, detect=detect, box=box, detector=detector)
        except InputError as error:
            refusal = error
        else:
            if not detect or not _is_as_given(face, box):
                found[face.box] = dataclasses.replace(face, others=())
    if len(found) > 1:
        raise InputError(
            "invalid_box", "Its XMP region may mean either of two faces, as the photo is turned."
        )
    if not found:
        raise refusal
    return found.popitem()[1]


def _is_as_given(face: Face, box: Box) -> bool:
    """Say whether a face is the box that `load_face` takes when it detects nothing there."""
    return (
        face.confidence is None
        and face.box.overlap(box.intersection(Box(0, 0, *face.image_size or (0, 0)))) > 0.99
    )


def _restore(image: bytes, box: Box, place: Any) -> Face:
    """Return an exported face exactly as it was stored."""
    face = Face(decode(image).pixels, box, read_place(place))
    if max(face.pixels.shape[:2]) > STORED_SIDE or (
        face.place and len(face.place.landmarks) not in (0, 2, 5)
    ):
        raise InputError("invalid_sidecar", "The sidecar file beside the image belongs to another.")
    if problem := quality.problem(face):
        raise problem
    return face
