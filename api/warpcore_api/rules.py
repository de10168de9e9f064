"""The one table of what each route needs, and of what the audit trail says about it.

A route without a row is refused to everyone.
"""

from typing import Literal, NamedTuple

from warpcore.access.grants import SCOPES, Scope
from warpcore.access.jobs import JOB_SCOPES


class Rule(NamedTuple):
    """Who may call a route. Refusals are always recorded; `record` is about successes."""

    action: str  # its name in the audit trail
    scopes: tuple[Scope, ...]  # any one of them will do; none means that no key is needed
    record: Literal["before_reply", "soon", "never"] = "never"


OPEN = Rule("open", ())
_GALLERY, _JOB = "/v1/galleries/{id}", "/v1/jobs/{id}"
_FACE, _FOLLOW = f"{_GALLERY}/faces/{{face_id}}", tuple(dict.fromkeys(JOB_SCOPES.values()))
_THEIRS = "/api/v1/recognition"  # CompreFace's
CREATE_GALLERY = Rule("create_gallery", ("enroll", "admin"), "before_reply")

RULES = {
    ("GET", "/healthz"): OPEN,
    ("GET", "/readyz"): OPEN,
    ("GET", "/metrics"): OPEN,
    ("GET", "/v1/algorithms"): OPEN,
    ("POST", f"{_GALLERY}/identify"): Rule("identify", ("identify",), "soon"),
    ("POST", f"{_GALLERY}/verify"): Rule("verify", ("identify",), "soon"),
    ("POST", f"{_GALLERY}/searches"): Rule("search", ("identify",), "soon"),
    ("POST", "/v1/groups"): Rule("group", ("identify",), "soon"),
    ("POST", "/v1/verify"): Rule("verify", ("identify",), "soon"),
    ("POST", "/v1/detect"): Rule("detect", ("identify",), "soon"),
    ("POST", "/v1/preview"): Rule("preview", ("identify", "enroll")),
    # The route itself asks for `read` if a stored face is named, and otherwise for `identify`.
    ("POST", "/v1/explain"): Rule("explain", ("identify", "read"), "soon"),
    ("PUT", _GALLERY): CREATE_GALLERY,
    ("POST", f"{_GALLERY}/faces"): Rule("enroll", ("enroll",), "before_reply"),
    ("POST", f"{_GALLERY}/imports"): Rule("import", ("enroll",), "before_reply"),
    ("POST", f"{_GALLERY}/identities"): Rule("add_identity", ("enroll",), "before_reply"),
    ("PATCH", f"{_GALLERY}/identities"): Rule("edit_identity", ("enroll",), "before_reply"),
    ("PATCH", _FACE): Rule("edit_face", ("enroll",), "before_reply"),
    ("GET", "/v1/galleries"): Rule("list_galleries", ("read",)),
    ("GET", _GALLERY): Rule("show_gallery", ("read",)),
    ("GET", f"{_GALLERY}/identities"): Rule("list_identities", ("read",)),
    ("GET", f"{_GALLERY}/faces"): Rule("list_faces", ("read",)),
    ("POST", f"{_GALLERY}/review"): Rule("review", ("read",), "soon"),
    ("GET", _FACE): Rule("show_face", ("read",)),
    ("GET", f"{_FACE}/image"): Rule("show_image", ("read",), "soon"),
    ("GET", f"{_GALLERY}/export"): Rule("export", ("read",), "before_reply"),
    ("DELETE", _GALLERY): Rule("delete_gallery", ("delete",), "before_reply"),
    ("DELETE", f"{_GALLERY}/faces"): Rule("delete_identity", ("delete",), "before_reply"),
    ("DELETE", _FACE): Rule("delete_face", ("delete",), "before_reply"),
    ("GET", "/v1/jobs"): Rule("list_jobs", _FOLLOW),
    ("GET", _JOB): Rule("show_job", _FOLLOW),
    ("POST", f"{_JOB}/start"): Rule("start_job", ("enroll",), "before_reply"),
    ("DELETE", _JOB): Rule("cancel_job", _FOLLOW, "before_reply"),
    ("POST", f"{_GALLERY}/rebuild"): Rule("rebuild", ("admin",), "before_reply"),
    # `Keys` records its changes itself, in the same transaction.
    ("POST", "/v1/keys"): Rule("create_key", ("admin",)),
    ("DELETE", "/v1/keys/{id}"): Rule("revoke_key", ("admin",)),
    ("GET", "/v1/me"): Rule("show_rights", SCOPES),
    ("GET", "/v1/keys"): Rule("list_keys", ("admin",)),
    ("GET", "/v1/audit"): Rule("read_audit", ("admin",)),
    ("POST", f"{_THEIRS}/recognize"): Rule("identify", ("identify",), "soon"),
    ("POST", f"{_THEIRS}/faces/{{image_id}}/verify"): Rule("verify", ("identify",), "soon"),
    ("POST", "/api/v1/verification/verify"): Rule("verify", ("identify",), "soon"),
    ("POST", "/api/v1/detection/detect"): Rule("detect", ("identify",), "soon"),
    ("POST", f"{_THEIRS}/faces"): Rule("enroll", ("enroll",), "before_reply"),
    ("POST", f"{_THEIRS}/subjects"): Rule("add_identity", ("enroll",), "before_reply"),
    ("PUT", f"{_THEIRS}/subjects/{{name:path}}"): Rule("edit_identity", ("enroll",), "before_reply"),
    ("GET", f"{_THEIRS}/subjects"): Rule("list_identities", ("read",)),
    ("GET", f"{_THEIRS}/subjects/"): Rule("list_identities", ("read",)),
    ("GET", f"{_THEIRS}/faces"): Rule("list_faces", ("read",)),
    ("GET", f"{_THEIRS}/faces/{{image_id}}/img"): Rule("show_image", ("read",), "soon"),
    ("GET", "/api/v1/static/{key}/images/{image_id}"): Rule("show_image", ("read",), "soon"),
    ("DELETE", f"{_THEIRS}/subjects"): Rule("delete_identity", ("delete",), "before_reply"),
    ("DELETE", f"{_THEIRS}/subjects/{{name:path}}"): Rule("delete_identity", ("delete",), "before_reply"),
    ("DELETE", f"{_THEIRS}/faces"): Rule("delete_face", ("delete",), "before_reply"),
    ("DELETE", f"{_THEIRS}/faces/{{image_id}}"): Rule("delete_face", ("delete",), "before_reply"),
}
