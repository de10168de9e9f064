"""What the library returns. REST and `--json` give the same fields."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from warpcore_client.codes import Code
from warpcore_client.errors import WarpcoreError

Layout: TypeAlias = Literal["folders", "files"]
AnyCode: TypeAlias = Annotated[Code, SkipValidation]  # a newer server may have more
Decision: TypeAlias = Literal["match", "no_match", "uncalibrated", "not_live"]
JobState: TypeAlias = Literal["held", "queued", "running", "done", "failed", "cancelled"]
VisitDecision: TypeAlias = Literal["pending", "match", "no_match", "not_live"]
Liveness: TypeAlias = Literal["off", "passive", "challenge"]
Prompt: TypeAlias = Literal["front", "left", "right"]
DetectorName: TypeAlias = Literal["yunet", "viola-jones"]
Pick: TypeAlias = Literal["largest"]
Order: TypeAlias = Literal["enrollment", "name"]
Scope: TypeAlias = Literal["identify", "enroll", "read", "delete", "admin"]
Outcome: TypeAlias = Literal["ok", "unauthorized", "forbidden", "failed"]

_NOTICE = "With `liveness`: that a face is a copy, or why it cannot be judged. Null does not mean real."


class Value(BaseModel):
    """An immutable record."""

    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


class Rectangle(Value):
    """A face's place in the upright image, in pixels."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def around(cls, box: Sequence[float]) -> "Rectangle":
        """Round (x, y, width, height)."""
        x, y, width, height = map(round, box)
        return cls(x=x, y=y, width=width, height=height)


class Size(Value):
    """The upright image in which a box lies, in pixels."""

    width: int
    height: int

    @classmethod
    def of(cls, size: tuple[int, int] | None) -> "Size | None":
        """Name (width, height), if they are known."""
        return size and cls(width=size[0], height=size[1])


class Problem(BaseModel):
    """Why a request was refused, as RFC 9457 has it."""

    model_config = ConfigDict(defer_build=True)

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: AnyCode = Field(description="Stable, such as `no_face`, `too_large` or `unknown_gallery`.")
    boxes: list[Rectangle] | None = Field(None, description="With `several_faces`, the largest first.")


class Failure(Value):
    """Why something was refused."""

    code: AnyCode
    detail: str

    @classmethod
    def of(cls, error: WarpcoreError) -> "Failure":
        """Record an error."""
        return cls(code=error.code, detail=printable(error.message))


class Verdict(Value):
    """Whether two faces show the same person."""

    same: bool | None = Field(description="Null when the decision is `uncalibrated`.")
    decision: Decision
    score: float = Field(description="From 0 to 1; higher is more alike.")
    energy: float | None = Field(description="Per pixel; lower is more alike. Null under `cascade`.")
    threshold: float | None = Field(description="The least score that counts as a match.")
    notice: Failure | None = Field(None, description=_NOTICE)


class Candidate(Value):
    """An identity and its best face."""

    identity: str
    face_id: str
    score: float
    energy: float | None
    metadata: dict[str, Any] = Field({}, description="The identity's own.")


class Result(Value):
    """The ranking for one face of a probe image."""

    image: int = Field(description="Which of the request's images holds the face, from 0.")
    box: Rectangle
    image_size: Size | None = None
    decision: Decision
    match: str | None
    reason: Failure | None = Field(None, description="Why a score that passes the threshold is no match.")
    threshold: float | None
    candidates: list[Candidate]
    notice: Failure | None = Field(None, description=_NOTICE)


class Skipped(Value):
    """An image without a usable face."""

    image: int
    code: AnyCode
    detail: str


class Stats(Value):
    """The work behind an identification. `warped` and `pruned` add up over its probe faces."""

    faces: int
    warped: int
    pruned: int
    workers: int
    elapsed_ms: float


class Identification(Value):
    """One result for each face found."""

    results: list[Result]
    skipped: list[Skipped] = []
    stats: Stats


class GalleryInfo(Value):
    """A gallery's size and what it is pinned to."""

    id: str
    faces: int
    identities: int
    detector: str
    recogniser: str
    model: str
    created_at: datetime
    notice: str | None = Field(None, description="What a better detector or recogniser would gain, and how.")


class GalleryList(Value):
    """The galleries that a key may see."""

    galleries: list[GalleryInfo]


class Erased(Value):
    """How much was erased."""

    deleted: int


class StoredFace(Value):
    """An enrolled face."""

    face_id: str
    identity: str
    box: Rectangle
    metadata: dict[str, Any]
    created_at: datetime


class Resemblance(Value):
    """Another identity that an enrolled face matches, and its best face."""

    identity: str
    face_id: str
    score: float


