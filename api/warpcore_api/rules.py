"""The one table of what each route needs, and of what the audit trail says about it.

A route without a row is refused to everyone.
"""

from typing import Literal, NamedTuple

from warpcore.access.grants import SCOPES
from warpcore.results import Scope


class Rule(NamedTuple):
    """Who may call a route, and what the gate records. A change records its own success, in its commit."""

    action: str  # its name in the audit trail
    scopes: tuple[Scope, ...]  # any one of them will do; none means that no key is needed
    record: Literal["refusals", "failures", "all"] = "refusals"  # each includes those before it


OPEN = Rule("open", ())
_GALLERY, _JOB = "/v1/galleries/{id}", "/v1/jobs/{id}"
_FACE = f"{_GALLERY}/faces/{{face_id}}"
_VISITOR = f"{_GALLERY}/unknown-visitors/{{visitor}}"
_FOLLOW: tuple[Scope, ...] = ("identify", "enroll", "read", "admin")  # `Jobs` asks for that of the job's kind
_THEIRS = "/api/v1/recognition"  # CompreFace's
WATCH = Rule("watch", ("identify",), "all")  # the WebSocket: its opening, and each person whom it names

RULES = {
    ("GET", "/healthz"): OPEN,
    ("GET", "/readyz"): OPEN,
    ("GET", "/metrics"): OPEN,
    ("GET", "/v1/algorithms"): OPEN,
    ("POST", f"{_GALLERY}/identify"): Rule("identify", ("identify",), "all"),
    ("POST", f"{_GALLERY}/verify"): Rule("verify", ("identify",), "all"),
    ("POST", f"{_GALLERY}/searches"): Rule("search", ("identify",), "failures"),
    ("POST", "/v1/groups"): Rule("group", ("identify",), "failures"),
    ("POST", "/v1/verify"): Rule("verify", ("identify",), "all"),
    ("POST", "/v1/detect"): Rule("detect", ("identify",), "all"),
    ("POST", "/v1/preview"): Rule("preview", ("identify", "enroll")),
    # The route itself asks for `read` if a stored face is named, and otherwise for `identify`.
    ("POST", "/v1/explain"): Rule("explain", ("identify", "read"), "all"),
    ("PUT", _GALLERY): Rule("create_gallery", ("enroll", "admin"), "failures"),
    ("POST", f"{_GALLERY}/faces"): Rule("enroll", ("enroll",), "failures"),
    ("POST", f"{_GALLERY}/imports"): Rule("import", ("enroll",), "failures"),
    ("POST", f"{_GALLERY}/identities"): Rule("add_identity", ("enroll",), "failures"),
    ("PATCH", f"{_GALLERY}/identities"): Rule("edit_identity", ("enroll",), "failures"),
    ("PATCH", _FACE): Rule("edit_face", ("enroll",), "failures"),
    ("POST", f"{_GALLERY}/review/dismissals"): Rule("dismiss_finding", ("enroll",), "failures"),
    ("GET", "/v1/galleries"): Rule("list_galleries", ("read",)),
    ("GET", _GALLERY): Rule("show_gallery", ("read",)),
    ("GET", f"{_GALLERY}/identities"): Rule("list_identities", ("read",)),
    ("GET", f"{_GALLERY}/faces"): Rule("list_faces", ("read",)),
    ("POST", f"{_GALLERY}/review"): Rule("review", ("read",), "failures"),
    ("GET", _FACE): Rule("show_face", ("read",)),
    ("GET", f"{_FACE}/image"): Rule("show_image", ("read",), "all"),
    ("GET", f"{_GALLERY}/export"): Rule("export", ("read",), "failures"),
    ("DELETE", _GALLERY): Rule("delete_gallery", ("delete",), "failures"),
    ("DELETE", f"{_GALLERY}/faces"): Rule("delete_identity", ("delete",), "failures"),
    ("DELETE", _FACE): Rule("delete_face", ("delete",), "failures"),
    ("GET", f"{_GALLERY}/visits"): Rule("list_visits", ("read",)),
    ("GET", f"{_GALLERY}/attendance"): Rule("list_visits", ("read",)),
    ("GET", f"{_GALLERY}/cameras"): Rule("list_cameras", ("read",)),
    ("DELETE", f"{_GALLERY}/visits"): Rule("delete_visits", ("delete",), "failures"),
    ("GET", f"{_GALLERY}/unknown-visitors"): Rule("list_visitors", ("read",)),
    ("GET", f"{_VISITOR}/image"): Rule("show_visitor", ("read",), "all"),
    ("POST", f"{_VISITOR}/enroll"): Rule("enroll_visitor", ("enroll",), "failures"),
    ("DELETE", _VISITOR): Rule("dismiss_visitor", ("delete",), "failures"),
    ("GET", "/v1/jobs"): Rule("list_jobs", _FOLLOW),
    ("GET", _JOB): Rule("show_job", _FOLLOW),
    ("POST", f"{_JOB}/start"): Rule("start_job", ("enroll",), "failures"),
    ("DELETE", _JOB): Rule("cancel_job", _FOLLOW, "failures"),
    ("POST", f"{_GALLERY}/rebuild"): Rule("rebuild", ("admin",), "failures"),
    ("POST", "/v1/keys"): Rule("create_key", ("admin",)),
    ("DELETE", "/v1/keys/{id}"): Rule("revoke_key", ("admin",)),
    ("GET", "/v1/me"): Rule("show_rights", SCOPES),
    ("GET", "/v1/keys"): Rule("list_keys", ("admin",)),
    ("GET", "/v1/audit"): Rule("read_audit", ("admin",)),
    ("POST", f"{_THEIRS}/recognize"): Rule("identify", ("identify",), "all"),
    ("POST", f"{_THEIRS}/faces/{{image_id}}/verify"): Rule("verify", ("identify",), "all"),
    ("POST", "/api/v1/verification/verify"): Rule("verify", ("identify",), "all"),
    ("POST", "/api/v1/detection/detect"): Rule("detect", ("identify",), "all"),
    ("POST", f"{_THEIRS}/faces"): Rule("enroll", ("enroll",), "failures"),
    ("POST", f"{_THEIRS}/subjects"): Rule("add_identity", ("enroll",), "failures"),
    ("PUT", f"{_THEIRS}/subjects/{{name:path}}"): Rule("edit_identity", ("enroll",), "failures"),
    ("GET", f"{_THEIRS}/subjects"): Rule("list_identities", ("read",)),
    ("GET", f"{_THEIRS}/subjects/"): Rule("list_identities", ("read",)),
    ("GET", f"{_THEIRS}/faces"): Rule("list_faces", ("read",)),
    ("GET", f"{_THEIRS}/faces/{{image_id}}/img"): Rule("show_image", ("read",), "all"),
    ("GET", "/api/v1/static/{key}/images/{image_id}"): Rule("show_image", ("read",), "all"),
    ("DELETE", f"{_THEIRS}/subjects"): Rule("delete_identity", ("delete",), "failures"),
    ("DELETE", f"{_THEIRS}/subjects/{{name:path}}"): Rule("delete_identity", ("delete",), "failures"),
    ("POST", f"{_THEIRS}/faces/delete"): Rule("delete_face", ("delete",), "failures"),
    ("DELETE", f"{_THEIRS}/faces"): Rule("delete_face", ("delete",), "failures"),
    ("DELETE", f"{_THEIRS}/faces/{{image_id}}"): Rule("delete_face", ("delete",), "failures"),
}
