"""Reading an image file within the size limit."""

import os
from pathlib import Path

from warpcore import limits
from warpcore.errors import InputError, too_large


def check_size(size: int) -> None:
    """Refuse an image file of this many bytes if it is too large."""
    if size > limits.IMAGE_BYTES:
        raise too_large("The image file", f"{limits.IMAGE_BYTES // limits.MB} MB")


def read_file(path: str | os.PathLike[str]) -> bytes:
    """Return an image file's bytes."""
    try:
        with Path(path).open("rb") as file:
            check_size(size := os.fstat(file.fileno()).st_size)
            return file.read(size or limits.IMAGE_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise InputError("unreadable_image", f"Cannot read {path}: {error.strerror}.") from None
