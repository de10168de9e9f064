"""CompreFace's subjects and examples, which are our identities and faces."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from warpcore import load_face
from warpcore.errors import NotFoundError
from warpcore.gallery.public import unknown_face
from warpcore_api.bodies import documented, reader
from warpcore_api.compreface import fields
from warpcore_api.compreface.errors import RESPONSES
from warpcore_api.compreface.fields import KeysGallery, KeysSubjects
from warpcore_api.compreface.searches import likely
from warpcore_api.parameters import check_query
from warpcore_api.service import ServiceDep

router = APIRouter(prefix="/api/v1", tags=["CompreFace"], responses=RESPONSES)

SubjectBody = Annotated[fields.Subject, Depends(reader(fields.Subject))]
_PNG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/png": {}}}}


async def _no_slips(request: Request) -> None:
    """Without its subject a deletion erases everyone, so a misspelt parameter must not be ignored."""
    check_query(request.scope["route"], [name for name, _ in request.query_params.multi_items()])


def _example(face_id: str, subject: str) -> dict[str, str]:
    return {"image_id": fields.image_id(face_id), "subject": subject}


@router.get("/recognition/subjects/", include_in_schema=False)
@router.get("/recognition/subjects")
def list_subjects(subjects: KeysSubjects) -> dict[str, list[str]]:
    return {"subjects": subjects.names()}


@router.post("/recognition/subjects", status_code=201, openapi_extra=documented(fields.Subject))
def add_subject(subjects: KeysSubjects, body: SubjectBody) -> dict[str, str]:
    return {"subject": subjects.add(body.subject)}


@router.put("/recognition/subjects/{name:path}", openapi_extra=documented(fields.Subject))
def rename_subject(subjects: KeysSubjects, name: str, body: SubjectBody) -> dict[str, bool]:
    """If the new name is taken, the two are merged."""
    subjects.rename(name, body.subject)
    return {"updated": True}


@router.delete("/recognition/subjects/{name:path}", dependencies=[Depends(_no_slips)])
def delete_subject(subjects: KeysSubjects, name: str) -> dict[str, str]:
    return {"subject": subjects.erase(name)}


@router.delete("/recognition/subjects", dependencies=[Depends(_no_slips)])
def delete_all_subjects(subjects: KeysSubjects) -> dict[str, int]:
    return {"deleted": subjects.erase_all()}


@router.post("/recognition/faces", status_code=201, openapi_extra=documented(fields.Example))
async def add_example(
    gallery: KeysGallery,
    subjects: KeysSubjects,
    body: Annotated[fields.Example, Depends(reader(fields.Example))],
    service: ServiceDep,
) -> dict[str, str]:
    def run() -> dict[str, str]:
        face = load_face(body.file, detect=body.detect_faces, detector=gallery.comparer({}).detector)
        return _example(*subjects.add_example(body.subject, likely([face], body.det_prob_threshold)[0]))

    return await service.compute(run)


@router.get("/recognition/faces")
def list_examples(
    subjects: KeysSubjects,
    page: Annotated[int, Query(ge=0, le=10**9)] = 0,
    size: Annotated[int, Query(ge=1, le=10**9)] = 20,
    subject: str | None = None,
) -> dict[str, Any]:
    found = subjects.examples(subject, (page + 1) * size)
    listed = found.faces[page * size :]
    return {
        "faces": [_example(face.face_id, face.identity) for face in listed],
        "page_number": page,
        "page_size": size,
        "total_pages": math.ceil(found.total / size),
        "total_elements": found.total,
    }


@router.delete("/recognition/faces", dependencies=[Depends(_no_slips)])
def delete_examples(subjects: KeysSubjects, subject: str | None = None) -> dict[str, int]:
    """Erase a subject's examples, or everyone's. The subjects stay."""
    return {"deleted": subjects.erase_examples(subject)}


@router.post("/recognition/faces/delete", openapi_extra=fields.ID_LIST)
def delete_listed_examples(
    subjects: KeysSubjects, face_ids: Annotated[list[str], Depends(fields.listed_faces)]
) -> list[dict[str, str]]:
    """Erase several examples. Unknown ones are passed over."""
    return [_example(*erased) for erased in subjects.erase_listed(face_ids).items()]


@router.delete("/recognition/faces/{image_id}")
def delete_example(subjects: KeysSubjects, image_id: str) -> dict[str, str]:
    if not (erased := subjects.erase_listed([fields.face_id(image_id)])):
        raise unknown_face()
    return _example(*erased.popitem())


@router.get("/static/{key}/images/{image_id}", include_in_schema=False)
@router.get("/recognition/faces/{image_id}/img", response_class=Response, responses=_PNG)
def example_image(gallery: KeysGallery, image_id: str) -> Response:
    """The stored face as a PNG, or no bytes if there is none."""
    try:
        return Response(gallery.image(fields.face_id(image_id)), media_type="image/png")
    except NotFoundError:
        return Response(b"", media_type="image/png")
