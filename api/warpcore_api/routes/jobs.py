"""Listing, following and cancelling jobs."""

from typing import Annotated

from fastapi import APIRouter, Query

from warpcore import limits
from warpcore.results import Job, JobList
from warpcore.store.names import GALLERY_ID
from warpcore.store.schema import galleries
from warpcore_api.service import ServiceDep

router = APIRouter(tags=["jobs"])


@router.get("/v1/jobs")
def list_jobs(
    service: ServiceDep,
    gallery: Annotated[str | None, Query(pattern=GALLERY_ID, description="Only this gallery's jobs.")] = None,
) -> JobList:
    """The jobs that are running or recent, newest first and without their results."""
    return JobList(jobs=service.jobs.recent(*([galleries.c.id == gallery] if gallery else [])))


@router.get("/v1/jobs/{id}")
def show_job(
    id: str,
    service: ServiceDep,
    offset: Annotated[
        int, Query(ge=0, le=limits.ARCHIVE_FILES, description="The first entry of the result's lists.")
    ] = 0,
    limit: Annotated[
        int, Query(ge=0, le=10_000, description="How many files, groups or findings to give.")
    ] = 10_000,
) -> Job:
    return service.jobs.get(id, offset, limit)


@router.delete("/v1/jobs/{id}")
def cancel_job(id: str, service: ServiceDep) -> Job:
    """Stop a job that has not ended. What an import has enrolled stays."""
    return service.jobs.cancel(id)
