"""Keys and the audit trail."""

import contextlib
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from warpcore.errors import UnavailableError
from warpcore.gallery.galleries import KeyRequest
from warpcore.results import EventPage, KeyList, NewKey, Outcome, Scope
from warpcore_api.bodies import Body, documented, reader
from warpcore_api.callers import caller
from warpcore_api.routes.faces import Limit
from warpcore_api.routes.galleries import After
from warpcore_api.service import GalleriesDep, ServiceDep

router = APIRouter(tags=["access"])

Actions = Annotated[str | None, Field(pattern="^[a-z_,]{1,1000}$")]


class CreateKey(KeyRequest, Body):
    pass


class Rights(BaseModel):
    name: str
    scopes: list[Scope]
    galleries: list[str] | None = Field(description="Null stands for all.")


@router.get("/v1/me")
async def show_rights() -> Rights:
    """What the key of this request may do."""
    grant = caller.get().grant
    galleries = None if grant.galleries is None else list(grant.galleries)
    return Rights(name=grant.name, scopes=list(grant.scopes), galleries=galleries)


@router.post("/v1/keys", status_code=201, openapi_extra=documented(CreateKey))
def create_key(body: Annotated[CreateKey, Depends(reader(CreateKey))], galleries: GalleriesDep) -> NewKey:
    """Make a key. This reply is the only time that it is shown."""
    return galleries.keys.create(body.name, body.scopes, galleries=body.galleries, expires=body.expires)


@router.get("/v1/keys")
def list_keys(galleries: GalleriesDep) -> KeyList:
    return KeyList(keys=galleries.keys.list())


@router.delete("/v1/keys/{id}", status_code=204)
def revoke_key(id: str, galleries: GalleriesDep) -> None:
    """End a key, on every replica at once."""
    galleries.keys.revoke(id)


@router.get("/v1/audit")
def list_events(
    service: ServiceDep,
    after: After = None,
    limit: Limit = 100,
    gallery: str | None = None,
    newest_first: bool = False,
    action: Annotated[Actions, Query(description="Only these actions, with commas between.")] = None,
    without: Annotated[Actions, Query(description="Leave out the successes of these actions.")] = None,
    outcome: Outcome | None = None,
    key: Annotated[str | None, Query(pattern=r"^[^\x00]*$", description="Part of the key's name.")] = None,
    since: datetime | None = None,
    until: datetime | None = None,
    names: Annotated[bool, Query(description="Fill in `identities` and `subject_name`.")] = False,
) -> EventPage:
    """Changes, exports, searches and refusals, by default oldest first."""
    with contextlib.suppress(UnavailableError):  # a full disk must not hide what is already stored
        service.recorder.flush()
    return service.reachable().trail.events(
        after=after,
        limit=limit,
        gallery=gallery,
        newest_first=newest_first,
        action=action.split(",") if action else (),
        without=without.split(",") if without else (),
        outcome=outcome,
        key=key,
        since=since,
        until=until,
        names=names,
    )
