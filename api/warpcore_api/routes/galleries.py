"""Galleries, and moving their faces in and out in bulk."""

import math
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse

from warpcore.results import GalleryInfo, GalleryList, Job
from warpcore_api import schemas
from warpcore_api.bodies import documented, reader
from warpcore_api.routes.jobs import accepted, opened
from warpcore_api.service import GalleriesDep, GalleryDep, IdempotencyKey

router = APIRouter(tags=["galleries"])

After = Annotated[str | None, Query(pattern="^[0-9a-f]{12}$", description="The `next` of the previous page.")]


@router.get("/v1/galleries")
def list_galleries(galleries: GalleriesDep) -> GalleryList:
    return GalleryList(galleries=galleries.list())


@router.put(
    "/v1/galleries/{id}",
    status_code=201,
    responses={200: {"model": GalleryInfo, "description": "It already exists."}},
    openapi_extra=documented(schemas.GallerySettings),
)
def create_gallery(
    id: str,
    body: Annotated[schemas.GallerySettings, Depends(reader(schemas.GallerySettings))],
    galleries: GalleriesDep,
    response: Response,
) -> GalleryInfo:
    response.status_code = 201 if galleries.create(id, body.detector, body.recogniser) else 200
    return galleries.gallery(id).info()


@router.get("/v1/galleries/{id}")
def show_gallery(gallery: GalleryDep) -> GalleryInfo:
    return gallery.info()


@router.delete("/v1/galleries/{id}", status_code=204)
def delete_gallery(gallery: GalleryDep) -> None:
    """Erase a gallery with all its faces and jobs."""
    gallery.drop()


@router.post(
    "/v1/galleries/{id}/rebuild",
    response_model=None,
    responses={
        200: {"model": GalleryInfo},
        202: {"model": Job, "description": "`wait` seconds have passed."},
    },
    openapi_extra=documented(schemas.Rebuild),
)
def rebuild_gallery(
    gallery: GalleryDep,
    body: Annotated[schemas.Rebuild, Depends(reader(schemas.Rebuild))],
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> GalleryInfo | Job:
    """Move to a recogniser and a detector, from the stored pixels. The gallery stays usable."""
    job = gallery.start_rebuild(body.detector, body.recogniser, idempotency_key)
    if body.wait != 0 and (job := gallery.wait(job.id, body.wait or math.inf)).state == "done":
        return gallery.info()
    return accepted(job, response)


@router.post("/v1/galleries/{id}/imports", status_code=202, openapi_extra=documented(schemas.Import))
def import_archive(
    gallery: GalleryDep,
    body: Annotated[schemas.Import, Depends(reader(schemas.Import))],
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Enroll a zip with a folder per person, or an export. The job reports on each file."""
    fields = body.model_dump(exclude={"archive"})
    return accepted(gallery.start_import(opened(body.archive), key=idempotency_key, **fields), response)


@router.get(
    "/v1/galleries/{id}/export",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}},
)
def export_gallery(gallery: GalleryDep, after: After = None) -> Response:
    """A zip of up to 10,000 faces that imports again. A `Link` header points to the next part, if any."""
    part = gallery.export_part(after)
    name = f"{gallery.id}-{after}" if after else gallery.id
    headers = {"content-disposition": f'attachment; filename="{name}.zip"'}
    if part.next:
        headers["link"] = f'</v1/galleries/{gallery.id}/export?after={part.next}>; rel="next"'
    return StreamingResponse(iter(part), media_type="application/zip", headers=headers)
