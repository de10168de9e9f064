"""Putting requests on the audit trail."""

import logging
import re
import time

from warpcore.access.audit import Entry, Outcome
from warpcore.errors import UnavailableError
from warpcore.store.names import GALLERY_ID
from warpcore_api.callers import Caller
from warpcore_api.rules import Rule
from warpcore_api.service import Service
from warpcore_worker.logs import log_failure

_log = logging.getLogger("warpcore.api")
_REFUSED: dict[int, Outcome] = {401: "unauthorized", 403: "forbidden"}
_UNKNOWN = Rule("other", ())


async def audit(service: Service, rule: Rule | None, caller: Caller, status: int) -> None:
    """Record a request whose reply is about to begin, if its rule or its refusal calls for that."""
    rule, outcome = rule or _UNKNOWN, _REFUSED.get(status, "ok" if status < 400 else "failed")
    if rule.record == "never" and status not in _REFUSED:
        return
    gallery = caller.gallery if re.fullmatch(GALLERY_ID, caller.gallery or "") else None
    face_ids = tuple(dict.fromkeys(caller.face_ids)) if outcome == "ok" else ()
    grant = caller.grant
    service.recorder.add(
        Entry(time.time(), grant.name or None, grant.key_id, rule.action, gallery, face_ids, outcome=outcome)
    )
    if rule.record == "before_reply" and outcome == "ok":
        try:
            await service.call(service.recorder.flush)
        except UnavailableError as error:  # the change is made, so the reply must say so; the event waits
            log_failure(_log, error)
