"""Finding image files, and reading one within the size limit."""

import os
from collections.abc import Iterator
from pathlib import Path

from warpcore_client import limits
from warpcore_client.errors import InputError, too_large

IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    *(".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm"),
}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".3gp", ".3g2", ".flv", ".ogv"),
    *(".mpg", ".mpeg", ".vob", ".mod", ".tod", ".ts", ".mts", ".m2ts", ".m2t", ".dv", ".dav", ".mxf"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".m1v", ".m2v", ".mjpeg", ".mjpg", ".y4m", ".ivf"),
}
_CLUTTER = {
    *("__macosx", "icon\r", "network trash folder", "temporary items", "backups.backupdb"),  # macOS
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "system volume information"),  # Windows
    *("$recycle.bin", "recycle bin", "recycler", "recycled"),
    *("#recycle", "#snapshot", "@eadir", "@tmp", "@sharebin", "@sharesnap"),  # Synology, Asustor
    *("@recycle", "@recently-snapshot", "@__thumb", "@transcode"),  # QNAP
    *("trashbox", "~snapshot", "~snapshots", "@snapshots", "@trash"),  # Buffalo, NetApp and others
    *("lost+found", "lost.dir", "_gsdata_"),
}
# Hidden files, Samba's snapshots, Office's lock files, and what Windows' disk check saves.
_CLUTTER_STARTS = (".", "@gmt-", "~$", "found.0")


def is_clutter(name: str) -> bool:
    """Say whether a system made this file or folder, as it does a recycle bin or a snapshot."""
    return name.lower().startswith(_CLUTTER_STARTS) or name.lower() in _CLUTTER


def is_video(name: str) -> bool:
    """Say whether a file's name is that of a video."""
    return Path(name).suffix.lower() in VIDEO_SUFFIXES


def walk(root: Path) -> Iterator[Path]:
    """Yield the files at any depth, but for clutter. An unreadable folder raises `OSError`."""

    def fail(error: OSError) -> None:
        raise error

    for folder, folders, names in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder).resolve()
        # A link back to an enclosing folder would never end.
        folders[:] = sorted(
            f for f in folders if not is_clutter(f) and not here.is_relative_to((here / f).resolve())
        )
        yield from (Path(folder, name) for name in sorted(names) if not is_clutter(name))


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
