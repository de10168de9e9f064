"""Long searches and imports."""

from typing import Annotated

from fastapi import APIRouter, Query

from warpcore import limits
from warpcore.results import Job
from warpcore_api.service import ServiceDep

router = APIRouter(tags=["jobs"])


@router.get("/v1/jobs/{id}")
def show_job(
    id: str,
    service: ServiceDep,
    offset: Annotated[
        int, Query(ge=0, le=limits.ARCHIVE_FILES, description="The first file to report on.")
    ] = 0,
    limit: Annotated[
        int, Query(ge=0, le=10_000, description="How many of an import's files to report on.")
    ] = 10_000,
) -> Job:
    return service.jobs.get(id, offset, limit)


@router.delete("/v1/jobs/{id}")
def cancel_job(id: str, service: ServiceDep) -> Job:
    """Stop a job that has not ended. What an import has enrolled stays."""
    return service.jobs.cancel(id)
