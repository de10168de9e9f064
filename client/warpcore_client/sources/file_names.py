"""What the name of a file or folder says about who is in it."""

import posixpath
import re
from pathlib import PurePosixPath

from warpcore_client.sources.files import IMAGE_SUFFIXES

# What cameras, scanners and file managers call a photo of anyone.
_ANYONE = {
    *("img", "dsc", "dscf", "dscn", "pxl", "mvimg", "p", "wa", "whatsapp", "at", "copy", "edited"),
    *("image", "images", "photo", "photos", "foto", "pic", "picture", "face", "frame", "scan", "screenshot"),
}
_NUMBER_BACKWARDS = re.compile(r"\)?\d[\d\s_.(#-]*")


def stem(file_name: str) -> str:
    """Return the identity that a file's own name gives."""
    bare, suffix = posixpath.splitext(name := posixpath.basename(file_name))
    return bare if suffix.lower() in IMAGE_SUFFIXES else name


def is_photo(file_name: str) -> bool:
    """Say whether a file is named like an image, or has no extension."""
    return PurePosixPath(file_name).suffix.lower() in {"", *IMAGE_SUFFIXES}


def series(name: str) -> str:
    """Return a name without the number at its end: `Ann` for `Ann_2` and for `Ann (3)`."""
    number = _NUMBER_BACKWARDS.match(name[::-1])
    return name[: -number.end()] if number else name


def names_nobody(name: str, folder: str) -> bool:
    """Say whether a name holds only numbers, a camera's words, and its folder's own name."""
    words, own = _words(name), _words(folder)
    return all(word in _ANYONE or word in own for word in words) or "".join(words) == "".join(own)


def may_be_badge(name: str) -> bool:
    """Say whether a name is a number that neither counts a few photos nor is a year."""
    return bool(re.fullmatch(r"0*(?!(19|20)\d\d$)[1-9]\d\d+", name))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.casefold())
