"""CompreFace's subjects and examples, which are our identities and faces."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from warpcore import Gallery, load_face
from warpcore.errors import ConflictError, NotFoundError
from warpcore.results import IdentityInfo
from warpcore_api.bodies import documented, reader
from warpcore_api.compreface import fields
from warpcore_api.compreface.errors import RESPONSES
from warpcore_api.compreface.fields import KeysGallery
from warpcore_api.compreface.searches import likely
from warpcore_api.parameters import check_query
from warpcore_api.service import ServiceDep

router = APIRouter(prefix="/api/v1", tags=["CompreFace"], responses=RESPONSES)

SubjectBody = Annotated[fields.Subject, Depends(reader(fields.Subject))]
_PNG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/png": {}}}}


async def _no_slips(request: Request) -> None:
    """Without its subject a deletion erases everyone, so a misspelt parameter must not be ignored."""
    check_query(request.scope["route"], [name for name, _ in request.query_params.multi_items()])


def _everyone(gallery: Gallery) -> list[IdentityInfo]:
    people = list((page := gallery.identities(order="name", limit=1000)).identities)
    while page.next:
        people += (page := gallery.identities(order="name", after=page.next, limit=1000)).identities
    return people


@router.get("/recognition/subjects/", include_in_schema=False)
@router.get("/recognition/subjects")
def list_subjects(gallery: KeysGallery) -> dict[str, list[str]]:
    return {"subjects": [person.identity for person in _everyone(gallery)]}


@router.post("/recognition/subjects", status_code=201, openapi_extra=documented(fields.Subject))
def add_subject(gallery: KeysGallery, body: SubjectBody) -> dict[str, str]:
    if not (added := gallery.add_identity(body.subject)).created:
        raise ConflictError("identity_exists", "The subject already exists.")
    return {"subject": added.identity}


@router.put("/recognition/subjects/{name:path}", openapi_extra=documented(fields.Subject))
def rename_subject(gallery: KeysGallery, name: str, body: SubjectBody) -> dict[str, bool]:
    """If the new name is taken, the two are merged."""
    gallery.edit_identity(name, name=body.subject, merge=True)
    return {"updated": True}


@router.delete("/recognition/subjects/{name:path}", dependencies=[Depends(_no_slips)])
def delete_subject(gallery: KeysGallery, name: str) -> dict[str, str]:
    gallery.delete(identity=(subject := gallery.identity_info(name).identity))
    return {"subject": subject}


@router.delete("/recognition/subjects", dependencies=[Depends(_no_slips)])
def delete_all_subjects(gallery: KeysGallery) -> dict[str, int]:
    for person in (everyone := _everyone(gallery)):
        gallery.delete(identity=person.identity)
    return {"deleted": len(everyone)}


@router.post("/recognition/faces", status_code=201, openapi_extra=documented(fields.Example))
async def add_example(
    gallery: KeysGallery,
    body: Annotated[fields.Example, Depends(reader(fields.Example))],
    service: ServiceDep,
) -> dict[str, str]:
    def run() -> dict[str, str]:
        face = load_face(body.file, detector=gallery.comparer({}).detector)
        stored = gallery.enroll(likely([face], body.det_prob_threshold)[0], body.subject)
        gallery.add_identity(stored.identity)  # a subject outlasts its last example
        return {"image_id": fields.image_id(stored.face_id), "subject": stored.identity}

    return await service.compute(run)


@router.get("/recognition/faces")
def list_examples(
    gallery: KeysGallery,
    page: Annotated[int, Query(ge=0, le=10**9)] = 0,
    size: Annotated[int, Query(ge=1, le=10**9)] = 20,
    subject: str | None = None,
) -> dict[str, Any]:
    found = gallery.faces(identity=subject or None, limit=(page + 1) * size)
    listed = found.faces[page * size :]
    return {
        "faces": [{"image_id": fields.image_id(face.face_id), "subject": face.identity} for face in listed],
        "page_number": page,
        "page_size": size,
        "total_pages": math.ceil(found.total / size),
        "total_elements": found.total,
    }


@router.delete("/recognition/faces", dependencies=[Depends(_no_slips)])
def delete_examples(gallery: KeysGallery, subject: str | None = None) -> dict[str, int]:
    """Erase a subject's examples, or everyone's. The subjects stay."""
    try:
        people = _everyone(gallery) if subject is None else [gallery.identity_info(subject)]
    except NotFoundError:
        people = []
    deleted = 0
    for person in (person for person in people if person.faces):
        deleted += gallery.delete(identity=person.identity)
        gallery.add_identity(person.identity, metadata=person.metadata)
    return {"deleted": deleted}


@router.delete("/recognition/faces/{image_id}")
def delete_example(gallery: KeysGallery, image_id: str) -> dict[str, str]:
    face = gallery.face_info(fields.face_id(image_id))
    gallery.delete(face.face_id)
    return {"image_id": image_id, "subject": face.identity}


@router.get("/static/{key}/images/{image_id}", include_in_schema=False)
@router.get("/recognition/faces/{image_id}/img", response_class=Response, responses=_PNG)
def example_image(gallery: KeysGallery, image_id: str) -> Response:
    """The stored face as a PNG, or no bytes if there is none."""
    try:
        return Response(gallery.image(fields.face_id(image_id)), media_type="image/png")
    except NotFoundError:
        return Response(b"", media_type="image/png")
