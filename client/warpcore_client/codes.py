"""The stable code of every error. The OpenAPI document lists them, and mypy checks that none is missing."""

from typing import Literal, TypeAlias

# fmt: off
Code: TypeAlias = Literal[
    # The key
    "unauthorized", "forbidden",
    # Something that does not exist
    "not_found", "unknown_gallery", "unknown_face", "unknown_identity", "unknown_job", "unknown_key",
    "unknown_visitor",
    # Conflicts with what is stored
    "gallery_exists", "identity_exists", "ambiguous_identity", "metadata_changed", "resembles_member",
    "cancelled",
    # A request as a whole
    "bad_request", "method_not_allowed", "request_timeout", "too_large", "unsupported_media_type",
    "idempotency_key_reused",
    # Its fields
    "invalid_json", "invalid_input", "invalid_option", "invalid_box", "invalid_gallery_id",
    "invalid_identity", "invalid_metadata",
    # A photo
    "unreadable_image", "no_face", "several_faces", "face_too_small", "face_too_dark", "face_too_blurred",
    # A collection
    "unreadable_archive", "unsafe_archive", "empty_archive", "invalid_file_name", "invalid_sidecar",
    "unclear_layout", "unnamed_photo",
    # The service
    "overloaded", "interrupted", "no_workers", "redis_unavailable", "database_unavailable",
    "storage_unavailable", "storage_full", "deadline_exceeded", "shard_failed", "internal_error",
    # Its installation
    "missing_detector", "missing_model", "invalid_model", "different_database", "different_version",
    "newer_database", "invalid_setting",
    # Remarks on a result
    "ambiguous", "copy", "grey", "no_model", "tight_crop", "too_small", "wait",
    # Only from the library, a command or the client
    "unreadable_source", "empty_source", "invalid_source", "unreadable_camera", "unreadable_video",
    "invalid_index", "invalid_data", "too_few_faces", "file_error", "file_exists", "unwritable",
    "cannot_listen", "download_failed", "missing_setting", "missing_package", "unreachable",
]
# fmt: on
