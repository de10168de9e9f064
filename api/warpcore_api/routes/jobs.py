"""Starting, listing, following and cancelling jobs."""

import io
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from starlette.datastructures import UploadFile

from warpcore import limits
from warpcore.access.jobs import followable
from warpcore.jobs import grouping, review, searches
from warpcore.results import Job, JobList
from warpcore.search.query import IdentifyFields
from warpcore.store.names import GALLERY_ID
from warpcore.store.schema import galleries
from warpcore.transfer.sources import Entry, photos_only, zip_entries
from warpcore.warping.options import Options
from warpcore_api import schemas
from warpcore_api.bodies import documented, reader
from warpcore_api.callers import caller
from warpcore_api.service import GalleryDep, Service, ServiceDep

router = APIRouter(tags=["jobs"])


def archive_entries(archive: UploadFile | bytes) -> list[Entry]:
    """List an uploaded zip."""
    return zip_entries(io.BytesIO(archive) if isinstance(archive, bytes) else archive.file)


def accepted(service: Service, job: str, response: Response) -> Job:
    """Return a new job, and put its address into the reply."""
    response.headers["location"] = f"/v1/jobs/{job}"
    return service.jobs.get(job)


@router.post(
    "/v1/galleries/{id}/searches",
    status_code=202,
    openapi_extra=documented(schemas.Search, IdentifyFields, Options),
)
def search_archive(
    gallery: GalleryDep,
    body: Annotated[schemas.Search, Depends(reader(schemas.Search))],
    service: ServiceDep,
    response: Response,
) -> Job:
    """Identify every face in each photo of a zip."""
    entries = photos_only(archive_entries(body.archive))
    job = searches.stage(gallery.catalog, gallery.serial, entries, body.detect, body.options)
    return accepted(service, job, response)


@router.post("/v1/groups", status_code=202, openapi_extra=documented(schemas.GroupPhotos))
def group_archive(
    body: Annotated[schemas.GroupPhotos, Depends(reader(schemas.GroupPhotos))],
    service: ServiceDep,
    response: Response,
) -> Job:
    """Find the people who recur in the photos of a zip."""
    entries, key_id = photos_only(archive_entries(body.archive)), caller.get().grant.key_id
    return accepted(
        service, grouping.stage(service.catalog, entries, body.detect, body.recogniser, key_id), response
    )


@router.post("/v1/galleries/{id}/review", status_code=202)
def review_gallery(gallery: GalleryDep, service: ServiceDep, response: Response) -> Job:
    """Find identities that seem one person, and faces that seem filed under the wrong identity."""
    return accepted(service, review.stage(gallery.catalog, gallery.serial), response)


@router.get("/v1/jobs")
def list_jobs(
    service: ServiceDep,
    gallery: Annotated[str | None, Query(pattern=GALLERY_ID, description="Only this gallery's jobs.")] = None,
) -> JobList:
    """The jobs that are running or recent, newest first and without their results."""
    chosen = [galleries.c.id == gallery] if gallery else []
    return JobList(jobs=service.jobs.recent(followable(caller.get().grant), *chosen))


@router.get("/v1/jobs/{id}")
def show_job(
    id: str,
    service: ServiceDep,
    offset: Annotated[int, Query(ge=0, le=10**9, description="The first entry of the result's lists.")] = 0,
    limit: Annotated[
        int, Query(ge=0, le=limits.JOB_PAGE, description="How many files, groups or findings to give.")
    ] = limits.JOB_PAGE,
) -> Job:
    return service.jobs.get(id, offset, limit)


@router.post("/v1/jobs/{id}/start")
def start_job(id: str, service: ServiceDep) -> Job:
    """Let an import that was sent with `hold` go ahead. Any other job stays as it is."""
    return service.jobs.start(id)


@router.delete("/v1/jobs/{id}")
def cancel_job(id: str, service: ServiceDep) -> Job:
    """Stop a job that has not ended. What an import has enrolled stays."""
    return service.jobs.cancel(id)
