"""A gallery's faces and identities."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from warpcore import limits
from warpcore.results import (
    AddedIdentity,
    Enrollment,
    Erased,
    FacePage,
    IdentityInfo,
    IdentityPage,
    Order,
    StoredFace,
)
from warpcore_api import schemas
from warpcore_api.bodies import documented, reader
from warpcore_api.routes.galleries import After
from warpcore_api.service import GalleryDep, ServiceDep

router = APIRouter(prefix="/v1/galleries/{id}", tags=["faces"])

Limit = Annotated[int, Query(ge=1, le=1000)]
PartOfName = Annotated[
    str | None,
    Query(max_length=limits.IDENTITY_CHARACTERS, description="Part of a name, ignoring case and accents."),
]
Cursor = Annotated[str | None, Query(description="The `next` of the previous page.")]


@router.post(
    "/faces",
    status_code=201,
    responses={200: {"model": Enrollment, "description": "The identity already has this face."}},
    openapi_extra=documented(schemas.Enroll),
)
async def enroll(
    gallery: GalleryDep,
    body: Annotated[schemas.Enroll, Depends(reader(schemas.Enroll))],
    service: ServiceDep,
    response: Response,
) -> Enrollment:
    """Store the one face in an image."""
    face = await service.compute(
        gallery.enroll,
        body.image,
        body.identity,
        metadata=body.metadata,
        detect=body.detect,
        box=body.box,
        pick=body.pick,
    )
    response.status_code = 201 if face.created else 200
    return face


@router.get("/faces")
def list_faces(
    gallery: GalleryDep, identity: str | None = None, after: After = None, limit: Limit = 100
) -> FacePage:
    return gallery.faces(identity=identity, after=after, limit=limit)


@router.get("/identities")
def list_identities(
    gallery: GalleryDep,
    q: PartOfName = None,
    order: Order = "enrollment",
    after: Cursor = None,
    limit: Limit = 100,
) -> IdentityPage:
    return gallery.identities(q=q, order=order, after=after, limit=limit)


@router.post(
    "/identities",
    status_code=201,
    responses={200: {"model": AddedIdentity, "description": "It already exists."}},
    openapi_extra=documented(schemas.AddIdentity),
)
def add_identity(
    gallery: GalleryDep,
    body: Annotated[schemas.AddIdentity, Depends(reader(schemas.AddIdentity))],
    response: Response,
) -> AddedIdentity:
    """Make an identity exist, with or without faces, until it is deleted."""
    added = gallery.add_identity(body.identity, metadata=body.metadata)
    response.status_code = 201 if added.created else 200
    return added


@router.patch("/identities", openapi_extra=documented(schemas.EditIdentity))
def edit_identity(
    gallery: GalleryDep, body: Annotated[schemas.EditIdentity, Depends(reader(schemas.EditIdentity))]
) -> IdentityInfo:
    """Rename an identity, merge it into another, or replace its metadata. `identity` may be in the query."""
    return gallery.edit_identity(
        body.identity,
        name=body.name,
        metadata=body.metadata,
        merge=body.merge,
        expected_metadata=body.expected_metadata,
    )


@router.patch("/faces/{face_id}", openapi_extra=documented(schemas.EditFace))
def edit_face(
    gallery: GalleryDep, face_id: str, body: Annotated[schemas.EditFace, Depends(reader(schemas.EditFace))]
) -> StoredFace:
    """Move a face to another identity, or replace its metadata. It keeps its id."""
    return gallery.edit_face(
        face_id, identity=body.identity, metadata=body.metadata, expected_metadata=body.expected_metadata
    )


@router.post("/review/dismissals", status_code=204, openapi_extra=documented(schemas.Dismissal))
def dismiss_finding(
    gallery: GalleryDep, body: Annotated[schemas.Dismissal, Depends(reader(schemas.Dismissal))]
) -> None:
    """Record that two faces show different people, so that no review brings that finding up again."""
    gallery.dismiss_finding(*body.face_ids)


@router.get("/faces/{face_id}")
def show_face(gallery: GalleryDep, face_id: str) -> StoredFace:
    return gallery.face_info(face_id)


@router.get(
    "/faces/{face_id}/image", response_class=Response, responses={200: {"content": {"image/png": {}}}}
)
def face_image(gallery: GalleryDep, face_id: str) -> Response:
    """The stored pixels: the face and a margin."""
    return Response(gallery.image(face_id), media_type="image/png")


@router.delete("/faces/{face_id}", status_code=204)
def delete_face(gallery: GalleryDep, face_id: str) -> None:
    gallery.delete(face_id)


@router.delete("/faces")
def delete_identity(gallery: GalleryDep, identity: str) -> Erased:
    """Erase a person: every face, and any files still waiting in an import."""
    return Erased(deleted=gallery.delete(identity=identity))
