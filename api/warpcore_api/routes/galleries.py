"""Galleries, and moving their faces in and out in bulk."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse

from warpcore.jobs import imports
from warpcore.results import GalleryInfo, Job
from warpcore.store import rows
from warpcore_api import schemas
from warpcore_api.bodies import documented, reader
from warpcore_api.callers import caller
from warpcore_api.routes.jobs import accepted, archive_entries
from warpcore_api.service import GalleryDep, ServiceDep

router = APIRouter(tags=["galleries"])

After = Annotated[str | None, Query(pattern="^[0-9a-f]{12}$", description="The `next` of the previous page.")]


@router.get("/v1/galleries")
def list_galleries(service: ServiceDep) -> schemas.Galleries:
    return schemas.Galleries(
        galleries=[g for g in service.catalog.galleries() if caller.get().grant.sees(g.id)]
    )


@router.put(
    "/v1/galleries/{id}",
    status_code=201,
    responses={200: {"model": GalleryInfo, "description": "It already exists."}},
    openapi_extra=documented(schemas.GallerySettings),
)
def create_gallery(
    id: str,
    body: Annotated[schemas.GallerySettings, Depends(reader(schemas.GallerySettings))],
    service: ServiceDep,
    response: Response,
) -> GalleryInfo:
    row, created = service.catalog.create(id, body.detector, body.recogniser)
    response.status_code = 201 if created else 200
    return rows.info(row)


@router.get("/v1/galleries/{id}")
def show_gallery(gallery: GalleryDep) -> GalleryInfo:
    return gallery.info()


@router.delete("/v1/galleries/{id}", status_code=204)
def delete_gallery(gallery: GalleryDep) -> None:
    """Erase a gallery with all its faces and jobs."""
    gallery.drop()


@router.post("/v1/galleries/{id}/rebuild", openapi_extra=documented(schemas.GallerySettings))
def rebuild_gallery(
    gallery: GalleryDep, body: Annotated[schemas.GallerySettings, Depends(reader(schemas.GallerySettings))]
) -> GalleryInfo:
    """Move to a recogniser and a detector, from the stored pixels. The gallery stays usable."""
    return gallery.rebuild(body.detector, recogniser=body.recogniser)


@router.post("/v1/galleries/{id}/imports", status_code=202, openapi_extra=documented(schemas.Import))
def import_archive(
    gallery: GalleryDep,
    body: Annotated[schemas.Import, Depends(reader(schemas.Import))],
    service: ServiceDep,
    response: Response,
) -> Job:
    """Enroll a zip with a folder per person, or an export. The job reports on each file."""
    entries = archive_entries(body.archive)
    job = imports.stage(
        gallery.catalog, gallery.serial, entries, detect=body.detect, pick=body.pick, hold=body.hold
    )
    return accepted(service, job, response)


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
