"""The log of visits, and unknown visitors."""

import itertools
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from warpcore.gallery import visit_lists
from warpcore.results import (
    Attendance,
    CameraList,
    Enrollment,
    Erased,
    UnknownVisitorPage,
    VisitDecision,
    VisitPage,
)
from warpcore_api.bodies import Body, documented, reader
from warpcore_api.routes.faces import Cursor, Limit
from warpcore_api.routes.galleries import After
from warpcore_api.service import GalleryDep, ServiceDep

router = APIRouter(prefix="/v1/galleries/{id}", tags=["visits"])

Since = Annotated[str | None, Query(description="A time or a day in ISO 8601, `today` or `yesterday`.")]
Until = Annotated[str | None, Query(description="Like `since`. A time is left out, and a day included.")]
Zone = Annotated[str, Query(description="For days, times without an offset, and CSV: `Europe/Berlin`, say.")]
Format = Annotated[Literal["json", "csv"], Query(description="CSV holds all pages.")]
_OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}


class EnrollVisitor(Body):
    identity: str
    confirm: bool = Field(False, description="The visitor is none of the members whom they resemble.")


async def _filters(
    since: Since = None,
    until: Until = None,
    timezone: Zone = "UTC",
    identity: str | None = None,
    camera: str | None = None,
) -> dict[str, Any]:
    return {"since": since, "until": until, "timezone": timezone, "identity": identity, "camera": camera}


Filters = Annotated[dict[str, Any], Depends(_filters)]


@router.get("/visits", response_model=VisitPage, responses=_OR_CSV)
def list_visits(
    gallery: GalleryDep,
    filters: Filters,
    decision: VisitDecision | None = None,
    newest_first: bool = False,
    after: Cursor = None,
    limit: Limit = 100,
    format: Format = "json",
) -> VisitPage | Response:
    """Visits by their start, under each person's present name."""
    query: dict[str, Any] = filters | {"decision": decision, "newest_first": newest_first, "after": after}
    if format == "json":
        return gallery.visits(limit=limit, **query)
    zone = visit_lists.zone_named(filters["timezone"])
    pages = (
        [visit_lists.visit_row(visit, zone) for visit in page]
        for page in visit_lists.pages(gallery.visits, **query)
    )
    return _download(f"{gallery.id}-visits", visit_lists.as_csv(visit_lists.VISIT_COLUMNS, pages))


@router.delete("/visits")
def delete_visits(gallery: GalleryDep, until: str, timezone: Zone = "UTC") -> Erased:
    """Erase the visits up to a time or a day, with their pictures and waiting notices."""
    return Erased(deleted=gallery.delete_visits(until=until, timezone=timezone))


@router.get("/attendance", response_model=Attendance, responses=_OR_CSV)
def show_attendance(gallery: GalleryDep, filters: Filters, format: Format = "json") -> Attendance | Response:
    """Each person's first and last time of each day."""
    attendance = gallery.attendance(**filters)
    if format == "json":
        return attendance
    rows = map(visit_lists.day_row, attendance.days)
    return _download(f"{gallery.id}-attendance", visit_lists.as_csv(visit_lists.DAY_COLUMNS, [rows]))


@router.get("/cameras")
def list_cameras(gallery: GalleryDep) -> CameraList:
    """The cameras that are in the log."""
    return CameraList(cameras=gallery.cameras())


@router.get("/unknown-visitors")
def list_visitors(gallery: GalleryDep, after: After = None, limit: Limit = 100) -> UnknownVisitorPage:
    """Strangers whose pictures are kept, the newest first. None is unless the operator asks for it."""
    return gallery.unknown_visitors(after=after, limit=limit)


@router.get(
    "/unknown-visitors/{visitor}/image",
    response_class=Response,
    responses={200: {"content": {"image/png": {}}}},
)
def visitor_image(gallery: GalleryDep, visitor: str) -> Response:
    """The best picture."""
    return Response(gallery.visitor_image(visitor), media_type="image/png")


@router.post("/unknown-visitors/{visitor}/enroll", status_code=201, openapi_extra=documented(EnrollVisitor))
async def enroll_visitor(
    gallery: GalleryDep,
    visitor: str,
    body: Annotated[EnrollVisitor, Depends(reader(EnrollVisitor))],
    service: ServiceDep,
) -> Enrollment:
    """Enroll the picture under a new name or a member's. The visitor's visits get that name."""
    return await service.compute(gallery.enroll_visitor, visitor, body.identity, confirm=body.confirm)


@router.delete("/unknown-visitors/{visitor}", status_code=204)
def dismiss_visitor(gallery: GalleryDep, visitor: str) -> None:
    """Erase the picture. The visits stay, as those of any stranger."""
    gallery.dismiss_visitor(visitor)


def _download(name: str, text: Iterator[str]) -> Response:
    """The first page is read at once, while a bad query can still be refused."""
    content = itertools.chain([f"\ufeff{next(text)}"], text)  # without this mark, Excel misreads UTF-8
    headers = {"content-disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(content, media_type="text/csv", headers=headers)