class Enrollment(StoredFace):
    """The face that an enrollment stored, or found already there."""

    created: bool
    image_size: Size | None = None
    other_faces: list[Rectangle] = Field([], description="Faces in the image that were passed over.")
    resembles: list[Resemblance] = Field([], description="Other identities that it matches, best first.")


class DetectedFace(Value):
    """A face in an image."""

    box: Rectangle
    landmarks: list[tuple[float, float]] = Field(
        description="(x, y) of the eyes, the nose and the corners of the mouth; none from Viola-Jones."
    )
    confidence: float | None = Field(description="The detector's, from 0 to 1.")
    signature: list[int] | None = Field(description="The recogniser's description, if it was asked for.")


class Detections(Value):
    """The usable faces in an image, largest first."""

    faces: list[DetectedFace]
    image_size: Size | None = None


class IdentityInfo(Value):
    """An enrolled person."""

    identity: str
    faces: int
    face_id: str | None = Field(description="The first of the person's faces, if there is one.")
    metadata: dict[str, Any] = {}


class AddedIdentity(IdentityInfo):
    """The identity that was added, or found already there."""

    created: bool


class FacePage(Value):
    """Faces in the order of enrollment."""

    faces: list[StoredFace]
    total: int
    next: str | None = Field(description="Pass it as `after` for the next page.")


class IdentityPage(Value):
    """Identities in the order of enrollment, or by name."""

    identities: list[IdentityInfo]
    total: int
    next: str | None = Field(description="Pass it as `after` for the next page.")


class FileReport(Value):
    """What became of one file of an import."""

    file: str
    identity: str
    status: Literal["enrolled", "duplicate", "failed"]
    face_id: str | None = None
    error: Failure | None = None
    other_faces: list[Rectangle] = Field([], description="Faces in the image that were passed over.")
    notice: str | None = Field(None, description="Why the identity should be checked.")

    @classmethod
    def refusal(cls, file: str, identity: str, failure: Failure) -> "FileReport":
        """Report a file that could not be enrolled."""
        return cls(file=printable(file), identity=printable(identity), status="failed", error=failure)


def printable(text: str) -> str:
    """Replace the bytes of a file name that were not valid text."""
    return text.encode(errors="replace").decode()


class ImportReport(Value):
    """What became of an import's files so far."""

    enrolled: int
    duplicates: int
    failed: int
    files: list[FileReport]


class PlannedIdentity(Value):
    """Someone whom a held import names."""

    identity: str
    files: int
    new: bool = Field(description="Whether the gallery has nobody of that name yet.")
    notice: str | None = Field(description="Why the identity should be checked.")


class UnclearFolder(Value):
    """A folder with files that an import enrolls only if it is given a `layout`."""

    folder: str
    files: int
    message: str


class ImportPlan(Value):
    """Whom a held import would enroll, if each file shows a usable face."""

    identities: list[PlannedIdentity] = Field(description="In the archive's order.")
    total: int = Field(description="Identities on all pages.")
    refused: int = Field(description="Files that are no usable images.")
    unclear: list[UnclearFolder] = []


class SearchedFile(Value):
    """Who is in one file of a batch search."""

    file: str
    results: list[Result] = Field(description="One for each face, largest first.")
    error: Failure | None = Field(None, description="Why the file has no usable face.")


class SearchReport(Value):
    """Who is in the files of a batch search so far."""

    searched: int
    skipped: int = Field(description="Files without a usable face.")
    files: list[SearchedFile]


class Appearance(Value):
    """A stretch of a video in which someone is seen."""

    identity: str
    start: float = Field(description="Seconds to the first sampled frame that shows them.")
    end: float = Field(description="Seconds to the last one.")
    score: float = Field(description="The best in that stretch.")


class Visit(Value):
    """One face, from when it comes into view until it leaves."""

    id: str
    camera: str
    start: datetime
    end: datetime | None = Field(description="When the face was last seen. Null while the visit lasts.")
    decision: VisitDecision
    identity: str | None = Field(description="Null unless the decision is `match`.")
    score: float | None = Field(description="That of the most alike identity.")
    position: float | None = Field(None, description="Seconds into a video file at which the visit starts.")


class VisitPage(Value):
    """Visits by their start."""

    visits: list[Visit]
    next: str | None = Field(description="Pass it as `after` for the next page.")


class CameraList(Value):
    """The cameras that are in the log."""

    cameras: list[str]


class AttendedDay(Value):
    """When someone was first and last seen on a day."""

    day: date
    identity: str
    first: datetime
    last: datetime
    visits: int


