"""Finding image files, and reading one within the size limit."""

import os
import posixpath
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
    return posixpath.splitext(name)[1].lower() in VIDEO_SUFFIXES


def walk(root: Path) -> Iterator[Path]:
    """Yield the files at any depth, but for clutter. An unreadable folder raises `OSError`."""
    return (path for _, path in named_files(root))


def named_files(root: Path) -> Iterator[tuple[str, Path]]:
    """Do the same, and give each file's path from the root too, with `/` between its parts."""
    waiting = [("", root)]
    while waiting:
        (prefix, folder), inner = waiting.pop(), []
        with os.scandir(folder) as listing:
            found = sorted((entry for entry in listing if not is_clutter(entry.name)), key=lambda e: e.name)
        for entry in found:
            path = folder / entry.name
            if not (os.path.isdir(path) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
                yield prefix + entry.name, path
            # A link back to an enclosing folder would never end.
            elif not (entry.is_symlink() and folder.resolve().is_relative_to(path.resolve())):
                inner.append((f"{prefix}{entry.name}/", path))
        waiting += reversed(inner)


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
