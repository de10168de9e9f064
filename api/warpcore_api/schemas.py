"""The fields of each request, and the replies that are not the library's own results."""

from typing import Annotated, Any, Literal

import pydantic_core
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from warpcore.gallery.public import DetectorName, Pick
from warpcore.results import Decision, Layout, Rectangle
from warpcore_api.bodies import Archive, Body, Image


def _box(value: Any) -> Any:
    if isinstance(value, dict):
        return [value.get(name) for name in ("x", "y", "width", "height")]
    return value.strip("[]").split(",") if isinstance(value, str) else value


def _json(value: Any) -> Any:
    return pydantic_core.from_json(value) if isinstance(value, str | bytes) else value


Box = Annotated[
    tuple[float, float, float, float] | None,
    BeforeValidator(_box),
    WithJsonSchema({"type": "string", "description": "`x,y,width,height` of the face in the upright image."}),
]
Detect = Annotated[bool, Field(description="False takes the whole image, or the box, as the face.")]
Metadata = Annotated[dict[str, Any] | None, BeforeValidator(_json)]
ExpectedMetadata = Annotated[Metadata, Field(description="Change nothing unless this is still the metadata.")]
Picked = Annotated[Pick | None, Field(description="Which of several faces to take, in place of a refusal.")]
RecogniserName = Annotated[
    str | None,
    Field(description="`sface`, `codebook` or a network in the model folder; by default the best installed."),
]


class WithOptions(Body):
    """A request that also names an algorithm and its options."""

    model_config = ConfigDict(extra="allow")

    detect: Detect = True

    @property
    def options(self) -> dict[str, Any]:
        """The algorithm and its options."""
        return self.model_extra or {}


class GallerySettings(Body):
    detector: DetectorName | None = Field(None, description="By default, the best one that is installed.")
    recogniser: RecogniserName = None


class Rebuild(GallerySettings):
    wait: float | None = Field(
        None, ge=0, description="Seconds after which the reply is a job. By default never."
    )


class Enroll(Body):
    image: Image
    identity: str
    metadata: Metadata = None
    detect: Detect = True
    box: Box = None
    pick: Picked = None


class AddIdentity(Body):
    identity: str
    metadata: Metadata = Field(None, description="Replaces the identity's own.")


class EditIdentity(AddIdentity):
    name: str | None = Field(None, description="The new name. The old one is erased.")
    merge: bool = Field(False, description="If another identity has that name, make the two one.")
    expected_metadata: ExpectedMetadata = None


class EditFace(Body):
    identity: str | None = Field(None, description="Whom to move the face to; added if missing.")
    metadata: Metadata = Field(None, description="Replaces the face's own.")
    expected_metadata: ExpectedMetadata = None


class Dismissal(Body):
    face_ids: list[str] = Field(min_length=2, max_length=2, description="The two faces of a finding.")


class DetectFaces(Body):
    image: Image
    signatures: bool = Field(False, description="Whether to describe each face too.")
    recogniser: RecogniserName = None


class Preview(Body):
    image: Image


class Import(Body):
    archive: Archive
    detect: Detect = True
    pick: Picked = None
    layout: Layout | None = Field(
        None, description="Whether folders or files name the people. By default the faces decide."
    )
    unwrap: bool = Field(True, description="Whether folders that enclose all the others are passed over.")
    hold: bool = Field(False, description="Only list whom it would enroll, until the job is started.")


class Identify(WithOptions):
    image: list[Image]
    wait: float = Field(30, ge=0, le=3600, description="Seconds after which the search continues as a job.")


class Search(WithOptions):
    archive: Archive


class GroupPhotos(Body):
    archive: Archive
    detect: Detect = True
    recogniser: RecogniserName = None
    without: str | None = Field(None, description="A gallery whose people are left out.")


class VerifyPair(WithOptions):
    image_a: Image
    image_b: Image
    box_a: Box = None
    box_b: Box = None
    recogniser: RecogniserName = None


class VerifyIdentity(WithOptions):
    image: Image
    identity: str
    box: Box = None


class Explain(WithOptions):
    """Either `image_a` and `image_b`, or `image`, `gallery` and `face_id`."""

    image_a: Image | None = None
    image_b: Image | None = None
    box_a: Box = None
    box_b: Box = None
    image: Image | None = None
    box: Box = None
    gallery: str | None = None
    face_id: str | None = None
    algorithm: str = "ctsdp"
    recogniser: RecogniserName = None
    format: Literal["png", "json"] = "png"


class Region(BaseModel):
    box: Rectangle = Field(description="In the explanation's `probe`.")
    weight: float = Field(description="By how much the score falls when this part is covered.")


class Explanation(BaseModel):
    """An alignment as data. Under `cascade` it also has the pair's verdict, and the regions behind it."""

    algorithm: str
    energy: float | None
    probe: str = Field(description="The crop that was compared, as a `data:` URL.")
    reference: str
    mapping: list[list[tuple[int, int]]] = Field(
        description="[row][column] -> the reference's (column, row)."
    )
    same: bool | None = None
    decision: Decision | None = None
    score: float | None = None
    threshold: float | None = None
    regions: list[Region] = Field([], description="The strongest first.")
    summary: str | None = Field(None, description="A sentence on the parts of the face that count most.")
    highlighted: str | None = Field(None, description="`probe` with those parts in yellow, as a `data:` URL.")


class AlgorithmInfo(BaseModel):
    name: str
    summary: str
    options: dict[str, dict[str, Any]] = Field(
        description="The JSON Schema of each option, with its default."
    )


class Algorithms(BaseModel):
    default: str
    algorithms: list[AlgorithmInfo]


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    mode: Literal["embedded", "cluster"]
    workers: int
    detector: DetectorName = Field(description="For new galleries and for verify.")
    recogniser: str
    model: str
    notice: str | None = Field(description="What better models would gain, and how to get them.")
    key_required: bool
