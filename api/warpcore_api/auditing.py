"""Putting requests on the audit trail."""

import re

from warpcore.gallery.public import GALLERY_ID
from warpcore.results import Outcome
from warpcore_api.callers import Caller
from warpcore_api.rules import Rule
from warpcore_api.service import Service

_REFUSED: dict[int, Outcome] = {401: "unauthorized", 403: "forbidden"}
_UNKNOWN = Rule("other", ())


def audit(service: Service, rule: Rule | None, caller: Caller, status: int) -> None:
    """Record a request whose reply is about to begin, if its rule or its refusal calls for that."""
    rule, outcome = rule or _UNKNOWN, _REFUSED.get(status, "ok" if status < 400 else "failed")
    if rule.action == "show_rights" and status == 401 and not caller.sent_key:
        return  # this is how the console finds out that it needs a key
    if status in _REFUSED or rule.record == "all" or (rule.record == "failures" and outcome != "ok"):
        gallery = caller.gallery if re.fullmatch(GALLERY_ID, caller.gallery or "") else None
        face_ids = tuple(dict.fromkeys(caller.face_ids)) if outcome == "ok" else ()
        event = caller.grant.event(rule.action)
        service.recorder.add(event._replace(gallery=gallery, face_ids=face_ids, outcome=outcome))