class Attendance(Value):
    """Each person's days, by day and first time."""

    timezone: str | None = Field(description="Of the days and times. Null stands for this machine's.")
    days: list[AttendedDay]


class UnknownVisitor(Value):
    """Someone who matched nobody, and whose best picture is kept."""

    id: str
    first_seen: datetime
    last_seen: datetime
    visits: int
    cameras: list[str]
    expires_at: datetime
    resembles: list[Resemblance] = Field([], description="Members of whom it may be a poor view, best first.")


class UnknownVisitorPage(Value):
    """Unknown visitors, the newest first."""

    visitors: list[UnknownVisitor]
    total: int
    next: str | None = Field(description="Pass it as `after` for the next page.")


class WatchedFace(Value):
    """A face in one frame, and how its visit stands."""

    visit: str
    box: Rectangle
    decision: VisitDecision
    identity: str | None
    prompt: Prompt | None = Field(description="The side of the picture to which the nose should point.")
    notice: Failure | None = Field(None, description="What keeps the liveness check from judging.")


class WatchedFrame(Value):
    """The WebSocket's reply to one frame."""

    faces: list[WatchedFace] = Field(description="The largest first.")
    error: Failure | None = Field(None, description="Why the frame could not be read.")
    visits: list[Visit] | None = Field(
        None, description="If asked for: those decided or ended since the last reply."
    )


class GroupedFace(Value):
    """A face in one of the photos that were grouped."""

    file: str
    box: Rectangle
    image_size: Size | None = None


class Group(Value):
    """Two or more faces that seem one person."""

    faces: list[GroupedFace]


class SkippedFile(Value):
    """A file without a usable face."""

    file: str
    code: AnyCode
    detail: str


class Grouping(Value):
    """The people who recur in some photos."""

    faces: int = Field(description="All that were found, grouped or not.")
    total: int = Field(description="The number of groups.")
    groups: list[Group] = Field(description="The largest first.")
    skipped: list[SkippedFile] = []
    known: int = Field(0, description="Faces that were left out, as the gallery `without` knows the person.")


class TaggedFile(Value):
    """What was written into one photo's XMP sidecar."""

    file: str
    written: list[str] = Field([], description="The names that it did not have before.")
    error: Failure | None = None


class Duplicate(Value):
    """Two identities that seem one person, and their most alike faces."""

    identities: tuple[str, str]
    face_ids: tuple[str, str]
    score: float


class Mislabelled(Value):
    """A face that seems to be someone else's."""

    face_id: str
    identity: str = Field(description="Whom it is filed under.")
    resembles: Resemblance


class Review(Value):
    """What looks wrong in a gallery, the highest score first."""

    duplicates: list[Duplicate]
    mislabelled: list[Mislabelled]


class Progress(Value):
    """Files of an archive, or faces compared."""

    done: int
    total: int


class JobSummary(Value):
    """Work that outlasts a request."""

    id: str
    kind: str = Field(description="What started it, such as `import` or `search`.")
    gallery: str | None = None
    state: JobState
    progress: Progress
    error: Failure | None
    created_at: datetime | None = None
    expires_at: datetime


class Job(JobSummary):
    """A job with its result, or with a page of it."""

    result: Identification | ImportReport | ImportPlan | SearchReport | Grouping | Review | GalleryInfo | None


class JobList(Value):
    """The jobs that are running or recent, newest first."""

    jobs: list[JobSummary]


class Event(Value):
    """Something that was done or refused."""

    id: str
    time: datetime
    key: str | None = Field(description="The key's name; null if no known key was sent.")
    key_id: str | None
    action: str
    gallery: str | None
    face_ids: list[str] = Field(description="The faces that were changed, shown or matched.")
    subject: str | None = Field(description="The id of the key that was created or revoked.")
    outcome: Outcome
    count: int = Field(description="Equal refusals within a minute are one event.")
    identities: list[str] | None = Field(None, description="With `names`: whose the faces are now.")
    subject_name: str | None = Field(None, description="With `names`: the name of the key in `subject`.")


class EventPage(Value):
    """Events in the order in which they were recorded."""

    events: list[Event]
    next: str | None = Field(description="Pass it as `after` for the next page.")


class KeyInfo(Value):
    """A key, without its secret."""

    id: str
    name: str
    scopes: list[Scope]
    galleries: list[str] | None = Field(description="Null stands for all.")
    expires: datetime | None
    created_at: datetime


class KeyList(Value):
    """The keys that have not been revoked, oldest first."""

    keys: list[KeyInfo]


class NewKey(KeyInfo):
    """A key with its secret, which is never shown again."""

    key: str = Field(repr=False)
