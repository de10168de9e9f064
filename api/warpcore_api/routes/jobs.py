"""Starting, listing, following and cancelling jobs."""

import io
from typing import IO, Annotated

from fastapi import APIRouter, Depends, Query, Response
from starlette.datastructures import UploadFile

from warpcore import limits
from warpcore.gallery.public import GALLERY_ID, IdentifyFields, Options
from warpcore.results import Job, JobList
from warpcore_api import schemas
from warpcore_api.bodies import documented, reader
from warpcore_api.service import GalleriesDep, GalleryDep, IdempotencyKey

router = APIRouter(tags=["jobs"])


def opened(archive: UploadFile | bytes) -> IO[bytes]:
    """Return an uploaded zip as a file."""
    return io.BytesIO(archive) if isinstance(archive, bytes) else archive.file


def accepted(job: Job, response: Response) -> Job:
    """Return a new job, and put its address into the reply."""
    response.status_code, response.headers["location"] = 202, f"/v1/jobs/{job.id}"
    return job


@router.post(
    "/v1/galleries/{id}/searches",
    status_code=202,
    openapi_extra=documented(schemas.Search, IdentifyFields, Options),
)
def search_archive(
    gallery: GalleryDep,
    body: Annotated[schemas.Search, Depends(reader(schemas.Search))],
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Identify every face in each photo of a zip."""
    job = gallery.start_search(opened(body.archive), detect=body.detect, key=idempotency_key, **body.options)
    return accepted(job, response)


@router.post("/v1/groups", status_code=202, openapi_extra=documented(schemas.GroupPhotos))
def group_archive(
    body: Annotated[schemas.GroupPhotos, Depends(reader(schemas.GroupPhotos))],
    galleries: GalleriesDep,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Find the people who recur in the photos of a zip."""
    job = galleries.start_grouping(
        opened(body.archive), body.detect, body.recogniser, idempotency_key, body.without
    )
    return accepted(job, response)


@router.post("/v1/galleries/{id}/review", status_code=202)
def review_gallery(gallery: GalleryDep, response: Response, idempotency_key: IdempotencyKey = None) -> Job:
    """Find identities that seem one person, and faces that seem filed under the wrong identity."""
    return accepted(gallery.start_review(idempotency_key), response)


@router.get("/v1/jobs")
def list_jobs(
    galleries: GalleriesDep,
    gallery: Annotated[str | None, Query(pattern=GALLERY_ID, description="Only this gallery's jobs.")] = None,
) -> JobList:
    """The jobs that are running or recent, newest first and without their results."""
    return JobList(jobs=galleries.jobs.list(gallery))


@router.get("/v1/jobs/{id}")
def show_job(
    id: str,
    galleries: GalleriesDep,
    offset: Annotated[int, Query(ge=0, le=10**9, description="The first entry of the result's lists.")] = 0,
    limit: Annotated[
        int, Query(ge=0, le=limits.JOB_PAGE, description="How many files, groups or findings to give.")
    ] = limits.JOB_PAGE,
) -> Job:
    return galleries.jobs.get(id, offset, limit)


@router.post("/v1/jobs/{id}/start")
def start_job(id: str, galleries: GalleriesDep) -> Job:
    """Let an import that was sent with `hold` go ahead. Any other job stays as it is."""
    return galleries.jobs.start(id)


@router.delete("/v1/jobs/{id}")
def cancel_job(id: str, galleries: GalleriesDep) -> Job:
    """Stop a job that has not ended. What an import has enrolled stays."""
    return galleries.jobs.cancel(id)
