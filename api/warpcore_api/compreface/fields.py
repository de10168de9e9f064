"""What CompreFace's clients send."""

import re
from typing import Annotated, Any

from fastapi import Depends, Request
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from warpcore import Gallery
from warpcore.errors import InputError, forbidden, too_large
from warpcore.gallery.public import unknown_face
from warpcore.gallery.subjects import Subjects
from warpcore_api.bodies import Body, Image
from warpcore_api.callers import caller
from warpcore_api.service import ServiceDep

_UUID_START = "00000000-0000-4000-8000-"  # a face id fills a UUID's last group
_IMAGE_ID = _UUID_START + "[0-9a-f]{12}"
_LISTED = 10_000  # ids in one request
_IDS = TypeAdapter(Annotated[list[str], Field(max_length=_LISTED)])
ID_LIST = {"requestBody": {"required": True, "content": {"application/json": {"schema": _IDS.json_schema()}}}}


class Tolerant(Body):
    """Clients send fields that we lack, and JavaScript's words for a missing value."""

    model_config = ConfigDict(extra="ignore")

    @model_validator(mode="before")
    @classmethod
    def _without_missing(cls, fields: dict[str, Any]) -> dict[str, Any]:
        missing = ("undefined", "null", "None", "NaN")
        return {name: value for name, value in fields.items() if name == "subject" or value not in missing}


class Subject(Tolerant):
    subject: str


class Finding(Tolerant):
    """How to find faces, and what to say about them."""

    limit: int = Field(0, ge=0, description="The most faces, the largest first; 0 for all.")
    det_prob_threshold: float = Field(0, ge=0, le=1)
    face_plugins: str = Field("", description="Only `landmarks` has an effect.")
    status: bool = False
    detect_faces: bool = Field(True, description="False takes the whole image as the face.")


class OneImage(Finding):
    file: Image


class Example(Subject):
    file: Image
    detect_faces: bool = True
    det_prob_threshold: float = Field(0, ge=0, le=1)


class Recognize(OneImage):
    prediction_count: int = Field(1, ge=-1, description="-1 for as many as can be ranked.")


class TwoImages(Finding):
    source_image: Image
    target_image: Image


def image_id(face_id: str) -> str:
    """Return a face's id as the UUID that clients expect."""
    return _UUID_START + face_id


def face_id(image: str) -> str:
    """The reverse of `image_id`. The face goes on the request's audit event."""
    if not re.fullmatch(_IMAGE_ID, image.lower()):
        raise unknown_face()
    caller.get().face_ids.append(face := image.lower().removeprefix(_UUID_START))
    return face


async def listed_faces(request: Request) -> list[str]:
    """Return the face ids in a JSON list of image ids. Those that cannot be ours are left out."""
    if len(body := await request.body()) > 100 * _LISTED:
        raise too_large("The list", f"{_LISTED:,} ids")
    try:
        images = _IDS.validate_json(body)
    except ValidationError:
        raise InputError("invalid_json", f"The body is a JSON list of up to {_LISTED:,} image ids.") from None
    return [face_id(image) for image in images if re.fullmatch(_IMAGE_ID, image.lower())]


def gallery_name() -> str:
    """Return the one gallery that the caller's key is limited to."""
    client = caller.get()
    if len(client.grant.galleries or ()) != 1:
        raise forbidden("Send a key that is limited to one gallery, as `x-api-key`.")
    (client.gallery,) = client.grant.galleries or ()
    return client.gallery


async def _gallery(service: ServiceDep) -> Gallery:
    """CompreFace has no call that creates a gallery, so a key that may enroll does it at first use."""
    name, galleries = gallery_name(), service.reachable()
    if "enroll" in galleries.by.scopes:
        await service.call(galleries.create, name)
    return await service.call(galleries.gallery, name)


KeysGallery = Annotated[Gallery, Depends(_gallery)]


async def _subjects(gallery: KeysGallery) -> Subjects:
    return Subjects(gallery)


KeysSubjects = Annotated[Subjects, Depends(_subjects)]
