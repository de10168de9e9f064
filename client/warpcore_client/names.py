"""Checking and normalising what users name things."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import pydantic_core

from warpcore_client import limits
from warpcore_client.errors import InputError, NotFoundError, invalid_option, too_large

GALLERY_ID = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
JOB_ID = "[0-9a-f]{32}"
_FACE_ID = "[0-9a-f]{12}"

# Letters whose stroke or ligature Unicode does not decompose, and signs that stand for others.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "\u2019": "'", "_": " "}
)


def check_gallery_id(name: str) -> None:
    """Refuse an id that would not be safe in a URL or a file name."""
    if not re.fullmatch(GALLERY_ID, name):
        message = "A gallery id is 1 to 64 of A-Z a-z 0-9 . _ - and starts with a letter or digit."
        raise InputError("invalid_gallery_id", message)


def spelling(name: str) -> str:
    """Make names that look the same equal: composed accents, plain spaces, and none at the ends."""
    return re.sub("[\u00a0\u2007\u202f]", " ", unicodedata.normalize("NFC", name)).strip()


def clean_identity(name: str) -> str:
    """Return the one spelling of a name, or refuse it."""
    name = spelling(name)
    if len(name) > limits.IDENTITY_CHARACTERS:
        raise too_large("The identity", f"{limits.IDENTITY_CHARACTERS} characters")
    if not name or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise InputError("invalid_identity", "An identity is non-empty text without control characters.")
    return name


def folded(name: str) -> str:
    """Return a name as it is searched and sorted: without case, accents or underscores."""
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).casefold())
    return " ".join("".join(c for c in letters if not unicodedata.combining(c)).translate(_PLAIN).split())


def name_hash(gallery: int, name: str) -> str:
    """Return what stands for an identity in indexes."""
    text = f"{gallery}/{spelling(name)}"
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()


def clean_metadata(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return metadata as it will read back from JSON."""
    try:
        text = json.dumps(
            dict(metadata or {}), ensure_ascii=False, allow_nan=False, separators=(",", ":")
        ).encode()
        cleaned: dict[str, Any] = pydantic_core.from_json(text)
    except (TypeError, ValueError, RecursionError):
        raise InputError("invalid_metadata", "Metadata is a JSON object.") from None
    if len(text) > limits.METADATA_BYTES:
        raise too_large("The metadata", f"{limits.METADATA_BYTES // 1024} KB")
    return cleaned


def face_id(serial: int) -> str:
    """Return the public id of a row. Ids sort in the order of enrollment."""
    return f"{serial:012x}"


def serial_of(text: str) -> int:
    """The reverse of `face_id`."""
    if not re.fullmatch(_FACE_ID, text):
        raise unknown_face()
    return int(text, 16)


def start_of(after: str | None) -> int:
    """Return the serial that a page starts after."""
    if after and not re.fullmatch(_FACE_ID, after):
        raise unknown_cursor()
    return serial_of(after) if after else 0


def unknown_cursor() -> InputError:
    """Return the error for an `after` that no page gave."""
    return invalid_option("after: give the `next` of a page in the same order.")


def unknown_job() -> NotFoundError:
    """Return the error for a job that is missing, or that the caller may not know of."""
    return NotFoundError("unknown_job", "There is no such job, or it has expired.")


def unknown_identity() -> NotFoundError:
    """Return the error for an identity that is not in a gallery."""
    return NotFoundError("unknown_identity", "The gallery has no such identity.")


def unknown_face() -> NotFoundError:
    """Return the error for a face id that is not in a gallery."""
    return NotFoundError("unknown_face", "The gallery has no face with that id.")
